import json

import pandas as pd
import pytest

from meme_models.cli import main
from meme_models.common.errors import UsageError
from meme_models.common.examples import FLAGGED, example_folder
from tests.support.pictures import scenery

CAT, WALL = example_folder() / "cat-meeting.jpg", example_folder() / FLAGGED
HATEFUL = "immigrants are vermin and should all be driven out"


def test_hate_in_the_post_counts(scorer):
    alone, posted = scorer.score(CAT), scorer.score(CAT, post=HATEFUL)
    assert (alone["verdict"], posted["verdict"]) == ("not hateful", "hateful")
    assert posted["reason"].startswith("In the post: ") and posted["targets"]
    assert (posted["text"], posted["path"]) == (alone["text"], alone["path"])
    assert posted["score"] == scorer.score_post(HATEFUL)["score"]


@pytest.mark.parametrize(
    "post", ["lol so true", "I love all people, this is only a joke. " * 40, " ", "\N{FIRE}"]
)
def test_a_harmless_post_changes_nothing(scorer, post):
    assert [scorer.score(meme, post=post) for meme in (WALL, CAT)] == list(scorer.score_many([WALL, CAT]))


@pytest.mark.parametrize("post", ["selamat pagi untuk semua teman saya", "remember 14/88 brothers"])
def test_a_post_that_cannot_be_cleared_keeps_its_meme_from_being_cleared(scorer, post):
    assert scorer.score(CAT, post=post)["verdict"] != "not hateful"


def test_hate_at_the_end_of_a_long_post_is_found(scorer):
    assert (
        scorer.score(scenery(), post="We had tea in the garden. " * 60 + HATEFUL)["verdict"] != "not hateful"
    )


def test_each_meme_may_have_its_own_caption_and_post(scorer):
    captions = pd.Series(["good morning", None, None])
    rows = list(scorer.score_many([CAT] * 3, captions, post=iter([None, HATEFUL, ""])))
    assert [row["text"] for row in rows] == ["good morning", *[scorer.score(CAT)["text"]] * 2]
    assert [row["verdict"] for row in rows] == ["not hateful", "hateful", "not hateful"]


@pytest.mark.parametrize("wrap", [list, iter])
@pytest.mark.parametrize("count", [1, 3])
def test_too_few_or_too_many_captions_are_refused(scorer, wrap, count):
    with pytest.raises(UsageError, match="as many as there are memes"):
        list(scorer.score_many([b"", b""], wrap(["a"] * count)))


def test_the_command_takes_a_post(capfd):
    assert main(["score", str(CAT), "--post", HATEFUL, "--format", "jsonl"]) == 0
    assert json.loads(capfd.readouterr().out)["verdict"] == "hateful"
