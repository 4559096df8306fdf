"""A bounded queue that no one visitor can fill."""

from collections.abc import Iterator
from contextlib import contextmanager

from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Busy, Refused, TooFast
from meme_models.web.server.callers import Caller


class Admission:
    """Used from the event loop alone, so it needs no lock. An API key pays `key_cost` for each place."""

    def __init__(self, places: int, places_each: int, rate: Rate, key_cost: int = 1) -> None:
        self._places = places
        self._places_each = places_each
        self._limiter = Limiter(rate)
        self._key_cost = key_cost
        self._inside: list[str | None] = []

    @contextmanager
    def place(self, caller: Caller) -> Iterator[None]:
        """Hold a place, or refuse at once. The local user is bound only by the number of places."""
        if len(self._inside) >= self._places:
            raise Busy
        if caller.visitor is not None:
            # Once half are taken, the rest are kept for visitors who have none.
            crowded = 2 * len(self._inside) >= self._places
            most = 1 if crowded else self._places if caller.allowance else self._places_each
            if self._inside.count(caller.visitor) >= most:
                raise Busy
        self._spend(caller, self._key_cost if caller.allowance else 1)
        self._inside.append(caller.visitor)
        try:
            yield
        finally:
            self._inside.remove(caller.visitor)

    def charge(self, caller: Caller, memes: int) -> None:
        """Count a request as this many memes. The caller's place has paid for the first."""
        most = (caller.allowance or self._limiter).rate.burst
        if caller.visitor is not None and memes > most:
            raise Refused(f"This request counts as {memes} memes, and you may send at most {most:g} at once.")
        self._spend(caller, memes, paid=1)

    def _spend(self, caller: Caller, cost: int, paid: int = 0) -> None:
        limiter = caller.allowance or self._limiter
        if caller.visitor is not None and not limiter.allow(caller.visitor, cost - paid):
            seconds = limiter.seconds_until(caller.visitor, cost)
            raise TooFast(
                f"The server is busy: you have sent many memes in a short time. Try again in {seconds} s.",
                seconds,
            )
