"""Import what the user named: a path, a labelled set or a zip of one, a Pinterest address, or a release."""

import hashlib
import random
import shutil
from collections import defaultdict
from collections.abc import Iterator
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
from meme_models.labelling.importing import finds
from meme_models.labelling.importing.finds import IMPORTED, FoundFile, GivenInfo, Skipped, find_files
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.policy_changes import set_policy
from meme_models.labelling.pool import Pool
from meme_models.labelling.splits import TEST
from meme_models.matching.hashes import MATCH_DISTANCE, distance, picture_hash
from meme_models.policies import Policy
from meme_models.reading.media.decode import decode
from meme_models.runtime.threads import batches
from meme_models.sources import pinterest
from meme_models.sources.exports import POLICY, RELEASE, open_export
from meme_models.sources.files import UnreadableFile
from meme_models.sources.folders import find_pictures
from meme_models.sources.hub import hub_name_in
from meme_models.sources.kinds import is_system_file
from meme_models.sources.pinterest import Report, download

_PIN_BATCH_SIZE = 100


def check_source(source: str) -> None:
    """Raise unless a source is a usable Pinterest address, an existing path or a Hub dataset's name."""
    if pinterest.is_address(source):
        pinterest.check_address(source)
    elif not Path(source).exists() and not hub_name_in(source):
        raise UsageError(f"There is no file or folder {source}")


@dataclass(frozen=True)
class ImportOptions:
    """The user's options for a source. `limit` is the most pins."""

    keyword: str | None = None
    noisy_label: str | None = None
    label: str | None = None
    limit: int | None = None
    labels: LabelOptions = NO_OPTIONS


def import_source(importer: Importer, pool: Pool, source: str, options: ImportOptions) -> None:
    """Work out what kind of source this is, and import its memes."""
    path = Path(source)
    options = replace(options, labels=replace(options.labels, policy=pool.store.policy()))
    if pinterest.is_address(source):
        _add_pins(importer, pool, source, options)
    elif release.is_release(source):
        if options.label:
            raise UsageError(f"{source} is a release, which has its own labels. Leave out --label.")
        _import_release(importer, pool, source)
    elif export := open_export(path) or open_hub_export(source):
        _check_policy(pool, export.policy, source)
        files = _files_of_set(read_export(export, unlabelled=True), source, options.label, export.policy)
        importer.add(progress(files, "Importing", len(files)), options.keyword, options.noisy_label)
    elif hub_name_in(source) or is_labelled_set(path, options.labels):
        _add_set(importer, source, source, options)
    else:
        unpacked = pool.store.path.with_name("unpacked")
        shutil.rmtree(unpacked, ignore_errors=True)  # What a killed import left.
        try:
            if inside := _unpack_set(path, unpacked, options.labels):
                _add_set(importer, str(inside), source, options)
            else:
                _add_files(importer, path, path.resolve().name, options)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)


def _check_policy(pool: Pool, policy: Policy, source: str) -> None:
    """Refuse labels that mean something else in this pool. A new pool takes up their policy."""
    store = pool.store
    if policy != store.policy() and not store.memes.count() and len(store.policies().versions) == 1:
        say(set_policy(store, policy))
    elif change := policy.change_of_meaning(store.policy()):
        raise UsageError(
            f"{source} was labelled under another policy than the pool's: {change}. "
            f"Give its {POLICY} to --policy, or import it into a new pool."
        )


def _add_files(importer: Importer, path: Path, origin: str, options: ImportOptions) -> None:
    """Import every picture in a file, folder or zip, with the label that the user gave, if any."""
    given = GivenInfo(label=options.label, source=IMPORTED, origin=origin)
    files = (replace(file, given=given) if isinstance(file, FoundFile) else file for file in find_files(path))
    total = sum(1 for _ in find_files(path))
    importer.add(progress(files, "Importing", total), options.keyword, options.noisy_label)


def _add_set(importer: Importer, data: str, source: str, options: ImportOptions) -> None:
    """Import a labelled set. `data` is the `source`, or the folder that it was unpacked to."""
    folder, origin = Path(data), source if hub_name_in(source) else Path(source).resolve().name
    files = _files_of_set(
        read_layout(data, options.labels, unlabelled=True), origin, options.label, options.labels.policy
    )
    every: list[FoundFile | Skipped] = [*files]
    if folder.is_dir():
        listed = {Path(file.name).resolve() for file in files}
        unlisted = (path for path in find_pictures([folder]) if Path(path).resolve() not in listed)
        every += [Skipped(str(path), "the set does not list it; import it by itself") for path in unlisted]
    if data != source:
        every = [_named_within_zip(file, folder, source) for file in every]
    importer.add(progress(every, "Importing", len(every)), options.keyword, options.noisy_label)


def _named_within_zip(file: FoundFile | Skipped, folder: Path, source: str) -> FoundFile | Skipped:
    """Rename an unpacked file after its zip, or skip it if its path leads outside."""
    if not Path(file.name).resolve().is_relative_to(folder.resolve()):
        return Skipped(f"{source}: {file.name.removeprefix(str(folder))}", "it lies outside the zip")
    return replace(file, name=source + file.name.removeprefix(str(folder)))


def _add_pins(importer: Importer, pool: Pool, address: str, options: ImportOptions) -> None:
    """Download the pictures at a Pinterest address and import them."""
    search = pinterest.searched_for(address)
    limit = options.limit or (pinterest.SEARCH_LIMIT if search else None)
    with _download_folder(pool, address, limit) as folder:
        report = download([address], folder, limit)
        _add_files(importer, folder, address, replace(options, keyword=options.keyword or search))
        importer.add(Skipped(name, *miss) for name, miss in report.misses.items())
        report.raise_if_stopped()


@contextmanager
def _download_folder(pool: Pool, *request: object) -> Iterator[Path]:
    """Give a download its folder, which survives an interruption so that the same command can resume."""
    folder = pool.store.path.parent / "downloads" / hashlib.sha256(ascii(request).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    shutil.rmtree(folder)


def _import_release(importer: Importer, pool: Pool, source: str) -> None:
    """Fetch from their pins the memes of a release that the pool lacks, and import them with their labels."""
    policy, memes = release.read_release(source)
    _check_policy(pool, policy, source)
    missing = [meme for meme in memes if not pool.store.memes.state(meme.meme)]
    importer.outcome.known += len(memes) - len(missing)
    # In a fixed order, pins that are always refused would come first in each new try, and pass for a block.
    random.shuffle(missing)
    for batch in batches(progress(missing, "Rebuilding", len(missing)), _PIN_BATCH_SIZE):
        with _download_folder(pool, source) as folder:
            report = download(list(dict.fromkeys(pin for meme in batch for pin in meme.addresses)), folder)
            fetched = [file for file in find_files(folder) if isinstance(file, FoundFile)]
            importer.add(filter(None, (_match_download(meme, fetched, report, policy) for meme in batch)))
        report.raise_if_stopped()


def _match_download(
    meme: release.ReleasedMeme, fetched: list[FoundFile], report: Report, policy: Policy
) -> FoundFile | Skipped | None:
    """Pick the download that shows a released meme, or say why none does. None if fetching stopped first."""
    if not meme.addresses:
        return Skipped(f"meme {meme.meme}", "it has no pin address", failed=True)
    candidates = [file for file in fetched if file.address in meme.addresses]
    nearest = min(candidates, key=lambda file: _hash_distance(file, meme.pdq), default=None)
    if nearest is None or _hash_distance(nearest, meme.pdq) > MATCH_DISTANCE:
        misses = [report.misses.get(pin) for pin in meme.addresses]
        if report.stop and not all(misses):
            return None
        why = dict.fromkeys(miss.reason if miss else "the pin now shows another picture" for miss in misses)
        return Skipped(" ".join(meme.addresses), "; ".join(why), failed=True)
    keyword = finds.clean_text(next(iter(meme.keywords), None), finds.MAX_KEYWORD)
    given = GivenInfo(
        label=None if meme.label is None else policy.classes[meme.label],
        source=RELEASE,
        confidence=meme.confidence,
        details=meme.details,
        held_out=meme.held_out,
        noisy_label=meme.noisy_label,
        meme=meme.meme,
        family=meme.family,
    )
    return replace(nearest, name=str(nearest.address), keyword=keyword, file_name=None, given=given)


def _hash_distance(file: FoundFile, pdq: str) -> int:
    """Return the distance from a file's PDQ hash to another. An unreadable file is as far as can be."""
    try:
        return distance(picture_hash(decode(file.read()).image)[0], pdq)
    except UnreadableFile:
        return 256


def _files_of_set(listed: BySplit, origin: str, label: str | None, policy: Policy) -> list[FoundFile]:
    """List a labelled set's files with their labels, test split first so that its look-alikes join it.

    `label` is for the memes that have none. A label becomes a ruling, so one that only a majority gave is
    left to the pool's own people.
    """
    files = [
        FoundFile(
            example.name,
            example.content,
            file_name=example.file_name,
            given=GivenInfo(
                label=label
                if example.label == NO_LABEL or example.disputed
                else policy.classes[example.label],
                source=IMPORTED,
                origin=origin,
                details=example.details,
                caption=example.text,
                held_out=split == TEST,
            ),
        )
        for split in sorted(listed, key=lambda split: split != TEST)
        for example in listed[split]
    ]
    if label and (other := sum(file.given.label != label for file in files)):
        raise UsageError(
            f"{origin} gives {other} of its memes another label than {label}. Leave out --label."
        )
    if lacking := sum(not file.given.label for file in files):
        hint = " If a column holds the labels, name it with --label-column." * (lacking == len(files))
        say(f"{origin}: {lacking} of the {len(files)} memes have no label, and go to the queue.{hint}")
    if disputed := sum(example.disputed for examples in listed.values() for example in examples):
        say(f"{origin}: a majority is no ruling, so {disputed} get no label here. --votes adds their votes.")
    return files


def _unpack_set(path: Path, folder: Path, options: LabelOptions) -> Path | None:
    """Extract a zip within the limits that may hold a labelled set. Return the set's folder, if any."""
    if path.suffix.lower() != ".zip":
        return None
    try:
        archive = ZipFile(path)
    except Exception:  # Read as a plain zip, it is listed with the cause.
        return None
    with archive:
        if finds.zip_limit_problem(archive.infolist()) or not _may_be_a_set(archive.namelist(), options):
            return None
        try:
            archive.extractall(folder)
        except Exception as error:  # zipfile raises many built-in types on a damaged file.
            raise MemeModelsError(f"{path} could not be unpacked: {error}") from error
    while not is_labelled_set(folder, options):
        inside = [entry for entry in folder.iterdir() if not is_system_file(entry.name)]
        if len(inside) != 1 or not inside[0].is_dir():
            return None
        folder = inside[0]
    return folder


def _may_be_a_set(names: list[str], options: LabelOptions) -> bool:
    """Return whether a zip's file names include a table, or folders that are named for classes."""
    files = [file for file in map(PurePosixPath, names) if not any(map(is_system_file, file.parts))]
    folders = defaultdict(set)
    for folder in {folder for file in files for folder in file.parents if folder.name}:
        folders[folder.parent].add(folder.name)
    has_a_table = any(finds.is_table(file) or file.suffix.lower() == ".parquet" for file in files)
    return has_a_table or any(are_class_names(sorted(siblings), options) for siblings in folders.values())
