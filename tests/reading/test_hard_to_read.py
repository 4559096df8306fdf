"""Words that a first look misses: small, turned, stacked, or on one frame of many."""

import random
from collections import deque

import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont

import meme_models
from meme_models.reading.draw import MEME_FONT, draw_caption
from meme_models.reading.media import picture as animation
from meme_models.reading.media.decode import decode
from meme_models.reading.meme import read_meme
from meme_models.reading.ocr import batching, load_engine
from meme_models.reading.reader import read
from tests.support.pictures import animated, encoded, meme, poster, scenery, write
from tests.support.screenshots import LAYOUTS, screenshot


@pytest.mark.parametrize("seed", range(4))
def test_print_of_14_pixels_is_read_under_a_headline(seed):
    rng = random.Random(seed)
    line = rng.choice(["feed the cat", "please water all of the plants before you go"])
    picture = poster(line, 14, (rng.randrange(40, 600), rng.randrange(400, 1300)), seed)
    assert read_meme(encoded(picture, "JPEG", quality=85)).reading.text == f"GOOD MORNING {line}"


@pytest.mark.parametrize("turn", Image.Transpose)
def test_a_turned_or_mirrored_picture_is_set_upright(turn):
    upright = meme("the cat wants dinner and will not wait")
    got = read_meme(upright.transpose(turn))
    assert got.reading.text == "THE CAT WANTS DINNER AND WILL NOT WAIT"
    assert ImageChops.difference(got.image, upright).getbbox() is None


@pytest.mark.parametrize("turn", [Image.Transpose.ROTATE_90, Image.Transpose.TRANSVERSE])
def test_boxes_stay_in_the_pixels_of_the_file(turn):
    turned = write(Image.new("RGB", (500, 300), "white"), (30, 40), "wonderful", 48).transpose(turn)
    (word,) = meme_models.ocr(turned)["words"]
    assert word["box"] == pytest.approx(ImageChops.invert(turned).getbbox(), abs=20)


def test_one_line_upside_down_among_upright_ones_is_read():
    page = write(Image.new("RGB", (700, 400), "white"), (40, 30), "there is a hidden note below").rotate(180)
    page = write(page, (300, 60), "bring biscuits").rotate(180)
    assert read_meme(page).reading.text == "there is a hidden note below bring biscuits"


@pytest.mark.parametrize("step", [50, 70, 100])
def test_stacked_letters_are_read_left_to_right(step):
    picture = scenery(1, (600, 800))
    pen, font = ImageDraw.Draw(picture), ImageFont.truetype(MEME_FONT, 44)
    for column, word in enumerate(["CATS", "ARE", "SO", "LOVELY"]):
        for row, letter in enumerate(word):
            place = 90 + 130 * column, 50 + step * row
            pen.text(place, letter, "white", font, "mm", stroke_width=2, stroke_fill="black")
    assert read_meme(picture).reading.text == "CATS ARE SO LOVELY"


def test_slides_that_differ_by_one_letter_are_both_read():
    slides = [f"my neighbour keeps a very large {pet} in the garden shed" for pet in ("cat", "rat")]
    reading = read_meme(
        animated([write(Image.new("RGB", (600, 200), "white"), (20, 80), one, 20) for one in slides])
    ).reading
    assert reading.text == " ".join(slides)


def test_a_caption_over_a_moving_picture_is_not_recognised_on_every_frame():
    wide = scenery(3, (900, 300))
    frames = [
        draw_caption(wide.crop((3 * at, 0, 3 * at + 600, 300)), "when the weekend is near")
        for at in range(12)
    ]
    ocr = load_engine("rapidocr")
    first, every, line_cache = (
        batching.OcrBudget(),
        batching.OcrBudget(),
        deque(maxlen=batching.LINE_CACHE_SIZE),
    )
    ocr.read([batching.OcrFrame(frames[0], first)])
    for frame in frames:
        ocr.read([batching.OcrFrame(frame, every, line_cache)])
    assert batching.BUDGET - every.left < 0.8 * len(frames) * (batching.BUDGET - first.left)


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(batching, "BUDGET", 300_000), (animation, "MAX_FRAMES_KEPT", 3)]
)
def test_a_reading_says_when_it_stopped_short(monkeypatch, module, limit, value):
    slides = animated([meme(f"slide number {at}") for at in range(4)])
    assert not read_meme(slides).reading.unfinished
    monkeypatch.setattr(module, limit, value)
    assert read_meme(slides).reading.unfinished


@pytest.mark.parametrize(("budget", "unfinished"), [(batching.BUDGET, False), (600_000, True)])
def test_a_reading_is_the_same_on_one_core_or_on_many(monkeypatch, budget, unfinished):
    monkeypatch.setattr(batching, "BUDGET", budget)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    page = Image.new("RGB", (600, 720), "white")
    for at in range(20):
        page = write(page, (20, 10 + 35 * at), f"line {at} is about my {'very ' * (at % 4)}old cat", 24)
    picture = decode(page)
    alone = read(picture)
    assert alone.lines and alone.unfinished == unfinished
    assert [read(picture) for _ in range(2)] == [alone] * 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_screenshots_meme_is_a_passage_of_its_own(layout):
    reading = read_meme(screenshot(meme("the cat wants dinner"), layout)).reading
    (own,) = (one for one in reading.passages if reading.caption(one) == "THE CAT WANTS DINNER")
    left, top, right, bottom = own.region
    assert (right - left) / (bottom - top) == pytest.approx(600 / 450, abs=0.02)
    assert {line for passage in reading.passages for line in passage.lines} == set(range(len(reading.lines)))


def test_a_meme_with_numbers_in_its_banner_is_no_screenshot():
    banner = draw_caption(
        scenery(), "me at 3 am after 2 cups of coffee and 14 biscuits, 100% awake", "banner"
    )
    assert [passage.region for passage in read_meme(banner).reading.passages] == [None]
