"""Each meme's state together with the consensus of its votes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from meme_models.labelling.consensus.verdicts import Verdict, aggregate, alpha, chosen_by_half, most_common
from meme_models.labelling.store.events import Ruling
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.store import Store
from meme_models.labelling.vocabulary import CLASSES, HATEFUL, SKIP

PEOPLE_TO_CORRECT_A_CAPTION = 2


@dataclass
class Result(MemeState):
    verdict: Verdict | None = None

    @property
    def label(self) -> str | None:
        decision = self.owners_decision or self.verdict
        return decision.label if decision else None

    @property
    def confidence(self) -> float | None:
        if decision := self.owners_decision:
            return 1.0 if decision.confidence is None else decision.confidence
        return self.verdict.confidence if self.verdict else None

    @property
    def decided_by(self) -> str | None:
        if decision := self.owners_decision:
            return decision.source or Ruling.kind
        return "votes" if self.verdict else None

    @property
    def noisy_label(self) -> str | None:
        """None where the keywords that found this meme contradict each other."""
        labels = self.file_values("noisy_label")
        return labels[0] if len(labels) == 1 else None

    @property
    def caption(self) -> str:
        """As it was read, unless several people made the same correction."""
        corrected = self.most_common_answer("caption")
        agreeing = sum(vote.caption == corrected for vote in self.votes)
        return (
            self.facts.caption if corrected is None or agreeing < PEOPLE_TO_CORRECT_A_CAPTION else corrected
        )

    def file_values(
        self, detail: Literal["sha256", "address", "description", "keyword", "noisy_label"]
    ) -> list[str]:
        return sorted({getattr(file_info, detail) for file_info in self.files} - {None})

    def agreed_choices(self, question: Literal["targets", "attacks"]) -> list[str]:
        """Among those who found the meme hateful."""
        if self.label != HATEFUL:
            return []
        if self.ruling and (ruled := getattr(self.ruling, question)):
            return list(ruled)
        # A vote that was made elsewhere may not say.
        said = (getattr(vote, question) for vote in self.votes if vote.label == HATEFUL)
        return chosen_by_half(filter(None, said))

    def most_common_answer(self, question: Literal["modality", "meme_type", "caption"]) -> str | None:
        return most_common(getattr(vote, question) for vote in self.votes)


def read_results(store: Store, only: Sequence[str] | None = None) -> list[Result]:
    """By default, the memes that anyone has answered or decided. `add_verdicts` fills in the consensus."""
    memes = store.memes.answered_or_decided() if only is None else only
    return [Result(**vars(state)) for state in store.states_of(memes)]


def add_verdicts(results: list[Result]) -> list[Result]:
    votes = [(vote.meme, vote.annotator, vote.label) for result in results for vote in result.decided_votes]
    truth = {result.meme: decision.label for result in results if (decision := result.owners_decision)}
    verdicts = aggregate(votes, truth)
    for result in results:
        result.verdict = verdicts.get(result.meme)
    return results


def agreement(results: list[Result]) -> float | None:
    return alpha([vote.label for vote in result.decided_votes] for result in results)


def annotator_quality(results: list[Result]) -> dict[str, Counter[str]]:
    """For each annotator: their votes, and how often they matched gold and the majority of the others."""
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
