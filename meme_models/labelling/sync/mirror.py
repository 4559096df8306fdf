"""Keeps a store and its dataset equal.

Every commit names the parent that was last read, so it lands only on a state that this instance has
merged in full. That one rule keeps a commit that timed out from doubling anything, and a stale
instance from bringing back what was erased.
"""

import json
import random
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from filelock import FileLock

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.store.events import FORMAT, Event, Guidelines, Shelved, check_format
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.outgoing import CommitPlan, plan_commit, tainted_picture_shards
from meme_models.labelling.sync.repository import (
    BLANK_FILES,
    CommitConflict,
    HubError,
    NoRepository,
    Repository,
)

MANIFEST = "pool.json"
# While a file lies here, the history still holds something that was erased.
ERASING = "erasing/"
MAX_COMMITS_IN_HISTORY = 2000
_CONFLICT_RETRIES = 8


class Mirror:
    def __init__(self, store: Store, repository: Repository, fingerprint: str | None) -> None:
        self.name = repository.name
        self.restored = False
        self.private = True
        self.fingerprint: str | None = None
        self._store = store
        self.repository = repository
        self._own_fingerprint = fingerprint
        self._sha = ""
        self._format = FORMAT
        self._files: dict[str, str] = {}
        self._lock = FileLock(store.path.with_suffix(".sync.lock"))
        self._fetching = threading.Lock()
        known = store.notes.get("dataset")
        if known not in (None, self.name):
            raise MemeModelsError(
                f"The pool at {store.path.parent} is a copy of {known}. "
                f"To work on {self.name}, point MEME_MODELS_HOME at another folder"
            )

    def pull(self, create: bool = False) -> None:
        """Merge everything that the dataset has. With `create`, a dataset that never existed is made."""
        with self._lock:
            try:
                head = self.repository.head()
            except NoRepository:
                if not create or self._store.notes.get("dataset"):
                    raise
                self.repository.create(private=True)
                head = self.repository.head()
            self.private = head.private
            if head.sha != self._sha:
                self._merge_revision(head.sha, self.repository.files(head.sha))
            self.restored = True

    def sync(self, quick: bool = False) -> bool:
        """Pull, then make at most one commit of data. Return False if there was nothing to send."""
        with self._lock:
            for attempt in range(_CONFLICT_RETRIES):
                try:
                    return self._sync_once(quick)
                except CommitConflict:
                    time.sleep(random.uniform(0, 0.05 * 2**attempt))
            return self._sync_once(quick)

    def picture(self, meme: str) -> bytes | None:
        """Return a picture, after downloading the shard that holds it."""
        with suppress(HubError):
            self._fetch_pictures(self._store.pictures.shard_of(meme))
        if self._store.pictures.get(meme) is None:
            # Another instance may have rewritten the shard, or a pull is still to note where it is.
            self.pull()
            self._fetch_pictures(self._store.pictures.shard_of(meme))
        return self._store.pictures.get(meme)

    def _fetch_pictures(self, path: str | None) -> None:
        """Download a shard's pictures into the store, unless they are all here or there is no shard."""
        if not path:
            return
        with self._fetching:
            if self._store.pictures.any_unfetched_in(path):
                pictures = shards.read_pictures(self.repository.read(path), path)
                with self._store.transaction():
                    for meme, content in pictures.items():
                        self._store.pictures.add(meme, content)

    def _sync_once(self, quick: bool) -> bool:
        """Try one pull and commit. Raises `CommitConflict` if another instance commits first."""
        self.pull(create=True)
        if not self.private:
            raise MemeModelsError(
                f"The dataset {self.name} is public, so nothing is sent to it; make it private"
            )
        self._erase_history()
        refetched = tainted_picture_shards(self._store)
        for path in refetched:
            self._fetch_pictures(path)
        number = max(map(shards.commit_number, self._files), default=0) + 1
        plan = plan_commit(self._store, number, self.fingerprint or self._own_fingerprint, refetched, quick)
        if plan:
            self._commit(plan)
            self._erase_history()
        return bool(plan)

    def _merge_revision(self, sha: str, files: dict[str, str]) -> None:
        """Merge the event shards of one revision of the dataset that the store has not read yet."""
        if MANIFEST not in files and files.keys() - BLANK_FILES:
            raise MemeModelsError(f"The dataset {self.name} holds other data; name a new or empty one")
        if files.get(MANIFEST) != self._files.get(MANIFEST):
            self.fingerprint = self._read_manifest(sha).get("key_fingerprint") if MANIFEST in files else None
        if MANIFEST in files:
            self._store.notes.set("dataset", self.name)
        known = self._store.shards.paths()
        for table in shards.EVENT_TABLES:
            for path in sorted(files.keys() - known):
                if shards.folder_of(path) == table:
                    self._merge_shard(path, shards.read_events(self.repository.read(path, sha), path))
        self._update_ledger(files)
        self._sha, self._files = sha, files

    def _read_manifest(self, sha: str) -> dict[str, Any]:
        """Download and check `pool.json`, and remember the dataset's format."""
        try:
            manifest = dict(json.loads(self.repository.read(MANIFEST, sha)))
        except (ValueError, TypeError) as error:
            raise MemeModelsError(f"{MANIFEST} in {self.name} is damaged: {error}") from error
        check_format(manifest.get("format"), f"The dataset {self.name}")
        self._format = manifest["format"]
        return manifest

    def _merge_shard(self, path: str, batch: list[Event]) -> None:
        with self._store.transaction():
            self._store.shards.add(path, len(batch))
            self._store.merge(batch, path)

    def _update_ledger(self, files: Iterable[str]) -> None:
        """Record which shards the Hub has now, and which pictures they hold.

        A row whose only shard has gone is sent again. A shard with an erased picture is rewritten.
        """
        store = self._store
        with store.transaction():
            present, known = set(files), store.shards.paths()
            store.notes.set("erasing", next((path for path in present if path.startswith(ERASING)), ""))
            for path in known - present:
                store.shards.forget(path)
            new = {path for path in present - known if shards.folder_of(path) == shards.PICTURES}
            for event in store.log.of_kind(Shelved) if new else ():
                if event.shard in new:
                    kept = [meme for meme in event.memes if not store.log.is_picture_erased(meme)]
                    store.shards.add(event.shard, len(event.memes), tainted=len(kept) < len(event.memes))
                    for meme in kept:
                        store.pictures.set_shard(meme, event.shard)

    def _commit(self, plan: CommitPlan) -> None:
        """Commit a plan to the Hub, with the card and manifest if they change, and record it as sent."""
        added = plan.files()
        if plan.erases or plan.number % MAX_COMMITS_IN_HISTORY == 0:
            marker = f"{ERASING}{uuid.uuid4().hex}.txt"
            added[marker] = b"meme-models removes this once the history is erased.\n"
        kept = {path: oid for path, oid in self._files.items() if path not in plan.deleted}
        tables = {shards.folder_of(path) for path in (*kept, *added)} - {None}
        has_new_tables = tables != {shards.folder_of(path) for path in self._files} - {None}
        has_policy = any(isinstance(event, Guidelines) for batch in plan.events.values() for event in batch)
        if has_new_tables or has_policy or self._format != FORMAT:
            added["README.md"] = shards.pool_card(tables, self._store.policy()).encode()
        has_people = any(event.annotator for batch in plan.events.values() for event in batch)
        fingerprint = self.fingerprint or (self._own_fingerprint if has_people else None)
        if MANIFEST not in self._files or fingerprint != self.fingerprint or self._format != FORMAT:
            added[MANIFEST] = json.dumps({"format": FORMAT, "key_fingerprint": fingerprint}).encode()

        changes = sum(map(len, plan.events.values()))
        sha = self.repository.commit(f"Save {changes} changes", self._sha, added, plan.deleted)
        files = kept | dict.fromkeys(added, "")
        with self._store.transaction():
            self._store.notes.set("dataset", self.name)
            for path, batch in plan.events.items():
                self._merge_shard(path, batch)
            self._update_ledger(files)
        self._sha, self._files, self.fingerprint, self._format = sha, files, fingerprint, FORMAT

    def _erase_history(self) -> None:
        """Squash the history if any instance began an erasure. No data is committed until then."""
        while markers := [path for path in self._files if path.startswith(ERASING)]:
            self.repository.erase_history()
            self.pull()
            if done := [path for path in markers if path in self._files]:
                self.repository.commit("Finish erasing the history", self._sha, {}, done)
                self.pull()
