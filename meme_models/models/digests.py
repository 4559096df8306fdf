"""A model's `digests.json`: which memes it has seen. `evaluation/overlap.py` makes and compares them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from meme_models.common.errors import MemeModelsError, first_problem
from meme_models.models.files import DIGESTS_FILE, checked_file


class _Stored(BaseModel):
    format_version: Literal[1]
    memes: list[Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{48}$")]]


def read_digests(folder: Path) -> tuple[str, ...] | None:
    if not (folder / DIGESTS_FILE).exists():
        return None
    try:
        return tuple(_Stored.model_validate_json(checked_file(folder, DIGESTS_FILE).read_bytes()).memes)
    except ValidationError as error:
        raise MemeModelsError(
            f"{folder / DIGESTS_FILE} is damaged, or from a newer meme-models: {first_problem(error)}"
        ) from error


def write_digests(folder: Path, digests: tuple[str, ...]) -> None:
    """Sorted, so that their order tells nothing of labels or splits."""
    stored = _Stored(format_version=1, memes=sorted(set(digests)))
    (folder / DIGESTS_FILE).write_text(stored.model_dump_json() + "\n", encoding="utf-8")
