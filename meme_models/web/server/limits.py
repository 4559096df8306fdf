"""A bounded queue that no one visitor can fill."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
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


class Admission:
    """Used from the event loop alone, so it needs no lock. An API key pays `key_cost` for each place."""

    def __init__(self, slots: int, slots_each: int, rate: Rate, key_cost: int = 1) -> None:
        self._slots = slots
        self._slots_each = slots_each
        self._limiter = Limiter(rate)
        self._key_cost = key_cost
        self._inside: list[str | None] = []

    @contextmanager
    def slot(self, caller: Caller) -> Iterator[None]:
        """Hold a place, or refuse at once. The local user is bound only by the number of places."""
        if len(self._inside) >= self._slots:
            raise Busy
        if caller.visitor is not None:
            # Once half are taken, the rest are kept for visitors who have none.
            crowded = 2 * len(self._inside) >= self._slots
            most = 1 if crowded else self._slots if caller.limiter else self._slots_each
            if self._inside.count(caller.visitor) >= most:
                raise Busy
        self._spend(caller, self._key_cost if caller.limiter else 1)
        self._inside.append(caller.visitor)
        try:
            yield
        finally:
            self._inside.remove(caller.visitor)

    def charge(self, caller: Caller, memes: int) -> None:
        """Count a request as this many memes. The caller's place has paid for the first."""
        most = (caller.limiter or self._limiter).rate.burst
        if caller.visitor is not None and memes > most:
            raise Refused(f"This request counts as {memes} memes, and you may send at most {most:g} at once.")
        self._spend(caller, memes, paid=1)

    def _spend(self, caller: Caller, cost: int, paid: int = 0) -> None:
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
    """Holds a place from before the body is read until the last of the reply is sent, or nobody waits."""

    canceller: Canceller
    admission: Admission
    identify: Callable[[Request], Awaitable[Caller]]
    read: Callable[[Request], Awaitable[Body]]
    answer: Callable[[Body, Caller], Awaitable[Response]]
    refuse: Callable[[Exception], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, replying = Request(scope, receive), False
        gradio_adapter.set_current_request(request)

        async def reply(body: Body, caller: Caller) -> None:
            nonlocal replying
            response = await self.answer(body, caller)
            replying = True
            await response(scope, receive, send)

        try:
            caller = await self.identify(request)
            with self.admission.slot(caller):
                # Looking for a disconnection would swallow the body, so that is read first.
                body = await self.canceller.run(self.read(request))
                await self.canceller.run(reply(body, caller), request.is_disconnected)
        except EXPECTED_ERRORS as error:
            if not replying:
                await self.refuse(error)(scope, receive, send)
            elif not isinstance(error, Stopping | ClientDisconnect):
                raise
        except Exception:
            if not replying:
                await self.refuse(Failed("The server failed. Its log says why."))(scope, receive, send)
            raise
