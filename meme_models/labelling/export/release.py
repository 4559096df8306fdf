"""Publish a release to the Hub, and read one back."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationError, field_validator

from meme_models.common.errors import MemeModelsError, UsageError, first_problem
from meme_models.labelling.export.dataset import contents
from meme_models.labelling.pool import Pool
from meme_models.labelling.queue.questions import Attacks, Label, Targets
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.repository import BLANK_FILES, Repository
from meme_models.sources.exports import CARD, MANIFEST, RELEASE, data_files, manifest_kind, tables_in
from meme_models.sources.pinterest import is_pin

_Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{24}$")]


class ReleasedMeme(BaseModel):
    """A row of someone else's file, so it is checked before any address in it is fetched."""

    meme: _Id
    family: _Id
    held_out: bool
    pdq: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
    addresses: list[str]
    keywords: list[str]
    noisy_label: Label | None
    label: Annotated[int, Field(ge=0, le=1)] | None
    confidence: Annotated[float, Field(ge=0, le=1)] | None
    targets: Targets
    attacks: Attacks

    @field_validator("addresses")
    @classmethod
    def _only_pins(cls, addresses: list[str]) -> list[str]:
        return list(filter(is_pin, addresses))[:20]


def publish(pool: Pool, repository: Repository, private: bool = False) -> dict[str, int]:
    """Replace the release, and its history: that may hold votes or memes that have since been erased."""
    if (
        repository.name.casefold()
        == (pool.store.notes.get("dataset") or pool.config.dataset or "").casefold()
    ):
        raise UsageError(f"{repository.name} is the pool's own dataset. A release needs a separate one.")
    sizes, made = contents(pool, public=True)
    files = dict(made)
    repository.create(private)
    head = repository.head()
    earlier = repository.files(head.sha).keys() - BLANK_FILES
    if earlier and not (MANIFEST in earlier and _holds(repository.read(MANIFEST, head.sha), repository.name)):
        raise UsageError(f"{repository.name} holds something other than a release. Name a new dataset.")
    if private and not head.private:
        raise UsageError(f"{repository.name} is already public. Make it private on the Hub first.")
    stale = [path for path in earlier - files.keys() if path.startswith("data/")]
    repository.commit("Publish the labels", head.sha, files, stale)
    if earlier:
        repository.erase_history()
    return sizes


def is_release(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and _holds((folder / MANIFEST).read_bytes(), str(folder))


def read_memes(source: str) -> list[ReleasedMeme]:
    """From a folder, or else from the Hub dataset of that name."""
    if (folder := Path(source)).is_dir():
        return _memes(source, data_files(folder), lambda name: (folder / name).read_bytes())
    repository = Repository(source)
    sha = repository.head().sha
    files = repository.files(sha)
    if MANIFEST not in files or not _holds(repository.read(MANIFEST, sha), source):
        raise UsageError(f"The dataset {source} is not a release made by `meme-models publish`.")
    return _memes(source, files, lambda name: repository.read(name, sha))


def _holds(manifest: bytes, where: str) -> bool:
    return manifest_kind(manifest, where) == RELEASE


def _memes(source: str, names: Collection[str], read: Callable[[str], bytes]) -> list[ReleasedMeme]:
    listed = tables_in(read(CARD), names, source)
    tables = sorted(name for (config, _), files in listed.items() if config == "memes" for name in files)
    try:
        return [ReleasedMeme.model_validate(row) for name in tables for row in shards.read(read(name), name)]
    except ValidationError as error:
        raise MemeModelsError(f"The release {source} is damaged: {first_problem(error)}") from error
