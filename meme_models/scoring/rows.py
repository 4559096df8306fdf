"""The row that the page, the command and the Python call all give for a meme."""

from typing import TypedDict


class Known(TypedDict):
    """A meme in the labelling pool, and its settled label: `hateful` or `not-hateful`."""

    id: str
    label: str


class Row(TypedDict):
    """A meme's result. If the file failed, only `error`, `path` and `model` have values."""

    path: str | None
    score: float | None
    verdict: str | None
    reason: str | None
    text: str | None
    model: str
    error: str | None
    targets: list[str] | None
    attacks: list[str] | None
    known: Known | None
    language: str | None


COLUMNS = tuple(Row.__annotations__)
_MILDEST_FIRST = ("not hateful", "review", "hateful")


def failed_row(path: str | None, model: str, error: str) -> Row:
    """Make the row of a file that could not be scored."""
    return Row(
        path=path,
        score=None,
        verdict=None,
        reason=None,
        text=None,
        model=model,
        error=error,
        targets=None,
        attacks=None,
        known=None,
        language=None,
    )


def severity(row: Row) -> tuple[int, float]:
    """Give a sort key that orders scored rows by verdict, mildest first, and then by score."""
    return _MILDEST_FIRST.index(str(row["verdict"])), row["score"] or 0


def as_cell(value: object) -> object:
    """Flatten a row's value for a CSV: a list, or the id and label of `known`, is joined with spaces."""
    if isinstance(value, dict):
        value = list(value.values())
    return " ".join(value) if isinstance(value, list) else value
