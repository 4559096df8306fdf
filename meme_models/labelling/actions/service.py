"""One running labelling service: a pool, its queue, and the thread that saves it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from meme_models.common.rates import Rate
from meme_models.common.refusals import Closed, Forbidden
from meme_models.labelling.consensus.stats import StatsCache
from meme_models.labelling.keys import Key
from meme_models.labelling.pool import Pool
from meme_models.labelling.queue.assignment import Queue
from meme_models.labelling.queue.questions import MAX_REVISIONS
from meme_models.labelling.store.events import URGENT, Event, Withdraw, from_stored
from meme_models.labelling.sync.saver import Saver, SaveSchedule


@dataclass(frozen=True)
class Account:
    """`id` never changes, though `name` may. A local or configured account is `trusted`: already admitted."""

    id: str
    name: str
    owner: bool = False
    trusted: bool = False


class Limits(NamedTuple):
    """For each annotator."""

    memes: Rate = Rate(burst=120, per_minute=60)
    requests: Rate = Rate(burst=600, per_minute=600)
    changes: Rate = Rate(burst=30, per_minute=2)
    reports: int = 10
    schedule: SaveSchedule = SaveSchedule()


class Lease(NamedTuple):
    """Its answers take the times from `at` on. A lease from release 0.1.0 lacks the fields with defaults."""

    meme: str
    at: int
    era: int
    guidelines: int
    consent: int = 1
    preferences: dict[str, Any] | None = None

    def is_overtaken_by(self, answer: Event) -> bool:
        return answer.at >= self.at + MAX_REVISIONS


class Tokens:
    """Each is good for one account, and for one dataset even under the same key."""

    def __init__(self, service: "LabellingService") -> None:
        self._service = service

    def sign_lease(self, who: str, lease: Lease) -> str:
        return self._sign("lease", who, *lease)

    def read_lease(self, who: str, token: str) -> Lease:
        return Lease(*self._open("lease", who, token))

    def sign_withdrawal(self, withdrawal: Event) -> str:
        return self._sign("withdrawal", withdrawal.annotator, withdrawal.at)

    def read_withdrawal(self, who: str, token: str) -> Withdraw:
        return Withdraw(at=self._open("withdrawal", who, token)[0], annotator=who)

    def sign_decision(self, owner: str, event: Event) -> str:
        """The event keeps its time, so sending it again never overrides a later one."""
        stored = (event.id, event.kind, event.at, event.meme, event.annotator, event.era, event.to_data())
        return self._sign("decision", owner, *stored)

    def read_decision(self, owner: str, token: str) -> Event:
        return from_stored(*self._open("decision", owner, token))

    def _sign(self, purpose: str, *content: object) -> str:
        return self._service.key().sign(f"{purpose}:{self._service.pool.config.dataset}", content)

    def _open(self, purpose: str, who: str, token: str) -> list[Any]:
        content = self._service.key().verify(f"{purpose}:{self._service.pool.config.dataset}", token)
        if not content or content[0] != who:
            raise Forbidden("This was not given to this account.")
        return content[1:]


class LabellingService:
    def __init__(self, pool: Pool, limits: Limits | None = None) -> None:
        self.pool = pool
        self.store = pool.store
        self.limits = limits or Limits()
        self.queue = Queue(pool.store)
        self.tokens = Tokens(self)
        self.stats = StatsCache(pool.store)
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
        """The key, which is given out only while labelling is open."""
        reason = self.why_closed()
        if reason or not self.pool.key:
            raise Closed(reason)
        return self.pool.key

    def pseudonym(self, account: Account) -> str:
        return self.key().pseudonym(account.id)

    def record(self, event: Event) -> Event:
        with self.store.transaction():
            key = self.key()
            if event.annotator and not self.store.notes.get("key"):
                self.store.notes.set("key", key.fingerprint)
            event = self.store.record(event)
        self.save_if_urgent(event)
        return event

    def save_if_urgent(self, event: Event) -> None:
        if isinstance(event, URGENT):
            self.save_now()

    def save_now(self) -> None:
        if self._saver:
            self._saver.hurry()

    def saving(self) -> dict[str, Any]:
        return {"on_hub": bool(self._saver), "problem": self._saver.problem if self._saver else None}
