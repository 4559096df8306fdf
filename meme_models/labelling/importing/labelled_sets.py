"""The memes of a labelled set as finds, with their labels, captions and file names."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import say
from meme_models.datasets.labels import NO_LABEL, LabelOptions, are_class_names
from meme_models.datasets.layouts import is_labelled_set
from meme_models.datasets.listing import BySplit
from meme_models.labelling.importing.finds import IMPORTED, Find, Given, Skipped, names_a_table
from meme_models.labelling.importing.folders import over_the_limit
from meme_models.labelling.splits import TEST
from meme_models.labelling.vocabulary import CLASSES
from meme_models.sources.folders import find_pictures
from meme_models.sources.kinds import is_system_file


def finds_in(listed: BySplit, origin: str, label: str | None) -> list[Find]:
    """`label` is for the memes that have none. The test split comes first, so that its kin join it.

    A label becomes a ruling, so one that only a majority gave is left to the pool's own people.
    """
    finds = [
        Find(
            example.name,
            example.content,
            file_name=example.file_name,
            given=Given(
                label=label if example.label == NO_LABEL or example.disputed else CLASSES[example.label],
                source=IMPORTED,
                origin=origin,
                targets=example.targets,
                attacks=example.attacks,
                caption=example.text,
                held_out=split == TEST,
            ),
        )
        for split in sorted(listed, key=lambda split: split != TEST)
        for example in listed[split]
    ]
    if label and (other := sum(find.given.label != label for find in finds)):
        raise UsageError(
            f"{origin} gives {other} of its memes another label than {label}. Leave out --label."
        )
    if lacking := sum(not find.given.label for find in finds):
        hint = " If a column holds the labels, name it with --label-column." * (lacking == len(finds))
        say(f"{origin}: {lacking} of the {len(finds)} memes have no label, and go to the queue.{hint}")
    if disputed := sum(example.disputed for examples in listed.values() for example in examples):
        say(f"{origin}: a majority is no ruling, so {disputed} get no label here. --votes adds their votes.")
    return finds


def left_out(folder: Path, finds: list[Find]) -> list[Skipped]:
    listed = {Path(find.name).resolve() for find in finds}
    unlisted = (path for path in find_pictures([folder]) if Path(path).resolve() not in listed)
    return [Skipped(str(path), "the set does not list it; import it by itself") for path in unlisted]


@contextmanager
def unpacked(path: Path, folder: Path, options: LabelOptions) -> Iterator[Path | None]:
    """The labelled set that a zip holds, for now in `folder`. None for anything else."""
    shutil.rmtree(folder, ignore_errors=True)  # What a killed import left.
    try:
        yield _set_under(folder, options) if _unpack_if_a_set(path, folder, options) else None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _unpack_if_a_set(path: Path, folder: Path, options: LabelOptions) -> bool:
    if path.suffix.lower() != ".zip":
        return False
    try:
        archive = ZipFile(path)
    except Exception:  # Read as a plain zip, it is listed with the cause.
        return False
    with archive:
        if over_the_limit(archive.infolist()) or not _may_be_a_set(archive.namelist(), options):
            return False
        try:
            archive.extractall(folder)
        except Exception as error:  # zipfile raises many built-in types on a damaged file.
            raise MemeModelsError(f"{path} could not be unpacked: {error}") from error
    return True


def _set_under(folder: Path, options: LabelOptions) -> Path | None:
    if is_labelled_set(folder, options):
        return folder
    inside = [entry for entry in folder.iterdir() if not is_system_file(entry.name)]
    return _set_under(inside[0], options) if len(inside) == 1 and inside[0].is_dir() else None


def _may_be_a_set(names: list[str], options: LabelOptions) -> bool:
    files = [file for file in map(PurePosixPath, names) if not any(map(is_system_file, file.parts))]
    folders = defaultdict(set)
    for folder in {folder for file in files for folder in file.parents if folder.name}:
        folders[folder.parent].add(folder.name)
    has_a_table = any(names_a_table(file) or file.suffix.lower() == ".parquet" for file in files)
    return has_a_table or any(are_class_names(sorted(siblings), options) for siblings in folders.values())
