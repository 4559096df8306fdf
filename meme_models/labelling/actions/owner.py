"""Everything that an owner can do. An `OwnerActions` cannot be made for anyone else."""

import csv
import io
import math
from collections import Counter
from typing import Any

from meme_models.common.errors import UsageError
from meme_models.common.refusals import Forbidden, NotFound, Refused
from meme_models.common.tables import spreadsheet_text
from meme_models.labelling import reposts
from meme_models.labelling.actions.annotator import invitation_id
from meme_models.labelling.actions.moderator import Moderator
from meme_models.labelling.actions.service import Account, LabellingService
from meme_models.labelling.consensus.agreement import in_words
from meme_models.labelling.consensus.results import Result, read_results
from meme_models.labelling.consensus.stats import memes_without_voters
from meme_models.labelling.policy_changes import next_version
from meme_models.labelling.queue.decisions import following_the_ruling, removal_of
from meme_models.labelling.queue.history import history_csv, history_of
from meme_models.labelling.queue.questions import check_label, page_questions
from meme_models.labelling.store import events
from meme_models.labelling.store.meme_state import GOLD, PRIVATE, REPORTED, MemeState
from meme_models.policies import Policy
from meme_models.policies.files import parse_policy, policy_text

# The entry that the owner's browser resends until the decision is saved.
Decision = dict[str, str]

PAGE_SIZE = 12
# The download has every step, and their posts and refs.
_HISTORY_SHOWN, _HISTORY_FIELDS = 50, ("time", "by", "action", "ruling", "reversed")


def _parsed(text: str) -> Policy:
    """Parse a policy that was typed or uploaded on the page."""
    try:
        return parse_policy(text.encode(), "The policy")
    except UsageError as error:
        raise Refused(str(error), "text") from None


class OwnerActions:
    def __init__(self, service: LabellingService, account: Account) -> None:
        self._key = service.key()
        if not account.owner:
            raise Forbidden("Only an owner of this pool can do that.")
        self._service = service
        self._store = service.store
        self._account = account
        self._who = service.pseudonym(account)

    def moderator(self, browser: str) -> Moderator:
        return Moderator(self._service, self._account, browser)

    def signature(self) -> str:
        return self._service.signature(self._account)

    def overview(self, may_lag: bool = False) -> dict[str, Any]:
        """Gather the Manage tab's statistics, people, rules and policy. `may_lag` allows cached ones."""
        stats = self._service.stats.recent() if may_lag else self._service.stats.fresh()
        with self._store.snapshot():
            current = self._store.policies().current
            return {
                "status": stats["figures"] | self._service.pool.sync_status(),
                "last_row": stats["last_row"],
                "agreement": [one | {"in_words": in_words(one)} for one in stats["agreement"]],
                "counts": stats["counts"],
                "people": self._describe_people(stats["quality"]),
                "has_suggestions": bool(self._store.memes.suggested(current.policy.id)),
                "rules": self._store.log.rules().to_data(),
                "guidelines": {"version": current.number, "text": current.policy.guidelines},
                "policy": {
                    "id": current.policy.id,
                    "name": current.policy.name,
                    "text": policy_text(current.policy),
                },
            }

    def saving(self) -> dict[str, Any]:
        """Report the state of saving to the Hub, with the counts of unsynced changes and lost memes."""
        with self._store.snapshot():
            counts = {"unsynced": self._service.pool.count_unsynced(), "lost": self._store.memes.count_lost()}
        return self._service.saving() | counts | {"last_row": self._store.log.last_row()}

    def memes(self, view: str, search: str, page: int) -> dict[str, Any]:
        """Give a page of `disputes`, `reported`, `gold`, `private` or `suggested`, or of `all` by `search`.

        The views' `sizes` are of the same moment. That of `disputes` is given only with that view.
        """
        disputes = self._service.stats.recent()["disputes"] if view == "disputes" else None
        with self._store.snapshot():
            tallies, memes = self._store.memes.count_by_state(), self._store.memes
            sizes = {REPORTED: tallies[REPORTED], GOLD: tallies[GOLD], "all": sum(tallies.values())}
            if tallies[PRIVATE]:
                sizes[PRIVATE] = tallies[PRIVATE]
            if suggested := memes.suggested(self._store.policy().id):
                sizes["suggested"] = len(suggested)
            if view == "suggested":
                ids = suggested
            elif disputes is None:
                ids = memes.in_state(view) if view in (REPORTED, GOLD, PRIVATE) else memes.search(search)
            else:
                ids, sizes[view] = disputes, len(disputes)
        page = min(page, max(len(ids) - 1, 0) // PAGE_SIZE)
        shown = ids[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]
        results = {result.meme: result for result in read_results(self._store, only=shown)}
        names, unattended = self._names_by_pseudonym(), memes_without_voters(self._store, among=shown)
        cards = [self._describe_meme(results[meme], names, unattended) for meme in shown if meme in results]
        pages = math.ceil(len(ids) / PAGE_SIZE)
        return {"total": len(ids), "page": page, "pages": pages, "memes": cards, "sizes": sizes}

    def picture(self, meme: str) -> bytes:
        return self._service.pool.clip_or_picture(self._require_meme(meme))

    def rule(self, meme: str, label: str | None) -> Decision:
        """Give a meme the owner's label. None takes a ruling back."""
        check_label(self._store.policy(), label)
        if self._state_of(meme).gold and label:
            raise Refused("This meme's gold answer outranks a ruling. Change or remove that instead.")
        with self._store.transaction():
            receipt = self._record(events.Ruling(meme=meme, label=label, ruled_by=self.signature()))
            if decision := following_the_ruling(self._state_of(meme), self.signature()):
                self._service.record(decision)
        return receipt

    def share(self, meme: str) -> Decision:
        """Let volunteers and releases have a meme of the shared queue. Its posts stay private."""
        return self._record(events.Share(meme=self._require_meme(meme)))

    def history(self, meme: str) -> list[dict[str, Any]]:
        """Give the last steps of a meme's history, as the page shows them."""
        steps = history_of(self._store.log.histories([meme]).get(meme, []), self._key)
        return [{name: step[name] for name in _HISTORY_FIELDS} for step in steps[-_HISTORY_SHOWN:]]

    def history_csv(self, meme: str | None) -> str:
        return history_csv(self._store, self._key, meme)

    def set_gold(self, meme: str, label: str | None) -> Decision:
        """Give a meme a known answer that annotators are tested on. None removes it."""
        check_label(self._store.policy(), label)
        return self._record(
            events.Gold(meme=self._require_meme(meme), label=label, ruled_by=self.signature())
        )

    def dismiss_reports(self, meme: str) -> Decision:
        reports = self._state_of(meme).reports
        return self._record(events.Dismiss(meme=meme, reports=tuple(report.id for report in reports)))

    def take_down(self, meme: str) -> Decision:
        def record(takedown: events.Takedown) -> Decision:
            with self._store.transaction():
                if removal := removal_of(self._store.states_of([takedown.meme, *(takedown.reposts or ())])):
                    self._service.record(removal)
                return self._record(takedown)

        return reposts.take_down(self._store, self._state_of(meme), record)

    def admit(self, annotator: str) -> Decision:
        return self._record(events.Admit(annotator=self._require_annotator(annotator)))

    def invite(self, name: str) -> Decision:
        return self._record(events.Invite(annotator=self._key.pseudonym(invitation_id(name)), open=True))

    def block(self, annotator: str, blocked: bool) -> Decision:
        return self._record(events.Block(annotator=self._require_annotator(annotator), blocked=blocked))

    def set_rules(self, open: bool, votes_per_meme: int, shows_suggestions: bool = False) -> Decision:
        shows = shows_suggestions or None
        return self._record(events.Rules(open=open, votes_per_meme=votes_per_meme, shows_suggestions=shows))

    def set_guidelines(self, text: str) -> Decision | None:
        """Record a new version of the policy with these guidelines, unless they are unchanged."""
        with self._store.transaction():
            return self._record_policy(self._store.policy().model_copy(update={"guidelines": text}))

    def preview_policy(self, text: str) -> dict[str, Any]:
        """Show what a policy file would make of the pool, or refuse it as `set_policy` would."""
        policy = _parsed(text)
        with self._store.snapshot():
            event, current = next_version(self._store, policy), self._store.policy()
        return {
            "name": policy.name,
            "version": event and event.version,
            "asks_consent": bool(set(policy.published_text) - set(current.published_text)),
            "guidelines": policy.guidelines,
            "words": page_questions(policy),
        }

    def set_policy(self, text: str) -> Decision | None:
        """Record a policy file as the pool's, unless it has it already."""
        policy = _parsed(text)
        with self._store.transaction():
            return self._record_policy(policy)

    def _record_policy(self, policy: Policy) -> Decision | None:
        event = next_version(self._store, policy)
        return self._record(event) if event else None

    def votes_csv(self) -> str:
        """Return the votes that count as CSV, with names and notes. Reported memes are left out."""
        names, file = self._names_by_pseudonym(), io.StringIO()
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        details = (detail.id for detail in self._store.policy().details)
        columns = ["label", *details, "meme_type", "skip_reason", "caption", "note"]
        results = read_results(self._store)
        if any(vote.saw_suggestion for result in results for vote in result.votes):
            columns.append("saw_suggestion")
        writer.writerow(["meme", "annotator", "name", *columns])
        for result in results:
            for vote in () if result.under_review else result.votes:
                answers = map((dict.fromkeys(columns, "") | vote.to_data()).get, columns)
                cells = [" ".join(answer) if isinstance(answer, tuple) else answer for answer in answers]
                row = [vote.meme, vote.annotator, names.get(vote.annotator, ""), *cells]
                writer.writerow(map(spreadsheet_text, row))
        return file.getvalue()

    def _record(self, event: events.Event) -> Decision:
        """Record an owner's event, and return the signed copy that the browser resends until it is saved."""
        recorded = self._service.record(event)
        self._service.stats.invalidate()
        return {"action": "decision", "token": self._service.tokens.sign_decision(self._who, recorded)}

    def _require_meme(self, meme: str) -> str:
        """Return the id, or raise `NotFound` if the pool has no such meme."""
        if self._store.memes.state(meme) is None:
            raise NotFound("There is no such meme in the pool.")
        return meme

    def _state_of(self, meme: str) -> MemeState:
        with self._store.transaction():
            return self._store.states_of([self._require_meme(meme)])[0]

    def _require_annotator(self, annotator: str) -> str:
        """Return the pseudonym, or raise `NotFound` if the pool has no such annotator under this key."""
        ours = annotator.startswith(self._key.fingerprint)
        if not (ours and self._store.log.has_annotator(annotator)):
            raise NotFound("There is no such annotator.")
        return annotator

    def _names_by_pseudonym(self) -> dict[str, str]:
        joins = self._store.log.of_kind(events.Join)
        return {join.annotator: self._key.decrypt(join.name) or "" for join in joins}

    def _describe_people(self, quality: dict[str, Any]) -> list[dict[str, Any]]:
        """List the annotators for the Manage tab. Those `waiting` can label only while the pool is open."""
        log, pool, names = self._store.log, self._service.pool, self._names_by_pseudonym()
        admitted, blocked = log.annotators_with(events.Admit), log.blocked()
        withdrawn = log.annotators_with(events.Withdraw) - names.keys()
        withdrawing = {one.annotator for one in log.of_kind(events.Withdraw) if not pool.is_saved(one)}
        # Off a Space, whoever can sign in is admitted.
        applicants = names if pool.config.on_space else {}
        asking = {who for who, name in applicants.items() if name.casefold() not in pool.config.owners}
        people: list[dict[str, Any]] = [
            {
                "annotator": who,
                "name": names.get(who),
                "waiting": who in asking and who not in admitted,
                "withdrawn": who in withdrawn and who not in withdrawing,
                "withdrawing": who in withdrawn and who in withdrawing,
                "blocked": who in blocked,
                "quality": Counter(quality.get(who)),
            }
            for who in sorted({*names, *quality, *log.annotators_with(events.Block, events.Report)})
        ]
        return sorted(people, key=lambda row: (row["blocked"], not row["waiting"], -row["quality"]["votes"]))

    def _describe_meme(self, result: Result, names: dict[str, str], unattended: list[str]) -> dict[str, Any]:
        return {
            "meme": result.meme,
            "state": result.state,
            "caption": result.caption,
            "as_read": result.facts.caption,
            "stuck": result.is_stuck,
            "addresses": result.file_values("address"),
            "keywords": result.file_values("keyword"),
            "ruling": result.ruling.label if result.ruling else None,
            "gold": result.gold,
            "suggestion": result.suggestion and result.suggestion.to_data() | {"score": result.facts.score},
            "votes": [vote.to_data() | {"name": names.get(vote.annotator)} for vote in result.votes],
            "reports": [one.to_data() | {"name": names.get(one.annotator)} for one in result.reports],
            "history": self.history(result.meme),
            "no_voters": result.meme in unattended,
        }
