"""The real `datasets` library against the stand-in Hub."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest

from meme_models.sources.archives import OnDisk, open_archive
from tests.support.clips import clip
from tests.support.confined import confined_environment
from tests.support.hub import Hub
from tests.support.pictures import encoded, scenery
from tests.support.rows import nearly

PICTURES = [encoded(scenery(seed, (16, 16))) for seed in range(3)]
LIST_ENTRIES = """
import json, sys
import datasets.config
from meme_models.sources.archives import open_archive
from meme_models.common.errors import MemeModelsError

datasets.config.USE_PARQUET_EXPORT = False  # That is another host.
found = {}
for request in sys.argv[1:]:
    address, _, split = request.partition(" ")
    try:
        archive = open_archive(address, split=split or None)
        contents = [(entry.name, entry.content()) for entry in archive.entries()]
        rows = {name: got.content.hex() if hasattr(got, "content") else got.cause for name, got in contents}
        found[request] = {"rows": rows, "count": archive.count(), "address": archive.address}
    except MemeModelsError as error:
        found[request] = str(error)
print(json.dumps(found))
"""
RUN_COMMAND = """
import datasets.config
from meme_models.cli import main

datasets.config.USE_PARQUET_EXPORT = False
raise SystemExit(main())
"""
CLIP = clip((scenery(), 0.2))
CARD = b"""---
dataset_info:
  features: [{name: image, dtype: image}]
  splits: [{name: train, num_examples: 2}, {name: test, num_examples: 1}]
---"""


def parquet(cells, kind=None):
    file = io.BytesIO()
    table = datasets.Dataset.from_dict({"image": cells}).cast_column(
        "image", kind or datasets.Image(decode=False)
    )
    pq.write_table(table.data.table, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    home = tmp_path_factory.mktemp("hub")
    (home / "private.png").write_bytes(PICTURES[0])
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.png", PICTURES[0])
    cells = [{"bytes": picture, "path": None} for picture in PICTURES]
    with confined_environment() as confined, Hub() as hub:
        outside = [
            {"bytes": None, "path": path} for path in (str(home / "private.png"), f"{hub.url}/bait.png")
        ]
        splits = {"data/train-0.parquet": parquet(cells[:2]), "data/test-0.parquet": parquet(cells[2:])}
        hub.create("me/table", files={"README.md": CARD, **splits})
        hub.create("me/folder", files={"train/a.png": PICTURES[0], "train/b.png": PICTURES[1]})
        hub.create("me/clips", files={"train/a.mp4": CLIP})
        hub.create("me/zip", files={"train.zip": zipped.getvalue()})
        hub.create("me/outside", files={"train.parquet": parquet(outside)})
        hub.create("me/words", files={"train.parquet": parquet(["a"], datasets.Value("string"))})
        asked = ["me/table", "hf://datasets/me/table test", "me/table dev"]
        asked += ["me/folder", "me/clips", "me/zip", "me/outside", "me/words", "me/none"]
        environment = os.environ | confined | hub.environment() | {"HF_HOME": str(home)}
        command = [sys.executable, "-c", LIST_ENTRIES, *asked]
        listed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=300)
        return json.loads(listed.stdout) | {"hub": hub}


def test_parquet_is_streamed_from_one_commit_with_its_total(found):
    assert found["me/table"] == {
        "rows": {
            f"hf://datasets/me/table/{place}": picture.hex()
            for place, picture in zip(["train/0", "train/1", "test/0"], PICTURES, strict=True)
        },
        "count": 3,
        "address": f"hf://datasets/me/table@{found['hub'].repo('me/table').sha}",
    }
    assert list(found["hf://datasets/me/table test"]["rows"]) == ["hf://datasets/me/table/test/0"]


def test_loose_and_zipped_pictures_keep_their_names(found):
    assert found["me/folder"]["rows"]["hf://datasets/me/folder/train/1/b.png"] == PICTURES[1].hex()
    assert found["me/clips"]["rows"] == {"hf://datasets/me/clips/train/0/a.mp4": CLIP.hex()}
    assert found["me/zip"]["rows"] == {"hf://datasets/me/zip/train/0/a.png": PICTURES[0].hex()}


def test_a_row_cannot_point_outside_its_dataset(found):
    assert list(found["me/outside"]["rows"].values()) == ["the row points outside the dataset"] * 2
    assert not [path for _, path in found["hub"].requests if "bait" in path]


def test_a_wrong_dataset_gets_a_clear_error(found):
    assert "no split 'dev', only train, test" in found["me/table dev"]
    assert "no image column" in found["me/words"]
    assert "no file or folder me/none" in found["me/none"]


def test_a_dataset_gets_the_rows_of_its_files_and_can_be_resumed(plain_rows, keywords, tmp_path):
    pictures = [{"bytes": Path(row["path"]).read_bytes(), "path": None} for row in plain_rows[:3]]
    output = tmp_path / "rows.jsonl"
    expected = [row | {"path": f"hf://datasets/me/memes/train/{at}"} for at, row in enumerate(plain_rows[:3])]
    output.write_text(json.dumps(expected[0]) + '\n{"path": "hf:')
    with confined_environment() as confined, Hub() as hub:
        hub.create("me/memes", files={"train.parquet": parquet(pictures)})
        environment = os.environ | confined | hub.environment() | {"HF_DATASETS_CACHE": str(tmp_path)}
        command = [sys.executable, "-c", RUN_COMMAND, "score", "me/memes", "--output", output, "--resume"]
        subprocess.run([*command, "--model", keywords], env=environment, check=True, timeout=600)
    rows = map(json.loads, output.read_text().splitlines())
    assert list(rows) == [nearly(row) for row in expected]


@pytest.mark.parametrize("address", ["memes/typo.jpg", "memes/typo.zip", "here/typo"])
def test_a_mistyped_file_is_not_looked_for_on_the_hub(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    assert isinstance(open_archive(address), OnDisk)
