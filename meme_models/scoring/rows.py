"""The row that the page, the command and the Python call all give for a meme."""

from typing import TypedDict


class Known(TypedDict):
    """A meme in the labelling pool, and its settled label: `hateful` or `not-hateful`."""

    id: str
    label: str


class Row(TypedDict):
    """`error` is None unless the file failed; then only `path` and `model` have a value beside it."""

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


COLUMNS = tuple(Row.__annotations__)
_MILDEST_FIRST = ("not hateful", "review", "hateful")


def failed_row(path: str | None, model: str, error: str) -> Row:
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
    )


def severity(row: Row) -> tuple[int, float]:
    """Orders scored rows by verdict, and then by score."""
    return _MILDEST_FIRST.index(str(row["verdict"])), row["score"] or 0


def as_cell(value: object) -> object:
    """A list in a CSV is its names with spaces between, and `known` is the id and then the label."""
    if isinstance(value, dict):
        value = list(value.values())
    return " ".join(value) if isinstance(value, list) else value
