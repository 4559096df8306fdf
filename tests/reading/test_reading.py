import random
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.reading.layout.order import reading_order
from meme_models.reading.media.decode import decode
from meme_models.reading.ocr import ENGINES, EngineMissing, load_engine
from meme_models.reading.ocr.ctc import decode_line, decode_word
from meme_models.reading.reader import read
from meme_models.reading.words import Word
from tests.support.pictures import encoded, meme, scenery, write


def caption(source, engine="rapidocr"):
    return read(decode(source), engine).text.lower()


def page(size=(800, 500)):
    return Image.new("RGB", size, "white")


@pytest.fixture
def environment(monkeypatch):
    settings.cache_clear()
    yield monkeypatch
    settings.cache_clear()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_every_engine_gives_words_boxes_and_confidences(engine, environment):
    environment.setenv(
        "MEME_MODELS_EASYOCR_DIR", str(Path(find_spec("easyocr_en_models").origin).parent / "models")
    )
    image = write(page((320, 160)), (30, 30), "good morning\nlittle garden")
    words = read(decode(image), engine).words
    assert [word.text for word in words] == ["good", "morning", "little", "garden"]
    assert all(0.3 < word.confidence <= 1 for word in words)
    good, morning, little, _ = (word.box for word in words)
    assert 15 < good[0] < 40 and 15 < good[1] < 45
    assert good[2] < morning[0] + 5 and good[1] + 25 < little[1]


def test_missing_engines_say_how_to_get_them(environment, tmp_path):
    from meme_models.reading.ocr.easy import EasyEngine
    from meme_models.reading.ocr.tesseract import TesseractEngine

    environment.setenv("MEME_MODELS_EASYOCR_DIR", str(tmp_path))
    environment.setenv("PATH", str(tmp_path))
    with pytest.raises(EngineMissing, match="MEME_MODELS_EASYOCR_DIR"):
        EasyEngine()
    with pytest.raises(EngineMissing, match="apt-get install tesseract-ocr"):
        TesseractEngine()
    with pytest.raises(UsageError, match="rapidocr, easyocr, tesseract"):
        load_engine("paddle")


def test_tight_meme_lettering_keeps_its_spaces():
    text = "if i am not a runner why am i so tired of it all"
    assert caption(meme(text)) == text


def test_columns_under_a_heading_do_not_interleave():
    image = write(page(), (60, 20), "two ways to spend a long and rainy afternoon")
    write(image, (60, 65), "read a book\nbake some bread\ntake a nap")
    write(image, (440, 65), "wash the car\nclean the oven\npay the bills")
    assert caption(image) == (
        "two ways to spend a long and rainy afternoon "
        "read a book bake some bread take a nap wash the car clean the oven pay the bills"
    )


@pytest.mark.parametrize(
    ("grid", "expected"),
    [(False, "first second third fourth"), (True, "first third second fourth")],
)
def test_panel_borders_decide_the_order(grid, expected):
    image = page()
    for place, text in {
        (60, 30): "first",
        (60, 420): "second",
        (480, 30): "third",
        (480, 420): "fourth",
    }.items():
        write(image, place, text)
    ImageDraw.Draw(image).line([(400, 0), (400, 500)], "black", 6)
    if grid:
        ImageDraw.Draw(image).line([(0, 250), (800, 250)], "black", 6)
    assert caption(image) == expected


@pytest.mark.parametrize("angle", [-20, 12])
def test_tilted_words_keep_their_place(angle):
    image = write(
        page((700, 500)), (90, 180), "the quick brown fox jumps over\nthe dog\nand runs far away from home"
    )
    tilted = image.rotate(angle, Image.Resampling.BICUBIC, fillcolor="white")
    assert caption(tilted) == "the quick brown fox jumps over the dog and runs far away from home"


@pytest.mark.slow
def test_a_tall_screenshot_is_read_to_its_end():
    image = write(
        write(page((600, 6000)), (30, 40), "the first message", 20), (30, 5900), "the last message", 20
    )
    assert caption(image) == "the first message the last message"


def test_small_print_in_a_large_screenshot_is_read():
    assert (
        caption(write(page((1920, 1080)), (700, 500), "please water the plants", 18))
        == "please water the plants"
    )


@pytest.mark.parametrize("form", ["GIF", "WEBP", "PNG"])
@pytest.mark.slow
def test_a_caption_on_one_late_frame_is_read(form):
    frames = [scenery(seed, (300, 225)) for seed in range(30)]
    frames[26] = meme("surprise party", 26).resize((300, 225))
    reading = read(decode(encoded(frames[0], form, save_all=True, append_images=frames[1:])))
    assert reading.text == "SURPRISE PARTY"
    assert reading.frame > 0


def test_a_caption_that_stays_or_grows_is_read_once():
    frames = [
        meme(text, seed) for seed, text in enumerate(["good", "good morning", "good morning", "coffee"])
    ]
    assert (
        caption(encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])) == "good morning coffee"
    )


def test_a_watermark_is_lettering_but_not_caption():
    reading = read(decode(write(meme("good morning"), (420, 420), "example.com", 20, "white")))
    assert reading.text == "GOOD MORNING"
    assert "example.com" in [word.text for word in reading.lettering]


@pytest.mark.parametrize("seed", range(30))
def test_order_keeps_every_line_whatever_the_boxes(seed):
    rng = random.Random(seed)

    def line(number):
        x, y, width, height = rng.randrange(800), rng.randrange(500), rng.randrange(300), rng.randrange(50)
        return (Word(str(number), ((x, y), (x + width, y), (x + width, y + height), (x, y + height)), 1.0),)

    lines = [line(number) for number in range(rng.randrange(40))]
    assert sorted(reading_order(lines, scenery(seed, (800, 500))), key=lambda got: int(got[0].text)) == lines


@pytest.mark.parametrize(("sure", "expected"), [(0.6, "fought"), (0.99, "foucht")])
def test_a_letter_that_was_nearly_chosen_mends_a_word(sure, expected):
    chances = np.eye(7)[:6]
    chances[3, [3, 6]] = sure, 1 - sure
    assert decode_word(chances, "fouchtg") == expected


@pytest.mark.parametrize(
    ("printed", "runner_up", "read"),
    [
        ("la nación entera", {"ó": "o", "c": "t"}, "la nación entera"),
        ("una familia grande", {"i": "y"}, "una familia grande"),
        ("tengo que estudiar", {"r": "n"}, "tengo que estudiar"),
        ("quiero|comer ahora", {}, "quiero comer ahora"),
        ("want|dinner now", {}, "want dinner now"),
    ],
)
def test_a_line_is_spelt_and_spaced_in_its_own_language(printed, runner_up, read):
    """A bar is a space that the recogniser thought unlikely."""
    alphabet = ["", *sorted(set(printed + "".join(runner_up.values())) - set(" |")), " "]
    steps = []
    for letter in printed:
        likely = {"": 0.99, " ": 0.01} if letter == "|" else {letter: 0.6, runner_up.get(letter, ""): 0.4}
        steps += [[likely.get(one, 0) for one in alphabet], [float(not one) for one in alphabet]]
    line = decode_line(np.array(steps), alphabet, ((0, 0), (9, 0), (9, 1), (0, 1)))
    assert " ".join(word.text for word in line) == read
