"""One running labelling service: a pool, its queue, its signed tokens, and the thread that saves it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from meme_models.common.rates import Rate
from meme_models.common.refusals import Closed, Forbidden, Refused
from meme_models.labelling.actions.upkeep import Upkeep
from meme_models.labelling.consensus.stats import StatsCache
from meme_models.labelling.keys import Key
from meme_models.labelling.pool import Pool
from meme_models.labelling.queue.assignment import Queue
from meme_models.labelling.queue.questions import MAX_REVISIONS
from meme_models.labelling.store.event_log import E
from meme_models.labelling.store.events import URGENT, Event, Withdraw, from_stored
from meme_models.labelling.sync.saver import Saver, SaveSchedule
from meme_models.policies import HATE


@dataclass(frozen=True)
class Account:
    """A signed-in person. `id` never changes, though `name` may. A `trusted` one needs no admission."""

    id: str
    name: str
    owner: bool = False
    trusted: bool = False


class Limits(NamedTuple):
    """The rate limits of each annotator, and the schedule of saves."""

    memes: Rate = Rate(burst=120, per_minute=60)
    requests: Rate = Rate(burst=600, per_minute=600)
    changes: Rate = Rate(burst=30, per_minute=2)
    reports: int = 10
    schedule: SaveSchedule = SaveSchedule()


class Lease(NamedTuple):
    """The right to answer one meme. Its answers take the timestamps from `at` on.

    `policy` is the id of the question that was asked, and `guidelines` the number of its version.
    """

    meme: str
    at: int
    era: int
    guidelines: int
    consent: int
    preferences: dict[str, Any]
    # A browser may hold a lease from before pools had policies.
    policy: str = HATE.id
    saw_suggestion: bool = False

    def is_superseded_by(self, answer: Event) -> bool:
        """Return whether an answer was given under a later lease."""
        return answer.at >= self.at + MAX_REVISIONS


class Tokens:
    """Signs what a browser sends back later, from which any instance makes the same event at any time.

    A token is good for one account, and for one dataset even under the same key.
    """

    def __init__(self, key: Callable[[], Key], dataset: str | None) -> None:
        self._key = key
        self._dataset = dataset

    def sign_lease(self, who: str, lease: Lease) -> str:
        return self._sign("lease", who, *lease)

    def read_lease(self, who: str, token: str) -> Lease:
        """Verify a lease token and return its lease. One from an older release is refused."""
        fields = self._verify("lease", who, token)
        if len(fields) < len(Lease._fields) - len(Lease._field_defaults):
            raise Refused(
                "That meme was handed out before the app was upgraded. "
                "If your answer was saved by then, it still counts."
            )
        return Lease(*fields)

    def sign_withdrawal(self, withdrawal: Event) -> str:
        return self._sign("withdrawal", withdrawal.annotator, withdrawal.at)

    def read_withdrawal(self, who: str, token: str) -> Withdraw:
        """Verify a withdrawal's token and return its event."""
        return Withdraw(at=self._verify("withdrawal", who, token)[0], annotator=who)

    def sign_decision(self, owner: str, event: Event) -> str:
        """Sign a copy of an event. It keeps its time, so sending it again never overrides a later one."""
        stored = (event.id, event.kind, event.at, event.meme, event.annotator, event.era, event.to_data())
        return self._sign("decision", owner, *stored)

    def read_decision(self, owner: str, token: str) -> Event:
        """Verify a token from `sign_decision` and return its event."""
        return from_stored(*self._verify("decision", owner, token))

    def _sign(self, purpose: str, *content: object) -> str:
        return self._key().sign(f"{purpose}:{self._dataset}", content)

    def _verify(self, purpose: str, who: str, token: str) -> list[Any]:
        """Return a token's fields, or raise `Forbidden` if it was not signed for this account and purpose."""
        content = self._key().verify(f"{purpose}:{self._dataset}", token)
        if not content or content[0] != who:
            raise Forbidden("This was not given to this account.")
        return content[1:]


class LabellingService:
    def __init__(self, pool: Pool, limits: Limits | None = None) -> None:
        self.pool = pool
        self.store = pool.store
        self.limits = limits or Limits()
        self.queue = Queue(pool.store)
        self.tokens = Tokens(self.key, pool.config.dataset)
        self.stats = StatsCache(pool.store)
        self.upkeep = Upkeep(pool.store, pool.config.queue_days)
        self._saver = Saver(pool.mirror, self.limits.schedule) if pool.mirror else None
        self._stopping = False

    def start(self) -> None:
        if self._saver:
            self._saver.start()

    def stop(self) -> None:
        """Take no more changes, and save the ones that are pending."""
        self._stopping = True
        if self._saver:
            self._saver.flush()

    def why_closed(self) -> str | None:
        """Explain why labelling is off or paused, or return None if it is open."""
        config, mirror = self.pool.config, self.pool.mirror
        if config.on_space and not config.owners:
            return "Labelling is off, because this Space has no owner. To turn it on, set MEME_MODELS_OWNERS."
        if config.on_space and not mirror:
            return (
                "Labelling is off, because a Space's disk is wiped at each restart and votes would be lost. "
                "To turn it on, set MEME_MODELS_DATASET and HF_TOKEN."
            )
        if self._stopping:
            return "The app is restarting. Your answers are kept in this browser, and will be sent again."
        if mirror and not mirror.restored:
            return f"Earlier votes are being restored. {self.saving()['problem'] or 'This takes a moment'}."
        if mirror and not mirror.private:
            return "Labelling is paused, because its dataset is public. The owner must make it private."
        problem = self.pool.key_problem()
        return problem and f"Labelling is off. {problem}"

    def key(self) -> Key:
        """Return the pool's key, or raise `Closed` if labelling is not open."""
        reason = self.why_closed()
        if reason or not self.pool.key:
            raise Closed(reason)
        return self.pool.key

    def pseudonym(self, account: Account) -> str:
        return self.key().pseudonym(account.id)

    def signature(self, account: Account) -> str:
        """Encrypt an owner's name for a meme's history. The local user has none."""
        return self.key().encrypt(account.name or "The owner")

    def record(self, event: E) -> E:
        """Store an event that happens now, if labelling is open, and save it early if it is urgent."""
        with self.store.transaction():
            key = self.key()
            if (event.annotator or getattr(event, "ruled_by", None)) and not self.store.notes.get("key"):
                self.store.notes.set("key", key.fingerprint)
            event = self.store.record(event)
        self.save_if_urgent(event)
        return event

    def save_if_urgent(self, event: Event) -> None:
        if isinstance(event, URGENT):
            self.save_now()

    def save_now(self) -> None:
        """Ask the background thread for an early save to the Hub."""
        if self._saver:
            self._saver.save_soon()

    def saving(self) -> dict[str, Any]:
        """Report whether the pool is saved to the Hub, and why the last save failed if it did."""
        return {"on_hub": bool(self._saver), "problem": self._saver.problem if self._saver else None}
