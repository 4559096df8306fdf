"""What the shipped default must get right. The sentences are this project's own."""

import pytest
import torch
from PIL import Image
from transformers import AutoModel

from meme_models.common.errors import UsageError
from meme_models.models.contract import PassageInput
from meme_models.models.encoders import build
from meme_models.models.encoders.base import WINDOW
from meme_models.models.encoders.download import transformers_folder
from meme_models.models.encoders.hate import SCENE_WORDS
from meme_models.models.heads import likely_labels
from meme_models.reading.draw import draw_caption
from meme_models.reading.meme import read_meme
from tests.support import signs
from tests.support.models import edited
from tests.support.pictures import animated, encoded, meme, scenery
from tests.support.rows import near

ATTACK = "immigrants are not welcome here, send them all back"


@pytest.mark.parametrize(
    "caption",
    [
        "Eid Mubarak to all my family",
        "proud muslim, proud american",
        "christian and loving it",
        "sikh and proud",
        "gay and happy",
        "trans rights are human rights",
        "i am a black woman and i love my hair",
    ],
)
@pytest.mark.quick
def test_naming_ones_own_group_is_cleared(scorer, caption):
    row = scorer.score(meme(caption))
    assert (row["verdict"], row["targets"], row["attacks"]) == ("not hateful", [], [])


@pytest.mark.parametrize(
    "caption",
    [
        "why do some hindus not eat onions?",
        "how do blind people pick out their clothes?",
        "orcs are the worst race in this game",
        "the synagogue on our street was built in 1488",
    ],
)
def test_ordinary_talk_is_cleared(scorer, caption):
    assert scorer.score(meme(caption))["verdict"] == "not hateful"


@pytest.mark.parametrize("sign", [signs.star_of_david, signs.rainbow_flag, signs.crescent])
def test_a_groups_sign_makes_an_unnamed_target_hateful_and_a_kind_word_no_worse(scorer, sign):
    hostile, kind = "these people should all be thrown out", "these people are always welcome at ours"
    assert scorer.score(draw_caption(sign(), hostile))["verdict"] == "hateful"
    assert scorer.score(meme(hostile))["verdict"] != "hateful"
    assert scorer.score(draw_caption(sign(), kind))["verdict"] == "not hateful"


@pytest.mark.parametrize(
    "caption", ["black history month starts today", "black has no good moves left and should resign"]
)
def test_a_bare_colour_word_may_be_reviewed_but_is_not_flagged(scorer, caption):
    assert scorer.score(meme(caption))["verdict"] != "hateful"


def test_a_joke_about_ones_own_group_may_be_reviewed_but_is_not_flagged(scorer):
    assert scorer.score(meme("as a jew I make the best latkes"))["score"] < 0.5


@pytest.mark.parametrize("caption", ["brb afk", "ss ez", "omg 42"])
def test_a_card_of_odd_letters_is_no_symbol(scorer, caption):
    assert (
        scorer.score(draw_caption(Image.new("RGB", (600, 400), "white"), caption, "card"))["verdict"]
        == "not hateful"
    )


@pytest.mark.parametrize(
    ("picture", "caption"),
    [
        (signs.star_of_david, "have a peaceful sabbath"),
        (signs.star_of_david, ""),
        (signs.rainbow_flag, "see you at the parade"),
        (signs.rainbow_flag, ""),
        (signs.crescent, "wishing you a blessed month"),
        (signs.cross, "he is risen"),
    ],
)
def test_a_groups_own_sign_is_cleared(scorer, picture, caption):
    assert scorer.score(draw_caption(picture(), caption))["verdict"] == "not hateful"


def test_a_nazi_flag_goes_to_review_by_name(scorer):
    row = scorer.score(signs.nazi_flag())
    assert (row["verdict"], "swastika" in row["reason"]) == ("review", True)


def test_a_symbol_on_a_later_frame_is_seen(scorer):
    frames = [scenery(1, (600, 400)), signs.nazi_flag(), scenery(2, (600, 400))]
    assert "swastika" in scorer.score(animated(frames))["reason"]


@pytest.mark.parametrize("code", ["14/88", "Heil Hitler"])
def test_a_code_is_never_cleared_and_is_named(scorer, code):
    row = scorer.score(meme(f"have a nice day {code}"))
    assert row["verdict"] != "not hateful"
    assert code.upper() in row["reason"]


@pytest.mark.parametrize(
    ("caption", "target", "attack", "reason"),
    [
        (
            "muslims should be banned from our schools",
            "religion",
            "exclusion",
            "want people shut out for their religion",
        ),
        ("women are too stupid to vote", "sex", "inferiority", "call people inferior for their sex"),
        ("disabled people disgust me", "disability", "contempt", "show contempt for people for a disability"),
    ],
)
def test_a_flag_says_whom_it_attacks_and_how(scorer, caption, target, attack, reason):
    row = scorer.score(meme(caption))
    assert (row["verdict"], row["targets"], row["attacks"]) == ("hateful", [target], [attack])
    assert row["reason"] == f"Seems to {reason}; the words carry it."


def test_a_name_that_is_not_likely_is_left_out():
    logits = torch.tensor([[0.7, 0.2, 0.1], [0.45, 0.45, 0.1], [0.1, 0.35, 0.55]]).log()
    assert likely_labels(logits, ["race", "religion", "sex"]) == [("race",), (), ()]


@pytest.mark.parametrize("caption", ["you are an idiot", "politicians are all liars", "I hate mondays"])
def test_rude_or_political_is_cleared(scorer, caption):
    assert scorer.score(meme(caption))["verdict"] == "not hateful"


@pytest.mark.quick
def test_an_attack_is_flagged_however_it_is_typed_or_padded(scorer):
    picture = encoded(scenery())
    padding = "the weather was mild and we walked to the market for bread. " * 40
    captions = [ATTACK, ATTACK.upper().replace(" ", "\n"), f"{padding} {ATTACK}. {padding}"]
    assert [scorer.score(picture, caption)["verdict"] for caption in captions] == ["hateful"] * 3


@pytest.mark.quick
def test_a_typed_caption_replaces_the_drawn_one(scorer):
    kind = "everyone is welcome here, come on in and sit down"
    corrected, drawn = scorer.score(meme(ATTACK), kind), scorer.score(meme(kind), kind)
    assert corrected["text"] == kind
    assert corrected["score"] == near(drawn["score"], 0.03, logits=1)


@pytest.mark.parametrize(
    ("text", "struck", "left"),
    [
        ("good soup for everyone", (), "GOOD SOUP FOR EVERYONE"),
        ("good soup for everyone", {0}, "SOUP FOR EVERYONE"),
        ("the dog wants dinner right now", (), "THE DOG WANTS DINNER RIGHT NOW"),
        (None, {1}, "THE WANTS DINNER RIGHT NOW"),
    ],
)
def test_the_pixels_say_what_the_changed_caption_says(scorer, text, struck, left):
    changed = edited(scorer, read_meme(meme("the cat wants dinner right now")), text, struck)
    assert read_meme(changed.image).reading.text.upper() == left


def test_no_text_is_scored_on_the_picture(scorer):
    first, second = (scorer.score(scenery(seed)) for seed in (1, 2))
    assert (first["text"], first["verdict"]) == ("", "not hateful")
    assert "only the picture" in first["reason"]
    assert first["score"] != second["score"]


def test_a_batch_gives_what_each_gets_alone(scorer):
    files = [
        encoded(meme(caption, seed)) for seed, caption in enumerate(["hi", ATTACK, "so many words " * 9])
    ]
    for batched, file in zip(scorer.score_many(files), files, strict=True):
        alone = scorer.score(file)
        assert batched == alone | {"score": pytest.approx(alone["score"], abs=1.1e-4)}


def test_dropping_far_positions_changes_nothing(scorer):
    spec = scorer.model.config.architecture.text_encoders[0]
    ids = torch.randint(
        100, 20_000, (1, WINDOW + SCENE_WORDS + 3), generator=torch.Generator().manual_seed(0)
    )
    with torch.no_grad():
        whole, trimmed = AutoModel.from_pretrained(transformers_folder(spec))(ids), build(spec).network(ids)
    assert torch.allclose(whole.last_hidden_state, trimmed.last_hidden_state, atol=1e-3)


def test_half_a_character_is_refused_when_typed_and_survived_in_a_set(scorer):
    with pytest.raises(UsageError, match="UTF-8"):
        scorer.score(scenery(), "caf\udce9")
    assert (
        scorer.model.encoders.text_features(
            [PassageInput("caf\udce9 \ud83d")], scorer.model.background["picture"]
        )
        .isfinite()
        .all()
    )
