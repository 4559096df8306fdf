import json

import pytest

from meme_models.cli import main
from tests.support.pictures import meme

ANIMALS = ["cat", "dog", "horse", "bird", "fish", "goat"]
PLACES = ["home", "work", "school", "lunch", "night", "sea"]


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """36 different memes in two folders, and one file that is not a picture."""
    folder = tmp_path_factory.mktemp("archive")
    (folder / "more").mkdir()
    captions = [f"my {animal} at {place}" for animal in ANIMALS for place in PLACES]
    for at, caption in enumerate(captions):
        meme(caption, at).reduce(2).save(folder / ("more" if at % 2 else "") / f"{at:02}.jpg")
    (folder / "20-broken.png").write_text("not a picture")
    return folder


@pytest.fixture(scope="session")
def plain_rows(archive, keywords, tmp_path_factory):
    output = tmp_path_factory.mktemp("plain") / "rows.jsonl"
    assert main(["score", str(archive), "--model", keywords, "--output", str(output)]) == 1
    return [json.loads(line) for line in output.read_text().splitlines()]
