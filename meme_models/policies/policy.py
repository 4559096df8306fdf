"""A policy: a question, its two answers, its guidelines, the details that follow it, and a practice round."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

REVIEW = "review"
MAX_GUIDELINES = 10_000
MAX_DETAILS = MAX_CHOICES = MAX_PRACTICE = 20

# By detail: the names of the choices for `many`, one name for `one`, and what was written for `text`.
Answers = Mapping[str, tuple[str, ...] | str]

_TAKEN_ANSWERS = (REVIEW, "unsure", "skip", "failed", "waiting", "all", "undecided")
# A detail's id is a column beside these in votes and exports, and a choice's is one in a scored row too.
_TAKEN_IDS = """meme annotator name label meme_type skip_reason caption note guidelines details source origin
    ref queued ruled_by
    confidence decided_by disputed skips keywords noisy_label addresses sha256 pdq family held_out image text
    descriptions score file file_name file_names split task worker user constructor
    saw_suggestion"""
_TAKEN_IN_ROWS = """path verdict reason model error known language symbols logit base shares words flagged
    categories category_scores category_applied_input_types decision typed_caption post status opinion
    chance question"""
# The Label tab keeps the other letters for itself.
_FREE_KEYS = "1234567890abcdefghipstuvwy"


def slug(words: str) -> str:
    """Turn words into the name that is stored for them: "Not hateful" is `not-hateful`."""
    return re.sub(r"[\W_]+", "-", words.casefold()).strip("-")


def squeezed(words: str) -> str:
    """Keep only the letters and digits, in one case, so that spellings of a name compare equal."""
    return slug(words).replace("-", "")


def capitalised(words: str) -> str:
    """Raise the first letter alone."""
    return words[:1].upper() + words[1:]


def names_in(answer: tuple[str, ...] | str | None) -> tuple[str, ...]:
    """List the names in an answer to a `many` or a `one`."""
    return (answer,) if isinstance(answer, str) else answer or ()


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    if not line:
        raise ValueError("it is empty")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", line):
        raise ValueError("it holds a control character")
    return line


def _has_a_name(words: str) -> str:
    if not slug(words):
        raise ValueError("it needs a letter or a digit")
    return words


Line = Annotated[str, StringConstraints(max_length=300), AfterValidator(_one_line)]
Short = Annotated[
    str, StringConstraints(max_length=60), AfterValidator(_one_line), AfterValidator(_has_a_name)
]
Paragraphs = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GUIDELINES)]


def _by_name(choices: object) -> object:
    """Give each choice of a list, or each key of a mapping, its stored name."""
    if not isinstance(choices, list | dict) or not all(isinstance(one, str) for one in choices):
        raise ValueError("give the choices as a list, such as [mild, strong]")
    pairs = choices.items() if isinstance(choices, dict) else zip(choices, choices, strict=True)
    named = {slug(name): words for name, words in pairs}
    if len(named) < len(choices):
        raise ValueError("two choices are the same, apart from letter case and punctuation")
    if "" in named:
        raise ValueError("each choice needs a letter or a digit")
    if not 2 <= len(named) <= MAX_CHOICES:
        raise ValueError(f"give from 2 to {MAX_CHOICES} choices")
    return named


def _as_written(choices: dict[str, str]) -> list[str] | dict[str, str]:
    return list(choices.values()) if list(map(slug, choices.values())) == list(choices) else choices


Choices = Annotated[dict[Short, Short], BeforeValidator(_by_name), PlainSerializer(_as_written)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Detail(_Frozen):
    """A question that follows a positive answer. It takes `many` choices, `one` choice, or `text`.

    `heading` stands above a model's answer. In a reason, each choice is worded by its `phrases`, and none
    by `otherwise`.
    """

    id: str
    ask: Line
    many: Choices | None = None
    one: Choices | None = None
    text: bool = False
    required: bool | None = None
    publish: bool = False
    predict: bool = True
    keys: str = ""
    heading: Short | None = None
    phrases: dict[str, Line] = {}
    otherwise: Line | None = None

    @field_validator("id")
    @classmethod
    def _check_id(cls, id_: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", id_):
            raise ValueError("use small letters, digits, _ and -, and start with a letter")
        if id_ in _TAKEN_IDS.split() or id_.startswith("votes_"):
            raise ValueError(f"exports have a column of their own called {id_}, so choose another id")
        return id_

    @model_validator(mode="after")
    def _check_kind(self) -> "Detail":
        if sum(map(bool, (self.many, self.one, self.text))) != 1:
            raise ValueError("give just one of many, one and text")
        if self.choices and self.id in _TAKEN_IN_ROWS.split():
            raise ValueError(f"scored rows have a column of their own called {self.id}, so choose another id")
        if self.publish and not self.text:
            raise ValueError("publish is for text, since choices are always published")
        if unknown := self.phrases.keys() - self.choices.keys():
            raise ValueError(f"phrases has {min(unknown)}, which is not one of the choices")
        if self.keys and (len(self.keys) != (len(self.choices) or 1) or set(self.keys) - set(_FREE_KEYS)):
            raise ValueError(f"keys needs one of {_FREE_KEYS} for each choice")
        return self

    @property
    def choices(self) -> dict[str, str]:
        """Each choice's stored name, and its words on the page. Text has none."""
        return self.many or self.one or {}

    @property
    def is_required(self) -> bool:
        return not self.text if self.required is None else self.required

    def cell(self, names: Sequence[str]) -> list[str] | str | None:
        """Give chosen names as a row holds them: a list for `many`, and otherwise one name or None."""
        return list(names) if self.many else next(iter(names), None)


class PracticeItem(_Frozen):
    """A made-up meme to practise on, with its right answer. `picture` describes its picture."""

    picture: Line | None = None
    text: Line
    answer: Annotated[Literal["positive", "negative"], BeforeValidator(lambda answer: str(answer).lower())]
    because: Paragraphs


class Policy(_Frozen):
    """`positive` and `negative` complete "This meme is", and `key` gives the first on the Label tab.

    `reason` follows "Seems to" or "May", with `{id}` for a detail's phrase. `cleared` is a whole reason.
    """

    name: Short
    question: Line
    positive: Short
    negative: Short
    guidelines: Paragraphs
    details: tuple[Detail, ...] = Field(default=(), max_length=MAX_DETAILS)
    practice: tuple[PracticeItem, ...] = Field(default=(), max_length=MAX_PRACTICE)
    key: str = "y"
    reason: Line | None = None
    cleared: Line | None = None

    @field_validator("positive", "negative")
    @classmethod
    def _check_answer(cls, words: str, info: ValidationInfo) -> str:
        is_positive = info.field_name == "positive"
        opposites = "no n false 0 negative" if is_positive else "yes y true 1 positive"
        if slug(words) in _TAKEN_ANSWERS:
            raise ValueError(f"{slug(words)} has a meaning of its own here, so choose other words")
        if slug(words) in opposites.split():
            raise ValueError(f"in a table of labels, {slug(words)} is the other answer")
        if squeezed(words) == squeezed(info.data.get("positive", "")):
            raise ValueError("it is the same as the positive answer")
        return words

    @field_validator("details")
    @classmethod
    def _check_details_differ(cls, details: tuple[Detail, ...]) -> tuple[Detail, ...]:
        if twice := _repeated(squeezed(detail.id) for detail in details):
            raise ValueError(f"two have the id {twice}")
        if twice := _repeated("".join(detail.keys for detail in details)):
            raise ValueError(f"two choices have the key {twice}")
        return details

    @field_validator("key")
    @classmethod
    def _check_key(cls, key: str) -> str:
        if key not in (free := [one for one in _FREE_KEYS if one not in "su"]):
            raise ValueError(f"choose one of {''.join(free)}")
        return key

    @property
    def id(self) -> str:
        """A hash that is equal for the versions of one question, whatever their guidelines and details."""
        asked = json.dumps([self.name, self.question, self.positive, self.negative])
        return hashlib.sha256(asked.encode()).hexdigest()[:16]

    @property
    def is_hate(self) -> bool:
        return self.name == "hate"

    @property
    def classes(self) -> tuple[str, str]:
        """The stored names of the two answers, in the order of the labels 0 and 1."""
        return slug(self.negative), slug(self.positive)

    @property
    def verdicts(self) -> tuple[str, str, str]:
        """A model's verdicts, mildest first."""
        return self.negative, REVIEW, self.positive

    @property
    def others(self) -> str:
        """What a table calls the memes whose answer is negative."""
        return "harmless" if self.is_hate else self.negative

    @property
    def choice_details(self) -> list[Detail]:
        return [detail for detail in self.details if detail.choices]

    @property
    def predicted_details(self) -> list[Detail]:
        """The details that a model learns, each of which is a column of a scored row."""
        return [detail for detail in self.choice_details if detail.predict]

    @property
    def published_text(self) -> tuple[str, ...]:
        """The ids of the details whose written answers may be published."""
        return tuple(detail.id for detail in self.details if detail.publish)

    def detail(self, id_: str) -> Detail:
        return {detail.id: detail for detail in self.details}[id_]

    def shortcuts(self) -> dict[str, str]:
        """Give each detail's keys: its own, or the next free ones for as long as they last."""
        taken = self.key + "".join(detail.keys for detail in self.details)
        free = (key for key in _FREE_KEYS if key not in taken)
        return {
            detail.id: detail.keys or "".join(next(free, "") for _ in detail.choices or [None])
            for detail in self.details
        }

    def as_data(self) -> dict[str, Any]:
        """Give what a policy file would hold."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def change_of_meaning(self, new: "Policy") -> str | None:
        """Say how `new` would alter what an answer under this policy means. None if it would not."""
        for key in ("name", "question", "positive", "negative"):
            if (before := getattr(self, key)) != (after := getattr(new, key)):
                return f"{key} changes from \u201c{before}\u201d to \u201c{after}\u201d"
        kept = {detail.id: detail for detail in new.details}
        for detail in self.details:
            if not (now := kept.get(detail.id)):
                return f"the detail {detail.id} is gone"
            if now.ask != detail.ask:
                return f"the detail {detail.id} asks something else"
            # Those who answered could not take a choice that is added, so leaving it would mean two things.
            if (now.many, now.one) != (detail.many, detail.one):
                return f"the detail {detail.id} has other choices"
        return None


def _repeated(names: Iterable[str]) -> str | None:
    listed = list(names)
    return next((name for name in listed if listed.count(name) > 1), None)
