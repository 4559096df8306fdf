"""Take the entries of a browser's outbox, new or resent, and say truly what has become of each."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from meme_models.common.errors import first_problem
from meme_models.common.refusals import Closed, Forbidden, Refused
from meme_models.labelling.actions.service import Account, LabellingService, Lease
from meme_models.labelling.queue.questions import MAX_REVISIONS, Answer
from meme_models.labelling.store.events import (
    Consent,
    Event,
    Join,
    Preferences,
    Report,
    Takedown,
    Undo,
    Vote,
    Withdraw,
)
from meme_models.labelling.store.meme_state import REPORTED

# A browser keeps what is pending or stranded, and forgets the rest. A stranded entry's meme is not in the
# pool, because a wiped disk took it. The entry is stored all the same, and counts if its file comes back.
SAVED, PENDING, STRANDED, ERASED, REFUSED = "saved", "pending", "stranded", "erased", "refused"

STOPPED = "The owner has stopped this account from labelling."
TAKEN_OUT = "That meme has been taken out of the queue."
ANSWERED_ELSEWHERE = "That meme was already answered in another window, and that answer stands."
_DAY = 24 * 3600 * 10**6


class Intake:
    def __init__(self, service: LabellingService) -> None:
        self._service = service
        self._store = service.store
        self._tokens = service.tokens

    def take(self, account: Account, outbox: Sequence[object]) -> list[dict[str, str]]:
        with self._store.transaction():
            who = self._service.pseudonym(account)
            return [self._receipt(account, who, entry) for entry in outbox]

    def _receipt(self, account: Account, who: str, entry: object) -> dict[str, str]:
        try:
            event, lease = self._read(who, Answer.model_validate(entry))
            if self._store.log.is_erased(event):
                return self._erased(event)
            if not self._store.log.has(event):
                if lease:
                    self._take_answer(account, who, event, lease)
                else:
                    self._store.merge([event])
                self._service.save_if_urgent(event)
        except ValidationError as error:
            return {"status": REFUSED, "reason": first_problem(error)}
        except Closed:
            raise
        except Refused as error:
            return {"status": REFUSED, "reason": str(error)}
        return {"status": self._status(event)}

    def _erased(self, event: Event) -> dict[str, str]:
        if isinstance(event, Vote | Undo) and self._store.log.is_taken_down(event.meme):
            return {"status": ERASED, "reason": "That meme has been taken down, with its answers."}
        return {"status": ERASED}

    def _status(self, event: Event) -> str:
        if event.meme and not isinstance(event, Takedown) and self._state_of(event.meme) is None:
            return STRANDED
        return SAVED if self._service.pool.is_saved(event) else PENDING

    def _state_of(self, meme: str) -> str | None:
        return self._store.memes.state(self._store.log.heir_of(meme))

    def _read(self, who: str, answer: Answer) -> tuple[Event, Lease | None]:
        """From the signed token and the answer alone, so a resend is the same event anywhere."""
        if answer.action == Withdraw.kind:
            return self._tokens.read_withdrawal(who, answer.token), None
        if answer.action in ("decision", "choice"):
            return self._tokens.read_decision(who, answer.token), None
        lease = self._tokens.read_lease(who, answer.token)
        about: dict[str, Any] = {
            "at": lease.at + answer.revision,
            "meme": lease.meme,
            "annotator": who,
            "era": lease.era,
        }
        if answer.vote:
            return Vote(**about, guidelines=lease.guidelines, **_frozen(answer.vote.model_dump())), lease
        return Report(**about, reason=answer.reason) if answer.reason else Undo(**about), lease

    def _take_answer(self, account: Account, who: str, event: Event, lease: Lease) -> None:
        self._check(who, event, lease)
        if lease.era > self._store.log.era(who):
            # The lease was given after a withdrawal that a wiped disk took.
            withdrawal = Withdraw(at=lease.era, annotator=who)
            self._store.merge([withdrawal])
            self._service.save_if_urgent(withdrawal)
        self._store.merge([*self._lost_consent(account, who, lease), event])
        if isinstance(event, Undo):
            self._service.queue.hold(who, lease.meme)
        else:
            self._service.queue.release(who, lease.meme)

    def _lost_consent(self, account: Account, who: str, lease: Lease) -> list[Event]:
        """A lease is given only after consent, so it restores one that a wiped disk took.

        What it restores is dated as early as can be, so that any choice which a browser resends comes later.
        """
        if self._store.log.latest(Consent, who):
            return []
        about: dict[str, Any] = {"at": lease.era + 1, "annotator": who, "era": lease.era}
        return [
            Join(**about, name=self._service.key().seal(account.name)),
            Consent(**about, version=lease.consent),
            Preferences(**about, **_frozen(lease.preferences or {})),
        ]

    def _check(self, who: str, event: Event, lease: Lease) -> None:
        if who in self._store.log.blocked():
            raise Forbidden(STOPPED)
        earlier = self._store.log.answers_to(lease.meme, who)
        if len(earlier) >= MAX_REVISIONS:
            raise Refused("This answer has been changed too many times.")
        if any(other.at == event.at for other in earlier):
            raise Refused(ANSWERED_ELSEWHERE)
        if isinstance(event, Report):
            reports = self._store.memes.count_reports_by(who, since=self._store.tick() - _DAY)
            if reports >= self._service.limits.reports:
                raise Refused(
                    "You have reported as many memes as one person may for now. Please skip this one."
                )
        elif any(lease.is_overtaken_by(other) and not isinstance(other, Report) for other in earlier):
            raise Refused(ANSWERED_ELSEWHERE)
        elif isinstance(event, Undo) and self._state_of(lease.meme) == REPORTED:
            raise Refused(f"{TAKEN_OUT} Your earlier answer stands.")


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
