"""Limit how many requests run at once, and how fast each caller may send them."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Busy, Failed, Refused, TooFast
from meme_models.web.auth.callers import Caller
from meme_models.web.server import gradio_adapter
from meme_models.web.server.http import EXPECTED_ERRORS
from meme_models.web.server.workers import Canceller, Stopping


class Slots:
    """A fixed number of request slots that no one visitor can fill. Only the event loop uses this class."""

    def __init__(self, slots: int, slots_each: int) -> None:
        self._slots = slots
        self._slots_each = slots_each
        self._holders: list[str | None] = []

    @contextmanager
    def slot(self, caller: Caller) -> Iterator[None]:
        """Hold a slot for one request, or raise `Busy`. An owner needs only a free slot."""
        if len(self._holders) >= self._slots:
            raise Busy
        if caller.visitor is not None:
            # Once half of the slots are taken, the rest are kept for visitors who have none.
            is_crowded = 2 * len(self._holders) >= self._slots
            limit = 1 if is_crowded else self._slots if caller.limiter else self._slots_each
            if self._holders.count(caller.visitor) >= limit:
                raise Busy
        self._holders.append(caller.visitor)
        try:
            yield
        finally:
            self._holders.remove(caller.visitor)

    @contextmanager
    def vacated_by(self, caller: Caller) -> Iterator[None]:
        """Lend a caller's slot to others while its request only waits."""
        self._holders.remove(caller.visitor)
        try:
            yield
        finally:
            self._holders.append(caller.visitor)


class Admission(Slots):
    """Slots with a rate limit for each visitor. A slot costs one token, or `key_cost` for an API key."""

    def __init__(self, slots: int, slots_each: int, rate: Rate, key_cost: int = 1) -> None:
        super().__init__(slots, slots_each)
        self._limiter = Limiter(rate)
        self._key_cost = key_cost

    @contextmanager
    def slot(self, caller: Caller) -> Iterator[None]:
        """Hold a slot for one request, or raise `Busy` or `TooFast`."""
        with super().slot(caller):
            self._spend(caller, self._key_cost if caller.limiter else 1)
            yield

    def charge(self, caller: Caller, memes: int) -> None:
        """Charge a request of this many memes to the caller's rate limit. Its slot has paid for the first."""
        limit = (caller.limiter or self._limiter).rate.burst
        if caller.visitor is not None and memes > limit:
            raise Refused(
                f"This request counts as {memes} memes, and you may send at most {limit:g} at once."
            )
        self._spend(caller, memes, paid=1)

    def _spend(self, caller: Caller, cost: int, paid: int = 0) -> None:
        """Take `cost` tokens, less those already `paid`, from the caller's rate limit, or raise `TooFast`."""
        limiter = caller.limiter or self._limiter
        if caller.visitor is not None and not limiter.allow(caller.visitor, cost - paid):
            seconds = limiter.seconds_until(caller.visitor, cost)
            raise TooFast(
                f"The server is busy: you have sent many memes in a short time. Try again in {seconds} s.",
                seconds,
            )


Body = TypeVar("Body")


@dataclass(frozen=True)
class LimitedEndpoint(Generic[Body]):
    """An ASGI endpoint that identifies the caller, takes a slot, reads the body and answers.

    The slot is held until the last of the reply is sent. The work is cancelled if the client disconnects.
    """

    # Times a request, and counts its error.
    timing: Callable[[], AbstractContextManager[None]]
    canceller: Canceller
    admission: Admission
    identify: Callable[[Request], Awaitable[Caller]]
    read: Callable[[Request], Awaitable[Body]]
    answer: Callable[[Body, Caller], Awaitable[Response]]
    on_error: Callable[[Exception], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one request. An error before the reply has begun is answered through `on_error`."""
        request, replying = Request(scope, receive), False
        gradio_adapter.set_current_request(request)

        async def reply(body: Body, caller: Caller) -> None:
            nonlocal replying
            response = await self.answer(body, caller)
            replying = True
            await response(scope, receive, send)

        try:
            with self.timing(), self.admission.slot(caller := await self.identify(request)):
                # Polling for a disconnection would consume the body, so that is read first.
                body = await self.canceller.run(self.read(request))
                await self.canceller.run(reply(body, caller), request.is_disconnected)
        except EXPECTED_ERRORS as error:
            if not replying:
                await self.on_error(error)(scope, receive, send)
            elif not isinstance(error, Stopping | ClientDisconnect):
                raise
        except Exception:
            if not replying:
                await self.on_error(Failed("The server failed. Its log says why."))(scope, receive, send)
            raise
