"""The pool as a scorer's memory. It reveals the pool and its gold, so it is for owners alone."""

from collections.abc import Iterator
from contextlib import contextmanager

from rapidfuzz import fuzz, utils

from meme_models.common.errors import UsageError
from meme_models.labelling.pool import Pool
from meme_models.labelling.reposts import look_up
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.vocabulary import HATEFUL
from meme_models.matching.fingerprint import Fingerprint
from meme_models.reading.decode import Picture
from meme_models.reading.words import Reading
from meme_models.scoring.memory import KnownMatch
from meme_models.scoring.rows import Known

_CLEAR_MAJORITY = 0.75
_SAME_WORDS = 60


class PoolMemory:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def recall(self, picture: Picture, reading: Reading, edited: str | None = None) -> KnownMatch | None:
        """A copy that has lost words may have lost its meaning, so it is not known."""
        store = self._pool.store
        if not any(store.tallies().values()):
            return None
        repost = look_up(self._pool, picture, Fingerprint.of(picture, reading)).repost
        if not repost or repost.lost_words:
            return None
        for state in store.states_of([repost.id]):
            is_its_own = repost.extra_words and not _repeats(reading.text, state.facts.caption)
            label = _label(state)
            is_changed = repost.extra_words or edited is not None
            if label and not is_its_own and (label == HATEFUL or not is_changed):
                return KnownMatch(Known(id=repost.id, label=label))
        return None


def _repeats(text: str, caption: str) -> bool:
    """New words on a picture that had none, or in place of a banner, are another caption on its template."""
    return bool(caption) and fuzz.partial_ratio(caption, text, processor=utils.default_process) >= _SAME_WORDS


def _label(state: MemeState) -> str | None:
    """A narrow vote is left to a ruling: the consensus, which weighs the voters, may go either way."""
    if state.under_review or not state.is_settled:
        return None
    if decision := state.owners_decision:
        return decision.label
    labels = [vote.label for vote in state.decided_votes]
    return next((label for label in labels if labels.count(label) >= _CLEAR_MAJORITY * len(labels)), None)


@contextmanager
def own_pools_memory() -> Iterator[PoolMemory]:
    with Pool() as pool:
        pool.refresh()
        if not any(pool.store.tallies().values()):
            raise UsageError("The pool has no memes to know. Add some with `meme-models import --label`.")
        yield PoolMemory(pool)
