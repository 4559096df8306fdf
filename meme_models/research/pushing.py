"""Put a model on the Hub, in one commit. It is written out afresh, so no other file can go along."""

import tempfile
from dataclasses import replace
from os import PathLike
from pathlib import Path

from huggingface_hub import HfApi, get_token

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.labelling.sync.repository import BLANK_FILES, Repository
from meme_models.models.files import CONFIG_FILE, DIGESTS_FILE, WEIGHTS_FILE
from meme_models.models.model import load_model
from meme_models.models.registry import model_folder
from meme_models.research.hub_card import hub_card


def push_model(
    model: str | PathLike[str], name: str, public: bool, licence: str | None, with_digests: bool
) -> str:
    """Returns `OWNER/NAME@COMMIT`. Digests let anyone who has a meme learn whether it was trained on."""
    repository = Repository(name, HfApi(), "model")
    folder = model_folder(model)
    loaded = load_model(folder)
    shared = replace(loaded.called(name), digests=loaded.digests if with_digests else None)
    card = hub_card(shared, folder, licence)
    if not get_token():
        raise MemeModelsError(
            "Pushing needs a token with write access. Run `hf auth login`, or set HF_TOKEN."
        )
    repository.create(private=not public)
    head = repository.head()
    earlier = repository.files(head.sha).keys() - BLANK_FILES
    if earlier and not _holds_a_model(repository, head.sha, earlier):
        raise UsageError(f"{name} holds something other than a meme-models model. Name a new repository.")
    if not head.private and not public:
        raise UsageError(f"{name} is public. Add --public, or make it private on the Hub first.")
    with tempfile.TemporaryDirectory() as scratch:
        shared.save(Path(scratch), card)
        files = {file.name: file for file in Path(scratch).iterdir()}
        commit = repository.commit("Push the model", head.sha, files, earlier & {DIGESTS_FILE} - files.keys())
    if head.private and public:
        repository.make_public()
    return f"{name}@{commit}"


def _holds_a_model(repository: Repository, sha: str, files: set[str]) -> bool:
    return {CONFIG_FILE, WEIGHTS_FILE} <= files and b'"picture_encoder"' in repository.read(CONFIG_FILE, sha)
