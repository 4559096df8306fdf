import numpy as np
import pytest
from PIL import Image

import meme_models
from meme_models.common.errors import UsageError
from meme_models.explaining.ocr import character_error_rate, try_engine
from meme_models.reading.ocr.filters import apply_filter
from tests.support import pictures


def levels(image):
    return np.asarray(image)[0, :, 0].tolist()


def test_the_filters_follow_the_paper():
    bands = Image.fromarray(np.repeat([[10, 60, 200, 250]], 4, axis=1).repeat(4, axis=0).astype(np.uint8))
    assert levels(apply_filter(bands, "fb"))[::4] == [255, 255, 255, 0]
    assert levels(apply_filter(bands, "fb", threshold=100))[::4] == [255, 255, 0, 0]
    assert levels(apply_filter(bands, "pin"))[::4] == [0, 0, 255, 255]
    assert levels(apply_filter(bands, "pin", threshold=30))[::4] == [0, 255, 255, 255]
    with pytest.raises(UsageError, match="none, fb, pin"):
        apply_filter(bands, "sepia")


def test_the_fb_filter_closes_a_crack_without_moving_the_letter():
    cracked = Image.fromarray(np.array([[0, 0, 255, 0, 255, 0, 0]] * 4, np.uint8))
    assert levels(apply_filter(cracked, "fb")) == [255, 255, 0, 0, 0, 255, 255]


def test_boxes_are_in_the_pixels_of_the_file_however_large():
    small = pictures.meme("first second")
    boxes = [
        np.array([word["box"] for word in meme_models.ocr(small.resize((600 * zoom, 450 * zoom)))["words"]])
        for zoom in (1, 5)
    ]
    assert boxes[0].shape == (2, 4)
    assert boxes[1] / 5 == pytest.approx(boxes[0], abs=12)


def test_a_trial_is_measured_against_the_true_caption():
    meme = pictures.meme("one more cup")
    exact, off, unknown = (
        try_engine(meme, "rapidocr", "fb", truth) for truth in ("One more\ncup", "one more cap", " ")
    )
    assert (exact.cosine, exact.error_rate) == pytest.approx((1, 0))
    assert off.cosine < 0.7
    assert off.error_rate == pytest.approx(1 / 12)
    assert unknown.cosine is unknown.error_rate is None
    assert character_error_rate("", "abc") == 1
