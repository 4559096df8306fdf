"""Open whatever `train`, `evaluate` and `study` take: a labelled set, an export, or a labelling pool."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from meme_models.common.errors import MemeModelsError
from meme_models.common.settings import Settings, settings
from meme_models.common.terminal import progress
from meme_models.common.whole_files import Spool
from meme_models.datasets.examples import Example
from meme_models.datasets.labels import NO_OPTIONS, LabelOptions
from meme_models.datasets.layouts import read_export
from meme_models.datasets.listing import BySplit
from meme_models.datasets.sets import LabelledSet, load_set, pool_set
from meme_models.labelling.export.dataset import by_split
from meme_models.labelling.pool import FILE, FOLDER, Pool
from meme_models.labelling.splits import UNSETTLED
from meme_models.labelling.store.events import Takedown
from meme_models.labelling.sync import mirror, shards
from meme_models.labelling.sync.repository import HubError, Repository
from meme_models.labelling.vocabulary import CLASSES
from meme_models.runtime.cache import forget
from meme_models.sources import exports
from meme_models.sources.hub import hub_name_in

POOL = "pool"


@contextmanager
def open_set(data: str, options: LabelOptions = NO_OPTIONS) -> Iterator[LabelledSet]:
    """A pool's pictures can be read only inside the context."""
    with pool_examples(data) as examples:
        if examples:
            yield pool_set(POOL, examples)
        elif export := open_hub_export(data):
            yield pool_set(data, read_export(export))
        else:
            yield load_set(data, options)


@contextmanager
def pool_examples(data: str) -> Iterator[BySplit | None]:
    """None unless `data` is `pool`, a pool's folder or its dataset. The held-out share is `test`."""
    if config := _settings_for(data):
        with Pool(config) as pool:
            pool.refresh()
            _forget_takedowns(pool)
            used = _examples(pool, pool.picture)
            try:
                yield used
            finally:
                # A meme that was taken down during the run may have been cached since.
                memes = (example.name for examples in used.values() for example in examples)
                if any(map(pool.store.log.is_taken_down, memes)):
                    forget(settings().home)
    elif (on_hub := hub_name_in(data)) and not on_hub.revision and mirror.MANIFEST in _files(on_hub.name):
        yield _fetched(on_hub.name)
    else:
        yield None


def _settings_for(data: str) -> Settings | None:
    ours, path = settings(), Path(data).resolve()
    for home in (path, path.parent, path.parent.parent):
        if path in (home, home / FOLDER, home / FOLDER / FILE) and (home / FOLDER / FILE).is_file():
            return ours if home == ours.home.resolve() else replace(ours, home=home, dataset=None)
    return ours if data in (POOL, ours.dataset) and not path.exists() else None


def _files(dataset: str, revision: str | None = None) -> dict[str, str]:
    try:
        repository = Repository(dataset)
        return repository.files(revision or repository.head().sha)
    except HubError:
        return {}  # `datasets` may have it cached, and says so itself if not.


def open_hub_export(data: str) -> exports.Export | None:
    if (on_hub := hub_name_in(data)) and exports.MANIFEST in (files := _files(*on_hub)):
        read = partial(Repository(on_hub.name).read, sha=on_hub.revision or "main")
        return exports.Export.of(data, files, read)
    return None


def _fetched(dataset: str) -> BySplit:
    """From a pool that is not this computer's. Its pictures never enter the passing copy of its events."""
    pictures: dict[str, Callable[[], bytes]] = {}
    wanted: dict[str | None, set[str]] = defaultdict(set)
    with (
        tempfile.TemporaryDirectory(prefix="meme-models-") as scratch,
        Pool(replace(settings(), home=Path(scratch), dataset=dataset)) as pool,
    ):
        pool.refresh()
        _forget_takedowns(pool)
        divided = _examples(pool, lambda meme: pictures[meme]())
        for examples in divided.values():
            for example in examples:
                wanted[pool.store.pictures.shard_of(example.name)].add(example.name)
    spool = Spool()
    for path, memes in progress(wanted.items(), "Fetching pictures", len(wanted), "file"):
        held = shards.read_pictures(Repository(dataset).read(path), path) if path else {}
        if lacking := memes - held.keys():
            raise MemeModelsError(f"The picture of meme {min(lacking)} is not in {dataset}.")
        pictures |= {meme: spool.keep(held[meme]) for meme in memes}
    return divided


def _forget_takedowns(pool: Pool) -> None:
    forget(settings().home, [takedown.meme for takedown in pool.store.log.of_kind(Takedown)])


def _examples(pool: Pool, picture: Callable[[str], bytes]) -> BySplit:
    divided = by_split(pool)
    divided.pop(UNSETTLED, None)
    if not divided:
        raise MemeModelsError(
            f"No meme is settled yet. One needs {pool.store.quorum()} votes, or the owner's ruling."
        )
    return {
        split: [
            Example(
                result.meme,
                partial(picture, result.meme),
                CLASSES.index(str(result.label)),
                result.caption or None,
                tuple(result.agreed_choices("targets")),
                tuple(result.agreed_choices("attacks")),
            )
            for result in results
        ]
        for split, results in divided.items()
    }
