"""One owner's work on the shared queue, at one browser: their decisions, and the memes that they get."""

from typing import Annotated, Literal, NamedTuple

from pydantic import StringConstraints

from meme_models.common.refusals import Refused
from meme_models.labelling.actions.intake import PENDING, REFUSED, SAVED
from meme_models.labelling.actions.service import Account, LabellingService
from meme_models.labelling.queue.decisions import decision_on
from meme_models.labelling.queue.questions import Form
from meme_models.labelling.store.events import Decision
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.queue_state import KEEP, UNDO, VIOLATION

# How many memes that others have decided, or escalated, a page lists.
RECENT = 30

_Id = Annotated[str, StringConstraints(max_length=64)]


class Choice(Form):
    """A decision as a browser sends it, and resends it until it is saved. `id` is the browser's name for it.

    It was made `after` the decision of that name, and with the posts on screen that came up to `through`.
    """

    id: _Id
    meme: _Id
    choice: Literal["keep", "violation", "remove", "escalate", "undo"]
    after: _Id | None
    through: int


class Desk(NamedTuple):
    """The memes that a person `holds`, and those that they see beside them, the latest first."""

    holds: list[str]
    others: list[str]


def version_of(state: MemeState) -> str | None:
    """Name the last decision that a person made on a meme, for a `Choice` to follow."""
    latest = state.queue.latest
    return (latest.request or latest.id) if latest else None


class Moderator:
    def __init__(self, service: LabellingService, account: Account, browser: str) -> None:
        self.holder = f"{service.pseudonym(account)}:{browser}"
        self._service, self._store, self._account = service, service.store, account

    def decide(self, choice: Choice) -> dict[str, str]:
        """Record a decision, unless it is already, and give its receipt: a status and perhaps a reason."""
        with self._store.transaction():
            state = next(iter(self._store.states_of([choice.meme])), None)
            made = (one for one in (state.queue.decisions if state else ()) if one.request == choice.id)
            try:
                event = next(made, None) or self._record(state, choice)
            except Refused as reason:
                if reason.status >= 500:
                    raise
                return {"status": REFUSED, "reason": str(reason)}
        return {"status": SAVED if self._service.pool.is_saved(event) else PENDING}

    def deal(self, wants_one: bool) -> Desk:
        """Renew the person's claims, and give them the worst free meme if they hold none. Or give all up."""
        queue = self._store.queue
        with self._store.transaction():
            holds = queue.renew_claims(self.holder)
            if not wants_one:
                for meme in holds:
                    queue.release(meme)
                return Desk([], [])
            if not holds and (worst := queue.next_for(self.holder)):
                queue.claim(worst, self.holder)
                holds = [worst]
            others = [*self._store.log.memes_last_decided(RECENT), *queue.escalated(RECENT)]
        return Desk(holds, [meme for meme in dict.fromkeys(others) if meme not in holds])

    def _record(self, state: MemeState | None, choice: Choice) -> Decision:
        """Store a decision, or refuse it if the meme has changed hands or been decided since it was shown."""
        if not state or not state.queue.entries:
            raise Refused("That meme is no longer in the pool.")
        queue, (negative, positive) = state.queue, state.policy.classes
        if version_of(state) != choice.after:
            raise Refused("Someone else decided that meme first, and their decision stands.")
        if queue.waiting and self._store.queue.holder_of(state.meme) not in (None, self.holder):
            raise Refused("Someone else has that meme on screen.")
        entries = queue.last_round if choice.choice == UNDO else queue.on_screen(choice.through)
        if not entries:
            raise Refused("That meme has a new post, which you have not seen.")
        # A harmless picture under a hateful post must not be known as hateful from then on.
        is_about_the_meme = not all(entry.post_alone for entry in entries)
        label = {KEEP: negative, VIOLATION: positive if is_about_the_meme else None}.get(choice.choice)
        who = {"ruled_by": self._service.signature(self._account), "holder": self.holder}
        event = self._service.record(
            decision_on(queue, entries, choice.choice, label=label, request=choice.id, **who)
        )
        self._store.queue.release(state.meme)
        if choice.choice == UNDO:
            self._store.queue.claim(state.meme, self.holder)
        return event
