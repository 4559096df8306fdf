"""The row that the page, the command and the Python call all give for a meme."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from meme_models.policies import Policy

# In a row's reason, before the cause.
NO_OPINION = "There is no second opinion"


class Known(TypedDict):
    """A meme in the labelling pool, and its settled label: one of the policy's `classes`."""

    id: str
    label: str


class Opinion(TypedDict):
    """A large model's name, its chance from 0 to 100 of the positive answer, and its own words."""

    model: str
    chance: int
    reason: str


class Row(TypedDict):
    """A meme's result. If the file failed, only `error`, `path` and `model` have values.

    Before `known`, it also has a column for each of the policy's `predicted_details`.
    """

    path: str | None
    score: float | None
    verdict: str | None
    reason: str | None
    text: str | None
    model: str
    error: str | None
    known: Known | None
    language: str | None
    opinion: Opinion | None


def columns_of(policy: Policy) -> tuple[str, ...]:
    """List a row's columns, in order."""
    fixed = tuple(Row.__annotations__)
    at = fixed.index("known")
    return *fixed[:at], *(detail.id for detail in policy.predicted_details), *fixed[at:]


def make_row(policy: Policy, /, **cells: object) -> Row:
    """Make a row, with None in each column that is not given."""
    return cast(Row, dict.fromkeys(columns_of(policy)) | cells)


def detail_cells(policy: Policy, chosen: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Give a row's columns for these choices, which are by detail."""
    return {detail.id: detail.cell(chosen.get(detail.id, ())) for detail in policy.predicted_details}


def failed_row(path: str | None, model: str, error: str, policy: Policy) -> Row:
    """Make the row of a file that could not be scored."""
    return make_row(policy, path=path, model=model, error=error)


def severity(row: Row, policy: Policy) -> tuple[int, float]:
    """Give a sort key that orders scored rows by verdict, mildest first, and then by score."""
    return policy.verdicts.index(str(row["verdict"])), row["score"] or 0


def as_cell(value: object) -> object:
    """Flatten a row's value for a CSV: a list, or the values of `known` or `opinion`, joined with spaces."""
    if isinstance(value, dict):
        value = list(value.values())
    return " ".join(map(str, value)) if isinstance(value, list) else value
