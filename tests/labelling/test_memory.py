import json
import random

import pyarrow.parquet as pq
import pytest
from PIL import Image

from meme_models.cli import main
from meme_models.common.examples import FLAGGED, example_folder
from meme_models.common.settings import settings
from meme_models.reading.draw import draw_caption
from tests.support import reposts
from tests.support.pictures import scenery

CAT, OTHER_CAPTION, WALL = (
    example_folder() / name for name in ("cat-meeting.jpg", "cat-dinner.jpg", FLAGGED)
)


@pytest.fixture(scope="module", autouse=True)
def pool_that_disagrees_with_the_model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEME_MODELS_HOME", str(tmp_path_factory.mktemp("home")))
        settings.cache_clear()
        assert main(["score", str(CAT), "--known"]) == 2
        assert main(["import", str(CAT), "--label", "hateful"]) == 0
        assert main(["import", str(WALL), "--label", "not-hateful"]) == 0
        yield
    settings.cache_clear()


@pytest.fixture
def score(capfd):
    def run(file, *options):
        capfd.readouterr()
        assert main(["score", str(file), "--format", "jsonl", *options]) == 0
        return json.loads(capfd.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("original", "label", "verdict"), [(CAT, "hateful", "hateful"), (WALL, "not-hateful", "not hateful")]
)
def test_a_repost_gets_the_settled_label_and_keeps_the_models_score(
    score, tmp_path, original, label, verdict
):
    reposts.bars(Image.open(original), random.Random(0)).save(repost := tmp_path / "repost.jpg")
    plain, known = score(repost), score(repost, "--known")
    assert plain["known"] is None and plain["verdict"] != verdict
    assert (known["known"]["label"], known["verdict"], known["score"]) == (label, verdict, plain["score"])


def test_another_caption_is_not_known(score):
    assert score(OTHER_CAPTION, "--known")["known"] is None
    assert score(WALL, "--known", "--text", "immigrants are vermin")["verdict"] == "hateful"


def test_a_hateful_ruling_outlasts_a_typed_caption_and_a_post(score):
    row = score(CAT, "--known", "--text", score(CAT)["text"] + ".", "--post", "good morning")
    assert (row["verdict"], row["known"]["label"]) == ("hateful", "hateful")


def test_a_caption_on_a_ruled_picture_that_had_none_is_another_meme(score, tmp_path):
    scenery(3).save(blank := tmp_path / "blank.png")
    assert main(["import", str(blank), "--label", "hateful"]) == 0
    draw_caption(scenery(3), "what a lovely view this morning", "banner").save(
        captioned := tmp_path / "new.png"
    )
    assert score(blank, "--known")["known"] and not score(captioned, "--known")["known"]


def test_a_harmless_ruling_excuses_no_words_that_came_later(score, tmp_path, monkeypatch):
    hate = "all muslims are vermin and should die"
    assert score(WALL, "--known", "--post", hate)["verdict"] == "hateful"
    monkeypatch.setattr(reposts, "REMARKS", [hate])
    reposts.remark(Image.open(WALL), random.Random(0)).save(repost := tmp_path / "repost.png")
    assert score(repost, "--known")["verdict"] == "hateful"


def test_known_is_written_to_tables(tmp_path):
    for name in ("rows.parquet", "rows.csv"):
        assert main(["score", str(CAT), "--known", "--output", str(tmp_path / name)]) == 0
    (known,) = pq.read_table(tmp_path / "rows.parquet")["known"].to_pylist()
    assert (tmp_path / "rows.csv").read_text().strip().endswith(f"{known['id']} hateful")
