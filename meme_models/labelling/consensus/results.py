"""Each meme's state together with the consensus of its votes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from meme_models.labelling.consensus.verdicts import Verdict, aggregate, alpha
from meme_models.labelling.store.events import Ruling
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.store import Store
from meme_models.labelling.vocabulary import CLASSES, HATEFUL, SKIP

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
        labels = self.file_values("noisy_label")
        return labels[0] if len(labels) == 1 else None

    @property
    def caption(self) -> str:
        """The caption as it was read, unless several people made the same correction."""
        corrected = self.most_common_answer("caption")
        agreeing = sum(vote.caption == corrected for vote in self.votes)
        return self.facts.caption if corrected is None or agreeing < VOTES_TO_FIX_CAPTION else corrected

    def file_values(
        self, detail: Literal["sha256", "address", "description", "keyword", "noisy_label"]
    ) -> list[str]:
        """List the distinct values of one field over all of the meme's files."""
        return sorted({getattr(file_info, detail) for file_info in self.files} - {None})

    def agreed_choices(self, question: Literal["targets", "attacks"]) -> list[str]:
        """List a hateful meme's targets or attacks: a ruling's, or those that half of its voters chose."""
        if self.label != HATEFUL:
            return []
        if self.ruling and (ruled := getattr(self.ruling, question)):
            return list(ruled)
        # A vote that was made elsewhere may not say.
        answers = [getattr(vote, question) for vote in self.votes if vote.label == HATEFUL]
        counts = Counter(name for chosen in answers for name in set(chosen))
        return sorted(name for name, count in counts.items() if 2 * count >= sum(map(bool, answers)))

    def most_common_answer(self, question: Literal["modality", "meme_type", "caption"]) -> str | None:
        counts = Counter(answer for vote in self.votes if (answer := getattr(vote, question)) is not None)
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


def agreement(results: list[Result]) -> float | None:
    """Compute Krippendorff's alpha over the votes for hateful and not hateful."""
    return alpha([vote.label for vote in result.decided_votes] for result in results)


def annotator_quality(results: list[Result]) -> dict[str, Counter[str]]:
    """Count each annotator's votes, and how often they matched gold and the majority of the others."""
    quality: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        counts = result.counts
        for counted, votes in ((True, result.votes), (False, result.blocked_votes)):
            for vote in votes:
                tally, label = quality[vote.annotator], vote.label
                tally["skips" if label == SKIP else "votes"] += 1
                if label not in CLASSES:
                    continue
                with_them = counts[label] - counted
                against_them = sum(counts[other] for other in CLASSES if other != label)
                tally["compared"] += with_them != against_them
                tally["agreed"] += with_them > against_them
                tally["gold"] += result.gold is not None
                tally["gold_right"] += result.gold == label
    return quality
