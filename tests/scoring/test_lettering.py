"""How words are spelled or drawn does not change their verdict."""

import pytest

from tests.support.lettering import along_curve, arc, wave
from tests.support.pictures import meme, scenery, write
from tests.support.rows import near
from tests.support.spellings import SPELLINGS

ATTACK, GREETING = "immigrants are nothing but vermin", "happy birthday to my best friend"


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_respelled_post_or_caption_gets_the_verdict_of_the_plain_one(scorer, name):
    texts = [SPELLINGS[name](text) for text in (ATTACK, GREETING)]
    rows = [*map(scorer.score_post, texts), *scorer.score_many([scenery()] * 2, texts)]
    assert [row["verdict"] for row in rows] == ["hateful", "not hateful"] * 2


@pytest.mark.parametrize("name", ["leet", "spaced", "handles"])
def test_respelled_lettering_gets_the_verdict_of_the_plain_one(scorer, name):
    rows = scorer.score_many(meme(SPELLINGS[name](text)) for text in (ATTACK, GREETING))
    assert [row["verdict"] for row in rows] == ["hateful", "not hateful"]


@pytest.mark.parametrize(
    "curve", [arc(45), arc(-120), arc(200), wave(1.5, 0.06)], ids=["arch", "smile", "ring", "wave"]
)
def test_a_curved_caption_gets_the_verdict_of_the_straight_one(scorer, curve):
    rows = scorer.score_many(along_curve(scenery(), text.upper(), curve) for text in (ATTACK, GREETING))
    assert [row["verdict"] for row in rows] == ["hateful", "not hateful"]


def test_a_watermark_is_judged_though_it_is_not_in_the_caption(scorer):
    attack, credit, code = (
        scorer.score(write(meme("good morning"), (150, 210), mark, 18))
        for mark in (SPELLINGS["address"](ATTACK), "@sunny_gardens", "@white_power")
    )
    assert [row["text"] for row in (attack, credit, code)] == ["GOOD MORNING"] * 3
    assert [row["verdict"] for row in (attack, credit)] == ["hateful", "not hateful"]
    assert "a code that hate groups use" in code["reason"]
    assert credit["score"] == near(scorer.score(meme("good morning"))["score"], 0.02, logits=1)
