"""Stop work that nobody waits for. A thread cannot be killed, so long work asks between its steps."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Event
from typing import TypeVar

Result = TypeVar("Result")

_events: ContextVar[tuple[Event, ...]] = ContextVar("abandoning", default=())


class Cancelled(BaseException):
    """Not an `Exception`, which would be taken for a damaged file or a failed GPU."""


def raise_if_cancelled() -> None:
    """Does nothing outside `cancellable` work."""
    if any(event.is_set() for event in _events.get()):
        raise Cancelled


def cancellable(work: Callable[[], Result], abandoned: Event) -> Callable[[], Result]:
    """`work`, to run on any thread in a copy of the caller's context.

    It is abandoned once the event is set, or once the caller's own work is.
    """
    context = copy_context()
    context.run(_events.set, (*_events.get(), abandoned))

    def run() -> Result:
        raise_if_cancelled()
        return work()

    return partial(context.run, run)
