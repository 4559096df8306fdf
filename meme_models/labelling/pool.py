"""A store together with its key and, where one is configured, its dataset."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.common.errors import MemeModelsError
from meme_models.common.settings import Settings, settings
from meme_models.labelling import keys
from meme_models.labelling.keys import Key
from meme_models.labelling.store.events import Admit, AnswerEvent, Consent, Event, Join, Takedown, Withdraw
from meme_models.labelling.store.pictures import CLIP
from meme_models.labelling.store.store import Store

if TYPE_CHECKING:
    from meme_models.labelling.sync.mirror import Mirror
    from meme_models.labelling.sync.repository import Repository

FOLDER = "labelling"
FILE = "pool.sqlite"


class Pool:
    def __init__(self, config: Settings | None = None, repository: "Repository | None" = None) -> None:
        self.config = config = config or settings()
        self.store = Store(config.home / FOLDER / FILE)
        self._key_file = self.store.path.with_name("key.txt")
        self._secret = config.key or self._secret_from_file()
        self.key = Key(self._secret) if self._secret and len(self._secret) >= keys.MIN_LENGTH else None
        self.mirror: Mirror | None = None
        if config.dataset:
            from meme_models.labelling.sync import mirror
            from meme_models.labelling.sync.repository import Repository

            fingerprint = self.key.fingerprint if self.key else None
            self.mirror = mirror.Mirror(self.store, repository or Repository(config.dataset), fingerprint)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def _secret_from_file(self) -> str | None:
        """Read the secret in `key.txt`, which is created first for a new pool that is only on this disk."""
        # A key on a disk that the dataset outlives would be lost, and every pseudonym with it.
        if not (self.config.dataset or self.config.on_space or self.store.notes.get("key")):
            keys.create_key_file(self._key_file)
        return self._key_file.read_text().strip() if self._key_file.exists() else None

    def key_problem(self) -> str | None:
        """Explain why votes cannot be taken under this key, or return None if they can."""
        if self._secret and not self.key:
            return f"MEME_MODELS_KEY is too easy to guess: it needs at least {keys.MIN_LENGTH} characters."
        if not self.key:
            return "MEME_MODELS_KEY is not set. It is the secret that turns accounts into pseudonyms."
        expected = self.mirror.fingerprint if self.mirror else self.store.notes.get("key")
        if expected in (None, self.key.fingerprint):
            return None
        return (
            "MEME_MODELS_KEY is missing, or is not the key that the earlier votes were made with, so people "
            f"could vote twice. A pool that began without that variable has its key in {FOLDER}/key.txt."
        )

    def refresh(self, create: bool = False) -> None:
        """Pull the dataset's changes, if the pool has a dataset. `create` makes one that does not exist."""
        if self.mirror:
            self.mirror.pull(create)

    def picture(self, meme: str) -> bytes:
        """Return a meme's sharpest picture, fetching it from the Hub if need be."""
        return self._fetch(meme, self.store.pictures.sharpest(meme))

    def clip_or_picture(self, meme: str) -> bytes:
        """Return what a person is shown of a meme: its clip, as an MP4, or else its picture."""
        return self._fetch(meme, meme + CLIP) if self.store.pictures.has_clip(meme) else self.picture(meme)

    def _fetch(self, meme: str, name: str) -> bytes:
        content = self.store.pictures.get(name) or (self.mirror.picture(name) if self.mirror else None)
        if content is None:
            dataset = None if self.mirror else self.store.notes.get("dataset")
            hint = f"; set MEME_MODELS_DATASET={dataset} to fetch it" if dataset else ""
            raise MemeModelsError(f"The picture of meme {meme} is not in the pool{hint}")
        return content

    def count_unsynced(self) -> int:
        """Count the changes that no dataset holds yet. An erasure counts until the history is clean too."""
        return self.store.log.count_unsent() or int(self.is_erasing())

    def sync_status(self) -> dict[str, object]:
        return {"dataset": self.config.dataset, "unsynced": self.count_unsynced()}

    def is_erasing(self) -> bool:
        """Return whether erased data is still in the dataset's files or history."""
        return bool(self.store.shards.tainted() or self.store.notes.get("erasing"))

    def is_saved(self, event: Event) -> bool:
        """Return whether the Hub has an event and all that it needs. With no dataset, the disk will do."""
        log = self.store.log
        if not self.mirror:
            return log.has(event)
        if isinstance(event, Takedown | Withdraw):
            return log.is_in_a_shard(event) and not self.is_erasing()
        if event.meme and not log.is_meme_in_shards(event.meme):
            return False
        if isinstance(event, AnswerEvent) and log.has_unsent(event.annotator, Join, Consent, Admit):
            return False
        return log.is_in_a_shard(event)


@contextmanager
def temporary_pool(dataset: str, repository: "Repository | None" = None) -> Iterator[Pool]:
    """Open a fresh copy of the pool in a dataset. It holds no pictures, and is deleted afterwards."""
    with (
        tempfile.TemporaryDirectory(prefix="meme-models-") as home,
        Pool(replace(settings(), home=Path(home), dataset=dataset), repository) as pool,
    ):
        pool.refresh()
        yield pool
