"""Put an export in a folder, in place of an earlier one and of nothing else.

The card says which tables count, and is replaced in one step. So wherever a run is killed, the folder holds
the old export or the new one. New tables arrive under names that the old card does not match.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from meme_models.common.errors import UsageError
from meme_models.common.whole_files import Spool, atomic_write
from meme_models.policies import Policy
from meme_models.sources.exports import (
    CARD,
    DATA,
    MANIFEST,
    POLICY,
    RELEASE,
    data_files,
    manifest_kind,
    policy_in,
    tables_in,
)
from meme_models.sources.kinds import is_system_file

_PLAIN, _NEW, _EITHER = (f"{DATA}/{prefix}" for prefix in ("", "new-", "*"))
_TABLE = re.compile(rf"{DATA}/(new-)?((train|validation|test|unsettled)-\d{{5}}|votes)\.parquet")
_POLICY_MARK = b"# meme-models %b\n"
_CHECKSUM = re.compile(rb"\n<!-- meme-models ([0-9a-f]{16}) -->\n")


def check_folder(folder: Path) -> None:
    """Raise unless the folder is new, empty or an unchanged export. Hidden files are allowed, and stay."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a new or empty folder.")
    is_export = (folder / MANIFEST).is_file()
    if is_export:
        manifest_kind((folder / MANIFEST).read_bytes(), str(folder))
    for path in (*folder.glob("*"), *folder.glob(f"{DATA}/*")):
        name = path.relative_to(folder).as_posix()
        if not (
            path.name.startswith(".")
            or is_system_file(path.name)
            or (is_export and _is_unchanged_export_file(path, name))
        ):
            raise UsageError(
                f"{folder} holds other files, or ones that you changed, such as {name}. "
                "Move them, or name a new or empty folder."
            )


def check_same_question(folder: Path, policy: Policy) -> None:
    """Raise if the folder holds an export of another question, whose labels a kill could leave misnamed."""
    if not (folder / CARD).is_file():
        return
    earlier = policy_in(data_files(folder), lambda name: (folder / name).read_bytes(), str(folder))
    if earlier.id != policy.id:
        raise UsageError(
            f"{folder} holds an export of another policy, {earlier.name}. Name a new or empty folder."
        )


def write_folder(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Replace the export in a folder, safely against a kill. `files` end with policy, card and manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    names = []
    with closing(Spool(folder)) as spool:
        for name, content in files:
            spool.keep(content)
            names.append(name)
        manifest, card, policy = spool.pop(), spool.pop(), spool.pop()
        check_folder(folder)
        _match_tables_to_card(folder)
        # A folder that may hold a picture never calls itself a release.
        if not (folder / MANIFEST).exists() or manifest_kind(manifest, str(folder)) != RELEASE:
            _write_atomically(folder / MANIFEST, manifest)
        _write_atomically(folder / POLICY, _POLICY_MARK % _checksum(policy) + policy)
        (folder / DATA).mkdir(exist_ok=True)
        try:
            for name in reversed(names[:-3]):
                with (folder / name.replace(_PLAIN, _NEW)).open("wb") as table:
                    table.write(spool.pop())
                    table.flush()
                    os.fsync(table.fileno())
            checksum = b"\n<!-- meme-models %b -->\n" % _checksum(card)
            _write_atomically(folder / CARD, _with_table_prefix(card, _PLAIN, _NEW) + checksum)
        finally:
            spool.close()
            _match_tables_to_card(folder)
        _write_atomically(folder / MANIFEST, manifest)


def _is_unchanged_export_file(path: Path, name: str) -> bool:
    """Return whether a file in an export's folder is one that meme-models wrote, and nobody has edited."""
    if name == DATA:
        return path.is_dir()
    if name == POLICY:
        mark, _, policy = path.read_bytes().partition(b"\n")
        return mark + b"\n" == _POLICY_MARK % _checksum(policy)
    if name == CARD:
        card = path.read_bytes()
        if found := _CHECKSUM.search(card):
            return found[1] == _checksum(_CHECKSUM.sub(b"", card))
        return b"\n# Memes labelled for hate\n" in card  # 0.1.0 put no checksum in its cards.
    if _TABLE.fullmatch(name) and not name.startswith(_NEW):
        try:
            return b"meme_models" in (pq.read_schema(path).metadata or {})
        except (pa.ArrowException, OSError):
            return False
    return name == MANIFEST or bool(_TABLE.fullmatch(name))


def _checksum(card: bytes) -> bytes:
    """Hash a card, whichever prefix its tables have, so that a user's edit can be noticed."""
    plain = _with_table_prefix(_with_table_prefix(card, _NEW, _PLAIN), _EITHER, _PLAIN)
    return hashlib.sha256(plain).hexdigest()[:16].encode()


def _with_table_prefix(card: bytes, prefix: str, instead: str) -> bytes:
    """Replace one prefix with another in the table paths that a card lists."""
    return card.replace(f"\n    path: {prefix}".encode(), f"\n    path: {instead}".encode())


def _match_tables_to_card(folder: Path) -> None:
    """Remove the tables that the card does not list, and give the others their plain names."""
    tables = list(filter(_TABLE.fullmatch, data_files(folder)))
    card = (folder / CARD).read_bytes() if (folder / CARD).exists() else b""
    by_split = tables_in(card, tables, str(folder)) if card else {}
    listed = {name for names in by_split.values() for name in names}
    for name in tables:
        if name not in listed:
            (folder / name).unlink()
    either = _with_table_prefix(card, _NEW, _EITHER)
    if (plain := _with_table_prefix(either, _EITHER, _PLAIN)) != card:
        _write_atomically(folder / CARD, either)
        for name in listed:
            (folder / name).replace(folder / name.replace(_NEW, _PLAIN))
        _write_atomically(folder / CARD, plain)


def _write_atomically(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
