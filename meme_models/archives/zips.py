"""A zip of memes, read member by member and never unpacked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from meme_models.archives.entries import Entry, failed_entry
from meme_models.reading.decode import NamedBytes, UnreadableFile
from meme_models.reading.kinds import SIGNATURE_BYTES, is_litter, looks_like_meme
from meme_models.reading.zipped import read_member, read_start


def is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    except OSError:
        return False


@dataclass(frozen=True)
class Zip:
    address: str

    def entries(self) -> Iterator[Entry]:
        """An entry can be read until the next is asked for."""
        try:
            archive = ZipFile(self.address)
        except Exception as error:  # zipfile raises many built-in types on a damaged file.
            yield failed_entry(self.address, f"the zip is cut off or damaged ({error})")
            return
        with archive:
            for member in archive.infolist():
                if _is_meme(archive, member):
                    name = f"{self.address}/{member.filename}"
                    yield Entry(name, partial(_content, archive, member, name))

    def count(self) -> int:
        return sum(1 for _ in self.entries())


def _is_meme(archive: ZipFile, member: ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    if member.filename.endswith("/") or any(map(is_litter, path.parts)):
        return False
    if looks_like_meme(path.name):
        return True
    try:
        return looks_like_meme(path.name, read_start(archive, member, SIGNATURE_BYTES))
    except UnreadableFile:
        return False


def _content(archive: ZipFile, member: ZipInfo, name: str) -> NamedBytes | UnreadableFile:
    try:
        return NamedBytes(name, read_member(archive, member))
    except UnreadableFile as error:
        return UnreadableFile(name, error.cause)
