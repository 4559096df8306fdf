"""Turn what the user named into finds: a path, a labelled set, a Pinterest address, or a release."""

import hashlib
import random
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import progress, say
from meme_models.datasets.labels import NO_LABEL, NO_OPTIONS, LabelOptions, are_class_names
from meme_models.datasets.layouts import is_labelled_set, read_export, read_layout
from meme_models.datasets.listing import BySplit
from meme_models.labelling.export import release
from meme_models.labelling.export.training_set import open_hub_export
from meme_models.labelling.importing.finds import (
    IMPORTED,
    MAX_KEYWORD,
    FoundFile,
    GivenInfo,
    Skipped,
    clean_text,
    find_files,
    names_a_table,
    over_the_limit,
)
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.pool import Pool
from meme_models.labelling.splits import TEST
from meme_models.labelling.sync.repository import HubError, Repository
from meme_models.labelling.vocabulary import CLASSES
from meme_models.matching.hashes import MATCH_DISTANCE, distance, picture_hash
from meme_models.reading.media.decode import decode
from meme_models.runtime.threads import batches
from meme_models.sources import pinterest
from meme_models.sources.exports import MANIFEST, RELEASE, manifest_kind, open_export
from meme_models.sources.files import UnreadableFile
from meme_models.sources.folders import find_pictures
from meme_models.sources.hub import hub_name_in
from meme_models.sources.kinds import is_system_file
from meme_models.sources.pinterest import Report, download

_PINS_AT_ONCE = 100


def check_source(source: str) -> None:
    if pinterest.is_address(source):
        pinterest.check_address(source)
    elif not Path(source).exists() and not hub_name_in(source):
        raise UsageError(f"There is no file or folder {source}")


@dataclass(frozen=True)
class ImportOptions:
    """What the user says of a source. `limit` is the most pins."""

    keyword: str | None = None
    noisy_label: str | None = None
    label: str | None = None
    limit: int | None = None
    labels: LabelOptions = NO_OPTIONS


def import_source(importer: Importer, pool: Pool, source: str, choices: ImportOptions) -> None:
    path = Path(source)
    if pinterest.is_address(source):
        _add_pins(importer, pool, source, choices)
    elif _is_release(source):
        if choices.label:
            raise UsageError(f"{source} is a release, which has its own labels. Leave out --label.")
        _rebuild(importer, pool, source)
    elif export := open_export(path) or open_hub_export(source):
        _add(importer, finds_in(read_export(export, unlabelled=True), source, choices.label), choices)
    elif hub_name_in(source) or is_labelled_set(path, choices.labels):
        _add_set(importer, source, source, choices)
    else:
        with unpacked(path, pool.store.path.with_name("unpacked"), choices.labels) as inside:
            if inside:
                _add_set(importer, str(inside), source, choices)
            else:
                _add_files(importer, path, path.resolve().name, choices)


def _is_release(source: str) -> bool:
    if not (on_hub := hub_name_in(source)):
        return release.is_release(Path(source))
    repository = Repository(on_hub.name)
    try:
        sha = repository.head().sha
        return (
            MANIFEST in repository.files(sha)
            and manifest_kind(repository.read(MANIFEST, sha), source) == RELEASE
        )
    except HubError as error:
        raise MemeModelsError(f"There is no file or folder {source}. {error}") from error


def _add_files(importer: Importer, path: Path, origin: str, choices: ImportOptions) -> None:
    given = GivenInfo(label=choices.label, source=IMPORTED, origin=origin)
    finds = (replace(find, given=given) if isinstance(find, FoundFile) else find for find in find_files(path))
    total = sum(1 for _ in find_files(path))
    importer.add(progress(finds, "Importing", total), choices.keyword, choices.noisy_label)


def _add_set(importer: Importer, data: str, source: str, choices: ImportOptions) -> None:
    """`data` is the `source`, or the folder that it was unpacked to."""
    folder, origin = Path(data), source if hub_name_in(source) else Path(source).resolve().name
    finds = finds_in(read_layout(data, choices.labels, unlabelled=True), origin, choices.label)
    rest = left_out(folder, finds) if folder.is_dir() else []
    every: list[FoundFile | Skipped] = [*finds, *rest]
    if data != source:
        every = [_within_zip(find, folder, source) for find in every]
    _add(importer, every, choices)


def _within_zip(find: FoundFile | Skipped, folder: Path, source: str) -> FoundFile | Skipped:
    if not Path(find.name).resolve().is_relative_to(folder.resolve()):
        return Skipped(f"{source}: {find.name.removeprefix(str(folder))}", "it lies outside the zip")
    return replace(find, name=source + find.name.removeprefix(str(folder)))


def _add(importer: Importer, finds: Sequence[FoundFile | Skipped], choices: ImportOptions) -> None:
    importer.add(progress(finds, "Importing", len(finds)), choices.keyword, choices.noisy_label)


def _add_pins(importer: Importer, pool: Pool, address: str, choices: ImportOptions) -> None:
    search = pinterest.searched_for(address)
    limit = choices.limit or (pinterest.SEARCH_LIMIT if search else None)
    with _downloads(pool, address, limit) as folder:
        report = download([address], folder, limit)
        _add_files(importer, folder, address, replace(choices, keyword=choices.keyword or search))
        importer.add(Skipped(name, *miss) for name, miss in report.misses.items())
        report.raise_if_stopped()


@contextmanager
def _downloads(pool: Pool, *request: object) -> Iterator[Path]:
    """The folder outlives an interruption, so that the same command goes on where it stopped."""
    folder = pool.store.path.parent / "downloads" / hashlib.sha256(ascii(request).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    shutil.rmtree(folder)


def _rebuild(importer: Importer, pool: Pool, source: str) -> None:
    memes = release.read_memes(source)
    missing = [meme for meme in memes if not pool.store.memes.state(meme.meme)]
    importer.outcome.known += len(memes) - len(missing)
    # In a fixed order, pins that are always refused would come first in each new try, and pass for a block.
    random.shuffle(missing)
    for batch in batches(progress(missing, "Rebuilding", len(missing)), _PINS_AT_ONCE):
        with _downloads(pool, source) as folder:
            report = download(list(dict.fromkeys(pin for meme in batch for pin in meme.addresses)), folder)
            fetched = [find for find in find_files(folder) if isinstance(find, FoundFile)]
            importer.add(filter(None, (_matching(meme, fetched, report) for meme in batch)))
        report.raise_if_stopped()


def _matching(
    meme: release.ReleasedMeme, fetched: list[FoundFile], report: Report
) -> FoundFile | Skipped | None:
    """None if the download stopped before the meme's fate was known."""
    if not meme.addresses:
        return Skipped(f"meme {meme.meme}", "it has no pin address", failed=True)
    candidates = [find for find in fetched if find.address in meme.addresses]
    nearest = min(candidates, key=lambda find: _distance(find, meme.pdq), default=None)
    if nearest is None or _distance(nearest, meme.pdq) > MATCH_DISTANCE:
        misses = [report.misses.get(pin) for pin in meme.addresses]
        if report.stop and not all(misses):
            return None
        why = dict.fromkeys(miss.reason if miss else "the pin now shows another picture" for miss in misses)
        return Skipped(" ".join(meme.addresses), "; ".join(why), failed=True)
    keyword = clean_text(next(iter(meme.keywords), None), MAX_KEYWORD)
    given = GivenInfo(
        label=None if meme.label is None else CLASSES[meme.label],
        source=RELEASE,
        confidence=meme.confidence,
        targets=tuple(meme.targets),
        attacks=tuple(meme.attacks),
        held_out=meme.held_out,
        noisy_label=meme.noisy_label,
        meme=meme.meme,
        family=meme.family,
    )
    return FoundFile(
        str(nearest.address), nearest.read, nearest.address, nearest.description, keyword, given=given
    )


def _distance(find: FoundFile, digits: str) -> int:
    try:
        return distance(picture_hash(decode(find.read()).image)[0], digits)
    except UnreadableFile:
        return 256


def finds_in(listed: BySplit, origin: str, label: str | None) -> list[FoundFile]:
    """`label` is for the memes that have none. The test split comes first, so that its kin join it.

    A label becomes a ruling, so one that only a majority gave is left to the pool's own people.
    """
    finds = [
        FoundFile(
            example.name,
            example.content,
            file_name=example.file_name,
            given=GivenInfo(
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


def left_out(folder: Path, finds: list[FoundFile]) -> list[Skipped]:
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
