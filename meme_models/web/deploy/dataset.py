"""The private dataset behind a Space, and the key that its votes are made with."""

import json
from pathlib import Path

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.labelling.keys import MIN_LENGTH, Key, create_key_file
from meme_models.labelling.sync.mirror import MANIFEST
from meme_models.labelling.sync.repository import BLANK_FILES, NoRepository, Repository


def checked_fingerprint(dataset: Repository) -> str | None:
    """That of the key behind the dataset's votes, if it has any. Refuses one that cannot hold a pool."""
    try:
        head = dataset.head()
    except NoRepository:
        return None
    if not head.private:
        raise MemeModelsError(f"The dataset {dataset.name} is public. Make it private, or name another.")
    files = dataset.files(head.sha).keys()
    if files <= BLANK_FILES:
        return None
    try:
        manifest = json.loads(dataset.read(MANIFEST, head.sha)) if MANIFEST in files else {}
        return manifest["key_fingerprint"]
    except (ValueError, KeyError, TypeError):
        raise MemeModelsError(f"The dataset {dataset.name} holds other data. Name a new one.") from None


def key_for(dataset: str, fingerprint: str | None) -> str:
    """`MEME_MODELS_KEY`, or else one kept here, because a Space's secrets cannot be read back."""
    file = settings().home / "keys" / f"{dataset}.txt"
    key = settings().key or _kept_key(file, may_create=not fingerprint)
    if key and len(key) < MIN_LENGTH:
        raise UsageError(f"MEME_MODELS_KEY is too easy to guess: it needs at least {MIN_LENGTH} characters.")
    if not key or fingerprint not in (None, Key(key).fingerprint):
        raise MemeModelsError(
            f"{dataset} holds votes that were made with another key, so people could vote twice. "
            "Set MEME_MODELS_KEY to that key, or name another dataset."
        )
    return key


def _kept_key(file: Path, may_create: bool) -> str | None:
    if may_create and not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        create_key_file(file)
        say(f"The new MEME_MODELS_KEY is also in {file}. Back it up: the Hub will not show it again.")
    return file.read_text().strip() if file.exists() else None
