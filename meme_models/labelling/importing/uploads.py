"""Imports asked for on the page. They run one at a time on their own thread, so that voting goes on."""

import json
import logging
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import asdict, dataclass, field
from typing import Any, BinaryIO

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import TooFast
from meme_models.common.whole_files import atomic_write
from meme_models.labelling.importing.finds import FoundFile, Skipped, find_files
from meme_models.labelling.importing.importer import Importer, Outcome, Scores
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import Uploaded

MAX_UPLOAD_BYTES = 500 * 2**20
MAX_WAITING_BYTES = 4 * MAX_UPLOAD_BYTES
MAX_WAITING_FILES = 2000
# So that a file which crashes the server cannot do it at every start.
MAX_TRIES = 5
_SKIPPED_SHOWN = 100

log = logging.getLogger(__name__)


@dataclass
class Upload:
    """An uploaded file. The browser's `name` and `id` are never in a path. Our `file` sorts by age."""

    name: str
    id: str | None = None
    keyword: str | None = None
    noisy_label: str | None = None
    size: int = 0
    tries: int = 0
    file: str = field(default_factory=lambda: f"{time.time_ns()}-{secrets.token_hex(4)}")


class Uploads:
    """The queue of uploads to import. They wait in the pool's folder, so it carries on after a restart."""

    def __init__(self, pool: Pool, scorer: Callable[[], Scores]) -> None:
        self._pool = pool
        self._scorer = scorer
        self._folder = pool.store.path.with_name("uploads")
        self._waiting = deque(self._recover())
        self._lock = threading.Lock()
        self._outcome = Outcome()
        self._problem: str | None = None
        if self._waiting:
            self._start_thread()

    @contextmanager
    def receiving(self, upload: Upload) -> Iterator[BinaryIO]:
        """Open the file to write an upload to before `add`, unless too many are waiting."""
        with self._lock:
            full = sum(waiting.size for waiting in self._waiting) > MAX_WAITING_BYTES
            if full or len(self._waiting) >= MAX_WAITING_FILES:
                raise TooFast("Many uploads are still waiting. Add more when they are in.")
        self._folder.mkdir(exist_ok=True, mode=0o700)
        try:
            with (self._folder / upload.file).open("xb") as file:
                yield file
                upload.size = file.tell()
        except BaseException:
            self._delete(upload)
            raise

    def add(self, upload: Upload) -> None:
        """Queue a received upload, and start importing if nothing else is waiting."""
        try:
            self._save_ticket(upload)
        except OSError:
            self._delete(upload)
            raise
        with self._lock:
            self._waiting.append(upload)
            if len(self._waiting) == 1:
                self._start_thread()

    def state(self, afresh: bool = False, sent: Sequence[str] = ()) -> dict[str, Any]:
        """Report the imports' progress, and which of the ids that a browser `sent` are saved or missing.

        `afresh` restarts an import that stopped, or else resets the totals if nothing is waiting.
        """
        with self._lock:
            if afresh and self._problem:
                self._problem = None
                self._start_thread()
            elif afresh and not self._waiting:
                self._outcome = Outcome()
            waiting = [upload.id for upload in self._waiting]
        with self._pool.store.snapshot():
            imported = self._pool.store.log.uploads(sent) if sent else []
            saved = [event.upload for event in imported if self._pool.is_saved(event)]
        return {
            "waiting": len(waiting),
            "summary": str(self._outcome) if self._outcome != Outcome() or waiting else None,
            "skipped": [vars(skip) for skip in self._outcome.skipped[:_SKIPPED_SHOWN]],
            "problem": self._problem,
            "saved": saved,
            "missing": sorted(set(sent) - {*waiting, *(event.upload for event in imported)}),
        }

    def _start_thread(self) -> None:
        # In the uploader's context, where ZeroGPU finds whose quota to spend.
        run = copy_context().run
        threading.Thread(target=run, args=(self._import_waiting,), name="uploads", daemon=True).start()

    def _import_waiting(self) -> None:
        """Import the waiting uploads in order, once the pool is restored. An error stops it and is kept."""
        while self._pool.mirror and not self._pool.mirror.restored:
            time.sleep(0.1)
        try:
            with Importer(self._pool, self._scorer) as importer:
                importer.outcome = self._outcome
                while True:
                    upload = self._waiting[0]
                    upload.tries += 1
                    self._save_ticket(upload)
                    importer.add(self._files_in(upload), upload.keyword, upload.noisy_label)
                    if not self._finish(upload):
                        return
        except Exception as error:  # Such as a model that cannot be loaded. The files stay.
            log.warning("An import failed: %s", error, exc_info=not isinstance(error, MemeModelsError))
            self._problem = f"The import stopped at {self._waiting[0].name}: {error}"

    def _files_in(self, upload: Upload) -> Iterator[FoundFile | Skipped]:
        """Yield an upload's files, or the reason to skip it if it is empty or has failed too often."""
        if upload.tries > MAX_TRIES:
            yield Skipped(upload.name, f"its import was cut short {MAX_TRIES} times; add it again")
            return
        files = find_files(self._folder / upload.file, upload.name)
        yield next(files, Skipped(upload.name, "there is no picture in it"))
        yield from files

    def _finish(self, upload: Upload) -> bool:
        """Record an upload as imported and delete its file. Return whether more are waiting."""
        if upload.id:
            self._pool.store.record(Uploaded(upload=upload.id))
        self._delete(upload)
        with self._lock:
            self._waiting.popleft()
            return bool(self._waiting)

    def _recover(self) -> list[Upload]:
        """List the complete uploads on disk, oldest first, and remove what a crash left half written."""
        tickets = sorted(self._folder.glob("*.ticket"))
        uploads = [Upload(**json.loads(ticket.read_bytes())) for ticket in tickets]
        for path in set(self._folder.glob("*")) - {*tickets, *(self._folder / one.file for one in uploads)}:
            path.unlink(missing_ok=True)
        return uploads

    def _save_ticket(self, upload: Upload) -> None:
        """Flush an upload to disk, then write beside it the JSON ticket that marks it as complete."""
        with (self._folder / upload.file).open("ab") as content:
            os.fsync(content.fileno())
        with atomic_write(self._folder / f"{upload.file}.ticket") as ticket:
            ticket.write(json.dumps(asdict(upload)).encode())

    def _delete(self, upload: Upload) -> None:
        (self._folder / f"{upload.file}.ticket").unlink(missing_ok=True)
        (self._folder / upload.file).unlink(missing_ok=True)
