"""Every change to a pool is an event, and a pool's state depends only on the set of its events.

An event's id is a hash of its content, so one that arrives twice is one event. Where two events
speak of the same thing, the later (`at`, then `id`) counts.

The names of kinds and fields are the stored format. A field that is None is neither stored nor hashed.
The answers in `details` are stored beside the other fields, each under its detail's id.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Any, ClassVar, cast

from meme_models.common.errors import MemeModelsError
from meme_models.matching import takedowns
from meme_models.matching.fingerprint import Fingerprint
from meme_models.policies import HATE, Answers

FORMAT = 4
_DETAILS = "details"
KINDS: dict[str, type["Event"]] = {}


@dataclass(frozen=True, kw_only=True)
class Event:
    """One change to a pool. `Store.record` fills in `at` and `era`.

    `at` is in microseconds. `era` is the time of the annotator's last withdrawal before this event.
    """

    kind: ClassVar[str]
    at: int = 0
    meme: str | None = None
    annotator: str | None = None
    era: int = 0

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "kind"):
            KINDS[cls.kind] = cls

    @cached_property
    def id(self) -> str:
        content = [self.kind, self.at, self.meme, self.annotator, self.era, self.to_data()]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]

    def to_data(self) -> dict[str, Any]:
        """Return the fields that are specific to this kind of event, as they are stored."""
        return _stored_fields(self)

    @classmethod
    def _fields_from(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        """Turn stored data into this class's keyword arguments."""
        given, own = lists_to_tuples(data), _specific_fields(cast(Any, cls))
        if _DETAILS not in own:
            return given
        return {_DETAILS: {name: given.pop(name) for name in data if name not in own}, **given}


@dataclass(frozen=True, kw_only=True)
class MemeEvent(Event):
    meme: str = field()


@dataclass(frozen=True, kw_only=True)
class PersonEvent(Event):
    annotator: str = field()


@dataclass(frozen=True, kw_only=True)
class AnswerEvent(Event):
    meme: str = field()
    annotator: str = field()


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What was read from a meme. Every later import repeats them, or improves them with a higher `revision`.

    `pdq` and `quality` stay the first copy's. 0.1.0 made no `fingerprint`, which holds a thumbnail.
    """

    caption: str
    pdq: str
    quality: int
    family: str
    held_out: bool
    score: float | None = None
    model: str | None = None
    fingerprint: str | None = None
    revision: int | None = None

    def next_revision(self) -> "Facts":
        return replace(self, revision=(self.revision or 0) + 1)

    def decoded_fingerprint(self) -> Fingerprint:
        """Return the stored fingerprint or, if there is none, one made from the hash and caption."""
        if self.fingerprint:
            return Fingerprint.decode(self.fingerprint)
        return Fingerprint.of_hash(self.pdq, self.quality, self.caption)

    def encoded_fingerprint(self) -> str:
        return self.fingerprint or self.decoded_fingerprint().encode()


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """One file of a meme, where it was found, and what a labelled set said of it.

    A file that came `from_queue` is a community's, and no owner has chosen to share it.
    """

    sha256: str
    address: str | None = None
    description: str | None = None
    keyword: str | None = None
    noisy_label: str | None = None
    file_name: str | None = None
    given_label: str | None = None
    given_caption: str | None = None
    from_queue: bool | None = None

    def adds_nothing_to(self, earlier: "FileInfo") -> bool:
        """Return whether an earlier record of a file already has all of this one's details."""
        is_named = not self.file_name or f"/{earlier.file_name}".endswith(f"/{self.file_name}")
        details = _stored_fields(replace(self, file_name=None))
        is_as_shared = self.from_queue or not earlier.from_queue
        details.pop("from_queue", None)
        return is_named and is_as_shared and details.items() <= _stored_fields(earlier).items()


@dataclass(frozen=True, kw_only=True)
class Import(MemeEvent):
    kind = "import"
    facts: Facts
    file_info: FileInfo

    def to_data(self) -> dict[str, Any]:
        return _stored_fields(self.facts) | _stored_fields(self.file_info)

    @classmethod
    def _fields_from(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        rest = dict(data)
        facts = Facts(**{name: rest.pop(name) for name in _specific_fields(Facts) if name in rest})
        return {"facts": facts, "file_info": FileInfo(**rest)}

    @property
    def file_id(self) -> str:
        return id_of_file(self.file_info.sha256)


@dataclass(frozen=True, kw_only=True)
class Ruling(MemeEvent):
    """A label that overrides the votes. No `label` takes it back. The rest come with an imported label.

    `source` is the kind of import, which a release shows. `origin` is the set's name, which it does not.
    `ruled_by` is the owner's name, encrypted under the key.
    """

    kind = "ruling"
    ruled_by: str | None = None
    source: str | None = None
    origin: str | None = None
    confidence: float | None = None
    details: Answers = field(default_factory=dict, hash=False)
    label: str | None = None


@dataclass(frozen=True, kw_only=True)
class Gold(MemeEvent):
    """The known answer to a meme that tests annotators. No `label` makes it an ordinary meme again."""

    kind = "gold"
    label: str | None = None
    ruled_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Queued(MemeEvent):
    """An entry of the shared queue: one posting of a meme, with the `row` that stopped it, as JSON.

    `caller` is the name of the key that sent it, and `ref` the caller's own name for it. `seconds` is a
    clip's worst moment. `post_alone` says that the meme would have been cleared without its post.
    """

    kind = "queued"
    caller: str | None = None
    ref: str | None = None
    post: str | None = None
    name: str
    row: str
    flagged: bool
    score: float
    source: str | None = None
    seconds: float | None = None
    post_alone: bool | None = None

    def repeats(self, other: "Queued") -> bool:
        return (self.caller, self.ref, self.post) == (other.caller, other.ref, other.post)


@dataclass(frozen=True, kw_only=True)
class Decision(Ruling):
    """A `choice` on some `entries` of the shared queue. With a `label`, it is a ruling too.

    `refs` has the caller and ref of each entry that it settles or opens again. `request` is the browser's own
    name for it. One that follows a takedown has no meme, and so is not erased with it.
    """

    kind = "decision"
    choice: str
    entries: tuple[str, ...]
    refs: tuple[tuple[str | None, str | None], ...]
    holder: str | None = None
    request: str | None = None


@dataclass(frozen=True, kw_only=True)
class Share(MemeEvent):
    """Gives volunteers and releases a meme that came through the shared queue."""

    kind = "share"


@dataclass(frozen=True, kw_only=True)
class Expired(MemeEvent):
    """Erases `entries` that nobody decided or, with none named, all that came before it about its meme.

    It is no tombstone: it recognises nothing, and the same file may come again.
    """

    kind = "expired"
    entries: tuple[str, ...] | None = None

    def erases(self, event: Event) -> bool:
        if self.entries is not None:
            return event.id in self.entries
        return event.at < self.at and not isinstance(event, Takedown | Expired)


@dataclass(frozen=True, kw_only=True)
class Tally(Event):
    """Some of a day's count of the memes that keys and owners sent to the API, and of those stopped."""

    kind = "tally"
    day: str
    scored: int
    stopped: int


@dataclass(frozen=True, kw_only=True)
class Suggestion(MemeEvent):
    """A large model's `chance`, from 0 to 100, under the policy whose id is `question`. It is no label."""

    kind = "suggestion"
    question: str
    model: str
    chance: int
    reason: str
    details: Answers = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Dismiss(MemeEvent):
    kind = "dismiss"
    reports: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Takedown(MemeEvent):
    """Erases a meme and its `reposts`. The other fields are its tombstone, which recognises later reposts."""

    kind = "takedown"
    reposts: tuple[str, ...] | None = None
    pdq: str | None = None
    sketch: str | None = None
    spared: tuple[str, ...] | None = None
    version: int | None = None
    hash: str | None = None
    signs: tuple[str, ...] | None = None
    animated: bool | None = None
    sure: tuple[int, ...] | None = None
    said: tuple[int, ...] | None = None
    seen: tuple[int, ...] | None = None

    @classmethod
    def of(cls, meme: str, facts: Facts, spared: Iterable[str]) -> "Takedown":
        """Make a meme's takedown, with a tombstone that does not match the `spared` memes."""
        return cls(meme=meme, **lists_to_tuples(takedowns.tombstone(facts.decoded_fingerprint(), spared)))

    @property
    def has_tombstone(self) -> bool:
        return self.spared is not None

    def covers(self, meme: str, new: Fingerprint) -> bool:
        """Return whether the tombstone recognises a meme as a repost of the one taken down."""
        return self.has_tombstone and takedowns.covers(self.to_data(), meme, new)

    def has_its_caption(self, meme: str, new: Fingerprint) -> bool:
        """Return whether a meme repeats the caption of the one that was taken down."""
        return self.has_tombstone and takedowns.has_its_caption(self.to_data(), meme, new)


@dataclass(frozen=True, kw_only=True)
class Vote(AnswerEvent):
    """`guidelines` is the version of the policy that it was made under, if it was made on the page."""

    kind = "vote"
    label: str
    details: Answers = field(default_factory=dict, hash=False)
    meme_type: str | None = None
    skip_reason: str | None = None
    caption: str | None = None
    note: str | None = None
    guidelines: int | None = None
    saw_suggestion: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Undo(AnswerEvent):
    kind = "undo"


@dataclass(frozen=True, kw_only=True)
class Report(AnswerEvent):
    kind = "report"
    reason: str


@dataclass(frozen=True, kw_only=True)
class Join(PersonEvent):
    """A request to label. `name` is encrypted under the key."""

    kind = "join"
    name: str


@dataclass(frozen=True, kw_only=True)
class Consent(PersonEvent):
    """`written` has the ids of the details whose written answers the screen said may be published."""

    kind = "consent"
    version: int
    written: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Preferences(PersonEvent):
    kind = "preferences"
    avoid: tuple[str, ...] = ()
    blur: bool = True
    practised: bool = False


@dataclass(frozen=True, kw_only=True)
class Withdraw(PersonEvent):
    kind = "withdraw"


@dataclass(frozen=True, kw_only=True)
class Invite(PersonEvent):
    """An invitation by user name, which is `open` until its guest signs in."""

    kind = "invite"
    open: bool


@dataclass(frozen=True, kw_only=True)
class Admit(PersonEvent):
    kind = "admit"


@dataclass(frozen=True, kw_only=True)
class Block(PersonEvent):
    kind = "block"
    blocked: bool


@dataclass(frozen=True, kw_only=True)
class Guidelines(Event):
    """A version of the policy: its guidelines' `text`, and all of it as JSON. With none, it is hate's."""

    kind = "guidelines"
    version: int
    text: str
    policy: str | None = None


@dataclass(frozen=True, kw_only=True)
class Rules(Event):
    """The pool's settings. In an `open` pool, anyone who signs in may label."""

    kind = "rules"
    open: bool = False
    votes_per_meme: int = 3
    shows_suggestions: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Shelved(Event):
    """Records which pictures a shard on the Hub holds."""

    kind = "shelved"
    shard: str
    memes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Uploaded(Event):
    """Marks an upload as wholly imported. It goes to the Hub no sooner than the imports before it."""

    kind = "uploaded"
    upload: str


@dataclass(frozen=True, kw_only=True)
class SignOut(Event):
    """Ends a session. It has no time, so that it can be looked up by its id."""

    kind = "sign-out"
    session: str


# A block or a report outlives a withdrawal; otherwise withdrawing would lift it.
WITHDRAWABLE = (Vote, Undo, Join, Consent, Preferences)
URGENT = (Block, Guidelines, Report, Takedown, SignOut, Withdraw)


def vote_details(is_hate: bool, answers: Answers) -> Answers:
    """Give a vote's details as they are stored. A vote on hate has always had its lists, even empty ones."""
    return {**{detail.id: () for detail in HATE.details if is_hate and detail.many}, **answers}


def rules_before(time: int, history: list[Rules]) -> Rules:
    """Return the rules that held just before a time. `history` is oldest first."""
    return next((rules for rules in reversed(history) if rules.at < time), Rules())


def id_of_file(sha256: str) -> str:
    """Return the id that a file gets if it becomes a new meme."""
    return sha256[:24]


def with_meme(event: Event, meme: str) -> Event:
    """Copy an event so that it names another meme. The copy keeps the event's id."""
    moved = replace(event, meme=meme)
    vars(moved)["id"] = event.id
    return moved


def from_stored(
    id: str, kind: str, at: int, meme: str | None, annotator: str | None, era: int, data: Mapping[str, Any]
) -> Event:
    """Rebuild an event from its stored columns. It keeps the stored id, so reading hashes nothing."""
    event_type = KINDS[kind]
    event = event_type(at=at, meme=meme, annotator=annotator, era=era, **event_type._fields_from(data))
    vars(event)["id"] = id
    return event


def lists_to_tuples(data: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _as_tuples(value) for name, value in data.items()}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if type(value) is list else value


@cache
def _specific_fields(record_type: Any) -> tuple[str, ...]:
    """List a dataclass's fields, without those that every event has."""
    common = {each.name for each in fields(Event)}
    return tuple(each.name for each in fields(record_type) if each.name not in common)


def _stored_fields(record: Any) -> dict[str, Any]:
    """Return a record's specific fields as a dict, without those that are None."""
    values, stored = vars(record), {}
    for name in _specific_fields(record.__class__):
        if name == _DETAILS:
            stored.update(values[name])
        elif values[name] is not None:
            stored[name] = values[name]
    return stored


def check_format(found: object, what: str) -> None:
    """Raise if a stored format version is missing, or newer than this release reads."""
    if not isinstance(found, int) or found < 1:
        raise MemeModelsError(f"{what} has no format version, so meme-models did not write it")
    if found > FORMAT:
        raise MemeModelsError(
            f"{what} has format {found}, and this meme-models reads up to {FORMAT}; upgrade meme-models"
        )
