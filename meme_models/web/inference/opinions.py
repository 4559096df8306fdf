"""Wait for second opinions on behalf of callers, so that a slow model holds up nobody else."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from meme_models.common.errors import UsageError
from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Busy
from meme_models.common.settings import opinion_settings, settings
from meme_models.common.terminal import say
from meme_models.models.config import ClassifierConfig
from meme_models.scoring.judging import Result
from meme_models.scoring.opinion.cascade import Referral, needs_opinion, refer
from meme_models.scoring.opinion.question import Answer, NoAnswer
from meme_models.scoring.opinion.second_opinion import CROWDED, SecondOpinion
from meme_models.web.auth.callers import Caller
from meme_models.web.server.limits import Slots

# Of the daily cap, for a visitor who has no key.
_VISITORS_SHARE = 0.1


def served_opinion(model: str | None) -> SecondOpinion | None:
    """Make the server's second opinion. A duplicated Space lacks the address, and goes on without."""
    try:
        chosen = opinion_settings(model)
    except UsageError as error:
        if not settings().on_space:
            raise
        say(f"The second opinion is off. {error}")
        return None
    return SecondOpinion(chosen, chosen.daily_cap) if chosen else None


class Opinions:
    """A waiting room beside the `scoring` slots, which a request leaves while it waits."""

    def __init__(self, second: SecondOpinion, scoring: Slots) -> None:
        self.second, self._scoring = second, scoring
        self._room = Slots(slots=48, slots_each=6)
        share = max(1, second.settings.daily_cap * _VISITORS_SHARE)
        self._shares = Limiter(Rate(burst=share, per_minute=share / (24 * 60)))

    async def added_to(
        self, results: Sequence[Result], config: ClassifierConfig, caller: Caller
    ) -> list[Result]:
        """Give the results of one request, with an opinion on each that needs one. It must hold a slot."""
        needy = [at for at, result in enumerate(results) if needs_opinion(result, config)]
        if not needy:
            return list(results)
        referrals = await asyncio.to_thread(lambda: [refer(results[at], config.policy) for at in needy])
        try:
            with self._room.slot(caller), self._scoring.vacated_by(caller):
                answers = await asyncio.gather(*(self._ask(one, caller) for one in referrals))
        except Busy:
            answers = [CROWDED] * len(needy)
        asked = zip(needy, referrals, answers, strict=True)
        joined = {at: self._join(results[at], referral, answer) for at, referral, answer in asked}
        return [joined.get(at, result) for at, result in enumerate(results)]

    def remembered(self, result: Result, config: ClassifierConfig) -> Result:
        """Add to a result the opinion that its meme has had, if any. It makes no call."""
        if not needs_opinion(result, config):
            return result
        answer = self.second.remembered((referral := refer(result, config.policy)).question)
        return self._join(result, referral, answer) if answer else result

    async def _ask(self, referral: Referral, caller: Caller) -> Answer | NoAnswer:
        """Ask, within a visitor's share of the day's calls. An answer that is remembered costs none of it."""
        is_free = caller.limiter or isinstance(self.second.remembered(referral.question), Answer)
        if caller.visitor and not is_free and not self._shares.allow(caller.visitor):
            return NoAnswer("you have had your share of today's calls")
        # Others may be waiting for the same answer, so a caller who leaves does not cancel it.
        return await asyncio.shield(asyncio.wrap_future(self.second.ask(referral.question)))

    def _join(self, result: Result, referral: Referral, answer: Answer | NoAnswer) -> Result:
        row = self.second.apply(result.row, referral, answer)
        if row["verdict"] == result.row["verdict"]:
            return replace(result, row=row)
        is_positive = row["verdict"] != referral.question.policy.negative
        return replace(result, row=row, is_positive=is_positive, verdict_from="opinion")
