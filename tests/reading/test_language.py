import random

import pytest
from wordfreq import top_n_list

from meme_models.reading.language.detection import foreign_share
from meme_models.reading.language.lexicon import english_zipf
from meme_models.reading.ocr.filters import caption_cosine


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
        "banish loathsome parasitic interlopers",
        "obsequious mendacious troglodyte",
        "stoopid forriners ruinin evrything",
        "smh tbh ngl fr fr",
        "noooo whyyyy plsss stahp",
        "Jummah Mubarak",
        "Chag Sameach",
        "MAZEL TOV",
        "Juan Carlos Rodriguez",
        "Chukwuemeka Oluwaseun Adebayo",
        "Priya and Rahul met Ursula von der Leyen in Rio de Janeiro",
        "WELCOME TO LOS ANGELES",
        "ʜᴇʟʟᴏ ᴛʜᴇʀᴇ",
        "9:41 LTE @el_gato_con_botas r/memes Liked by xXkrzysXx and 312 others imgflip.com",
        "#MondayMotivation #WorkFromHome #SendCoffee",
        "me at work 口 区 三三三",
        "oh well ¯\\_(ツ)_/¯",
        "the Prophet \N{ARABIC LIGATURE SALLALLAHOU ALAYHE WASALLAM} said be kind",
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
        "こんにちは",
        "नमस्ते दोस्तों",
        " ".join("доброе"),
        "MANANA SERA OTRO DIA",
        "Odio Los Lunes Por La Mañana",
        "odio_los_lunes",
        "malditos vecinos",
        "Ausländer raus",
        "Feliz día de San Valentín",
        "mujhe bhook lagi hai",
        "habari za asubuhi rafiki yangu mpendwa",
        "ya nenavizhu ponedelniki ochen silno",
    ],
)
def test_other_languages_do_not(caption):
    assert foreign_share(caption) > 0.5


@pytest.mark.parametrize(
    "stretch", ["no hay nada para comer", "kuch samajh nahi aata", "我很饿", "хочу спать"]
)
def test_a_foreign_stretch_in_an_english_caption_is_noticed(stretch):
    assert 0 < foreign_share(f"when you wake up early on a cold morning and {stretch}") <= 0.5


def test_a_stray_character_does_not_hide_another_language():
    assert foreign_share("odio los lunes por la mañana 早上好") > 0.9


@pytest.mark.parametrize("length", [2, 4, 12])
def test_strings_of_rare_english_words_pass(length):
    # Not all can pass: the list has some foreign words.
    rare = top_n_list("en", 60_000)[15_000:]
    draw = random.Random(0)
    assert sum(foreign_share(" ".join(draw.sample(rare, length))) > 0 for _ in range(200)) <= 4


@pytest.mark.parametrize("language", ["es", "fr", "de", "tr", "pl"])
def test_strings_of_common_foreign_words_do_not(language):
    common = top_n_list(language, 1000)
    draw = random.Random(0)
    assert sum(foreign_share(" ".join(draw.sample(common, 6))) > 0.5 for _ in range(100)) >= 95


def test_any_text_gets_a_share():
    pieces = [*" \n_@#.'0aZßİǅ²ↀ\u3007\u4dc0\u0301\ud800早好Дяツनि", "que ", "the ", "www.", "mañana "]
    draw = random.Random(0)
    for _ in range(1000):
        caption = "".join(draw.choices(pieces, k=draw.randrange(12)))
        assert 0 <= foreign_share(caption) <= 1, ascii(caption)


def test_english_zipf_knows_common_words_only():
    assert english_zipf("The,") > english_zipf("DON\u2019T") > english_zipf("dreadful") >= 3
    assert english_zipf("troglodyte") is None


def test_cosine_ignores_case_and_punctuation():
    assert caption_cosine("DON'T PANIC!", "dont panic") == pytest.approx(1)
    assert caption_cosine("", "dont panic") == 0
    assert caption_cosine("red cat", "red dog") == pytest.approx(0.3361, abs=1e-4)
