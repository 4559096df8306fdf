"""The pool as a scorer's memory. It reveals the pool and its gold, so it is for owners alone."""

from collections.abc import Iterator
from contextlib import contextmanager

from meme_models.common.errors import UsageError
from meme_models.labelling.pool import Pool
from meme_models.labelling.reposts import as_still, frames_as_memes, is_taken_down, look_up
from meme_models.labelling.store.events import Takedown, id_of_file
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.store import Store
from meme_models.matching.changes import Changes
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.index import Repost
from meme_models.policies import HATE, Policy
from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Reading
from meme_models.scoring.known_memes import KnownMatch
from meme_models.scoring.rows import Known

_CLEAR_MAJORITY = 0.75


class PoolMemory:
    """Finds the decision that covers a meme.

    A negative label covers only a plain copy. A positive one, or a takedown, covers whatever shows the meme.
    A label answers the pool's question, so it is nothing to a model of another.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def recall(
        self, picture: Picture, reading: Reading, edited: str | None, policy: Policy
    ) -> KnownMatch | None:
        """Return the pool's label or takedown that covers a meme or one of its frames, if there is one."""
        if _is_empty(self._pool.store):
            return None
        whole = self._match(*as_still(picture, reading), edited, policy)
        if whole and whole.known:
            return whole
        # A still that is one frame of an animation has had the other frames added to it.
        frames = (
            self._match(*still, edited, policy, is_part=True) for still in frames_as_memes(picture, reading)
        )
        return next(filter(None, frames), whole)

    def _match(
        self, picture: Picture, reading: Reading, edited: str | None, policy: Policy, is_part: bool = False
    ) -> KnownMatch | None:
        """Find the label or takedown that covers one picture. `is_part` marks a frame of an animation."""
        store, fingerprint = self._pool.store, Fingerprint.of(picture, reading)
        shown = [one for one in look_up(self._pool, picture, fingerprint, reading).reposts if one.is_whole]
        if not is_part and store.memes.state(own := id_of_file(picture.digest)):
            # The pool's picture may lack frames of the very file that was judged.
            shown.insert(0, Repost(own, "", "", is_sharper=False, changes=Changes(adds=False)))
        states = {state.meme: state for state in store.states_of([one.id for one in shown])}
        labels = {meme: _firm_label(state) for meme, state in states.items() if state.policy.id == policy.id}
        no, yes = policy.classes
        positive = next((one for one in shown if labels.get(one.id) == yes), None)
        plain = (one for one in shown if labels.get(one.id) == no and one.is_plain and not is_part)
        negative = next((one for one in plain if _keeps_caption(states[one.id], edited)), None)

        def match(repost: Repost, label: str, watermark: str, other: Repost | None) -> KnownMatch:
            opposed_by = Known(id=other.id, label=str(labels[other.id])) if other else None
            return KnownMatch(Known(id=repost.id, label=label), watermark, opposed_by)

        if positive and not (negative and _outranks(negative, positive)):
            # If the ruled meme has a watermark that this one lacks, that may be what it was ruled on for.
            return match(positive, yes, positive.changes.lost_watermark, negative)
        # A takedown spares the look-alikes that were in the pool, and knows them by their ids.
        itself = next((one.id for one in shown if one.is_exact), id_of_file(picture.digest))
        if is_taken_down(store, itself, fingerprint, picture):
            return KnownMatch(None)
        if negative:
            return match(negative, no, negative.changes.watermarks, positive)
        is_quoted = any(one.has_its_caption(itself, fingerprint) for one in store.log.of_kind(Takedown))
        return KnownMatch(None) if is_quoted else None


def _outranks(negative: Repost, positive: Repost) -> bool:
    """Return whether the negative label is of this very meme, and the positive one only of a look-alike."""
    return negative.is_exact and (not positive.is_plain or bool(positive.changes.lost_watermark))


def _keeps_caption(state: MemeState, edited: str | None) -> bool:
    """Return whether the caption is unedited, or was edited to the one that the pool has."""
    return edited is None or edited.casefold().split() == state.facts.caption.casefold().split()


def _is_empty(store: Store) -> bool:
    return not store.memes.count() and not store.log.latest(Takedown)


def _firm_label(state: MemeState) -> str | None:
    """Return a meme's label if an owner or a clear majority gave it. A narrow vote gives None."""
    if state.under_review or not state.is_settled:
        return None
    if decision := state.owners_decision:
        return decision.label
    # On a narrow vote the consensus, which weighs the voters, may go either way.
    labels = [vote.label for vote in state.decided_votes]
    return next((label for label in labels if labels.count(label) >= _CLEAR_MAJORITY * len(labels)), None)


@contextmanager
def open_pool_memory(policy: Policy = HATE) -> Iterator[PoolMemory]:
    """Open this computer's pool as the memory of a model with this policy. An empty pool is an error."""
    with Pool() as pool:
        pool.refresh()
        if _is_empty(pool.store):
            raise UsageError("The pool has no memes to know. Add some with `meme-models import --label`.")
        if (own := pool.store.policy()).id != policy.id:
            raise UsageError(f"The pool is labelled for {own.name}, and the model answers another question.")
        yield PoolMemory(pool)
