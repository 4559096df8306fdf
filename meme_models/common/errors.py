"""Failures whose message is written for the user, and is shown without a trace."""


class MemeModelsError(Exception):
    """Something that the user can put right; the message says what and how."""


class UsageError(MemeModelsError):
    """The request itself is wrong: an unknown name, a value out of range, options that clash."""


def first_line(error: BaseException) -> str:
    """The start of a library's error, to quote as a cause."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
