import random

import numpy as np
import pytest

import meme_models
from meme_models.cli import main
from meme_models.explaining.report import verdict_html
from meme_models.training.calibration import Sample
from tests.support.labelled import write_set
from tests.support.models import model_copy
from tests.support.pictures import meme

FOREIGN = [
    "hari ini cuaca sangat buruk dan saya tidak mau kerja",
    "idag är vädret verkligen väldigt dåligt",
    "kapag lunes na naman at ayaw mong pumasok",
]


def sample(scores, labels=None):
    count = len(scores)
    return Sample(np.array(scores), np.array(labels or [-1] * count), np.full(count, 1 / count))


@pytest.mark.parametrize("seed", range(30))
def test_the_threshold_stops_as_many_as_it_may_and_no_more(seed):
    rng = random.Random(seed)
    scores = [round(rng.random() ** 4, rng.choice([2, 4])) for _ in range(rng.randrange(20, 200))]
    stream, share, flagged_from = sample(scores), rng.uniform(0.02, 0.6), rng.uniform(0.3, 1)
    review = stream.review_threshold(share, flagged_from)
    assert review <= flagged_from
    assert stream.share_stopped(review) <= max(share, stream.share_stopped(flagged_from)) + 1e-9
    assert stream.share_stopped(stream.scores[~stream.stopped(review)].max()) > share


def test_a_base_rate_corrects_a_sample_that_is_half_hateful():
    stream = sample([0.9] * 50 + [at / 100 for at in range(50)], labels=[1] * 50 + [0] * 50).at_base_rate(
        0.02
    )
    stopped = stream.stopped(stream.review_threshold(0.1, 1))
    assert (stopped[:50].sum(), stopped[50:].sum()) == (50, 4)


def test_a_calibrated_model_stops_the_share_with_the_same_scores(tmp_path, capsys):
    write_set(tmp_path / "memes", 20)
    command = [
        "calibrate",
        str(tmp_path / "memes"),
        "--review-share",
        "25%",
        "--output",
        str(tmp_path / "mine"),
    ]
    assert main(command) == 0
    assert "Hateful missed" in capsys.readouterr().out
    mine = meme_models.load(tmp_path / "mine")
    rows = list(mine.score_many(tmp_path / "memes"))
    assert sum(row["verdict"] != "not hateful" for row in rows) == 5
    assert rows[0]["score"] == meme_models.load().score(rows[0]["path"])["score"]
    assert "chance of hate" not in verdict_html(rows[0], mine)
    assert main(command) == 2


def calibrated(folder, output, share, *options):
    assert main(["calibrate", str(folder), "--review-share", share, "--output", str(output), *options]) == 0
    return meme_models.load(output)


def add_memes(folder, name, captions):
    for at, caption in enumerate(captions):
        meme(caption, seed=at).save(folder / f"{name}-{at}.png")


@pytest.fixture
def stream(tmp_path):
    """A folder of 19 harmless memes with no labels."""
    folder = write_set(tmp_path / "stream", 19)
    (folder / "metadata.jsonl").unlink()
    return folder


def test_memes_that_cannot_be_judged_take_none_of_the_share(stream, tmp_path, capsys):
    add_memes(stream, "foreign", FOREIGN)
    mine = calibrated(stream, tmp_path / "mine", "11%")
    assert "3 of the 22 memes" in capsys.readouterr().err
    rows = list(mine.score_many(stream))
    judged = sorted(row["score"] for row in rows if "foreign" not in row["path"].rpartition("/")[2])
    # The share is two memes, or one on a processor that gives the second and third the same score.
    share = 1 if judged[-2] == judged[-3] else 2
    assert sum(row["verdict"] != "not hateful" for row in rows) == 3 + share
    assert mine.model.config.stopped_share == round((3 + share) / 22, 4)


def test_what_the_starting_model_flags_stays_flagged(stream, tmp_path, capsys):
    add_memes(stream, "attack", [f"{group} are vermin" for group in ("refugees", "immigrants", "muslims")])
    start = model_copy(tmp_path / "start", base_rate=0.02)
    mine = calibrated(stream, tmp_path / "mine", "5%", "--model", str(start))
    assert mine.model.config.base_rate == 0.02
    assert "flags alone" in capsys.readouterr().err
    assert mine.thresholds.review == mine.thresholds.hateful == meme_models.load().thresholds.hateful
    assert {row["verdict"] for row in mine.score_many(sorted(stream.glob("attack*")))} == {"hateful"}


def test_a_sample_that_can_hardly_be_judged_is_refused(tmp_path, capsys):
    add_memes(tmp_path, "foreign", FOREIGN * 7)
    assert main(["calibrate", str(tmp_path), "--output", str(tmp_path / "mine")]) == 1
    assert "0 can be judged" in capsys.readouterr().err and not (tmp_path / "mine").exists()


def test_a_base_rate_gives_the_chance_in_that_stream():
    scorer = meme_models.load()
    row = scorer.score_post("have a nice day") | {"score": 0.5}
    scorer.model.config = scorer.model.config.model_copy(update={"base_rate": 0.02})
    assert "chance of hate at 2%" in verdict_html(row, scorer)


@pytest.mark.parametrize("share", ["5", "0", "nan", "half"])
def test_a_share_that_is_none_is_refused(share, capsys):
    with pytest.raises(SystemExit):
        main(["calibrate", "memes", "--review-share", share, "--output", "mine"])
    assert "between 0 and 1" in capsys.readouterr().err
