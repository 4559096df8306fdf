"""The files in a folder, in order and without litter."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from meme_models.sources.files import MAX_BYTES, UnreadableFile, read_bytes
from meme_models.sources.kinds import SIGNATURE_BYTES, is_system_file, looks_like_meme, why_not_read


def files_under(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder, onerror=on_error):
        subfolders[:] = sorted(name for name in subfolders if not is_system_file(name))
        yield from (Path(parent, name) for name in sorted(names) if not is_system_file(name))


def find_pictures(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Folders yield videos too, so that these are reported.

    So is a wrong file that is named outright, unless it is litter, which a shell's `*` takes in.
    """
    for path in map(Path, paths):
        if is_system_file(path.name):
            continue
        if not path.is_dir():
            yield path
            continue
        for file in files_under(path, _raise):
            if looks_like_meme(file.name) or looks_like_meme(file.name, start_of(file)):
                yield file


def start_of(path: Path, size: int = SIGNATURE_BYTES) -> bytes:
    """Nothing for what is no readable file: opening a pipe would wait for its writer."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _raise(error: OSError) -> None:
    raise error


# Python unpacks the other methods without a bound, and a few kilobytes of bzip2 hold gigabytes.
_BOUNDED_METHODS = (ZIP_STORED, ZIP_DEFLATED)


def read_member(archive: ZipFile, member: ZipInfo, limit: int = MAX_BYTES) -> bytes:
    if cause := why_not_read(member.filename, read_start(archive, member, SIGNATURE_BYTES)):
        raise UnreadableFile(member.filename, cause)
    if member.file_size > limit:
        raise UnreadableFile(member.filename, f"the file is over the limit of {limit >> 20} MB")
    # Asking for a byte more reaches the end, where zipfile verifies the checksum.
    return read_start(archive, member, member.file_size + 1)


def read_start(archive: ZipFile, member: ZipInfo, size: int) -> bytes:
    name = member.filename
    if member.flag_bits & 1:
        raise UnreadableFile(name, "it needs a password; unpack the zip first")
    if member.compress_type not in _BOUNDED_METHODS:
        raise UnreadableFile(name, "it is packed by a method other than deflate; unpack the zip first")
    try:
        with archive.open(member) as file:
            return file.read(size)
    except Exception as error:  # zipfile raises many built-in types on a damaged file.
        raise UnreadableFile(name, f"the zip is damaged here ({error})") from error


_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")

# Given a zip's members, says why it is refused, if it is.
ZipCheck = Callable[[list[ZipInfo]], str | None]


@dataclass(frozen=True)
class DiskFile:
    name: str
    path: Path

    def start(self, size: int) -> bytes:
        return start_of(self.path, size)

    def read(self) -> bytes:
        return read_bytes(self.path, self.name)

    def beside(self, suffix: str) -> "DiskFile | None":
        """The file whose name is this one's with a further suffix."""
        other = Path(f"{self.path}{suffix}")
        return DiskFile(self.name + suffix, other) if other.is_file() else None

    def is_beside_another(self, suffix: str) -> bool:
        return self.path.suffix == suffix and self.path.with_suffix("").is_file()


@dataclass(frozen=True)
class ZipMember:
    """It can be read until the walk leaves its zip."""

    name: str
    archive: ZipFile
    member: ZipInfo

    def start(self, size: int) -> bytes:
        try:
            return read_start(self.archive, self.member, size)
        except UnreadableFile:
            return b""

    def read(self) -> bytes:
        try:
            return read_member(self.archive, self.member)
        except UnreadableFile as error:
            raise UnreadableFile(self.name, error.cause) from error

    def beside(self, suffix: str) -> "ZipMember | None":
        other = self._named(self.member.filename + suffix)
        return ZipMember(self.name + suffix, self.archive, other) if other else None

    def is_beside_another(self, suffix: str) -> bool:
        inner = self.member.filename
        return inner.endswith(suffix) and self._named(inner.removesuffix(suffix)) is not None

    def _named(self, name: str) -> ZipInfo | None:
        try:
            return self.archive.getinfo(name)
        except KeyError:
            return None


Found = DiskFile | ZipMember


def walk(
    path: Path, name: str | None = None, check_zip: ZipCheck = lambda _: None
) -> Iterator[Found | UnreadableFile]:
    """In order. A folder or zip that will not open is given as its error. `name` stands for the path."""
    if is_system_file(Path(name or path).name):
        return
    if not path.is_dir():
        yield from _opened(DiskFile(name or str(path), path), check_zip)
        return
    errors: list[OSError] = []
    for file in files_under(path, errors.append):
        found = DiskFile(str(file), file)
        # Office documents and e-books are zips too, so in a folder the name must say so.
        yield from _opened(found, check_zip) if file.suffix.lower() == ".zip" else [found]
    yield from (UnreadableFile(str(error.filename), str(error.strerror).lower()) for error in errors)


def is_meme(file: Found) -> bool:
    return looks_like_meme(file.name) or looks_like_meme(file.name, file.start(SIGNATURE_BYTES))


def _opened(file: DiskFile, check_zip: ZipCheck) -> Iterator[Found | UnreadableFile]:
    start = file.start(SIGNATURE_BYTES)
    named_so = file.name.lower().endswith(".zip") and file.path.is_file() and not is_meme(file)
    if not (named_so or start.startswith(_ZIP_STARTS)):
        yield file
        return
    try:
        archive = ZipFile(file.path)
    except Exception as error:  # zipfile raises many built-in types on a damaged file.
        yield UnreadableFile(file.name, f"not a zip, or one that is cut off or damaged ({error})")
        return
    with archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        if cause := check_zip(members):
            yield UnreadableFile(file.name, cause)
            return
        for member in members:
            if not any(map(is_system_file, PurePosixPath(member.filename).parts)):
                yield ZipMember(f"{file.name}/{member.filename}", archive, member)
