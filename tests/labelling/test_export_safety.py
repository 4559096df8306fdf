"""Exports and training lose nothing of the user's, and leave nothing private behind."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas
import pytest

from meme_models.common.errors import MemeModelsError
from meme_models.common.settings import settings
from meme_models.datasets.layouts import read_layout
from meme_models.labelling.export.dataset import export
from meme_models.labelling.export.training_set import open_set, pool_examples
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.saver import sync_fully
from meme_models.runtime.cache import cached
from meme_models.sources.archives import open_archive
from tests.labelling.support import DATASET, KEY, Annotator, add_memes, managing, open_service, picture_of

OLD = Path(__file__).with_name("format_1")

# Each run is a fork, so that Python starts once. It is killed as it is about to change a name in the folder.
KILLED_EXPORTS = """
import os, shutil, signal, sys
from pathlib import Path
from meme_models.cli import main
import meme_models.labelling.export.dataset, pandas, yaml

old, runs = map(Path, sys.argv[1:])
for step in range(100):
    folder = shutil.copytree(old, runs / f"{step:02}")
    if not os.fork():
        steps = iter(range(step, -1, -1))
        def hook(event, args):
            changes = event in ("os.rename", "os.remove") or (event == "open" and "w" in str(args[1]))
            if changes and str(args[0]).startswith(str(folder)) and not next(steps):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        os._exit(main(["export", str(folder)]))
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(os.waitstatus_to_exitcode(status))
"""


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pictures_in(folder):
    return sorted(entry.content().content for entry in open_archive(str(folder)).entries())


def settle(service, numbers):
    memes = add_memes(service.store, numbers)
    for meme in memes:
        managing(service).rule(meme, "hateful")
    return memes


def run(tmp_path, *arguments, **options):
    (tmp_path / "temp").mkdir(exist_ok=True)
    ours = {
        "MEME_MODELS_HOME": str(tmp_path / "home"),
        "MEME_MODELS_KEY": KEY,
        "TMPDIR": str(tmp_path / "temp"),
    }
    arguments = [sys.executable, *map(str, arguments)]
    return subprocess.run(arguments, env=os.environ | ours, capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "name",
    [".notes", ".git/HEAD", "data/.notes", "data/mine.parquet", "data/train-00007.parquet", "README.md"],
)
def test_an_export_never_removes_or_changes_a_users_file(command, service, tmp_path, name):
    settle(service, range(3))
    command("export", tmp_path / "out")
    (mine := tmp_path / "out" / name).parent.mkdir(exist_ok=True)
    if name.endswith(".parquet"):
        pandas.DataFrame({"a": [1]}).to_parquet(mine)
    else:
        with mine.open("a") as file:
            file.write("my words")
    content = mine.read_bytes()
    status, _, error = command("export", tmp_path / "out")
    assert mine.read_bytes() == content
    assert status == 0 if "/." in f"/{name}" else status == 2 and name in error


def test_an_export_touches_nothing_outside_its_folder_so_that_may_be_a_mount_point(service, tmp_path):
    settle(service, range(3))
    (folder := tmp_path / "mounts" / "disk").joinpath("lost+found").mkdir(parents=True)
    os.utime(folder.parent, (0, 0))
    for _ in range(2):
        export(service.pool, folder, public=False)
    assert len(pictures_in(folder)) == 3 and folder.parent.stat().st_mtime == 0


def test_an_export_of_0_1_0_is_replaced(service, tmp_path):
    memes = settle(service, range(2))
    export(service.pool, shutil.copytree(OLD / "export", tmp_path / "out"), public=False)
    assert pictures_in(tmp_path / "out") == sorted(map(picture_of, memes))


def test_an_export_killed_at_any_step_leaves_the_old_one_or_the_new(service, tmp_path):
    memes = settle(service, range(4))
    export(service.pool, tmp_path / "old", public=False)
    managing(service).take_down(memes[0])
    wanted = sorted(map(picture_of, memes[1:] + add_memes(service.store, range(4, 6))))
    service.store.close()
    done = run(tmp_path, "-c", KILLED_EXPORTS, tmp_path / "old", tmp_path / "runs")
    assert done.returncode == 0, done.stderr
    folders = sorted((tmp_path / "runs").iterdir())
    states = [state for state, _ in itertools.groupby(map(pictures_in, folders))]
    assert len(folders) > 8 and states == [pictures_in(tmp_path / "old"), wanted]
    assert not files_in(tmp_path / "temp") and not list(tmp_path.rglob(".export-*"))
    with open_service(tmp_path / "home").pool as pool:
        for folder in folders:
            export(pool, folder, public=False)
            assert files_in(folder) == files_in(folders[-1])


@pytest.mark.parametrize(
    "work",
    [
        "with pool_examples('pool') as found: [one.content() for one in found.splits['train']]; die()",
        "found = read_layout(sys.argv[1]); die()",
        "import meme_models.labelling.export.dataset as d; d.export_card=die; main(['export', sys.argv[1]])",
    ],
    ids=["reading a pool", "reading an export", "exporting"],
)
def test_a_killed_run_leaves_no_picture_behind(service, tmp_path, work):
    settle(service, range(4))
    export(service.pool, tmp_path / "exports" / "out", public=False)
    before = files_in(tmp_path / "exports")
    start = (
        "import os, sys\nfrom meme_models.cli import main\n"
        "from meme_models.datasets.layouts import read_layout\ndie = lambda *_: os.kill(os.getpid(), 9)\n"
    ) + ("from meme_models.labelling.export.training_set import pool_examples\n" if "pool" in work else "")
    done = run(tmp_path, "-c", start + work, tmp_path / "exports" / "out")
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert not files_in(tmp_path / "temp") and files_in(tmp_path / "exports") == before


def test_aggregate_replaces_only_its_own_output(command, tmp_path):
    (tmp_path / "votes.csv").write_text('task,worker,label\n"a ""b""",w,é\n2,w,1\n')
    for _ in range(2):
        assert command("aggregate", tmp_path / "votes.csv", "--output", tmp_path / "out")[0] == 0
    for mine in ("My thesis\n", (tmp_path / "out").read_text().replace("}", ', "note": "checked"}')):
        (tmp_path / "out").write_text(mine)
        assert command("aggregate", tmp_path / "votes.csv", "--output", tmp_path / "out")[0] == 2
        assert (tmp_path / "out").read_text() == mine


def test_neither_the_numbers_nor_the_order_of_a_releases_votes_follow_the_pseudonyms(service, tmp_path):
    add_memes(service.store, [0])
    for name, label in zip("abc", ("hateful", "not-hateful", "unsure"), strict=True):
        Annotator(service, name).vote(label)
    orders = set()
    for _ in range(12):
        export(service.pool, tmp_path / "out", public=True)
        votes = shards.read((tmp_path / "out/data/votes.parquet").read_bytes(), "votes")
        assert [vote["annotator"] for vote in votes] == ["annotator-1", "annotator-2", "annotator-3"]
        orders.add(tuple(vote["label"] for vote in votes))
    assert len(orders) > 1


@pytest.mark.parametrize("way", ["here", "by sync", "during the run", "in another's pool"])
def test_a_takedown_empties_the_training_cache(command, hub, tmp_path, way):
    def keep(key):
        return cached(None, [key], lambda _: computed.append(key) or [b"the caption"])

    def take_down():
        managing(owner).take_down(memes[0])

    settings.cache_clear()
    computed, home = [], tmp_path / "home"
    owner = open_service(home if way in ("here", "during the run") else tmp_path / "space", hub.url)
    memes = settle(owner, range(3))
    sync_fully(owner.pool.mirror)
    reader = open_service(home, hub.url) if way == "by sync" else None
    keep("features of the caption")
    if way == "during the run":
        with pool_examples("pool"):
            cached(None, ["late"], lambda _: [take_down() or b"the caption"])
            keep("later")
    else:
        take_down()
        sync_fully(owner.pool.mirror)
    if reader:
        reader.pool.refresh()
    if way == "in another's pool":
        with pool_examples(DATASET):
            pass
    assert b"the caption" not in b"".join(files_in(home / "cache").values())
    for _ in range(2):
        with pool_examples(DATASET):
            keep("of another meme")
    assert computed.count("of another meme") == 1


@pytest.mark.parametrize("part", ["", "data"])
def test_an_export_of_0_1_0_is_read_with_its_held_out_share(part, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)  # It would copy the pictures to its cache.
    rows = [
        row | {"split": path.stem.partition("-")[0]}
        for path in (OLD / "export/data").glob("*-*")
        for row in shards.read(path.read_bytes(), path.name)
    ]
    layout = read_layout(OLD / "export" / part)
    found = {one.content(): (split, one.label, one.text) for split in layout for one in layout[split]}
    settled = [row for row in rows if row["split"] != "unsettled"]
    assert found == {row["image"]["bytes"]: (row["split"], row["label"], row["text"]) for row in settled}
    assert pictures_in(OLD / "export" / part) == sorted(row["image"]["bytes"] for row in rows)
    assert read_layout(OLD / "export/data/test-00000.parquet").keys() == {"test"}


def test_what_0_1_0_held_out_is_never_trained_on(hub, tmp_path):
    hub.create(DATASET, files=files_in(OLD / "dataset"))
    hub.create("owner/export", files=files_in(OLD / "export"))
    held_out = {one.digest for one in read_layout(OLD / "export")["test"]}
    for name in (DATASET, "owner/export", shutil.copytree(OLD / "export", tmp_path / "export")):
        with open_set(str(name)) as data:
            assert held_out and held_out <= {one.digest for one in data.splits["test"]}
            assert not held_out & {one.digest for one in data.splits["train"] + data.splits["validation"]}


def test_a_release_is_said_to_have_no_pictures(command, service, hub, tmp_path):
    settle(service, range(2))
    export(service.pool, tmp_path / "out", public=True)
    command("publish", "owner/release")
    assert "labels and no pictures" in command("score", tmp_path / "out")[2]
    for name in (str(tmp_path / "out"), "owner/release"):
        with pytest.raises(MemeModelsError, match="labels and no pictures"), open_set(name):
            pass
