"""Ask a second opinion about the pool's memes, and store its answers apart from people's."""

from collections.abc import Iterable, Iterator, Sequence

from meme_models.common.terminal import progress
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import Suggestion
from meme_models.labelling.store.meme_state import MemeState
from meme_models.runtime.threads import batches
from meme_models.scoring.judging import Result
from meme_models.scoring.opinion.cascade import REVIEW_FROM, Referral, referral_of
from meme_models.scoring.opinion.question import Answer
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.scoring.scorer import Scorer

_STATES_AT_ONCE = 500


def without_suggestion(pool: Pool, memes: Iterable[str], model: str) -> list[str]:
    """List those of the memes that may be sent, and that this model has not answered."""
    states = (state for some in batches(memes, _STATES_AT_ONCE) for state in pool.store.states_of(some))
    return [
        state.meme
        for state in states
        if _may_be_sent(state) and not (state.suggestion and state.suggestion.model == model)
    ]


def suggest(pool: Pool, memes: Sequence[str], scorer: Scorer, second: SecondOpinion) -> int:
    """Store a suggestion for each meme that needs an opinion and gets one, and return how many there are."""
    stored = 0
    for meme, _, answer in progress(second.answers(_referrals(pool, memes, scorer)), "Asking", len(memes)):
        if isinstance(answer, Answer):
            details = answer.details if answer.opinion["chance"] >= REVIEW_FROM else {}
            suggestion = Suggestion(meme=meme, question=scorer.policy.id, details=details, **answer.opinion)
            # The pool stores nothing of a meme that was taken down while the answer was on its way.
            stored += pool.store.log.has(pool.store.record(suggestion))
    return stored


def _may_be_sent(state: MemeState) -> bool:
    """Whether a meme still lacks people's label. A reported one may be illegal, and goes nowhere."""
    return not state.is_settled and not state.under_review


def _referrals(pool: Pool, memes: Sequence[str], scorer: Scorer) -> Iterator[tuple[str, Referral | None]]:
    """Score the memes, since the pool keeps no doubts, and refer those that need an opinion."""

    def request(meme: str) -> ScoreRequest:
        for state in pool.store.states_of([meme]):
            is_given = any(file.given_caption for file in state.files)
            return ScoreRequest(
                pool.picture(meme), ScoreOptions.of(state.facts.caption if is_given else None)
            )
        return ScoreRequest(b"")

    for meme, result in zip(memes, scorer.results(map(request, memes)), strict=True):
        # A run is long, and meanwhile a meme may be settled, reported or taken down.
        if isinstance(result, Result) and any(map(_may_be_sent, pool.store.states_of([meme]))):
            yield meme, referral_of(result, scorer.model.config)
