"""List the files in folders and zips, in order and without system files.

A zip is read in place and never unpacked, so its names can write nowhere.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from meme_models.sources.files import UnreadableFile, read_bytes, why_too_large
from meme_models.sources.kinds import SIGNATURE_BYTES, is_system_file, looks_like_meme, why_not_read

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
# Python unpacks the other methods without a bound, and a few kilobytes of bzip2 hold gigabytes.
_BOUNDED_METHODS = (ZIP_STORED, ZIP_DEFLATED)
# Given a zip's members, returns the reason to refuse it, or None.
ZipCheck = Callable[[list[ZipInfo]], str | None]


def files_under(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Yield every file below a folder, sorted and without system files."""
    for parent, subfolders, names in os.walk(folder, onerror=on_error):
        subfolders[:] = sorted(name for name in subfolders if not is_system_file(name))
        yield from (Path(parent, name) for name in sorted(names) if not is_system_file(name))


def find_pictures(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Yield the given files, and the pictures and videos below the given folders. Zips are not opened.

    Wrong files are kept so that they get reported. System files, which a shell's `*` matches, are not.
    """
    for path in map(Path, paths):
        if is_system_file(path.name):
            continue
        if path.is_dir():
            yield from (file for file in files_under(path, _raise) if is_meme(DiskFile(file.name, file)))
        else:
            yield path


def start_of(path: Path, size: int = SIGNATURE_BYTES) -> bytes:
    """Read a file's first bytes. Return none unless it is a readable regular file: a pipe would block."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _raise(error: OSError) -> None:
    """Raise the error, as the `on_error` of a walk that must not skip a folder."""
    raise error


@dataclass(frozen=True)
class DiskFile:
    """A file on disk that `walk` found."""

    name: str
    path: Path

    def start(self, size: int) -> bytes:
        """Read the file's first `size` bytes, or none if it is unreadable."""
        return start_of(self.path, size)

    def read(self) -> bytes:
        return read_bytes(self.path, self.name)

    def beside(self, suffix: str) -> "DiskFile | None":
        """Find the sidecar file, whose name is this one's plus `suffix`, or return None."""
        other = Path(f"{self.path}{suffix}")
        return DiskFile(self.name + suffix, other) if other.is_file() else None

    def is_beside_another(self, suffix: str) -> bool:
        """Return whether this is a sidecar: its name is another file's plus `suffix`."""
        return self.path.suffix == suffix and self.path.with_suffix("").is_file()


@dataclass(frozen=True)
class ZipMember:
    """A file in a zip that `walk` found. It can be read until the walk leaves its zip."""

    name: str
    archive: ZipFile
    member: ZipInfo

    def start(self, size: int) -> bytes:
        """Read the member's first `size` bytes, or none if it is unreadable."""
        try:
            return self._unpack(size)
        except UnreadableFile:
            return b""

    def read(self) -> bytes:
        """Read the whole member, unless it is too large or of an unsupported format."""
        start = self._unpack(SIGNATURE_BYTES)
        if cause := why_not_read(self.member.filename, start) or why_too_large(self.member.file_size, start):
            raise UnreadableFile(self.name, cause)
        # Asking for a byte more reaches the end, where zipfile verifies the checksum.
        return self._unpack(self.member.file_size + 1)

    def beside(self, suffix: str) -> "ZipMember | None":
        """Find the sidecar member, whose name is this one's plus `suffix`, or return None."""
        other = self.archive.NameToInfo.get(self.member.filename + suffix)
        return ZipMember(self.name + suffix, self.archive, other) if other else None

    def is_beside_another(self, suffix: str) -> bool:
        """Return whether this is a sidecar: its name is another member's plus `suffix`."""
        inner = self.member.filename
        return inner.endswith(suffix) and inner.removesuffix(suffix) in self.archive.NameToInfo

    def _unpack(self, size: int) -> bytes:
        """Decompress at most `size` bytes. Refuse passwords, unbounded methods and damage."""
        if self.member.flag_bits & 1:
            raise UnreadableFile(self.name, "it needs a password; unpack the zip first")
        if self.member.compress_type not in _BOUNDED_METHODS:
            raise UnreadableFile(
                self.name, "it is packed by a method other than deflate; unpack the zip first"
            )
        try:
            with self.archive.open(self.member) as file:
                return file.read(size)
        except Exception as error:  # zipfile raises many built-in types on a damaged file.
            raise UnreadableFile(self.name, f"the zip is damaged here ({error})") from error


Found = DiskFile | ZipMember


def walk(
    path: Path, name: str | None = None, check_zip: ZipCheck = lambda _: None
) -> Iterator[Found | UnreadableFile]:
    """Yield every file at or below a path, in order, with zips expanded into their members.

    A folder or zip that will not open yields its error. `name` is reported in place of a file's path.
    """
    if is_system_file(Path(name or path).name):
        return
    if not path.is_dir():
        yield from _expand_zip(DiskFile(name or str(path), path), check_zip)
        return
    errors: list[OSError] = []
    for file in files_under(path, errors.append):
        found = DiskFile(str(file), file)
        # Office documents and e-books are zips too, so in a folder the name must say so.
        yield from _expand_zip(found, check_zip) if file.suffix.lower() == ".zip" else [found]
    yield from (UnreadableFile(str(error.filename), str(error.strerror).lower()) for error in errors)


def is_meme(file: Found) -> bool:
    """Return whether a file is a picture or video, by its name or else by its first bytes."""
    return looks_like_meme(file.name) or looks_like_meme(file.name, file.start(SIGNATURE_BYTES))


def _expand_zip(file: DiskFile, check_zip: ZipCheck) -> Iterator[Found | UnreadableFile]:
    """Yield a zip's members, or its error. Yield any other file as it is."""
    start = file.start(SIGNATURE_BYTES)
    has_zip_name = file.name.lower().endswith(".zip") and file.path.is_file() and not is_meme(file)
    if not (has_zip_name or start.startswith(_ZIP_SIGNATURES)):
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
