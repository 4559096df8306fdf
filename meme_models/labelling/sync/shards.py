"""The dataset's files: Parquet shards with declared columns, and the card that lists them for `datasets`."""

import io
import json
import re
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from meme_models.common.errors import MemeModelsError
from meme_models.common.tables import markdown_text
from meme_models.labelling.store.events import FORMAT, Event, Import, Undo, Vote, check_format, from_stored
from meme_models.policies import HATE, Detail, Policy

ACTIONS, MEMES, VOTES, PICTURES = "actions", "memes", "votes", "pictures"
# These are shards of pictures too, but `datasets` could not decode them as such.
CLIPS = f"{PICTURES}/clips"
# Tombstones are actions, and are read first so that what they erase is never stored.
EVENT_TABLES = (ACTIONS, MEMES, VOTES)

INT = pa.int64()
TEXT = pa.string()
TEXTS = pa.list_(TEXT)
IMAGE = pa.struct({"bytes": pa.binary(), "path": TEXT})


def detail_columns(details: Iterable[Detail]) -> dict[str, pa.DataType]:
    """Declare a column for each of these details."""
    return {detail.id: TEXTS if detail.many else TEXT for detail in details}


# `datasets` needs the same columns in every shard, so the answers to any other detail are JSON in `details`.
_HATE_COLUMNS = detail_columns(HATE.details)
_COMMON_COLUMNS = {"id": TEXT, "kind": TEXT, "at": INT, "meme": TEXT, "annotator": TEXT, "era": INT}
_TABLE_COLUMNS = {
    ACTIONS: {"data": TEXT},
    MEMES: {
        **dict.fromkeys(("caption", "pdq", "family", "model"), TEXT),
        **{"quality": INT, "held_out": pa.bool_(), "score": pa.float64()},
        **dict.fromkeys(("sha256", "address", "description", "keyword", "noisy_label"), TEXT),
        **dict.fromkeys(("file_name", "given_label", "given_caption", "fingerprint"), TEXT),
        **{"revision": INT, "from_queue": pa.bool_()},
    },
    VOTES: {
        **{"label": TEXT, **_HATE_COLUMNS, "guidelines": INT, "saw_suggestion": pa.bool_()},
        **dict.fromkeys(("meme_type", "skip_reason", "caption", "note", "details"), TEXT),
    },
}
# The format that last gave each table a column.
_COLUMNS_SINCE = {MEMES: 4, VOTES: 3}

_POOL_CARD = """# A meme-models labelling pool

{warning} It holds pictures that belong to their makers, and
annotators' notes. **Keep it private.** `meme-models publish` makes a release that can be shared.

| Config | A row is |
|---|---|
| `votes` | A vote or an undo. For one `annotator` and `meme`, the row with the greatest `at` counts |
| `memes` | One sighting of a meme: its caption, fingerprint, score, file name, pin address and keyword |
| `pictures` | A meme's picture, without its metadata. A sharper copy has `+` and a time after the meme's id |
| `actions` | Any other change, such as a policy, consent, ruling, report, takedown, suggestion or decision |

Clips are in `pictures/clips/`, which no config lists.
A config appears with its first row. For consensus labels beside their pictures, run
`meme-models export DIR`. meme-models writes every file here, and erases this repository's history
after a takedown or a withdrawal.
"""


def table_of(event: Event) -> str:
    """Return the dataset's table that stores an event."""
    return {Import.kind: MEMES, Vote.kind: VOTES, Undo.kind: VOTES}.get(event.kind, ACTIONS)


def folder_of(path: str) -> str | None:
    """Return the table that a Parquet file belongs to, or None for any other file."""
    return path.partition("/")[0] if path.endswith(".parquet") else None


def new_path(table: str, commit_number: int) -> str:
    """Make a unique path for a new shard of a table."""
    return f"{table}/{commit_number:08d}-{uuid.uuid4().hex}.v{FORMAT}.parquet"


def is_outdated(path: str) -> bool:
    """Return whether a shard lacks newer columns, which keeps `datasets` from opening its folder."""
    version = re.search(r"\.v(\d+)\.parquet$", path)
    return (int(version[1]) if version else 1) < _COLUMNS_SINCE.get(str(folder_of(path)), 1)


def commit_number(path: str) -> int:
    """Return the number of the commit that wrote a shard, from its name, or 0 for another file."""
    digits = path.rpartition("/")[2][:8]
    return int(digits) if digits.isdecimal() else 0


def write(
    rows: list[dict[str, Any]],
    columns: Mapping[str, pa.DataType],
    classes: Mapping[str, Sequence[str]] | None = None,
    version: int = FORMAT,
) -> bytes:
    """Encode rows as Parquet, with only the given `columns`. `classes` names a label column's numbers."""
    features: dict[str, Any] = {name: {"_type": "Image"} for name, kind in columns.items() if kind == IMAGE}
    features |= {name: {"_type": "ClassLabel", "names": names} for name, names in (classes or {}).items()}
    metadata = {"meme_models": str(version), "huggingface": json.dumps({"info": {"features": features}})}
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, pa.schema(columns, metadata)), file, compression="zstd")
    return file.getvalue()


def read(content: bytes, name: str) -> list[dict[str, Any]]:
    """Decode a Parquet file of ours into rows, after checking its format version."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        version = (file.schema_arrow.metadata or {}).get(b"meme_models", b"")
        check_format(int(version) if version.isdigit() else None, name)
        return file.read(use_threads=False).to_pylist()
    except pa.ArrowException as error:
        raise MemeModelsError(f"{name} is damaged: {error}") from error


def write_events(table: str, batch: Iterable[Event]) -> bytes:
    """Encode events as a Parquet shard of a table."""
    rows = [
        {name: getattr(event, name) for name in _COMMON_COLUMNS}
        | ({"data": json.dumps(event.to_data())} if table == ACTIONS else _cells(event))
        for event in batch
    ]
    return write(rows, _COMMON_COLUMNS | _TABLE_COLUMNS[table])


def _cells(event: Event) -> dict[str, Any]:
    """Give an import's, a vote's or an undo's own columns."""
    if not isinstance(event, Vote):
        return event.to_data()
    fits = {
        id_: one
        for id_, one in event.details.items()
        if _HATE_COLUMNS.get(id_) == (TEXT if isinstance(one, str) else TEXTS)
    }
    rest = {id_: one for id_, one in event.details.items() if id_ not in fits}
    return replace(event, details=fits).to_data() | {"details": json.dumps(rest) if rest else None}


def read_events(content: bytes, path: str) -> list[Event]:
    batch = []
    for row in read(content, path):
        try:
            common = {name: row.pop(name) for name in _COMMON_COLUMNS}
            details = json.loads(row.pop("details", None) or "{}")
            data = json.loads(row["data"]) if folder_of(path) == ACTIONS else row | details
            stored = {name: value for name, value in data.items() if value is not None}
            batch.append(from_stored(**common, data=stored))
        except (KeyError, TypeError, ValueError) as error:
            raise MemeModelsError(f"{path} is damaged, or a newer meme-models wrote it: {error!r}") from error
    return batch


def write_pictures(pictures: Mapping[str, bytes]) -> bytes:
    """Encode pictures, by name, as a Parquet shard."""
    rows = [{"meme": meme, "image": {"bytes": content}} for meme, content in pictures.items()]
    return write(rows, {"meme": TEXT, "image": IMAGE})


def read_pictures(content: bytes, path: str) -> dict[str, bytes]:
    return {row["meme"]: row["image"]["bytes"] for row in read(content, path)}


def content_warning(policy: Policy) -> str:
    about = "hateful memes" if policy.is_hate else f"memes that are {markdown_text(policy.positive)}"
    return f"**Content warning.** This dataset is about {about}."


def dataset_card(
    configs: Mapping[str, Mapping[str, str]], text: str, policy: Policy, **metadata: object
) -> str:
    """Write a dataset's README. `configs` maps each config, the default first, to its splits' patterns."""
    listed: list[dict[str, object]] = []
    for name, splits in configs.items():
        files = [{"split": split, "path": path} for split, path in splits.items()]
        listed.append({"config_name": name, "data_files": files})
    front = {
        **metadata,
        "tags": [
            "meme-models",
            "hate-speech" if policy.is_hate else "content-moderation",
            "not-for-all-audiences",
        ],
    }
    if listed:
        front["configs"] = [listed[0] | {"default": True}, *listed[1:]]
    return f"---\n{yaml.safe_dump(front, sort_keys=False)}---\n\n{text}"


def pool_card(tables: Collection[str | None], policy: Policy) -> str:
    """Write the README of a pool's private dataset, listing the tables that it has."""
    present = [table for table in (VOTES, MEMES, PICTURES, ACTIONS) if table in tables]
    configs = {table: {"train": f"{table}/*.parquet"} for table in present}
    # The Hub's viewer keeps a copy of its own, which no takedown would reach.
    return dataset_card(configs, _POOL_CARD.format(warning=content_warning(policy)), policy, viewer=False)
