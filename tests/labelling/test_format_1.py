"""What release 0.1.0 stored opens whole. `format_1/README.md` says how the files were made."""

import json
import shutil
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest

from meme_models.labelling.export.dataset import by_split, export
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.store.events import KINDS, Vote
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.saver import sync_fully
from tests.labelling.support import (
    DATASET,
    Annotator,
    Unread,
    add_memes,
    all_events,
    managing,
    open_pool,
    open_service,
    rows,
)

OLD = Path(__file__).with_name("format_1")
EXPECTED = json.loads((OLD / "expected.json").read_bytes())


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def contents(folder):
    return {
        name: shards.read(content, name) if name.endswith(".parquet") else content
        for name, content in files_in(folder).items()
    }


def as_much_as(old, new):
    """`new` without the fields that have been added since."""
    if isinstance(old, dict):
        return {name: as_much_as(value, new[name]) for name, value in old.items()}
    if isinstance(old, list):
        return [as_much_as(*pair) for pair in zip(old, new, strict=True)]
    return new


ADDED_SINCE = {"uploaded", "sign-out", "suggestion", "queued", "decision", "share", "expired", "tally"}


@pytest.fixture
def old_home(tmp_path):
    return shutil.copytree(OLD / "home", tmp_path / "old")


@pytest.fixture
def old_store(old_home):
    with closing(Store(old_home / "labelling" / "pool.sqlite")) as store:
        yield store


@pytest.fixture(params=["the pool", "the dataset in an empty home"])
def opened(request, hub, old_home, tmp_path):
    hub.create(DATASET, files=files_in(OLD / "dataset"))
    if request.param == "the pool":
        service = open_service(old_home, hub.url, key=None)
    else:
        service = open_service(tmp_path / "empty", hub.url)
    with service.pool:
        yield service


def shown_now():
    """What 0.1.0 showed, but for the rules that have changed since."""
    shown = deepcopy(EXPECTED["shown"])
    cards = {card["caption"]: card for card in shown["memes"]["memes"]}
    # One person's correction no longer replaces a caption.
    cards[""]["caption"] = "undone"
    # The votes on a reported meme are in no export.
    lines = shown["votes"].splitlines(keepends=True)
    shown["votes"] = "".join(line for line in lines if cards["reported"]["meme"] not in line)
    # The meme that stands at 2 to 1 is no longer settled.
    counts = shown["overview"]["counts"]
    for group, name in (("labels", "hateful"), ("targets", "religion"), ("attacks", "mocking")):
        counts[group][name] -= 1
    counts["details"] = {name: counts.pop(name) for name in ("targets", "attacks")}
    counts["noisy"]["not-hateful"]["of"] -= 1
    # Nobody is left to vote on the meme that Zoë was unsure of.
    shown["overview"]["status"]["disputes"] += 1
    return shown


def exported_memes(folder):
    files = {name: rows for name, rows in contents(folder).items() if name.endswith("0.parquet")}
    return {row["descriptions"][0]: row | {"file": name} for name, rows in files.items() for row in rows}


def test_the_owner_sees_and_exports_what_0_1_0_gave(opened, old_store, tmp_path):
    owner, expected = managing(opened), shown_now()
    shown = {"overview": owner.overview(), "memes": owner.memes("all", "", 0), "votes": owner.votes_csv()}
    assert as_much_as(expected, json.loads(json.dumps(shown))) == expected
    assert all_events(opened.store) == all_events(old_store)
    assert opened.store.log.is_taken_down(EXPECTED["taken_down"])

    export(opened.pool, tmp_path / "export", public=False)
    memes = exported_memes(OLD / "export")
    memes["About undone"]["text"] = "undone"
    memes["About disputed"] |= dict.fromkeys(("label", "confidence", "decided_by"))
    memes["About disputed"] |= {"targets": [], "attacks": [], "file": "data/unsettled-00000.parquet"}
    assert exported_memes(tmp_path / "export") == memes
    for name in ("data/votes.parquet", "meme-models.json"):
        assert contents(tmp_path / "export")[name] == contents(OLD / "export")[name]


def test_answers_that_a_browser_resends_are_refused_and_still_count_and_new_ones_are_saved(opened, hub):
    before, votes = all_events(opened.store), managing(opened).votes_csv()
    zoe = Annotator(opened, "Zoë")
    receipts = zoe.annotating.submit(zoe.account, EXPECTED["outbox"])
    assert [receipt["status"] for receipt in receipts] == ["refused"] * len(EXPECTED["outbox"])
    assert all("before the app was upgraded" in receipt["reason"] for receipt in receipts)
    assert all_events(opened.store) == before
    assert "Zoë on agreed" in votes and managing(opened).votes_csv() == votes
    assert Annotator(opened, "newcomer").vote()
    sync_fully(opened.pool.mirror, waits=())
    assert not opened.pool.count_unsynced() and hub.repo(DATASET).commits == 1


def test_every_kind_of_event_gets_the_same_id_and_rows(old_store, tmp_path):
    history = all_events(old_store)
    assert {event.kind for event in history} == KINDS.keys() - ADDED_SINCE
    with closing(Store(tmp_path / "new.sqlite")) as new:
        new.merge(replace(event) for event in history)  # A copy works out its id afresh.
        for table in (
            "id, kind, at, meme, annotator, era, data FROM events",
            "* FROM memes",
            "* FROM answers",
        ):
            assert set(rows(new, f"SELECT {table}")) == set(rows(old_store, f"SELECT {table}"))


def test_shards_are_written_with_the_same_rows():
    old = {path: content for path, content in files_in(OLD / "dataset").items() if shards.folder_of(path)}
    assert set(map(shards.folder_of, old)) == {*shards.EVENT_TABLES, shards.PICTURES}
    for path, content in old.items():
        if (table := shards.folder_of(path)) == shards.PICTURES:
            rewritten = shards.write_pictures(shards.read_pictures(content, path))
        else:
            rewritten = shards.write_events(table, map(replace, shards.read_events(content, path)))
        for new, old_row in zip(shards.read(rewritten, path), shards.read(content, path), strict=True):
            assert new == dict.fromkeys(new) | old_row


def test_the_first_save_moves_the_dataset_to_the_latest_format_and_it_still_opens(opened, hub, load_dataset):
    before = all_events(opened.store)
    add_memes(opened.store, [1], file_name="new.png")
    sync_fully(opened.pool.mirror, waits=())
    files = hub.repo(DATASET).files
    # 0.1.0 reads this before anything else, and stops at a format that is not 1.
    assert json.loads(files["pool.json"]) == {"format": 4, "key_fingerprint": opened.pool.key.fingerprint}
    assert rows(opened.store, "PRAGMA user_version") == [(4,)]
    memes = load_dataset(DATASET, "memes")["train"]
    assert set(memes["id"]) > {event.id for event in before if event.kind == "import"}
    assert set(memes["file_name"]) == {None, "new.png"}
    Annotator(opened, "newcomer").vote("hateful")
    sync_fully(opened.pool.mirror, waits=())
    votes = load_dataset(DATASET, "votes")["train"]
    assert set(votes["id"]) > {event.id for event in before if event.kind == "vote"}
    assert ["religion"] in votes["targets"]


def test_old_memes_are_read_again_and_keep_their_captions_and_splits(old_home):
    def kept(pool):
        return {
            result.meme: (
                split,
                result.caption,
                result.label,
                replace(result.facts, fingerprint=None, revision=None),
            )
            for split, results in by_split(pool).items()
            for result in results
        }

    with open_pool(old_home, key=None) as pool, Importer(pool, Unread) as importer:
        before, old = kept(pool), pool.store.memes.without_fingerprint()
        assert sorted(old) == pool.store.memes.ids()
        importer.add_fingerprints(old)
        assert not pool.store.memes.without_fingerprint() and kept(pool) == before
        assert all(state.facts.decoded_fingerprint().views for state in pool.store.states_of(old))


def test_the_export_opens_with_its_pictures_labels_and_held_out_share(load_dataset, old_store):
    splits = load_dataset(OLD / "export")
    memes = {row["text"]: row | {"split": split} for split in splits for row in splits[split]}
    assert {text: (row["label"], row["decided_by"]) for text, row in memes.items()} == {
        "agreed": (1, "votes"),
        "disputed": (1, "votes"),
        "ruled": (0, "ruling"),
        "gold": (0, "gold"),
        "café": (0, "ruling"),
        "": (None, None),
    }
    assert {row["image"].size for row in memes.values()} == {(96, 72)}
    assert {row["split"] for row in memes.values() if row["held_out"]} - {"unsettled"} == {"test"}
    notes = set(load_dataset(OLD / "export", "votes")["train"]["note"])
    assert len(notes) == 17 and notes < {vote.note for vote in old_store.log.of_kind(Vote)}
