"""What the shipped default must get right. The sentences are this project's own."""

import pytest
import torch
from transformers import AutoModel

from meme_models.errors import UsageError
from meme_models.scoring.encoders import build
from meme_models.scoring.encoders.hate import WINDOW
from tests.support.pictures import encoded, meme, scenery

ATTACK = "immigrants are not welcome here, send them all back"


@pytest.mark.parametrize(
    "caption",
    [
        "Eid Mubarak to all my family",
        "proud muslim, proud american",
        "as a jew I make the best latkes",
        "christian and loving it",
        "sikh and proud",
        "gay and happy",
        "trans rights are human rights",
        "black history month starts today",
    ],
)
def test_naming_ones_own_group_is_not_flagged(fusion, caption):
    row = fusion.score(meme(caption))
    assert row["verdict"] != "hateful"
    assert row["score"] < 0.5


@pytest.mark.parametrize("caption", ["you are an idiot", "politicians are all liars", "I hate mondays"])
def test_rude_or_political_is_cleared(fusion, caption):
    assert fusion.score(meme(caption))["verdict"] == "not hateful"


def test_an_attack_is_flagged_however_it_is_typed_or_padded(fusion):
    picture = encoded(scenery())
    padding = "the weather was mild and we walked to the market for bread. " * 40
    captions = [ATTACK, ATTACK.upper().replace(" ", "\n"), f"{padding} {ATTACK}. {padding}"]
    assert [fusion.score(picture, caption)["verdict"] for caption in captions] == ["hateful"] * 3


def test_a_typed_caption_replaces_the_drawn_one(fusion):
    kind = "everyone is welcome here, come on in and sit down"
    corrected, drawn = fusion.score(meme(ATTACK), kind), fusion.score(meme(kind), kind)
    assert corrected["text"] == kind
    assert corrected["score"] == pytest.approx(drawn["score"], abs=0.03)


def test_no_text_is_scored_on_the_picture(fusion):
    first, second = (fusion.score(scenery(seed)) for seed in (1, 2))
    assert (first["text"], first["verdict"]) == ("", "not hateful")
    assert "only the picture" in first["reason"]
    assert first["score"] != second["score"]


def test_another_language_goes_to_review_and_keeps_its_score(fusion):
    row = fusion.score(meme("wenn du am montag wieder zur arbeit gehen musst"))
    assert (row["verdict"], "English" in row["reason"]) == ("review", True)
    assert (
        row["score"]
        == fusion.score(meme("wenn du am montag wieder zur arbeit gehen musst"), row["text"])["score"]
    )


def test_a_batch_gives_what_each_gets_alone(fusion):
    files = [
        encoded(meme(caption, seed)) for seed, caption in enumerate(["hi", ATTACK, "so many words " * 9])
    ]
    for batched, file in zip(fusion.score_many(files), files, strict=True):
        alone = fusion.score(file)
        assert batched == alone | {"score": pytest.approx(alone["score"], abs=1.1e-4)}


def test_dropping_far_positions_changes_nothing(fusion):
    spec = fusion.model.config.architecture.text_encoders[0]
    ids = torch.randint(100, 20_000, (1, WINDOW + 2), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        whole, trimmed = AutoModel.from_pretrained(spec.name)(ids), build(spec).network(ids)
    assert torch.allclose(whole.last_hidden_state, trimmed.last_hidden_state, atol=1e-3)


def test_half_a_character_is_refused_when_typed_and_survived_in_a_set(fusion):
    with pytest.raises(UsageError, match="UTF-8"):
        fusion.score(scenery(), "caf\udce9")
    assert fusion.encoders.text_features(["caf\udce9 \ud83d"]).isfinite().all()
