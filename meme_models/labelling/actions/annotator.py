"""Everything that an annotator can do. Each method checks for itself who is asking."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from meme_models.common.rates import Limiter
from meme_models.common.refusals import Forbidden, NotFound, Refused, TooFast
from meme_models.labelling.actions.intake import ANSWERED_ELSEWHERE, STOPPED, TAKEN_OUT, Intake
from meme_models.labelling.actions.service import Account, LabellingService, Lease
from meme_models.labelling.queue.questions import CONSENT_VERSION, MAX_REVISIONS
from meme_models.labelling.store.events import Admit, Consent, Invite, Join, Preferences, Suggestion, Withdraw
from meme_models.labelling.store.meme_state import FINISHED, PRIVATE, REPORTED, topic_mask
from meme_models.labelling.store.policy_history import PolicyVersion

BLOCKED, STRANGER, WAITING, CONSENT, READY = "blocked", "stranger", "waiting", "consent", "ready"

_NOT_READY = {
    BLOCKED: STOPPED,
    STRANGER: "Only people whom the owner has admitted can label here.",
    WAITING: "The owner has not admitted you yet.",
    CONSENT: "Please read the content warning and agree to it first.",
}


def invitation_id(name: str) -> str:
    """Return the account id that an invitation is filed under until its guest signs in."""
    return f"invited:{name.casefold()}"


class AnnotatorActions:
    def __init__(self, service: LabellingService) -> None:
        self._service = service
        self._store = service.store
        self._queue = service.queue
        self._meme_limiter = Limiter(service.limits.memes)
        self._change_limiter = Limiter(service.limits.changes)
        self._tokens = service.tokens

    def me(self, account: Account) -> dict[str, Any]:
        """Describe the signed-in person for their page, after accepting any invitation to them."""
        who = self._service.pseudonym(account)
        self._accept_invitation(account, who)
        with self._store.snapshot():
            choices, unsaved = self.choices(account), self._unsaved_choices(who)
            current = self._store.policies().current
        is_admitted = choices["stage"] in (CONSENT, READY)
        return {
            "name": account.name,
            "annotator": who,
            "owner": account.owner,
            **choices,
            "unsaved": unsaved,
            "guidelines": {"version": current.number, "text": current.policy.guidelines}
            if is_admitted
            else None,
        }

    def choices(self, account: Account) -> dict[str, Any]:
        """Return the person's stage of admission and their preferences."""
        who = self._service.pseudonym(account)
        return {"stage": self._stage(account, who), "preferences": self._preferences(who).to_data()}

    def join(self, account: Account) -> None:
        """Record a request to label, with the person's name encrypted, unless there is one already."""
        who = self._service.pseudonym(account)
        if not self._store.log.latest(Join, who):
            self._check_rate_limit(who)
            self._service.record(Join(annotator=who, name=self._service.key().encrypt(account.name)))

    def consent(self, account: Account, written: Sequence[str] = ()) -> None:
        """Record that an admitted person agrees to a consent screen that named these `written` answers."""
        who = self._require_stage(account, CONSENT, READY)
        if set(written) != set(published := self._store.policy().published_text):
            raise Refused("What may be published has just changed. Please read it again.")
        self.join(account)
        if self._stage(account, who) == CONSENT:
            self._check_rate_limit(who)
            self._service.record(Consent(annotator=who, version=CONSENT_VERSION, written=published or None))

    def set_preferences(
        self,
        account: Account,
        avoid: Sequence[str] | None = None,
        blur: bool | None = None,
        practised: bool | None = None,
    ) -> None:
        """Record the person's preferences. One that is not given stays as it was."""
        who = self._require_stage(account, READY)
        before = self._preferences(who)
        after = replace(
            before,
            avoid=before.avoid if avoid is None else tuple(avoid),
            blur=before.blur if blur is None else blur,
            practised=before.practised if practised is None else practised,
        )
        self._check_rate_limit(who)
        # Even if it seems the same: this instance may have lost, or not yet heard of, the last choice.
        self._service.record(after)
        if set(after.avoid) - set(before.avoid):
            self._service.save_now()

    def next_cards(self, account: Account, avoid: Sequence[str] = ()) -> dict[str, Any]:
        """Lease the memes to show next. A card says nothing of scores, keywords, gold or other votes.

        `avoid` are the topics that the page shows ticked, of which this instance may not have heard.
        """
        with self._store.transaction():
            who = self._require_stage(account, READY)
            preferences = self._preferences(who)
            avoided = topic_mask([*preferences.avoid, *avoid])
            too_fast = not self._queue.top_up(who, avoided, lambda: self._meme_limiter.allow(who))
            version = self._store.policies().current
            tallies, mine = self._store.memes.count_by_state(), self._store.memes.count_votes_by(who)
            return {
                "cards": [self._card(preferences, meme, version) for meme in self._queue.leased_to(who)],
                "too_fast": too_fast,
                "progress": {
                    "mine": mine,
                    "finished": tallies[FINISHED],
                    "memes": sum(tallies.values()) - tallies[PRIVATE],
                },
                "guidelines": version.number,
                "policy": version.policy.id,
            }

    def picture(self, account: Account, token: str) -> bytes:
        """Return the picture of a leased meme, unless it has been reported or taken down."""
        meme = self._tokens.read_lease(self._require_stage(account, READY), token).meme
        if self._is_taken_out(meme):
            raise NotFound(TAKEN_OUT)
        return self._service.pool.clip_or_picture(meme)

    def recalled_cards(self, account: Account, tokens: Sequence[str]) -> dict[str, str]:
        """Return which of a page's leased memes it should stop showing, and why. No lease is renewed."""
        who, reasons = self._require_stage(account, READY), {}
        for lease in (self._tokens.read_lease(who, token) for token in tokens):
            if self._is_taken_out(lease.meme):
                reasons[lease.meme] = TAKEN_OUT
            elif any(map(lease.is_superseded_by, self._store.log.answers_to(lease.meme, who))):
                reasons[lease.meme] = ANSWERED_ELSEWHERE
        return reasons

    def submit(self, account: Account, outbox: Sequence[object]) -> list[dict[str, str]]:
        """Take a browser's answers, new or resent, and say for each whether the browser may forget it."""
        with self._store.transaction():
            intake = Intake(self._service, account)
            return [intake.take(entry) for entry in outbox]

    def withdraw(self, account: Account) -> str:
        """Erase the person's votes, name and consent. Return a token with which a browser can resend this."""
        who = self._service.pseudonym(account)
        with self._store.transaction():
            # With nothing here it still counts: another instance or browser may hold votes.
            if not self._store.log.has_withdrawable(who):
                self._check_rate_limit(who)
            withdrawal = self._service.record(Withdraw(annotator=who))
            for meme in self._queue.leased_to(who):
                self._queue.release(who, meme)
        return self._tokens.sign_withdrawal(withdrawal)

    def _unsaved_choices(self, who: str) -> list[dict[str, str]]:
        """List the person's choices that a wipe would undo, as entries for a page's outbox."""
        entries = []
        withdrawal = self._store.log.latest(Withdraw, who)
        if withdrawal and not self._service.pool.is_saved(withdrawal):
            entries.append({"action": "withdraw", "token": self._tokens.sign_withdrawal(withdrawal)})
        for kind in (Join, Consent, Preferences):
            if (choice := self._store.log.latest(kind, who)) and not self._service.pool.is_saved(choice):
                entries.append({"action": "choice", "token": self._tokens.sign_decision(who, choice)})
        return entries

    def _stage(self, account: Account, who: str) -> str:
        """Return how far a person has come: blocked, a stranger, waiting, asked for consent, or ready."""
        if who in self._store.log.blocked():
            return BLOCKED
        admitted = account.owner or account.trusted or self._store.log.latest(Admit, who) is not None
        if not (admitted or self._store.log.rules().open):
            return WAITING if self._store.log.latest(Join, who) else STRANGER
        consent = self._store.log.latest(Consent, who)
        if not consent or consent.version != CONSENT_VERSION:
            return CONSENT
        return READY if set(self._store.policy().published_text) <= set(consent.written or ()) else CONSENT

    def _require_stage(self, account: Account, *stages: str) -> str:
        """Return the account's pseudonym, or raise `Forbidden` if it is at none of these stages."""
        who = self._service.pseudonym(account)
        stage = self._stage(account, who)
        if stage not in stages:
            raise Forbidden(_NOT_READY[stage])
        return who

    def _accept_invitation(self, account: Account, who: str) -> None:
        """Admit a person who was invited by name. It works once, as a name can pass to another account."""
        invited = self._service.key().pseudonym(invitation_id(account.name))
        with self._store.transaction():
            invite = self._store.log.latest(Invite, invited)
            if invite and invite.open:
                self._service.record(Admit(annotator=who))
                self._service.record(Invite(annotator=invited, open=False))

    def _check_rate_limit(self, who: str) -> None:
        if not self._change_limiter.allow(who):
            raise TooFast("That was a lot of changes. Please wait a minute.")

    def _preferences(self, who: str) -> Preferences:
        """Give a person's preferences. Their practice counts only if it was for the pool's question."""
        chosen = self._store.log.latest(Preferences, who) or Preferences(annotator=who)
        return replace(chosen, practised=False) if chosen.at < self._store.policies().asked.at else chosen

    def _is_taken_out(self, meme: str) -> bool:
        """Return whether a meme is reported, or no longer in the pool."""
        return self._store.memes.state(meme) in (None, REPORTED)

    def _card(self, preferences: Preferences, meme: str, version: PolicyVersion) -> dict[str, Any]:
        """Build what the page needs for one meme: its id, its caption, a signed lease and any suggestion."""
        who, store = preferences.annotator, self._store
        at, era = store.reserve_time(MAX_REVISIONS), store.log.era(who)
        suggestion = self._suggestion_to_show(meme)
        lease = Lease(
            meme,
            at,
            era,
            version.number,
            CONSENT_VERSION,
            preferences.to_data(),
            version.policy.id,
            bool(suggestion),
        )
        token = self._tokens.sign_lease(who, lease)
        card = {"meme": meme, "caption": store.memes.caption(meme), "token": token}
        return card | {"suggestion": suggestion.to_data()} if suggestion else card

    def _suggestion_to_show(self, meme: str) -> Suggestion | None:
        """Give a meme's suggestion if the owner shows them. It never sways a held-out meme's votes."""
        states = self._store.states_of([meme]) if self._store.log.rules().shows_suggestions else []
        return next((state.suggestion for state in states if not state.facts.held_out), None)
