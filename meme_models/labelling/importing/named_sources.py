"""Turn what the user named into finds: a path, a labelled set, a Pinterest address, or a release."""

import hashlib
import random
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import progress
from meme_models.datasets.labels import NO_OPTIONS, LabelOptions
from meme_models.datasets.layouts import is_labelled_set, read_export, read_layout
from meme_models.labelling.export import release
from meme_models.labelling.export.training_set import export_on_the_hub
from meme_models.labelling.importing.finds import IMPORTED, MAX_KEYWORD, Find, Given, Skipped, clean_text
from meme_models.labelling.importing.folders import finds_at
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.importing.labelled_sets import finds_in, left_out, unpacked
from meme_models.labelling.pool import Pool
from meme_models.labelling.sync.repository import HubTrouble, Repository
from meme_models.labelling.vocabulary import CLASSES
from meme_models.matching.hashes import MATCH_DISTANCE, distance, picture_hash
from meme_models.reading.media.decode import decode
from meme_models.runtime.threads import batches
from meme_models.sources import pinterest
from meme_models.sources.exports import MANIFEST, RELEASE, manifest_kind, open_export
from meme_models.sources.files import UnreadableFile
from meme_models.sources.hub import hub_name_in
from meme_models.sources.pinterest import Report, download

_PINS_AT_ONCE = 100


def check_source(source: str) -> None:
    if pinterest.is_address(source):
        pinterest.check_address(source)
    elif not Path(source).exists() and not hub_name_in(source):
        raise UsageError(f"There is no file or folder {source}")


@dataclass(frozen=True)
class Choices:
    """What the user says of a source. `limit` is the most pins."""

    keyword: str | None = None
    noisy_label: str | None = None
    label: str | None = None
    limit: int | None = None
    labels: LabelOptions = NO_OPTIONS


def import_source(importer: Importer, pool: Pool, source: str, choices: Choices) -> None:
    path = Path(source)
    if pinterest.is_address(source):
        _add_pins(importer, pool, source, choices)
    elif _is_release(source):
        if choices.label:
            raise UsageError(f"{source} is a release, which has its own labels. Leave out --label.")
        _rebuild(importer, pool, source)
    elif export := open_export(path) or export_on_the_hub(source):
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
    except HubTrouble as error:
        raise MemeModelsError(f"There is no file or folder {source}. {error}") from error


def _add_files(importer: Importer, path: Path, origin: str, choices: Choices) -> None:
    given = Given(label=choices.label, source=IMPORTED, origin=origin)
    finds = (replace(find, given=given) if isinstance(find, Find) else find for find in finds_at(path))
    total = sum(1 for _ in finds_at(path))
    importer.add(progress(finds, "Importing", total), choices.keyword, choices.noisy_label)


def _add_set(importer: Importer, data: str, source: str, choices: Choices) -> None:
    """`data` is the `source`, or the folder that it was unpacked to."""
    folder, origin = Path(data), source if hub_name_in(source) else Path(source).resolve().name
    finds = finds_in(read_layout(data, choices.labels, unlabelled=True), origin, choices.label)
    rest = left_out(folder, finds) if folder.is_dir() else []
    every: list[Find | Skipped] = [*finds, *rest]
    if data != source:
        every = [_within_zip(find, folder, source) for find in every]
    _add(importer, every, choices)


def _within_zip(find: Find | Skipped, folder: Path, source: str) -> Find | Skipped:
    if not Path(find.name).resolve().is_relative_to(folder.resolve()):
        return Skipped(f"{source}: {find.name.removeprefix(str(folder))}", "it lies outside the zip")
    return replace(find, name=source + find.name.removeprefix(str(folder)))


def _add(importer: Importer, finds: Sequence[Find | Skipped], choices: Choices) -> None:
    importer.add(progress(finds, "Importing", len(finds)), choices.keyword, choices.noisy_label)


def _add_pins(importer: Importer, pool: Pool, address: str, choices: Choices) -> None:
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
            fetched = [find for find in finds_at(folder) if isinstance(find, Find)]
            importer.add(filter(None, (_matching(meme, fetched, report) for meme in batch)))
        report.raise_if_stopped()


def _matching(meme: release.ReleasedMeme, fetched: list[Find], report: Report) -> Find | Skipped | None:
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
    given = Given(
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
    return Find(
        str(nearest.address), nearest.read, nearest.address, nearest.description, keyword, given=given
    )


def _distance(find: Find, digits: str) -> int:
    try:
        return distance(picture_hash(decode(find.read()).image)[0], digits)
    except UnreadableFile:
        return 256
