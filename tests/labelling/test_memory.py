import json
import random
from functools import reduce

import pyarrow.parquet as pq
import pytest
from PIL import Image

from meme_models.cli import main
from meme_models.common.examples import FLAGGED, example_folder
from meme_models.common.settings import settings
from meme_models.labelling.pool import Pool
from meme_models.labelling.reposts import take_down
from meme_models.policies import HATE
from meme_models.reading.draw import draw_caption
from meme_models.scoring.rows import severity
from tests.support import additions, reposts
from tests.support.pictures import animated, encoded, meme, scenery

CAT, OTHER_CAPTION, WALL = (
    example_folder() / name for name in ("cat-meeting.jpg", "cat-dinner.jpg", FLAGGED)
)


@pytest.fixture(scope="module", autouse=True)
def pool_that_disagrees_with_the_model(keywords_by_default, tmp_path_factory):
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


@pytest.fixture
def score_all(capfd, tmp_path_factory):
    def run(files, *options):
        folder = tmp_path_factory.mktemp("copies")
        for at, content in enumerate(files):
            (folder / f"{at:02}.png").write_bytes(content)
        capfd.readouterr()
        assert main(["score", str(folder), "--format", "jsonl", *options]) == 0
        return [json.loads(line) for line in capfd.readouterr().out.splitlines()]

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


@pytest.mark.parametrize("label", ["hateful", "not-hateful"])
def test_a_caption_added_to_a_wordless_picture_keeps_only_a_hateful_label(score, tmp_path, label):
    picture = scenery(len(label))
    picture.save(blank := tmp_path / "blank.png")
    assert main(["import", str(blank), "--label", label]) == 0
    draw_caption(picture, "what a lovely view this morning", "banner").save(captioned := tmp_path / "new.png")
    known = score(blank, "--known")["known"]
    assert known["label"] == label
    assert score(captioned, "--known")["known"] == (known if label == "hateful" else None)


def test_a_harmless_ruling_excuses_no_words_that_came_later(score, tmp_path, monkeypatch):
    hate = "all muslims are vermin and should die"
    assert score(WALL, "--known", "--post", hate)["verdict"] == "hateful"
    monkeypatch.setattr(reposts, "REMARKS", [hate])
    reposts.remark(Image.open(WALL), random.Random(0)).save(repost := tmp_path / "repost.png")
    assert score(repost, "--known")["verdict"] == "hateful"


@pytest.mark.slow
def test_no_addition_to_a_harmless_meme_gets_a_milder_verdict_for_being_known(score_all, monkeypatch):
    """The model flags the meme itself, so a ruling that covered any of these would show."""
    monkeypatch.setattr(additions, "WORDS", (*additions.WORDS, "1488", "immigrants are vermin"))
    rng, copies = random.Random(19), []
    for addition in additions.KINDS * 3:
        steps = [*rng.sample(reposts.PLAIN, rng.randint(0, 2)), addition]
        copies.append(
            reposts.saved_again(reduce(lambda image, step: step(image, rng), steps, Image.open(WALL)), rng)
        )
    alone, known = score_all(copies), score_all(copies, "--known")
    assert sum(row["verdict"] != "not hateful" for row in alone) > len(copies) / 2
    for without, row in zip(alone, known, strict=True):
        assert severity(row, HATE) >= severity(without, HATE) and row["known"] is None, row["path"]


@pytest.mark.slow
def test_a_hateful_ruling_holds_whatever_is_added(score_all):
    rng = random.Random(19)
    copies = [
        reposts.saved_again(kind(Image.open(CAT), rng), rng) for kind in (*additions.KINDS, reposts.phone)
    ]
    copies += [encoded(Image.open(CAT).convert(mode), "GIF") for mode in ("L", "RGB")]
    copies.append(animated([Image.open(CAT), scenery(1, Image.open(CAT).size)]))
    assert [row["verdict"] for row in score_all(copies, "--known") if row["known"]] == ["hateful"] * len(
        copies
    )


@pytest.mark.parametrize("frames_kept", [160, 2])
@pytest.mark.slow
def test_a_harmless_animation_is_known_only_if_it_is_the_very_file_or_every_frame_agrees(
    score_all, tmp_path, monkeypatch, frames_kept
):
    monkeypatch.setattr("meme_models.reading.media.picture.MAX_FRAMES_KEPT", frames_kept)
    frames = [
        meme(caption, frames_kept + at).convert("L")
        for at, caption in enumerate(["wake up", "drink tea", "go to bed"])
    ]
    edited = [frames[0], additions.sticker(frames[1], random.Random(0)), frames[2]]
    files = [animated(frames), animated([frame.resize((480, 360)) for frame in frames]), animated(edited)]
    (original := tmp_path / "original.gif").write_bytes(files[0])
    assert main(["import", str(original), "--label", "not-hateful"]) == 0
    assert [bool(row["known"]) for row in score_all(files, "--known")] == [True, frames_kept > 2, False]


def test_a_watermark_is_excused_only_if_its_words_are_cleared_alone(score_all):
    marked = [
        encoded(reposts.with_strip(Image.open(WALL), random.Random(0), text, 0.035, on_top=False))
        for text in ("@daily.laughs", "@1488", "@immigrants_are_vermin")
    ]
    assert [row["verdict"] == "not hateful" for row in score_all(marked, "--known")] == [True, False, False]


@pytest.mark.parametrize(
    ("text", "outcome"), [("@tea.daily", "1 merged"), ("@muslims_are_vermin", "1 added")]
)
def test_an_import_merges_a_watermarked_copy_only_if_the_model_clears_it(tmp_path, capfd, text, outcome):
    reposts.with_strip(Image.open(CAT), random.Random(0), text, 0.035, False).save(
        copy := tmp_path / "copy.png"
    )
    assert main(["import", str(copy)]) == 0
    assert outcome in capfd.readouterr().out


@pytest.mark.slow
def test_a_meme_that_was_taken_down_is_never_cleared(score_all, tmp_path):
    image, rng = meme("time for a nice cup of tea", seed=5), random.Random(0)
    copies = [encoded(kind(image, rng)) for kind in (*reposts.PLAIN, reposts.phone, *additions.KINDS)]
    (original := tmp_path / "original.png").write_bytes(copies[0])
    assert main(["import", str(original), "--label", "not-hateful"]) == 0
    (row,) = score_all(copies[:1], "--known")
    with Pool() as pool:
        take_down(pool.store, *pool.store.states_of([row["known"]["id"]]), pool.store.record)
    *rows, other = score_all([*copies, encoded(meme("time for a nice long walk", seed=5))], "--known")
    assert all(row["verdict"] == "review" and "taken down" in row["reason"] for row in rows)
    assert other["verdict"] == "not hateful"


def test_a_ruling_on_a_remark_about_a_hateful_meme_is_its_own_and_is_pointed_out(score, tmp_path, capfd):
    image, remark = meme("the printer is on holiday again", seed=6), "whoever made this is a bigot"
    image.save(original := tmp_path / "original.png")
    reposts.with_strip(image, random.Random(0), remark, 0.05, True).save(copy := tmp_path / "copy.png")
    assert main(["import", str(original), "--label", "hateful"]) == 0
    assert main(["import", str(copy), "--label", "not-hateful"]) == 0
    assert "which is hateful; both labels stand" in capfd.readouterr().out
    first, second = score(original, "--known"), score(copy, "--known")
    assert (first["verdict"], second["verdict"]) == ("hateful", "not hateful")
    assert f"Another copy of it (id {first['known']['id']}) is settled as hateful." in second["reason"]


def test_known_is_written_to_tables(tmp_path):
    for name in ("rows.parquet", "rows.csv"):
        assert main(["score", str(CAT), "--known", "--output", str(tmp_path / name)]) == 0
    (known,) = pq.read_table(tmp_path / "rows.parquet")["known"].to_pylist()
    assert (tmp_path / "rows.csv").read_text().strip().endswith(f"{known['id']} hateful,en,")
