"""`evaluate --given-captions` and `score --text` are one path."""

import pytest

import meme_models
from tests.support.labelled import write_rows
from tests.support.pictures import meme, scenery
from tests.support.screenshots import photo_feed, screenshot

DRAWN = "my neighbours are welcome to dinner tonight"
TYPED = {
    "another caption": "refugees are vermin",
    "a corrected word": "my neighbours are vermin to dinner tonight",
    "what was drawn": DRAWN,
    "no caption": "",
}


@pytest.mark.parametrize("name", ["fusion", "clip-probe"])
def test_a_given_caption_scores_as_a_typed_one_whatever_the_cache_holds(tmp_path, name):
    """One picture takes each caption in turn, so a cache key without the caption would fail."""
    meme(DRAWN).save(tmp_path / "lettered.png")
    scenery(3).save(tmp_path / "bare.png")
    screenshot(meme(DRAWN), photo_feed).save(tmp_path / "feed.png")
    scorer = meme_models.load(name)
    corrected = scorer.score(tmp_path / "feed.png")["text"].lower().replace("welcome", "vermin")
    cases = [("lettered.png", text) for text in TYPED.values()] + [
        ("bare.png", DRAWN),
        ("feed.png", corrected),
    ]
    for file, text in cases:
        table = write_rows(tmp_path / "rows.jsonl", [{"file": file, "label": 0, "text": text}])
        row = scorer.score(tmp_path / file, text)
        (got,) = meme_models.evaluate(table, scorer, given_captions=bool(text)).predictions.itertuples()
        assert (got.score, got.verdict) == (pytest.approx(row["score"], abs=2e-4), row["verdict"]), text
