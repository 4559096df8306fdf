import pytest

from meme_models.reading.language import foreign_share
from meme_models.reading.similarity import caption_cosine


@pytest.mark.parametrize(
    "caption",
    [
        "",
        "2026 \N{FACE WITH TEARS OF JOY}",
        "lol",
        "ha ha ha ha ha ha ha ha",
        "MONDAYS ARE DREADFUL",
        "when ur mom says dinner is ready but it aint",
        "me after iftar on the first day of ramadan",
        "one does not simply walk into Mordor",
    ],
)
def test_english_passes(caption):
    assert foreign_share(caption) == 0


@pytest.mark.parametrize(
    "caption",
    [
        "odio los lunes",
        "GUTEN MORGEN MEINE FREUNDE",
        "je déteste les lundis",
        "tum log kya kar rahe ho yaar",
        "Доброе утро",
        "صباح الخير",
        "早上好",
    ],
)
def test_other_languages_do_not(caption):
    assert foreign_share(caption) > 0.5


def test_a_foreign_stretch_in_an_english_caption_is_noticed():
    assert 0 < foreign_share("when you wake up early on a cold morning and no hay nada para comer") <= 0.5


def test_cosine_ignores_case_and_punctuation():
    assert caption_cosine("DON'T PANIC!", "dont panic") == pytest.approx(1)
    assert caption_cosine("", "dont panic") == 0
    assert caption_cosine("red cat", "red dog") == pytest.approx(0.3361, abs=1e-4)
