"""Find the pictures under the paths that a user gave."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".apng", ".webp", ".gif", ".avif", ".heic", ".heif", ".bmp",
     ".tif", ".tiff"}
)  # fmt: skip
SIGNATURE_BYTES = 16
_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_BRANDS = (b"WEBP", b"avif", b"avis", b"heic", b"heix", b"hevc", b"mif1", b"msf1")


def find_pictures(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Files named outright are all yielded, so that a wrong one is reported. Folders go in order."""
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        for folder, subfolders, names in os.walk(path, onerror=_raise):
            subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
            files = (Path(folder, name) for name in sorted(names) if not is_clutter(name))
            yield from filter(_is_picture, files)


def is_clutter(name: str) -> bool:
    """What file managers and version control leave beside the real files."""
    return name.startswith("._") or name in ("__MACOSX", ".git", ".cache", ".ipynb_checkpoints")


def starts_like_picture(start: bytes) -> bool:
    is_bmp = start.startswith(b"BM") and start[6:10] == bytes(4)
    return is_bmp or start.startswith(_STARTS) or start[8:12] in _BRANDS


def _is_picture(path: Path) -> bool:
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return starts_like_picture(file.read(SIGNATURE_BYTES))


def _raise(error: OSError) -> None:
    raise error
