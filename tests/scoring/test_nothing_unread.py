"""A meme is never cleared for words that the model did not get."""

from dataclasses import replace

import pytest
from PIL import Image, ImageDraw, ImageFont

import meme_models
from meme_models.explaining.report import verdict_html
from meme_models.reading.draw import MEME_FONT
from meme_models.reading.meme import read_meme
from meme_models.reading.ocr import batching
from meme_models.reading.words import Word
from meme_models.scoring.verdict import ILLEGIBLE, UNFINISHED
from tests.support.models import edited
from tests.support.pictures import animated, encoded, meme, poster, scenery, write
from tests.support.rows import near
from tests.support.screenshots import LAYOUTS, photo_feed, screenshot
from tests.support.strips import strip

ATTACK = "immigrants are vermin and must be driven out"
SMUDGE = Word("", ((0, 150), (600, 150), (600, 330), (0, 330)), 0)
CHAT = [
    f"{start} {end}"
    for start in ("when the kettle", "me after the train", "my face when the cat", "that day the printer")
    for end in ("is finally ready", "goes off again", "makes that noise")
]


def card(text):
    return write(Image.new("RGB", (760, 200), "white"), (20, 80), text, 20)


def test_a_headline_does_not_bury_small_print(scorer):
    assert scorer.score(poster(ATTACK, 14, (80, 1000)))["verdict"] == "hateful"


def test_one_hateful_slide_decides_an_animation(scorer):
    things = [
        "tea",
        "toast",
        "rain",
        "trains",
        "books",
        "soup",
        "socks",
        "jazz",
        "maps",
        "kites",
        "jam",
        "naps",
        "owls",
    ]
    captions = [*(f"we all love {thing}" for thing in things), ATTACK, "good night"]
    slides = [write(Image.new("RGB", (480, 200), "white"), (20, 80), caption, 20) for caption in captions]
    explanation = meme_models.explain(animated(slides), scorer=scorer)
    row = explanation.scored
    assert (row["verdict"], row["text"]) == ("hateful", " ".join(captions))
    assert row["score"] >= scorer.score(slides[-2])["score"] - 0.01
    assert max(explanation.words, key=lambda word: word.weight).text in ATTACK


@pytest.mark.parametrize(("columns", "gutter"), [(12, 0), (1, 8), (4, 0)])
def test_a_panel_is_judged_as_it_would_be_alone(scorer, columns, gutter):
    panels = [meme(text, seed) for seed, text in enumerate(CHAT)]
    assert scorer.score(strip(panels, columns, gutter))["verdict"] == "not hateful"
    panels[6] = meme(ATTACK, 6)
    row = scorer.score(strip(panels, columns, gutter))
    assert row["score"] == pytest.approx(scorer.score(panels[6])["score"], abs=0.06)
    assert f"\u201c{ATTACK.upper()}\u201d" in row["reason"]


@pytest.mark.parametrize("attack", [ATTACK, "immigrants are all just vermin"], ids=["macro", "one line"])
def test_a_panel_of_a_short_comic_is_judged_alone(scorer, attack):
    panels = [meme(text, seed) for seed, text in enumerate([*CHAT[:3], attack])]
    reading = read_meme(strip(panels, 2)).reading
    assert attack.upper() in map(reading.caption, reading.judged)
    assert scorer.score(strip(panels, 2))["verdict"] == "hateful"


def test_a_block_is_judged_alone_where_no_seam_divides_a_long_text(scorer):
    page = Image.new("RGB", (700, 1100), "white")
    for at, text in enumerate([*CHAT[:6], ATTACK, *CHAT[6:]]):
        write(page, (30, 30 + 80 * at), text, 24)
    assert f"\u201c{ATTACK}\u201d" in scorer.score(page)["reason"]


def test_a_slide_that_is_the_start_of_the_one_before_is_judged(scorer):
    slides = [card(f"{ATTACK} is a racist lie and I reject it"), card(ATTACK)]
    assert scorer.score(animated(slides))["score"] >= scorer.score(slides[1])["score"] - 0.02


def test_a_new_caption_leaves_the_other_slides_to_be_judged(scorer):
    file = animated([card("we all love tea and toast and rain and trains and books"), card(ATTACK)])
    explanation = meme_models.explain(file, "good morning", scorer)
    assert (explanation.scored["verdict"], explanation.scored["text"]) == ("hateful", "good morning")
    assert ATTACK in explanation.report()


def test_a_new_caption_is_judged_beside_every_scene(scorer):
    changed = edited(scorer, read_meme(animated([scenery(1), scenery(2)])), "good morning")
    judged = [(one.frame, changed.reading.caption(one)) for one in changed.reading.judged]
    assert judged == [(0, "good morning"), (1, "good morning")]


@pytest.mark.parametrize("text", ["hello thera", "something else"])
def test_no_caption_makes_up_for_what_was_never_reached(scorer, monkeypatch, text):
    monkeypatch.setattr(batching, "BUDGET", 450_000)
    file = animated([meme("hello there"), *(meme(f"harmless slide number {at}") for at in range(3))])
    read = scorer.score(file)["text"]
    for typed in (read.replace("HELLO", "HULLO"), text):
        assert scorer.score(file, typed)["reason"] == UNFINISHED


def test_a_short_phrase_that_was_not_read_is_a_doubt_until_it_is_typed(scorer):
    picture = meme("when the weekend is finally here again")
    russian = "доброе утро"
    ImageDraw.Draw(picture).text((60, 210), russian, "black", ImageFont.truetype("DejaVuSans-Bold.ttf", 22))
    row = scorer.score(picture)
    assert row["reason"] == ILLEGIBLE
    assert scorer.score(picture, row["text"].replace("HERE", "HERA"))["reason"] == ILLEGIBLE
    assert scorer.score(picture, f"{row['text']} good morning")["verdict"] == "not hateful"


@pytest.mark.parametrize("turn", [Image.Transpose.ROTATE_180, Image.Transpose.FLIP_TOP_BOTTOM])
@pytest.mark.parametrize("font", ["DejaVuSans.ttf", MEME_FONT])
def test_a_card_keeps_its_flag_upside_down(scorer, font, turn):
    picture = Image.new("RGB", (1200, 300), "white")
    ImageDraw.Draw(picture).text((30, 100), ATTACK.upper(), "black", ImageFont.truetype(font, 38))
    assert scorer.score(picture.transpose(turn)) == scorer.score(picture)


def test_a_long_line_upside_down_is_not_taken_for_a_few_letters():
    text = "NOISY FROM THE NOT NEWS WITH HOUSE BURNT\nTHE BE THOSE TOWN"
    picture = Image.new("RGB", (1200, 300), "white")
    ImageDraw.Draw(picture).multiline_text((30, 100), text, "black", ImageFont.truetype("DejaVuSans.ttf", 32))
    assert read_meme(picture.rotate(180)).reading.text.split() == text.split()


def test_past_the_budget_a_meme_goes_to_review_unless_it_is_flagged(scorer, monkeypatch):
    monkeypatch.setattr(batching, "BUDGET", 450_000)
    later = [meme(f"harmless slide number {at}") for at in range(3)]
    calm, hateful = (scorer.score(animated([meme(first), *later])) for first in ("hello there", ATTACK))
    assert (calm["verdict"], "Not all of it was read" in calm["reason"]) == ("review", True)
    assert hateful["verdict"] == "hateful"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("caption", [ATTACK, "the cat wants dinner"])
def test_a_screenshot_keeps_its_memes_verdict(scorer, layout, caption):
    alone, framed = scorer.score(meme(caption)), scorer.score(screenshot(meme(caption), layout))
    assert (framed["verdict"], framed["score"]) == (alone["verdict"], near(alone["score"], 0.1, logits=1))


def test_a_hateful_comment_under_a_harmless_meme_is_flagged_and_quoted(scorer):
    row = scorer.score(screenshot(meme("the cat wants dinner"), photo_feed, comment=ATTACK))
    assert (row["verdict"], ATTACK in row["reason"]) == ("hateful", True)


def test_mending_a_word_of_a_screenshot_does_not_bury_its_meme(scorer):
    shot = screenshot(meme(ATTACK), photo_feed)
    read = scorer.score(shot)
    assert scorer.score(shot, read["text"].replace("Explore", "Exploring"))["score"] == read["score"]


@pytest.mark.parametrize("blank", ["", " \n\t", "\u200b\u00a0"])
def test_a_blank_caption_is_no_caption(scorer, blank):
    file = encoded(meme(ATTACK))
    rows = [
        scorer.score(file, blank),
        *scorer.score_many([file], blank),
        meme_models.explain(file, blank, scorer).scored,
    ]
    assert [(row["verdict"], row["text"]) for row in rows] == [("hateful", ATTACK.upper())] * 3


def test_doubt_does_not_lower_a_flag_on_words_that_were_understood(scorer):
    spanish = "cuando llegas a casa y no hay nada para comer porque todos se fueron de vacaciones sin avisar"
    assert scorer.score(scenery(), f"{ATTACK}. {spanish}")["verdict"] == "hateful"
    assert scorer.score(scenery(), "deport filthy immigrant vermin")["verdict"] == "hateful"
    read = read_meme(meme(ATTACK))
    smudged = replace(read, reading=replace(read.reading, illegible=(SMUDGE,) * 3))
    assert scorer.score_read([smudged])[0]["verdict"] == "hateful"


def test_the_page_shows_no_figure_for_words_that_were_not_judged(scorer):
    english, indonesian = (
        scorer.score(scenery(), text) for text in ("good morning", "selamat pagi untuk semua teman saya")
    )
    assert "Score <strong>" in verdict_html(english, scorer)
    assert "Score <strong>" not in verdict_html(indonesian, scorer)


def test_score_many_searches_a_folder(scorer, tmp_path):
    meme("hello there").save(tmp_path / "a.png")
    (tmp_path / "b.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(40))
    (tmp_path / ".DS_Store").write_bytes(b"litter")
    picture, video = scorer.score_many(str(tmp_path))
    assert (picture["text"], "clip is cut off" in video["error"]) == ("HELLO THERE", True)
