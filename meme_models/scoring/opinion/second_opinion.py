"""Ask for opinions within bounds: so many at once, so long each, so many a day, and no question twice."""

import asyncio
import hashlib
import os
import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache, cached_property
from typing import TYPE_CHECKING, TypeVar

from meme_models.common.errors import UsageError
from meme_models.common.settings import OpinionSettings, opinion_settings
from meme_models.policies import Policy, load_policy
from meme_models.scoring.opinion.cascade import Referral, with_answer
from meme_models.scoring.opinion.question import Answer, NoAnswer, Question
from meme_models.scoring.rows import Row

if TYPE_CHECKING:
    from meme_models.scoring.opinion.chat import Chat

Item = TypeVar("Item")

CROWDED = NoAnswer("too many memes are waiting for one")
_REMEMBERED = 50_000
# How far a stream reads past a meme that waits for its answer.
_READ_AHEAD = 256
_FAILURES_BEFORE_RESTING = 8
# A rest is this many times as long as the last failure took, so a dead server takes a fifth of a run.
_REST_FACTOR = 4
_DAY_SECONDS = 24 * 3600


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """Start the thread on which a process's calls wait. A forked one lacks its parent's."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="second opinion", daemon=True).start()
    return loop


class SecondOpinion:
    """A large model behind a chat server. Threads may share it, and no failure of the server raises.

    `calls` counts the requests that were made, retries too. `daily_cap` bounds them for each day in UTC.
    """

    def __init__(self, settings: OpinionSettings, daily_cap: int | None = None) -> None:
        self.settings, self._daily_cap = settings, daily_cap
        self.calls = 0
        self._calls_by_day: Counter[float] = Counter()
        self._answered = 0
        self._unanswered: Counter[str] = Counter()
        self._answers: OrderedDict[bytes, Future[Answer | NoAnswer]] = OrderedDict()
        self._lock = threading.Lock()
        self._slots = asyncio.Semaphore(settings.at_once)
        self._failures_in_a_row, self._rests_until, self._last_cause = 0, 0.0, ""

    @classmethod
    def named(cls, model: str | None) -> "SecondOpinion | None":
        """Make the second opinion of a model at the server that the environment names, unless it is off."""
        settings = opinion_settings(model)
        return cls(settings) if settings else None

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the name alone, so that the key stays in the environment."""
        return self.named, (self.settings.model,)

    def ask(self, question: Question) -> "Future[Answer | NoAnswer]":
        """Give a future of the answer. A question that is answered, or on its way, is not sent again."""
        key = _digest(question)
        with self._lock:
            future = self._answers.pop(key, None)
            if future is None or (future.done() and isinstance(future.result(), NoAnswer)):
                # Unlike a blocked thread, a task can be ended at its deadline.
                future = asyncio.run_coroutine_threadsafe(self._in_turn(question), _event_loop(os.getpid()))
            self._answers[key] = future
            if len(self._answers) > _REMEMBERED:
                self._answers.popitem(last=False)
        return future

    def remembered(self, question: Question) -> Answer | NoAnswer | None:
        """Give what came of a question that was asked before. It makes no call."""
        future = self._answers.get(_digest(question))
        return future.result() if future and future.done() else None

    def answers(
        self, items: Iterable[tuple[Item, Referral | None]]
    ) -> Iterator[tuple[Item, Referral | None, Answer | NoAnswer | None]]:
        """Lazily add to each item the answer to its referral, in order, while later ones are being asked."""
        waiting: deque[tuple[Future[Answer | NoAnswer] | None, Item, Referral | None]] = deque()

        def next_in_order() -> tuple[Item, Referral | None, Answer | NoAnswer | None]:
            future, item, referral = waiting.popleft()
            return item, referral, future.result() if future else None

        for item, referral in items:
            # A question that queues for too long is given up, so none is left to queue.
            unfinished = {future for future, _, _ in waiting if future and not future.done()}
            if referral and len(unfinished) >= self.settings.at_once:
                wait(unfinished, return_when=FIRST_COMPLETED)
            waiting.append((self.ask(referral.question) if referral else None, item, referral))
            while waiting and (len(waiting) > _READ_AHEAD or not waiting[0][0] or waiting[0][0].done()):
                yield next_in_order()
        while waiting:
            yield next_in_order()

    def apply(self, row: Row, referral: Referral, answer: Answer | NoAnswer) -> Row:
        """Join a row and the answer about its meme. It clears a review only if the owner allows that."""
        return with_answer(
            row, answer, referral.question.policy, self.settings.clears and referral.is_clearable
        )

    def summary(self) -> str:
        """Say how many calls were made, and what came of them."""
        counts = [f"{self._answered:,} answered"]
        counts += (f"{count:,} unanswered because {cause}" for cause, count in self._unanswered.most_common())
        calls = f"{self.calls:,} call{'' if self.calls == 1 else 's'}"
        return f"Second opinion: {calls} to {self.settings.model}. Memes: {'; '.join(counts)}."

    @cached_property
    def _chat(self) -> "Chat":
        # The client takes a second to import, which a run that sends nothing is spared.
        from meme_models.scoring.opinion.chat import Chat

        return Chat(self.settings, self._count_call)

    async def _in_turn(self, question: Question) -> Answer | NoAnswer:
        """Wait for a slot, ask, and count what came of it. A long queue is no failure of the server."""
        try:
            await asyncio.wait_for(self._slots.acquire(), self.settings.seconds)
        except asyncio.TimeoutError:
            answer: Answer | NoAnswer = CROWDED
        else:
            try:
                answer = await self._answer(question)
            finally:
                self._slots.release()
        if isinstance(answer, NoAnswer):
            self._unanswered[answer.cause] += 1
        else:
            self._answered += 1
        return answer

    async def _answer(self, question: Question) -> Answer | NoAnswer:
        """Ask within the time limit. After many failures in a row, leave the server alone for a while."""
        from meme_models.scoring.opinion.chat import NotSent, ServerTrouble

        chat, began = self._chat, time.monotonic()
        if began < self._rests_until:
            return NoAnswer(self._last_cause)
        try:
            answer = await asyncio.wait_for(chat.ask(question), self.settings.seconds)
        except NotSent as error:
            return NoAnswer(str(error))
        except (ServerTrouble, asyncio.TimeoutError) as error:
            self._last_cause = str(error) or f"it took over {self.settings.seconds:g} seconds"
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _FAILURES_BEFORE_RESTING:
                self._rests_until = began + (1 + _REST_FACTOR) * (time.monotonic() - began)
            return NoAnswer(self._last_cause)
        self._failures_in_a_row, self._rests_until = 0, 0.0
        return answer

    def _count_call(self) -> None:
        from meme_models.scoring.opinion.chat import NotSent

        today = time.time() // _DAY_SECONDS
        if self._daily_cap is not None and self._calls_by_day[today] >= self._daily_cap:
            raise NotSent("this server has made all of today's calls")
        self._calls_by_day[today] += 1
        self.calls += 1


def policy_to_follow(file: str | os.PathLike[str] | None, second: SecondOpinion | None) -> Policy | None:
    """Read the policy that was named for scoring, if any. Only a second opinion can follow it."""
    if file and not second:
        raise UsageError(
            "Scoring by a policy's file needs a second opinion. A trained model has its own policy."
        )
    return load_policy(file) if file else None


def _digest(question: Question) -> bytes:
    return hashlib.sha256(ascii(question).encode()).digest()
