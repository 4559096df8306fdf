"""Imports asked for on the page. They run one at a time on their own thread, so that voting goes on."""

import json
import logging
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from dataclasses import asdict, dataclass, field
from pathlib import Path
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
    """`name` and `id` are the browser's, and never part of a path. `file` is ours, and sorts by age."""

    name: str
    id: str | None = None
    keyword: str | None = None
    noisy_label: str | None = None
    size: int = 0
    tries: int = 0
    file: str = field(default_factory=lambda: f"{time.time_ns()}-{secrets.token_hex(4)}")


class Spool:
    """An upload is whole once it has a ticket beside it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def recover(self) -> list[Upload]:
        """The whole uploads, oldest first. What a crash left half written is removed."""
        tickets = sorted(self._folder.glob("*.ticket"))
        uploads = [Upload(**json.loads(ticket.read_bytes())) for ticket in tickets]
        for path in set(self._folder.glob("*")) - {*tickets, *map(self.path_of, uploads)}:
            path.unlink(missing_ok=True)
        return uploads

    def path_of(self, upload: Upload) -> Path:
        return self._folder / upload.file

    @contextmanager
    def receiving(self, upload: Upload) -> Iterator[BinaryIO]:
        self._folder.mkdir(exist_ok=True, mode=0o700)
        try:
            with self.path_of(upload).open("xb") as file:
                yield file
                upload.size = file.tell()
        except BaseException:
            self.remove(upload)
            raise

    def keep(self, upload: Upload) -> None:
        with self.path_of(upload).open("ab") as content:
            os.fsync(content.fileno())
        with atomic_write(self._ticket_of(upload)) as ticket:
            ticket.write(json.dumps(asdict(upload)).encode())

    def remove(self, upload: Upload) -> None:
        self._ticket_of(upload).unlink(missing_ok=True)
        self.path_of(upload).unlink(missing_ok=True)

    def _ticket_of(self, upload: Upload) -> Path:
        return self._folder / f"{upload.file}.ticket"


class Uploads:
    """It carries on with whatever an earlier run left unfinished."""

    def __init__(self, pool: Pool, scorer: Callable[[], Scores]) -> None:
        self._pool = pool
        self._scorer = scorer
        self._spool = Spool(pool.store.path.with_name("uploads"))
        self._waiting = deque(self._spool.recover())
        self._lock = threading.Lock()
        self._outcome = Outcome()
        self._problem: str | None = None
        if self._waiting:
            self._start()

    def receiving(self, upload: Upload) -> AbstractContextManager[BinaryIO]:
        """The file to write the upload to, before it is added."""
        with self._lock:
            full = sum(waiting.size for waiting in self._waiting) > MAX_WAITING_BYTES
            if full or len(self._waiting) >= MAX_WAITING_FILES:
                raise TooFast("Many uploads are still waiting. Add more when they are in.")
        return self._spool.receiving(upload)

    def add(self, upload: Upload) -> None:
        try:
            self._spool.keep(upload)
        except OSError:
            self._spool.remove(upload)
            raise
        with self._lock:
            self._waiting.append(upload)
            if len(self._waiting) == 1:
                self._start()

    def state(self, afresh: bool = False, sent: Sequence[str] = ()) -> dict[str, Any]:
        """The totals since they were last begun `afresh`, which also restarts an import that stopped.

        Of the ids that a browser has `sent`, it says which are saved for good and which are missing.
        """
        with self._lock:
            if afresh and self._problem:
                self._problem = None
                self._start()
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

    def _start(self) -> None:
        # In the uploader's context, where ZeroGPU finds whose quota to spend.
        threading.Thread(target=copy_context().run, args=(self._work,), name="uploads", daemon=True).start()

    def _work(self) -> None:
        while self._pool.mirror and not self._pool.mirror.restored:
            time.sleep(0.1)
        try:
            with Importer(self._pool, self._scorer) as importer:
                importer.outcome = self._outcome
                while True:
                    upload = self._waiting[0]
                    upload.tries += 1
                    self._spool.keep(upload)
                    importer.add(self._finds(upload), upload.keyword, upload.noisy_label)
                    if not self._finish(upload):
                        return
        except Exception as error:  # Such as a model that cannot be loaded. The files stay.
            log.warning("An import failed: %s", error, exc_info=not isinstance(error, MemeModelsError))
            self._problem = f"The import stopped at {self._waiting[0].name}: {error}"

    def _finds(self, upload: Upload) -> Iterator[FoundFile | Skipped]:
        if upload.tries > MAX_TRIES:
            yield Skipped(upload.name, f"its import was cut short {MAX_TRIES} times; add it again")
            return
        finds = find_files(self._spool.path_of(upload), upload.name)
        yield next(finds, Skipped(upload.name, "there is no picture in it"))
        yield from finds

    def _finish(self, upload: Upload) -> bool:
        """False if it was the last."""
        if upload.id:
            self._pool.store.record(Uploaded(upload=upload.id))
        self._spool.remove(upload)
        with self._lock:
            self._waiting.popleft()
            return bool(self._waiting)
