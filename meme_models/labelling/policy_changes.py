"""Give a pool a new policy, or a new version of its own, unless that would alter what its answers mean."""

import json

from meme_models.common.refusals import Refused
from meme_models.labelling.store.events import Guidelines
from meme_models.labelling.store.store import Store
from meme_models.labelling.vocabulary import SKIP
from meme_models.policies import Policy
from meme_models.runtime.threads import batches

_MEMES_AT_ONCE = 200


def next_version(store: Store, policy: Policy) -> Guidelines | None:
    """Make the event that sets a policy, or None if the pool has it. Record it in this transaction."""
    history = store.policies()
    if policy == history.current.policy:
        return None
    if (change := history.current.policy.change_of_meaning(policy)) and _has_answers(store):
        raise Refused(
            f"The pool has votes or labels, whose meaning this policy would alter: {change}. "
            "Change only the guidelines or the practice, add a detail, or start a new pool."
        )
    number = max((one.number for one in history.of_question(policy.id)), default=0) + 1
    return Guidelines(version=number, text=policy.guidelines, policy=json.dumps(policy.as_data()))


def set_policy(store: Store, policy: Policy) -> str:
    """Set a pool's policy, and say in a sentence what it now has."""
    with store.transaction():
        if event := next_version(store, policy):
            store.record(event)
        return f"The pool's policy is {policy.name}, version {store.policies().current.number}."


def _has_answers(store: Store) -> bool:
    """Return whether any ruling, gold label or vote answers the pool's question, even a blocked person's."""
    return any(
        state.owners_decision or any(vote.label != SKIP for vote in state.votes + state.blocked_votes)
        for memes in batches(store.memes.answered_or_decided(), _MEMES_AT_ONCE)
        for state in store.states_of(memes)
    )
