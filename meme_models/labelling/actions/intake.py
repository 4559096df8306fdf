"""Take the entries of a browser's outbox, new or resent, and say truly what has become of each."""

from typing import Any

from pydantic import ValidationError

from meme_models.common.errors import first_problem
from meme_models.common.refusals import Closed, Forbidden, Refused
from meme_models.labelling.actions.service import Account, LabellingService, Lease
from meme_models.labelling.queue.questions import MAX_REVISIONS, Answer, Vote, check_vote
from meme_models.labelling.store import events
from meme_models.labelling.store.meme_state import REPORTED
from meme_models.policies import HATE

# A browser keeps what is pending or stranded, and forgets the rest. A stranded entry's meme is not in the
# pool, because a wiped disk took it. The entry is stored all the same, and counts if its file comes back.
SAVED, PENDING, STRANDED, ERASED, REFUSED = "saved", "pending", "stranded", "erased", "refused"

STOPPED = "The owner has stopped this account from labelling."
TAKEN_OUT = "That meme has been taken out of the queue."
ANSWERED_ELSEWHERE = "That meme was already answered in another window, and that answer stands."
_DAY = 24 * 3600 * 10**6


class Intake:
    """Takes one account's outbox entries. Make and use it inside one transaction."""

    def __init__(self, service: LabellingService, account: Account) -> None:
        self._service = service
        self._store = service.store
        self._name = account.name
        self._who = service.pseudonym(account)

    def take(self, entry: object) -> dict[str, str]:
        """Validate and store one outbox entry, and return its receipt: a status and perhaps a reason."""
        try:
            answer = Answer.model_validate(entry)
            event, lease = self._event_of(answer)
            if self._store.log.is_erased(event):
                if isinstance(event, events.Vote | events.Undo) and self._store.log.is_taken_down(event.meme):
                    return {"status": ERASED, "reason": "That meme has been taken down, with its answers."}
                return {"status": ERASED}
            if not self._store.log.has(event):
                if lease and answer.vote and self._awaits_its_policy(answer.vote, lease):
                    return {"status": PENDING}
                if lease:
                    self._store_answer(event, lease)
                else:
                    self._store.merge([event])
                self._service.save_if_urgent(event)
        except ValidationError as error:
            return {"status": REFUSED, "reason": first_problem(error)}
        except Closed:
            raise
        except Refused as error:
            return {"status": REFUSED, "reason": str(error)}
        if event.meme and not isinstance(event, events.Takedown) and self._state_of(event.meme) is None:
            return {"status": STRANDED}
        return {"status": SAVED if self._service.pool.is_saved(event) else PENDING}

    def _state_of(self, meme: str) -> str | None:
        """Return a meme's state in the queue, even if a disk wipe has changed its id."""
        return self._store.memes.state(self._store.log.current_id(meme))

    def _event_of(self, answer: Answer) -> tuple[events.Event, Lease | None]:
        """Build an entry's event from its token and answer alone, so that a resend gives the same event."""
        if answer.action == events.Withdraw.kind:
            return self._service.tokens.read_withdrawal(self._who, answer.token), None
        if answer.action in ("decision", "choice"):
            return self._service.tokens.read_decision(self._who, answer.token), None
        lease = self._service.tokens.read_lease(self._who, answer.token)
        at = lease.at + answer.revision
        common: dict[str, Any] = {"at": at, "meme": lease.meme, "annotator": self._who, "era": lease.era}
        if answer.vote:
            fields = answer.vote.model_dump(include=set(Vote.model_fields))
            fields["saw_suggestion"] = lease.saw_suggestion or None
            details = events.vote_details(lease.policy == HATE.id, answer.vote.details)
            return events.Vote(**common, guidelines=lease.guidelines, details=details, **fields), lease
        event = events.Report(**common, reason=answer.reason) if answer.reason else events.Undo(**common)
        return event, lease

    def _awaits_its_policy(self, vote: Vote, lease: Lease) -> bool:
        """Refuse a vote that does not answer the pool's policy, unless its own version is unknown here.

        A wipe may have taken that version. The voter's browser keeps the vote until the owner's resends it.
        """
        history = self._store.policies()
        try:
            if lease.policy != history.current.policy.id:
                raise Refused("The owner has changed the question since that meme was shown.")
            check_vote(history, vote)
        except Refused:
            if any(one.number >= lease.guidelines for one in history.of_question(lease.policy)):
                raise
            return True
        return False

    def _store_answer(self, event: events.Event, lease: Lease) -> None:
        """Check and store a vote, undo or report, with what its lease restores, and update the queue."""
        self._check_answer(event, lease)
        if lease.era > self._store.log.era(self._who):
            # The lease was given after a withdrawal that a wiped disk took.
            withdrawal = events.Withdraw(at=lease.era, annotator=self._who)
            self._store.merge([withdrawal])
            self._service.save_if_urgent(withdrawal)
        self._store.merge([*self._restored_consent(lease), event])
        if isinstance(event, events.Undo):
            self._service.queue.lease(self._who, lease.meme)
        else:
            self._service.queue.release(self._who, lease.meme)

    def _restored_consent(self, lease: Lease) -> list[events.Event]:
        """Rebuild from a lease the join, consent and preferences that a disk wipe lost, if it lost them.

        A lease is given only after consent. The events are dated as early as can be, so that any choice which
        a browser resends comes later.
        """
        if self._store.log.latest(events.Consent, self._who):
            return []
        common: dict[str, Any] = {"at": lease.era + 1, "annotator": self._who, "era": lease.era}
        return [
            events.Join(**common, name=self._service.key().encrypt(self._name)),
            events.Consent(**common, version=lease.consent),
            events.Preferences(**common, **events.lists_to_tuples(lease.preferences)),
        ]

    def _check_answer(self, event: events.Event, lease: Lease) -> None:
        """Refuse an answer that is from a blocked person, over a limit, or superseded in another window."""
        if self._who in self._store.log.blocked():
            raise Forbidden(STOPPED)
        earlier = self._store.log.answers_to(lease.meme, self._who)
        if len(earlier) >= MAX_REVISIONS:
            raise Refused("This answer has been changed too many times.")
        if any(other.at == event.at for other in earlier):
            raise Refused(ANSWERED_ELSEWHERE)
        if isinstance(event, events.Report):
            reports = self._store.memes.count_reports_by(self._who, since=self._store.reserve_time() - _DAY)
            if reports >= self._service.limits.reports:
                raise Refused(
                    "You have reported as many memes as one person may for now. Please skip this one."
                )
        elif any(lease.is_superseded_by(other) and not isinstance(other, events.Report) for other in earlier):
            raise Refused(ANSWERED_ELSEWHERE)
        elif isinstance(event, events.Undo) and self._state_of(lease.meme) == REPORTED:
            raise Refused(f"{TAKEN_OUT} Your earlier answer stands.")
