import random

import pytest
from wordfreq import top_n_list

from meme_models.reading.language.detection import foreign_share, languages_in
from meme_models.reading.language.lexicon import common_zipf
from meme_models.reading.language.plain_text import plain_caption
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


@pytest.mark.parametrize(
    ("caption", "languages"),
    [
        ("one does not simply walk into Mordor", ("en",)),
        ("cuando llega el lunes y no quieres trabajar", ("es",)),
        ("quando chega segunda e você não quer trabalhar", ("pt",)),
        ("quando arriva lunedì e non vuoi lavorare", ("it",)),
        ("WENN DU MONTAG NICHT ARBEITEN WILLST", ("de",)),
        ("quand lundi arrive et tu ne veux pas travailler", ("fr",)),
        ("als het maandag is en je niet wilt werken", ("nl",)),
        ("kiedy jest poniedziałek i nie chcesz pracować", ("pl",)),
        ("星期一不想上班", ("zh",)),
        ("月曜日は働きたくない", ("und",)),
        ("habari za asubuhi rafiki yangu mpendwa", ("und",)),
        ("when you wake up early on a cold morning and no hay nada para comer", ("en", "es")),
        ("no quiero trabajar los lunes por la mañana, bugün hava çok güzel değil", ("es", "tr")),
    ],
)
def test_each_language_of_a_caption_is_named(caption, languages):
    assert languages_in(caption) == languages


@pytest.mark.parametrize(
    ("written", "language", "plain"),
    [
        ("Él está más allá del río", "es", "él está más allá del río"),
        ("l'éducation à côté du café", "fr", "l'éducation à côté du café"),
        ("Schöne Grüße aus Köln", "de", "schöne grüße aus köln"),
        ("bu3nos d1as, v e c i n o s", "es", "buenos dias, vecinos"),
        ("guten m0rgen liebe n4chbarn", "de", "guten morgen liebe nachbarn"),
    ],
)
def test_a_caption_is_respelt_in_its_own_language_and_keeps_its_accents(written, language, plain):
    assert plain_caption(written, language) == plain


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
        assert 0 <= foreign_share(caption) <= 1 and languages_in(caption), ascii(caption)


def test_common_zipf_knows_common_words_only():
    assert common_zipf("The,") > common_zipf("DON\u2019T") > common_zipf("dreadful") >= 3
    assert common_zipf("troglodyte") is None


def test_cosine_ignores_case_and_punctuation():
    assert caption_cosine("DON'T PANIC!", "dont panic") == pytest.approx(1)
    assert caption_cosine("", "dont panic") == 0
    assert caption_cosine("red cat", "red dog") == pytest.approx(0.3361, abs=1e-4)
