"""Errors whose message is written for the user and shown without a trace, and helpers that word them."""

import errno
import os
import sqlite3
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class MemeModelsError(Exception):
    """Something that the user can put right; the message says what and how."""


class UsageError(MemeModelsError):
    """The request itself is wrong: an unknown name, a value out of range, options that clash."""


def first_line(error: BaseException) -> str:
    """Return the first line of an error's message, or else its type's name, to quote as a cause."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def first_problem(error: "ValidationError") -> str:
    """Describe a pydantic error's first problem in one line, without the input that caused it."""
    problem = error.errors(include_input=False)[0]
    field = ".".join(str(part)[:40] for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message


# safetensors and Arrow keep only the system's words, and tempfile has words of its own.
_FULL_DISK_MESSAGES = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "No usable temporary directory",
    "Not enough disk space",
)


def full_disk_message(error: BaseException | None) -> str | None:
    """Return advice for the user if a full disk caused the error, however a library reported it."""
    while error:
        # SQLite takes a quota, or no room for its shared memory, for a "disk I/O error".
        in_sqlite = isinstance(error, sqlite3.OperationalError) and "disk" in str(error)
        if in_sqlite or any(sign in str(error) for sign in _FULL_DISK_MESSAGES):
            return (
                f"The disk is full, or cannot be written to ({error}). Make room for the output, "
                "MEME_MODELS_HOME and the temporary folder, and run the command again."
            )
        error = error.__cause__
    return None
