"""The types that validate the body of each labelling request."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from meme_models.labelling.actions.moderator import Choice
from meme_models.labelling.importing.finds import MAX_KEYWORD
from meme_models.labelling.importing.placing import MAX_CAPTION
from meme_models.labelling.queue.questions import Form, Name, Token, one_of
from meme_models.labelling.store.meme_state import TOPICS
from meme_models.policies.files import MAX_BYTES
from meme_models.policies.policy import MAX_DETAILS, MAX_GUIDELINES

MAX_OUTBOX = 200
MAX_RECEIPTS = 1000

_Id = Annotated[str, StringConstraints(max_length=64)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
_Topics = Annotated[list[Annotated[str, one_of(TOPICS)]], Field(max_length=len(TOPICS))]


class Nothing(Form):
    pass


class Named(Form):
    name: _Name


class SignIn(Named):
    password: Annotated[str, StringConstraints(max_length=1000)] = ""


class Consent(Form):
    """`written` are the details whose written answers the screen said may be published."""

    written: Annotated[list[_Id], Field(max_length=MAX_DETAILS)] = Field(default_factory=list)


class Preferences(Form):
    avoid: _Topics
    blur: bool
    practised: bool


class Outbox(Form):
    """A browser's unsent answers. Each is validated later, so that a bad one does not hold up the rest."""

    outbox: Annotated[list[Any], Field(max_length=MAX_OUTBOX)]


class Next(Outbox):
    avoid: _Topics = Field(default_factory=list)


class Leased(Form):
    token: Token


class Held(Form):
    tokens: Annotated[list[Token], Field(max_length=MAX_OUTBOX)]


class Meme(Form):
    meme: _Id


class AnyMeme(Form):
    meme: _Id | None = None


class Sync(Form):
    browser: _Id
    working: bool | None
    choices: Annotated[list[Choice], Field(max_length=MAX_OUTBOX)]
    drawn: Annotated[dict[_Id, _Id], Field(max_length=MAX_RECEIPTS)]


class Decision(Meme):
    label: Name | None


class Overview(Form):
    may_lag: bool = False


class Browse(Form):
    view: Literal["disputes", "reported", "gold", "private", "suggested", "all"]
    search: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""
    page: Annotated[int, Field(ge=0)] = 0


class Person(Form):
    annotator: _Id


class Block(Person):
    blocked: bool


class Rules(Form):
    open: bool
    votes_per_meme: Annotated[int, Field(ge=1, le=9)]
    shows_suggestions: bool = False


class Guidelines(Form):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GUIDELINES)]


class PolicyFile(Form):
    text: Annotated[str, StringConstraints(max_length=MAX_BYTES)]


class Activity(Form):
    afresh: bool = False
    sent: list[_Id] = Field(default_factory=list)


class Upload(Form):
    name: Annotated[str, StringConstraints(min_length=1, max_length=255)]
    id: _Id | None = None
    keyword: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_KEYWORD)] | None = None
    noisy_label: Name | None = None


class Ruled(Form):
    """The `options` sent beside the file of a ruling. `text` is a corrected caption."""

    label: Name
    text: Annotated[str, StringConstraints(max_length=MAX_CAPTION)] | None = None


class Receipt(Meme):
    at: int


class Receipts(Form):
    receipts: Annotated[list[Receipt], Field(max_length=MAX_RECEIPTS)]
