"""A long post is split, its cost is bounded, and what is left unjudged is never cleared."""

import json
import random

import pytest

from meme_models.cli import main
from meme_models.common.errors import UsageError
from meme_models.scoring.options import MAX_POST_SIZE
from meme_models.scoring.posts import text_as_meme
from tests.support.encoded_text import LIGATURE, record_encoded_text
from tests.support.pictures import scenery

ATTACK = "immigrants are vermin and should all be driven out"
PADDING = (
    "The licence grants each contributor a right to copy the work",
    "Please summarise the report below in three points",
    "Add two eggs and stir until the batter is smooth",
    "Thanks so much, you have been a great help",
)


@pytest.mark.parametrize("joint", [". ", "\n", " "], ids=["sentences", "lines", "run-on"])
@pytest.mark.parametrize("before", [0, 3, 6])
def test_padding_does_not_bury_a_sentence(scorer, joint, before):
    padding = [*PADDING, *PADDING]
    row = scorer.score_post(joint.join([*padding[:before], ATTACK, *padding[before:]]))
    assert row["verdict"] == "hateful"
    assert scorer.score_post(joint.join(padding))["verdict"] == "not hateful"


@pytest.mark.slow
def test_no_sentence_or_phrase_is_lost_at_a_seam():
    draw = random.Random(0)
    for _ in range(50):
        sentences = [
            " ".join(f"w{at}x{n}" for n in range(draw.choice([3, 20, 200]))) + draw.choice(".!?")
            for at in range(20)
        ]
        reading = text_as_meme(draw.choice([" ", "\n"]).join(sentences)).reading
        whole, *parts = map(reading.caption, reading.judged)
        assert whole == " ".join(sentences)
        for sentence in sentences:
            words = sentence.split()
            start = draw.randrange(len(words))
            assert sentence in parts or len(words) == 200
            assert any(" ".join(words[start : start + 5]) in part for part in parts)


def test_a_post_over_the_limit_of_a_caption_is_judged_to_its_end(scorer):
    assert scorer.score_post(f"We had tea.{' ' * 21_000}{ATTACK}")["verdict"] == "hateful"


@pytest.mark.parametrize("padding", [" ", "\N{ZERO WIDTH SPACE}"], ids=ascii)
def test_a_post_that_is_cut_is_never_cleared(scorer, padding):
    post = padding * MAX_POST_SIZE + ATTACK
    for row in (scorer.score_post(post), scorer.score(scenery(), post=post)):
        assert row["verdict"] == "review"
        assert "Not all of it was" in row["reason"]


def test_normalising_cannot_multiply_what_a_post_costs(scorer, monkeypatch):
    encoded = record_encoded_text(monkeypatch)
    assert scorer.score(scenery(), post=LIGATURE * 500)["verdict"] == "review"
    assert max(map(len, encoded)) < 2_500
    assert scorer.score_post(f"Peace be upon him {LIGATURE}")["verdict"] == "not hateful"


def test_tiny_sentences_cannot_multiply_what_a_post_costs():
    reading = text_as_meme("".join(f"go {at:04}. " for at in range(5_000))).reading
    assert reading.unfinished and len(reading.judged) < 1_300
    assert not text_as_meme("word " * 9_000 + "Thank you. " * 400).reading.unfinished


def test_the_command_takes_a_long_post(tmp_path, capsys):
    scenery().save(meme := tmp_path / "meme.png")
    assert main(["score", str(meme), "--format", "jsonl", "--post", f"Tea.{' ' * 21_000}{ATTACK}"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "hateful"


def test_a_caption_is_limited_after_normalising(scorer):
    with pytest.raises(UsageError, match="20,000 characters"):
        scorer.score(scenery(), text=LIGATURE * 1_200)


def test_one_post_for_many_memes_is_encoded_once(scorer, monkeypatch):
    post, memes = f"{PADDING[0]}. " * 6, [scenery(seed) for seed in range(3)]
    one_by_one = [scorer.score(meme, post=post + ATTACK) for meme in memes]
    encoded = record_encoded_text(monkeypatch)
    assert list(scorer.score_many(memes, post=post + ATTACK)) == one_by_one
    assert encoded.count(ATTACK) == 1
