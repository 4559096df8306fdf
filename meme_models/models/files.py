"""The files of a model's folder."""

from pathlib import Path

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.sources.kinds import is_system_file

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
DIGESTS_FILE = "digests.json"
CARD_FILE = "README.md"

_MAX_MEGABYTES = {CONFIG_FILE: 1, WEIGHTS_FILE: 256, DIGESTS_FILE: 64, CARD_FILE: 1}


def check_size(model: object, file: str, size: int) -> None:
    """Raise if this size, in bytes, is over the limit for that file of a model."""
    if size > _MAX_MEGABYTES[file] * 2**20:
        raise MemeModelsError(f"The {file} of {model} is over the limit of {_MAX_MEGABYTES[file]} MB.")


def checked_file(folder: Path, file: str) -> Path:
    """Give the path of one of a model's files. Raises if it is missing or over its size limit."""
    if not (folder / file).is_file():
        raise MemeModelsError(f"{folder} is damaged: it has no {file}.")
    check_size(folder, file, (folder / file).stat().st_size)
    return folder / file


def check_empty_folder(folder: Path) -> None:
    """Raise unless a model can be saved in this folder without overwriting anything."""
    if folder.exists() and (
        folder.is_file() or not all(is_system_file(path.name) for path in folder.iterdir())
    ):
        raise UsageError(f"{folder} is not empty, and a model there would be lost. Name a new folder.")
