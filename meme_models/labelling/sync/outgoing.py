"""What goes into the next commit: new rows, shards rewritten without what was erased, and compaction."""

from dataclasses import dataclass, field

from meme_models.labelling.store.events import Event, Shelved
from meme_models.labelling.store.pictures import CLIP
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync import shards

SHARD_ROWS = 20_000
SMALL_SHARDS = 24
PICTURE_SHARD_BYTES = 8 * 2**20
PICTURE_SHARDS_PER_COMMIT = 8
DELETIONS_PER_COMMIT = 60
ROWS_PER_COMMIT = 5 * SHARD_ROWS


@dataclass
class CommitPlan:
    number: int
    events: dict[str, list[Event]] = field(default_factory=dict)
    pictures: dict[str, dict[str, bytes]] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    erases: bool = False

    def __bool__(self) -> bool:
        return bool(self.events or self.pictures or self.deleted)

    def files(self) -> dict[str, bytes]:
        """Encode the new shards as Parquet, by path."""
        files = {
            path: shards.write_events(str(shards.folder_of(path)), rows) for path, rows in self.events.items()
        }
        return files | {path: shards.write_pictures(pictures) for path, pictures in self.pictures.items()}


def tainted_picture_shards(store: Store) -> list[str]:
    """List the picture shards that hold an erased meme, as many as one commit can rewrite."""
    tainted = [path for path in store.shards.tainted() if shards.folder_of(path) == shards.PICTURES]
    return tainted[:PICTURE_SHARDS_PER_COMMIT]


def plan_commit(
    store: Store, number: int, fingerprint: str | None, refetched: list[str], quick: bool
) -> CommitPlan:
    """Choose the shards that the next commit adds and deletes.

    `refetched` are the tainted picture shards whose other pictures are on this disk. A `quick` commit leaves
    out compaction, and the new memes that nobody has answered or decided.
    """
    plan = CommitPlan(number)
    with store.transaction():
        tainted = [path for path in store.shards.tainted() if shards.folder_of(path) != shards.PICTURES]
        plan.erases = bool(tainted or refetched)
        rewritten = list(dict.fromkeys(tainted + ([] if quick else _shards_to_compact(store))))
        plan.deleted = (refetched + rewritten)[:DELETIONS_PER_COMMIT]

        for path in refetched:
            if kept := store.pictures.fetched_from(path):
                plan.pictures[shards.new_path(path.rpartition("/")[0], number)] = kept
        _add_new_pictures(store, plan, awaited_only=quick)

        going = [meme for pictures in plan.pictures.values() for meme in pictures]
        rows = store.log.ready_to_send(fingerprint, going, ROWS_PER_COMMIT)
        rows += store.log.in_shards(plan.deleted)
    for path, pictures in plan.pictures.items():
        rows.append(Shelved(at=store.reserve_time(), shard=path, memes=tuple(pictures)))
    for table in shards.EVENT_TABLES:
        batch = [event for event in rows if shards.table_of(event) == table]
        for start in range(0, len(batch), SHARD_ROWS):
            plan.events[shards.new_path(table, number)] = batch[start : start + SHARD_ROWS]
    return plan


def _shards_to_compact(store: Store) -> list[str]:
    """List the shards of an old format or, failing those, one table's small shards if there are many."""
    if outdated := sorted(filter(shards.is_outdated, store.shards.paths())):
        return outdated
    for table in shards.EVENT_TABLES:
        small = store.shards.smaller_than(SHARD_ROWS // 2, table)
        if len(small) >= SMALL_SHARDS:
            return small
    return []


def _add_new_pictures(store: Store, plan: CommitPlan, awaited_only: bool) -> None:
    """Pack unsent pictures into new shards of the plan, up to the limit of one commit."""
    batches: dict[str, dict[str, bytes]] = {}
    bytes_left: dict[str, int] = {}
    for meme in store.pictures.unsent(awaited_only):
        folder = shards.CLIPS if meme.endswith(CLIP) else shards.PICTURES
        if bytes_left.get(folder, 0) <= 0:
            if len(plan.pictures) >= PICTURE_SHARDS_PER_COMMIT:
                return
            batches[folder] = plan.pictures[shards.new_path(folder, plan.number)] = {}
            bytes_left[folder] = PICTURE_SHARD_BYTES
        batches[folder][meme] = content = store.pictures.get(meme) or b""
        bytes_left[folder] -= len(content)
