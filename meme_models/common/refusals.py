"""Errors that turn a request down, each with its HTTP status and a message for the sender."""

from meme_models.common.errors import MemeModelsError


class Refused(MemeModelsError):
    """`field` is the part of the request at fault. `retry_after` is in seconds, where waiting will help."""

    status = 400
    retry_after: int | None = None

    def __init__(self, message: str | None, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class SignedOut(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Unfinished(Refused):
    status = 408


class SomeoneElse(Refused):
    """The request was made for one person, and another is signed in."""

    status = 409


class TooLarge(Refused):
    status = 413


class TooFast(Refused):
    status = 429

    def __init__(self, message: str, retry_after: int = 60) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Failed(Refused):
    """The fault is the server's."""

    status = 500


class Closed(Refused):
    """Labelling as a whole is off, or not ready yet."""

    status = 503


class Busy(Refused):
    status = 503
    retry_after = 3

    def __init__(self) -> None:
        super().__init__("The server is busy. Try again in a few seconds.")
