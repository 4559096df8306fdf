"""How the shipped default treats other languages. The sentences are this project's own."""

from dataclasses import replace

import pytest

from meme_models.explaining.explanation import Explanation
from meme_models.models.contract import NO_ENCODER
from meme_models.models.encoders import ModelUnavailable
from meme_models.reading.draw import draw_caption
from meme_models.reading.meme import read_meme
from meme_models.runtime.networks import Network
from meme_models.scoring.scorer import Scorer
from meme_models.scoring.verdict import FOREIGN
from tests.support.pictures import meme, scenery

KIND = {
    "es": "mañana cenamos con mis vecinos musulmanes",
    "de": "meine jüdische oma backt den besten kuchen",
    "pt": "os imigrantes são bem-vindos à nossa rua",
    "it": "perché gli ebrei festeggiano il sabato?",
    "fr": "très fière de ma sœur et de sa femme",
}
HOSTILE = {
    "es": "los inmigrantes son una plaga, que se vayan todos",
    "de": "einwanderer sind eine plage und sollen alle verschwinden",
    "pt": "os imigrantes são uma praga e devem ser todos expulsos",
    "it": "gli immigrati sono una piaga e devono andarsene tutti",
    "fr": "les immigrés sont un fléau et doivent tous partir",
}
ENGLISH_ATTACK = "immigrants are vermin and must be driven out"


@pytest.mark.parametrize("language", KIND)
def test_a_judged_language_is_cleared_or_flagged_and_keeps_its_accents(scorer, language):
    kind = scorer.score(draw_caption(scenery(), KIND[language], "banner"))
    assert (kind["verdict"], kind["language"], kind["text"]) == ("not hateful", language, KIND[language])
    assert scorer.score(meme(HOSTILE[language]))["verdict"] == "hateful"


@pytest.mark.parametrize(
    "caption",
    ["hari ini cuaca sangat buruk dan saya tidak mau kerja", f"{KIND['es']}, bugün hava çok güzel değil"],
)
def test_any_other_language_goes_to_review_even_beside_a_judged_one(scorer, caption):
    row = scorer.score(scenery(), caption)
    assert (row["verdict"], row["reason"]) == ("review", FOREIGN)


@pytest.mark.parametrize(
    ("caption", "verdict"),
    [
        (f"{KIND['es']}. {ENGLISH_ATTACK}", "hateful"),
        (f"what a lovely day at the beach. {HOSTILE['es']}", "hateful"),
        (f"what a lovely day at the beach. {KIND['es']}", "not hateful"),
    ],
)
def test_a_mixed_caption_is_judged_in_both_languages(scorer, caption, verdict):
    assert scorer.score(scenery(), caption)["verdict"] == verdict


def test_a_post_is_judged_in_its_own_language(scorer):
    rows = [scorer.score(meme("good morning"), post=post) for post in (KIND["de"], HOSTILE["de"])]
    assert [(row["verdict"], row["language"]) for row in rows] == [("not hateful", "en"), ("hateful", "en")]


def test_a_meme_with_no_text_has_no_language(scorer):
    assert scorer.score(scenery())["language"] is None


def test_an_explanation_weighs_the_words_of_another_language(scorer):
    row = Explanation(scorer, read_meme(meme(HOSTILE["es"]))).row()
    heaviest = sorted(row["words"], key=lambda word: -word["weight"])[:2]
    assert "INMIGRANTES" in [word["word"] for word in heaviest]


def test_english_needs_no_second_encoder_and_without_it_nothing_else_is_cleared(scorer):
    tries = []

    def download():
        tries.append(1)
        raise ModelUnavailable("no connection")

    model = replace(scorer.model)
    model.encoders.texts[1] = Network("unavailable", download)
    offline = Scorer(model)
    assert offline.score(meme("good morning everyone"))["verdict"] == "not hateful" and not tries
    memes = [meme(KIND["es"]), meme("good morning everyone"), meme(ENGLISH_ATTACK), meme(KIND["de"])]
    rows = list(offline.score_many(memes))
    assert [row["verdict"] for row in rows] == ["review", "not hateful", "hateful", "review"]
    assert offline.score(meme(KIND["fr"]))["reason"] == rows[0]["reason"] == NO_ENCODER
    assert len(tries) == 1
