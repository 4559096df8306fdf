"""Where a meme stands in the shared queue, worked out from its entries and the decisions on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from meme_models.labelling.store.events import Decision, Queued

# `violation` is Remove because it breaks the policy, and `remove` is for any other reason.
KEEP, VIOLATION, REMOVE, ESCALATE, UNDO = "keep", "violation", "remove", "escalate", "undo"
SETTLING = (KEEP, VIOLATION, REMOVE)
WAITING, KNOWN = "waiting", "known"
# A person reads this many of a meme's posts at once. Any more wait for another turn.
MAX_POSTS_SHOWN = 20


@dataclass(frozen=True)
class QueueState:
    """A meme's `entries`, one for each time that it was posted, and its `decisions`, oldest first."""

    entries: Sequence[Queued] = field(default_factory=list)
    decisions: Sequence[Decision] = field(default_factory=list)

    @cached_property
    def _standing(self) -> dict[str, Decision]:
        return {entry: decision for decision in self.decisions for entry in decision.entries}

    def choice_on(self, entry: Queued) -> str | None:
        """Give the choice that settles an entry, or None while it waits."""
        decision = self._standing.get(entry.id)
        return decision.choice if decision and decision.choice in SETTLING else None

    @property
    def waiting(self) -> list[Queued]:
        return [entry for entry in self.entries if not self.choice_on(entry)]

    @property
    def never_settled(self) -> list[Queued]:
        settled = {entry for one in self.decisions if one.choice in SETTLING for entry in one.entries}
        return [entry for entry in self.entries if entry.id not in settled]

    @property
    def latest(self) -> Decision | None:
        """The last decision that a person made. The others follow from a ruling."""
        return next((one for one in reversed(self.decisions) if one.ruled_by), None)

    @property
    def ruling(self) -> Decision | None:
        """The last decision that gives the meme a label and has not been reversed."""
        standing = {decision.id for decision in self._standing.values()}
        return next((one for one in reversed(self.decisions) if one.label and one.id in standing), None)

    @property
    def escalator(self) -> str | None:
        """Who escalated it, if it waits for that reason."""
        standing = (self._standing.get(entry.id) for entry in self.waiting)
        return next((one.holder for one in standing if one and one.choice == ESCALATE), None)

    @property
    def outcome(self) -> str:
        return WAITING if self.waiting else self.latest.choice if self.latest else KNOWN

    @property
    def last_round(self) -> list[Queued]:
        """The entries that the last person's decision covered, and those that a ruling has settled since."""
        since = self.latest.at if self.latest else 0
        covered = {entry for one in self.decisions if one.at >= since for entry in one.entries}
        return [entry for entry in self.entries if entry.id in covered]

    def on_screen(self, through: int | None = None) -> list[Queued]:
        """List the entries that a person decides at once, having seen the posts up to the time `through`.

        They are those that wait, or else the last round. A later one counts too if it adds no post.
        """
        entries = self.waiting or self.last_round
        seen = (entry.post for entry in entries if entry.post and (through is None or entry.at <= through))
        posts = {None, *list(dict.fromkeys(seen))[:MAX_POSTS_SHOWN]}
        return [entry for entry in entries if entry.post in posts]


def worst_of(entries: Sequence[Queued]) -> Queued:
    return max(entries, key=lambda entry: (entry.flagged, entry.score))
