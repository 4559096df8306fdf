"""The versions of a pool's policy, worked out from its events. Every pool starts with hate's."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from meme_models.labelling.store.events import Guidelines
from meme_models.policies import HATE, Policy


class PolicyVersion(NamedTuple):
    """Each question's versions are numbered from 1. `at` is when this one was set."""

    number: int
    policy: Policy
    at: int


@dataclass(frozen=True)
class PolicyHistory:
    """Every version of every question that a pool has had, oldest first."""

    versions: tuple[PolicyVersion, ...]

    @property
    def current(self) -> PolicyVersion:
        return self.versions[-1]

    @cached_property
    def in_force(self) -> list[PolicyVersion]:
        """The versions since the pool took up its present question, oldest first."""
        asked = self.current.policy.id
        return list(takewhile(lambda one: one.policy.id == asked, reversed(self.versions)))[::-1]

    @property
    def asked(self) -> PolicyVersion:
        """The current version, dated from when the pool took up its question."""
        return self.current._replace(at=self.in_force[0].at)

    def of_question(self, policy_id: str) -> list[PolicyVersion]:
        return [one for one in self.versions if one.policy.id == policy_id]


@lru_cache(16)
def history_of(events: tuple[Guidelines, ...]) -> PolicyHistory:
    """Parse the events that set a policy, given oldest first."""
    versions = [PolicyVersion(1, HATE, 0)]
    for event in events:
        policy = Policy.model_validate_json(event.policy) if event.policy else HATE
        versions.append(
            PolicyVersion(event.version, policy.model_copy(update={"guidelines": event.text}), event.at)
        )
    return PolicyHistory(tuple(versions))
