"""Uploads that are still to be imported. They lie in the pool's folder, so that they outlast a restart."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

from meme_models.common.whole_files import atomic_write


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
