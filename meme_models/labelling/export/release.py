"""Publish a release to the Hub, and read one back."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from huggingface_hub import constants
from pydantic import BaseModel, Field, StringConstraints, ValidationError, field_validator

from meme_models.common.errors import MemeModelsError, UsageError, first_problem
from meme_models.labelling.export.citation import ReleaseOptions
from meme_models.labelling.export.dataset import contents
from meme_models.labelling.pool import Pool
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.repository import BLANK_FILES, HubError, Repository
from meme_models.policies import Policy
from meme_models.policies.policy import names_in
from meme_models.sources.exports import (
    CARD,
    MANIFEST,
    RELEASE,
    data_files,
    manifest_kind,
    policy_in,
    tables_in,
)
from meme_models.sources.hub import hub_name_in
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
    noisy_label: str | None
    label: Annotated[int, Field(ge=0, le=1)] | None
    confidence: Annotated[float, Field(ge=0, le=1)] | None
    details: dict[str, tuple[str, ...]]

    @field_validator("addresses")
    @classmethod
    def _keep_only_pin_addresses(cls, addresses: list[str]) -> list[str]:
        return list(filter(is_pin, addresses))[:20]


def publish(
    pool: Pool, repository: Repository, private: bool = False, options: ReleaseOptions | None = None
) -> dict[str, int]:
    """Upload a release in place of any earlier one and its history, which may hold what was since erased."""
    own_dataset = pool.store.notes.get("dataset") or pool.config.dataset or ""
    if repository.name.casefold() == own_dataset.casefold():
        raise UsageError(f"{repository.name} is the pool's own dataset. A release needs a separate one.")
    options = replace(options or ReleaseOptions(), url=f"{constants.ENDPOINT}/datasets/{repository.name}")
    sizes, made = contents(
        pool, True, replace(options, authors=options.authors or (repository.name.partition("/")[0],))
    )
    files = dict(made)
    repository.create(private)
    head = repository.head()
    earlier = repository.files(head.sha).keys() - BLANK_FILES
    if earlier and not _holds_release(repository, head.sha, earlier):
        raise UsageError(f"{repository.name} holds something other than a release. Name a new dataset.")
    if private and not head.private:
        raise UsageError(f"{repository.name} is already public. Make it private on the Hub first.")
    stale = [path for path in earlier - files.keys() if path.startswith("data/")]
    repository.commit("Publish the labels", head.sha, files, stale)
    if earlier:
        repository.erase_history()
    return sizes


def is_release(source: str) -> bool:
    """Return whether a folder or a Hub dataset holds a public release."""
    if not (on_hub := hub_name_in(source)):
        manifest = Path(source, MANIFEST)
        return manifest.is_file() and manifest_kind(manifest.read_bytes(), source) == RELEASE
    repository = Repository(on_hub.name)
    try:
        sha = repository.head().sha
        return _holds_release(repository, sha, repository.files(sha))
    except HubError as error:
        raise MemeModelsError(f"There is no file or folder {source}. {error}") from error


def _holds_release(repository: Repository, sha: str, files: Collection[str]) -> bool:
    return MANIFEST in files and manifest_kind(repository.read(MANIFEST, sha), repository.name) == RELEASE


def read_release(source: str) -> tuple[Policy, list[ReleasedMeme]]:
    """Read the policy of a source that `is_release`, and the memes in the tables that its card lists."""
    if on_hub := hub_name_in(source):
        repository = Repository(on_hub.name)
        sha = on_hub.revision or repository.head().sha
        names: Collection[str] = repository.files(sha)
        if not _holds_release(repository, sha, names):
            raise UsageError(f"The dataset {source} is not a release made by `meme-models publish`.")
    else:
        names = data_files(Path(source))

    def read(name: str) -> bytes:
        return repository.read(name, sha) if on_hub else Path(source, name).read_bytes()

    listed = tables_in(read(CARD), names, source)
    tables = sorted(name for (config, _), files in listed.items() if config == "memes" for name in files)
    policy = policy_in(names, read, source)
    return policy, [_checked(row, policy, source) for name in tables for row in shards.read(read(name), name)]


def _checked(row: dict[str, Any], policy: Policy, source: str) -> ReleasedMeme:
    """Validate a release's row, with its noisy label and its choices, which must be the policy's."""
    details = {one.id: names for one in policy.predicted_details if (names := names_in(row.get(one.id)))}
    try:
        meme = ReleasedMeme.model_validate(row | {"details": details})
    except ValidationError as error:
        raise MemeModelsError(f"The release {source} is damaged: {first_problem(error)}") from error
    unknown = [id_ for id_, names in meme.details.items() if set(names) - policy.detail(id_).choices.keys()]
    if unknown or meme.noisy_label not in (None, *policy.classes):
        column = next(iter(unknown), "noisy_label")
        raise MemeModelsError(f"The release {source} is damaged: {column} has a value that its policy lacks")
    return meme
