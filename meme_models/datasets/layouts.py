"""Read labelled memes, in any of the layouts that they come in, as examples by split."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.tables import TABLE_SUFFIXES, NoHeader, find_columns, list_some, read_lines
from meme_models.common.terminal import say
from meme_models.common.whole_files import Spool
from meme_models.datasets.examples import Example
from meme_models.datasets.file_names import FileNames, Match, is_address
from meme_models.datasets.label_studio import is_export, read_labels
from meme_models.datasets.labels import (
    FILE_COLUMNS,
    NO_LABEL,
    NO_OPTIONS,
    LabelOptions,
    are_class_names,
    parse_label,
    voter_columns,
)
from meme_models.datasets.listing import (
    UNSPLIT,
    BySplit,
    Listing,
    add_dataset,
    add_splits,
    label_spellings,
    parse_split,
)
from meme_models.policies.policy import names_in
from meme_models.sources.exports import Export, open_export
from meme_models.sources.files import UnreadableFile, read_bytes
from meme_models.sources.folders import files_under, find_pictures, start_of
from meme_models.sources.hub import hub_name_in
from meme_models.sources.kinds import is_system_file, looks_like_meme

_SPLIT_COLUMNS = ("split", "set", "subset")
_JSON_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\{")


def read_layout(data: str | Path, options: LabelOptions = NO_OPTIONS, unlabelled: bool = False) -> BySplit:
    """Read a folder, table, export or Hub dataset as examples by split. No picture is decoded.

    Memes with no label are left out, and the user is told. With `unlabelled` they come with `NO_LABEL`.
    """
    path, listing = Path(data), Listing(options)
    needs_labels = not unlabelled or bool(options.label_column)
    if export := open_export(path):
        replace(options, is_policy_named=True).policy_for(export.address, export.policy)
        return read_export(export, unlabelled)
    if path.is_file() and path.suffix == ".parquet":
        add_dataset(listing, needs_labels, "parquet", data_files=str(path))
    elif path.is_file():
        _add_table(listing, path, UNSPLIT, needs_labels)
    elif path.is_dir() and _has_parquet(path):
        add_dataset(listing, needs_labels, str(path))
    elif path.is_dir():
        _add_folder(listing, path, UNSPLIT, needs_labels)
    elif on_hub := hub_name_in(str(data)):
        add_dataset(listing, needs_labels, on_hub.name, revision=on_hub.revision)
    else:
        raise UsageError(f"There is no file or folder {data}. A Hub dataset is named as owner/name.")
    return listing.by_split() if unlabelled else _only_labelled(listing.by_split(), str(data))


def read_in_memory(data: object, name: str, options: LabelOptions) -> BySplit:
    """Read a `datasets.Dataset` or `DatasetDict` as labelled examples by split. Refuse any other object."""
    from datasets import Dataset, DatasetDict

    if not isinstance(data, Dataset | DatasetDict):
        raise UsageError(
            f"Give a path, a name on the Hub, a Dataset or a DatasetDict, not a {type(data).__name__}."
        )
    listing, splits = Listing(options), {UNSPLIT: data} if isinstance(data, Dataset) else data
    add_splits(listing, True, name, {split: rows.with_format(None) for split, rows in splits.items()})
    return _only_labelled(listing.by_split(), name)


def read_export(export: Export, unlabelled: bool = False) -> BySplit:
    """Read a pool's export as examples by split. Held-out memes go in `test`, wherever they were put."""
    spool, splits = Spool(), defaultdict(list)
    ids = [detail.id for detail in export.policy.predicted_details]
    for split, row in export.rows("meme", "image", "label", "text", "held_out", optional=ids):
        label = NO_LABEL if row["label"] is None else row["label"]
        content = spool.keep(row["image"]["bytes"] if unlabelled or label != NO_LABEL else b"")
        details = {id_: tuple(names) for id_ in ids if (names := names_in(row.get(id_)))}
        example = Example(export.name_of(split, row["meme"]), content, label, row["text"] or None, details)
        splits["test" if row["held_out"] else parse_split(split) or UNSPLIT].append(example)
    return dict(splits) if unlabelled else _only_labelled(splits, export.address)


def is_labelled_set(path: Path, options: LabelOptions = NO_OPTIONS) -> bool:
    """Check whether a file or folder is laid out as a labelled set, without opening any picture."""
    if not path.is_dir():
        is_table = path.suffix.lower() in (*TABLE_SUFFIXES, ".parquet")
        return path.is_file() and (is_table or _is_json_array(path))
    tables, folders, others = _list_folder(path)
    return (
        any(one.stem.lower() == "metadata" or parse_split(one.stem) or _lists_files(one) for one in tables)
        or bool(_json_exports(others))
        or any(file.suffix == ".parquet" for file in (*others, *path.glob("data/*.parquet")))
        or are_class_names([folder.name for folder in folders], options)
        or any(parse_split(folder.name) and is_labelled_set(folder, options) for folder in folders)
    )


def _lists_files(table: Path) -> bool:
    """Check whether a table has a column of file names, or is a Label Studio export."""
    try:
        spellings = {"file_name": FILE_COLUMNS}
        lines = read_lines(table, spellings, optional=spellings)
        return is_export(table) or any(find_columns(list(line.cells), spellings) for line in lines)
    except MemeModelsError as error:
        return not isinstance(error, NoHeader)  # Reading it as a set will say what else is wrong.


def _is_json_array(file: Path) -> bool:
    """Check whether a file starts as a JSON array of objects, unlike a download's sidecar."""
    return file.suffix.lower() == ".json" and bool(_JSON_ARRAY.match(start_of(file, 256)))


def _json_exports(files: Sequence[Path]) -> list[Path]:
    """Pick out the JSON files that are Label Studio exports, and not some other program's."""
    exports = []
    for file in filter(_is_json_array, files):
        try:
            exports += [file] * is_export(file)
        except MemeModelsError as error:
            say(f"Not read: {error}")
    return exports


def _only_labelled(listed: BySplit, source: str) -> BySplit:
    """Drop the examples with no label, and tell the user how many there were."""
    splits = {}
    for split, examples in listed.items():
        if labelled := [meme for meme in examples if meme.label != NO_LABEL]:
            splits[split] = labelled
        if left_out := len(examples) - len(labelled):
            which = "memes" if split == UNSPLIT else f"of the {len(examples)} {split} memes"
            say(f"{source}: {left_out} {which} have no label and are left out.")
    return splits


def _has_parquet(folder: Path) -> bool:
    """Check whether a folder holds a Parquet file at any depth, system litter aside."""
    files = (file.relative_to(folder) for file in folder.rglob("*.parquet"))
    return any(not any(map(is_system_file, file.parts)) for file in files)


def _list_folder(folder: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """List a folder's tables, folders and other files, without hidden ones or Excel's ~$ lock files."""
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))
    entries = sorted(entry for entry in visible if not is_system_file(entry.name))
    folders = [entry for entry in entries if entry.is_dir()]
    tables = [entry for entry in entries if entry.suffix.lower() in TABLE_SUFFIXES and entry not in folders]
    return tables, folders, [entry for entry in entries if entry not in tables and entry not in folders]


def _report_unread(found: Sequence[Path], read: Sequence[Path], why: str) -> None:
    """Tell the user which of the files that were found are not read, and why."""
    if unread := [path for path in found if path not in read]:
        say(f"Not read in {unread[0].parent}: {list_some([path.name for path in unread])}. {why}")


def _add_folder(listing: Listing, folder: Path, split: str, needs_labels: bool) -> None:
    """Add a folder's memes to the listing, labelled by its tables, its split folders or its class folders."""
    found, folders, others = _list_folder(folder)
    pictures = [file for file in others if looks_like_meme(file.name)]
    split_folders = [child for child in folders if parse_split(child.name)]
    exports = _json_exports(others)
    tables = [table for table in found if table.stem.lower() == "metadata"] or found
    if tables or not (split_folders or are_class_names([child.name for child in folders], listing.options)):
        tables, found = tables or exports, found + exports
    else:
        _report_unread(exports, [], "The labels are taken from the folders.")
    # Sets are often handed out with a test split whose labels are withheld.
    if split_tables := [table for table in tables if parse_split(table.stem)]:
        _report_unread(found, split_tables, "To read a table, name it for its split, as train_part2.csv is.")
        for table in split_tables:
            named = str(parse_split(table.stem))
            _add_table(listing, table, named, needs_labels and (named != "test" or len(split_tables) == 1))
    elif len(tables) > 1:
        raise UsageError(f"{folder} holds several tables ({', '.join(t.name for t in tables)}). Name one.")
    elif tables:
        _report_unread(found, tables, f"The labels are taken from {tables[0].name}.")
        _add_table(listing, tables[0], split, needs_labels)
    elif split_folders:
        _report_unread(folders + pictures, split_folders, "Only train, validation and test are.")
        for child in split_folders:
            named = str(parse_split(child.name))
            _add_folder(listing, child, named, needs_labels and (named != "test" or len(split_folders) == 1))
    elif not folders and needs_labels:
        raise UsageError(f"{folder} has no labels: add a metadata.csv, or a folder for each class.")
    else:
        for child in (*folders, *pictures):
            where = f"The class folder {child}"
            label = parse_label(child.name, where, listing.options) if child in folders else NO_LABEL
            for path in find_pictures([child]):
                file = path.relative_to(folder).as_posix()
                example = Example(str(path), partial(read_bytes, path), label, file_name=file)
                listing.add(split, example, where)


def _add_table(listing: Listing, table: Path, split: str, needs_labels: bool) -> None:
    """Add the memes that a table lists to the listing. Their paths start at the table's folder."""
    options = listing.options
    optional = {**label_spellings(options), "split": _SPLIT_COLUMNS, "worker": voter_columns(options)}
    rows = read_labels(table, {"file_name": FILE_COLUMNS, **optional}, optional, options)
    listing.check_columns(str(table), rows, needs_labels)
    has_splits = any(row.cells["split"] is not None for row in rows)
    files = [str(row.cells["file_name"]).strip().replace("\\", "/") for row in rows]
    addressed = _match_addresses(table.parent, files)
    for row, written in zip(rows, files, strict=True):
        file, content = _resolve_picture(table.parent, written, addressed.get(written))
        path = table.parent / file
        if is_system_file(path.name):
            continue
        named = parse_split(row.cells["split"]) if has_splits else split
        if named is None:
            raise MemeModelsError(
                f"{table}, {row.where}: the split {row.cells['split'] or ''!r} "
                "is not train, validation or test."
            )
        # What a file's name holds out stays held out, whatever its column says.
        named = split if split == "test" else named
        listing.add_row(named, str(table), row, str(path), content, file)


def _match_addresses(folder: Path, files: list[str]) -> dict[str, Match]:
    """Match the URLs and upload paths in a table to files under its folder. Nothing is fetched."""
    addresses = [file for file in filter(is_address, files) if "://" in file or not (folder / file).exists()]
    if not addresses:
        return {}
    names = (path.relative_to(folder).as_posix() for path in files_under(folder, lambda _: None))
    return FileNames((name, name) for name in names).match(addresses)


def _resolve_picture(folder: Path, written: str, match: Match | None) -> tuple[str, Callable[[], bytes]]:
    """Return a listed picture's name in the folder, and a reader that raises unless just one file fits."""
    files = sorted(match.files) if match else [written]
    if len(files) == 1 and not (match and match.contested):
        return files[0], partial(read_bytes, folder / files[0])
    if len(files) > 1:
        cause = f"{len(files)} files could be this one, such as {' and '.join(files[:2])}"
    elif files:
        cause = f"{files[0]} fits another name in the table too; give each file the table's name for it"
    else:
        cause = "no file here has this name. An export holds no pictures, so put them in or under its folder"

    def raise_unreadable() -> bytes:
        raise UnreadableFile(written, cause)

    return written.lstrip("/"), raise_unreadable
