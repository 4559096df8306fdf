"""What annotators are asked: the guidelines, a practice round, and the forms of their answers."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from meme_models.labelling import vocabulary as words
from meme_models.labelling.store.events import Guidelines
from meme_models.labelling.store.store import Store
from meme_models.models.config import ATTACKS, TARGETS

LICENCE = "cc-by-4.0"
# Raise it when the consent screen promises something else; everyone is then asked again.
CONSENT_VERSION = 1
MAX_TEXT = 2000
MAX_REVISIONS = 50

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)]
# The longest holds the guidelines.
Token = Annotated[str, StringConstraints(max_length=200_000)]


def one_of(choices: Any) -> AfterValidator:
    """Make a pydantic validator that accepts only a value in `choices`."""

    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"choose one of {', '.join(choices)}")
        return value

    return AfterValidator(check)


Label = Annotated[str, one_of(words.CLASSES)]
Targets = Annotated[list[Annotated[str, one_of(TARGETS)]], Field(max_length=len(TARGETS))]
Attacks = Annotated[list[Annotated[str, one_of(ATTACKS)]], Field(max_length=len(ATTACKS))]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Vote(Form):
    label: Annotated[str, one_of(words.LABELS)]
    targets: Targets = Field(default_factory=list)
    attacks: Attacks = Field(default_factory=list)
    modality: Annotated[str, one_of(words.MODALITIES)] | None = None
    meme_type: Annotated[str, one_of(words.MEME_TYPES)] | None = None
    skip_reason: Annotated[str, one_of(words.SKIP_REASONS)] | None = None
    caption: Text | None = None
    note: Text | None = None

    @model_validator(mode="after")
    def _check_fields_fit_label(self) -> "Vote":
        if self.label == words.HATEFUL and not (self.targets and self.attacks):
            raise ValueError("a hateful meme needs a target and a kind of attack")
        if self.label != words.HATEFUL and (self.targets or self.attacks or self.modality):
            raise ValueError("only a hateful meme has targets, attacks and a modality")
        self.targets, self.attacks = sorted(set(self.targets)), sorted(set(self.attacks))
        return self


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


def current_guidelines(store: Store) -> Guidelines:
    return store.log.latest(Guidelines) or default_guidelines()


def default_guidelines() -> Guidelines:
    return Guidelines(version=1, text=Path(__file__).with_name("guidelines.txt").read_text("utf-8").strip())


def practice_round() -> list[dict[str, str]]:
    """Load the practice questions, which show no real meme."""
    return json.loads(Path(__file__).with_name("practice.json").read_bytes())
