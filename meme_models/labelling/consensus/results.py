"""Each meme's state together with the consensus of its votes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from meme_models.labelling.consensus.agreement import Agreement, agreement_on, agreement_on_details
from meme_models.labelling.consensus.verdicts import Verdict, aggregate
from meme_models.labelling.store.events import Ruling
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.store import Store
from meme_models.labelling.vocabulary import SKIP
from meme_models.policies import Detail, Policy
from meme_models.policies.policy import names_in

VOTES_TO_FIX_CAPTION = 2


@dataclass
class Result(MemeState):
    verdict: Verdict | None = None

    @property
    def label(self) -> str | None:
        """The owner's label or, failing that, the consensus of the votes."""
        decision = self.owners_decision or self.verdict
        return decision.label if decision else None

    @property
    def confidence(self) -> float | None:
        if decision := self.owners_decision:
            return 1.0 if decision.confidence is None else decision.confidence
        return self.verdict.confidence if self.verdict else None

    @property
    def decided_by(self) -> str | None:
        """Where the label came from: votes, a ruling, gold, an import or a release."""
        if decision := self.owners_decision:
            return decision.source or Ruling.kind
        return "votes" if self.verdict else None

    @property
    def noisy_label(self) -> str | None:
        """The label that its search keywords suggest, or None if they contradict each other."""
        labels = [label for label in self.file_values("noisy_label") if label in self.policy.classes]
        return labels[0] if len(labels) == 1 else None

    @property
    def caption(self) -> str:
        """The caption as it was read, unless several people made the same correction."""
        corrected = self.most_common_answer("caption")
        agreeing = sum(vote.caption == corrected for vote in self.votes)
        return self.facts.caption if corrected is None or agreeing < VOTES_TO_FIX_CAPTION else corrected

    def file_values(
        self, detail: Literal["sha256", "address", "description", "keyword", "noisy_label", "file_name"]
    ) -> list[str]:
        """List the distinct values of one field over the meme's files, but for the shared queue's."""
        return sorted({getattr(one, detail) for one in self.files if not one.from_queue} - {None})

    def agreed_choices(self, detail: Detail) -> list[str]:
        """List a positive meme's choices: a ruling's, those of half of its voters, or the commonest one."""
        if self.label != self.policy.classes[1]:
            return []
        if self.ruling and (ruled := names_in(self.ruling.details.get(detail.id))):
            return list(ruled)
        # A vote that was made elsewhere, or before the detail was added, may not say.
        answers = [names_in(vote.details.get(detail.id)) for vote in self.votes]
        counts = Counter(name for chosen in answers for name in set(chosen))
        if detail.one:
            return list(names_in(_commonest(counts)))
        return sorted(name for name, count in counts.items() if 2 * count >= sum(map(bool, answers)))

    def most_common_answer(self, question: Literal["meme_type", "caption"]) -> str | None:
        return _commonest(Counter(one for vote in self.votes if (one := getattr(vote, question)) is not None))


def _commonest(counts: Counter[str]) -> str | None:
    return max(sorted(counts), key=counts.__getitem__, default=None)


def read_results(store: Store, only: Sequence[str] | None = None) -> list[Result]:
    """Read `only` these memes, or all with an answer or decision. `add_verdicts` fills in the consensus."""
    memes = store.memes.answered_or_decided() if only is None else only
    return [Result(**vars(state)) for state in store.states_of(memes)]


def add_verdicts(results: list[Result]) -> list[Result]:
    """Aggregate the votes, with owners' labels as known answers, and set each result's verdict."""
    votes = [(vote.meme, vote.annotator, vote.label) for result in results for vote in result.decided_votes]
    truth = {result.meme: decision.label for result in results if (decision := result.owners_decision)}
    verdicts = aggregate(votes, truth)
    for result in results:
        result.verdict = verdicts.get(result.meme)
    return results


def agreements(results: list[Result], policy: Policy) -> list[Agreement]:
    """Measure agreement on the policy's question, and then on each detail that has choices."""
    votes = [result.decided_votes for result in results]
    return [
        agreement_on(policy.question, ([[vote.label] for vote in some] for some in votes)),
        *agreement_on_details(policy, [[vote.details for vote in some] for some in votes]),
    ]


def annotator_quality(results: list[Result]) -> dict[str, Counter[str]]:
    """Count each annotator's votes, and how often they matched gold and the majority of the others."""
    quality: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        counts = result.counts
        for counted, votes in ((True, result.votes), (False, result.blocked_votes)):
            for vote in votes:
                tally, label = quality[vote.annotator], vote.label
                tally["skips" if label == SKIP else "votes"] += 1
                if label not in result.policy.classes:
                    continue
                with_them = counts[label] - counted
                against_them = sum(counts[other] for other in result.policy.classes if other != label)
                tally["compared"] += with_them != against_them
                tally["agreed"] += with_them > against_them
                tally["gold"] += result.gold is not None
                tally["gold_right"] += result.gold == label
    return quality
