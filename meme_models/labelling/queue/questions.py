"""What annotators are asked, as the page needs it, and the forms of their answers."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from meme_models.common.refusals import Refused
from meme_models.datasets.details import MAX_TEXT
from meme_models.labelling import vocabulary as words
from meme_models.labelling.store.meme_state import TOPICS
from meme_models.labelling.store.policy_history import PolicyHistory
from meme_models.policies import Answers, Policy
from meme_models.policies.policy import MAX_CHOICES, MAX_DETAILS, capitalised, names_in

LICENCE = "cc-by-4.0"
# Raise it when the consent screen promises something else; everyone is then asked again.
CONSENT_VERSION = 1
MAX_REVISIONS = 50

Name = Annotated[str, StringConstraints(max_length=200)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)]
# The longest holds a policy.
Token = Annotated[str, StringConstraints(max_length=400_000)]


def one_of(choices: Any) -> AfterValidator:
    """Make a pydantic validator that accepts only a value in `choices`."""

    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"choose one of {', '.join(choices)}")
        return value

    return AfterValidator(check)


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Vote(Form):
    """Its other fields answer the policy's details. `check_vote` holds those and the label to the policy."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Annotated[list[Name], Field(max_length=MAX_CHOICES)] | Text | None]

    label: Name
    meme_type: Annotated[str, one_of(words.MEME_TYPES)] | None = None
    skip_reason: Annotated[str, one_of(words.SKIP_REASONS)] | None = None
    caption: Text | None = None
    note: Text | None = None

    @model_validator(mode="after")
    def _check_size(self) -> "Vote":
        if len(self.__pydantic_extra__) > MAX_DETAILS:
            raise ValueError(f"a vote has at most {MAX_DETAILS} details")
        return self

    @property
    def details(self) -> Answers:
        """The details that have an answer, with several choices in the order of the alphabet."""
        answered = ((id_, answer) for id_, answer in self.__pydantic_extra__.items() if answer)
        return {id_: one if isinstance(one, str) else tuple(sorted(set(one))) for id_, one in answered}


class Answer(Form):
    """One entry of a browser's outbox. `revision` orders the answers given under one lease."""

    action: Literal["vote", "undo", "report", "withdraw", "decision", "choice"]
    token: Token
    revision: Annotated[int, Field(ge=0, lt=MAX_REVISIONS)] = 0
    vote: Vote | None = None
    reason: Annotated[str, one_of(words.REPORT_REASONS)] | None = None

    @model_validator(mode="after")
    def _check_vote_or_reason_is_given(self) -> "Answer":
        is_vote, is_report = self.action == "vote", self.action == "report"
        if is_vote != (self.vote is not None) or is_report != bool(self.reason):
            raise ValueError("a vote needs its label, and a report its reason")
        return self


def check_label(policy: Policy, label: str | None) -> None:
    """Refuse a label that is not one of the policy's two answers. None is no label, and passes."""
    if label not in (None, *policy.classes):
        raise Refused(f"This pool's labels are {policy.classes[1]} and {policy.classes[0]}.", "label")


def check_vote(history: PolicyHistory, vote: Vote) -> None:
    """Refuse a vote that does not answer the pool's policy. A detail that was added later may be missing."""
    policy, answers = history.current.policy, vote.details
    if vote.label not in (words.UNSURE, words.SKIP):
        check_label(policy, vote.label)
    details = {detail.id: detail for detail in policy.details} if vote.label == policy.classes[1] else {}
    for id_, answer in answers.items():
        if not (detail := details.get(id_)):
            raise Refused(f"A meme that is {vote.label} has no {id_}.")
        is_unknown = detail.choices and set(names_in(answer)) - detail.choices.keys()
        if is_unknown or isinstance(answer, str) == bool(detail.many):
            raise Refused(f"That is no answer to \u201c{detail.ask}\u201d")
    required = ({one.id for one in version.policy.details if one.is_required} for version in history.in_force)
    if missing := sorted(details.keys() & set.intersection(*required) - answers.keys()):
        raise Refused(f"\u201c{details[missing[0]].ask}\u201d needs an answer.")


def page_questions(policy: Policy) -> dict[str, Any]:
    """Give all that the page needs to ask a policy's questions. Lists keep their order in JavaScript."""
    negative, positive = policy.classes
    shortcuts = policy.shortcuts()
    return {
        "id": policy.id,
        "question": policy.question,
        "classes": [positive, negative],
        "in_words": {positive: policy.positive, negative: policy.negative},
        "labels": {
            positive: capitalised(policy.positive),
            negative: capitalised(policy.negative),
            **words.ABSTENTIONS,
        },
        "key": policy.key,
        "details": [
            {
                "id": detail.id,
                "ask": detail.ask,
                "kind": "many" if detail.many else "one" if detail.one else "text",
                "choices": [[name, capitalised(shown)] for name, shown in detail.choices.items()],
                "keys": shortcuts[detail.id],
                "required": detail.is_required,
                "publish": detail.publish,
            }
            for detail in policy.details
        ],
        "practice": [
            {**dict(item), "answer": positive if item.answer == "positive" else negative}
            for item in policy.practice
        ],
        "has_presets": policy.is_hate,
        "meme_types": words.MEME_TYPES,
        "skip_reasons": words.SKIP_REASONS,
        "report_reasons": words.REPORT_REASONS,
        "topics": TOPICS,
    }
