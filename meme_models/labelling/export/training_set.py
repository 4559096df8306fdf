"""Open whatever `train`, `evaluate` and `study` take: a labelled set, an export, or a labelling pool."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.settings import Settings, settings
from meme_models.common.terminal import progress
from meme_models.common.whole_files import Spool
from meme_models.datasets.examples import Example
from meme_models.datasets.labels import NO_OPTIONS, LabelOptions
from meme_models.datasets.layouts import read_export
from meme_models.datasets.listing import BySplit
from meme_models.datasets.sets import LabelledSet, load_set, pool_set
from meme_models.labelling.consensus.results import Result
from meme_models.labelling.export.dataset import by_split
from meme_models.labelling.pool import FILE, FOLDER, Pool, temporary_pool
from meme_models.labelling.splits import TRAIN, UNSETTLED, held_out_with_look_alikes, split_of
from meme_models.labelling.store.events import Takedown
from meme_models.labelling.sync import mirror, shards
from meme_models.labelling.sync.repository import HubError, Repository
from meme_models.policies import Policy
from meme_models.runtime.cache import forget
from meme_models.scoring.opinion.cascade import FLAGGED_FROM, REVIEW_FROM
from meme_models.sources import exports
from meme_models.sources.hub import hub_name_in

POOL = "pool"
ONLY_A_POOL_HAS_SUGGESTIONS = "Only a pool has suggestions. Train on `pool`, or leave them out."


class PoolExamples(NamedTuple):
    """A pool's settled memes by split, and those that only a model has labelled, if they were asked for."""

    splits: BySplit
    policy: Policy
    suggested: list[Example]

    @property
    def memes(self) -> list[str]:
        return [example.name for examples in (*self.splits.values(), self.suggested) for example in examples]


@contextmanager
def open_set(
    data: str, options: LabelOptions = NO_OPTIONS, with_suggestions: bool = False
) -> Iterator[LabelledSet]:
    """Open a pool, an export or any labelled set by name. A pool's pictures can be read only inside."""
    with pool_examples(data, with_suggestions) as found:
        if found:
            yield pool_set(POOL, found.splits, options.policy_for(data, found.policy), found.suggested)
        elif with_suggestions:
            raise UsageError(ONLY_A_POOL_HAS_SUGGESTIONS)
        elif export := open_hub_export(data):
            yield pool_set(data, read_export(export), options.policy_for(data, export.policy))
        else:
            yield load_set(data, options)


@contextmanager
def pool_examples(data: str, with_suggestions: bool = False) -> Iterator[PoolExamples | None]:
    """Open a pool's examples by split. Give None unless `data` is `pool`, a pool's folder or its dataset."""
    if config := _pool_settings(data):
        with Pool(config) as pool:
            pool.refresh()
            _forget_takedowns(pool)
            used = _examples(pool, pool.picture, with_suggestions)
            try:
                yield used
            finally:
                # A meme that was taken down during the run may have been cached since.
                if any(map(pool.store.log.is_taken_down, used.memes)):
                    forget(settings().home)
    elif (on_hub := hub_name_in(data)) and not on_hub.revision and mirror.MANIFEST in _hub_files(on_hub.name):
        yield _download_pool_examples(on_hub.name, with_suggestions)
    else:
        yield None


def _pool_settings(data: str) -> Settings | None:
    """Return the settings that open the local pool which `data` names, or None if it names none."""
    ours, path = settings(), Path(data).resolve()
    for home in (path, path.parent, path.parent.parent):
        if path in (home, home / FOLDER, home / FOLDER / FILE) and (home / FOLDER / FILE).is_file():
            return ours if home == ours.home.resolve() else replace(ours, home=home, dataset=None)
    return ours if data in (POOL, ours.dataset) and not path.exists() else None


def _hub_files(dataset: str, revision: str | None = None) -> dict[str, str]:
    """List a Hub dataset's files, or none if the Hub cannot be reached."""
    try:
        repository = Repository(dataset)
        return repository.files(revision or repository.head().sha)
    except HubError:
        return {}  # `datasets` may have it cached, and says so itself if not.


def open_hub_export(data: str) -> exports.Export | None:
    """Open the export in the Hub dataset that `data` names, or return None if there is none."""
    if (on_hub := hub_name_in(data)) and exports.MANIFEST in (files := _hub_files(*on_hub)):
        read = partial(Repository(on_hub.name).read, sha=on_hub.revision or "main")
        return exports.Export.of(data, files, read)
    return None


def _download_pool_examples(dataset: str, with_suggestions: bool) -> PoolExamples:
    """Fetch the examples of a pool on the Hub. Its pictures go only to a temporary file with no name."""
    pictures: dict[str, Callable[[], bytes]] = {}
    wanted: dict[str | None, set[str]] = defaultdict(set)
    with temporary_pool(dataset) as pool:
        _forget_takedowns(pool)
        divided = _examples(pool, lambda meme: pictures[meme](), with_suggestions)
        for meme in divided.memes:
            wanted[pool.store.pictures.shard_of(meme)].add(meme)
    spool = Spool()
    for path, memes in progress(wanted.items(), "Fetching pictures", len(wanted), "file"):
        held = shards.read_pictures(Repository(dataset).read(path), path) if path else {}
        if lacking := memes - held.keys():
            raise MemeModelsError(f"The picture of meme {min(lacking)} is not in {dataset}.")
        pictures |= {meme: spool.keep(held[meme]) for meme in memes}
    return divided


def _forget_takedowns(pool: Pool) -> None:
    """Remove the memes that were taken down from the cache of training features."""
    forget(settings().home, [takedown.meme for takedown in pool.store.log.of_kind(Takedown)])


def _examples(pool: Pool, picture: Callable[[str], bytes], with_suggestions: bool) -> PoolExamples:
    """Turn the pool's settled memes into training examples, by split. The held-out share is `test`."""
    divided = by_split(pool)
    unsettled = divided.pop(UNSETTLED, [])
    if not divided:
        raise MemeModelsError(
            f"No meme is settled yet. One needs {pool.store.quorum()} votes, or the owner's ruling."
        )
    policy = pool.store.policy()
    splits = {
        split: [
            Example(
                result.meme,
                partial(picture, result.meme),
                policy.classes.index(str(result.label)),
                result.caption or None,
                {
                    one.id: tuple(names)
                    for one in policy.predicted_details
                    if (names := result.agreed_choices(one))
                },
                next(iter(result.file_values("file_name")), None),
            )
            for result in results
        ]
        for split, results in divided.items()
    }
    return PoolExamples(
        splits, policy, _suggested_examples(pool, unsettled, picture) if with_suggestions else []
    )


def _suggested_examples(
    pool: Pool, unsettled: list[Result], picture: Callable[[str], bytes]
) -> list[Example]:
    """Make an example of each meme of the train split that has a firm suggestion, and no person's label.

    One that would be in validation or test is left out, so that people's labels on it can measure the model.
    """
    suggested = [one for one in unsettled if one.suggestion and not one.decided_votes]
    held_out = held_out_with_look_alikes(pool.store.states_of(pool.store.memes.ids()), suggested)
    examples = [
        Example(
            one.meme,
            partial(picture, one.meme),
            label := int(said.chance >= FLAGGED_FROM),
            one.caption or None,
            said.details if label else {},
            suggested_by=said.model,
        )
        for one in suggested
        if (said := one.suggestion)
        and not REVIEW_FROM <= said.chance < FLAGGED_FROM
        and split_of(one.facts.family, one.meme in held_out) == TRAIN
    ]
    if not examples:
        raise MemeModelsError(
            "The pool has no suggestion to learn from. `import --second-opinion` makes them."
        )
    return examples
