"""The map of regions, on a classifier whose reasons are known."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import meme_models
from meme_models.explaining.drawing import region_map
from meme_models.explaining.explanation import Explanation
from meme_models.explaining.regions import GRID, LETTERING, above_noise
from meme_models.models.contract import Classifier, Prediction
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.reading.draw import draw_caption
from meme_models.reading.media.decode import decode
from meme_models.reading.meme import NO_PICTURE, Meme, read_meme
from meme_models.reading.words import Reading
from meme_models.scoring.scorer import Scorer

GREY = (120, 120, 120)


class Colours(Classifier):
    """Pure red adds 2 to its logit, pure blue takes 1 away, and white, as in lettering, adds 3."""

    def classify(self, passages):
        return [Prediction(1 / (1 + math.exp(-self.logit(one.image or NO_PICTURE)))) for one in passages]

    def logit(self, image):
        pixels = np.asarray(image).astype(int)
        weights = {(255, 0, 0): 2, (0, 0, 255): -1, (255, 255, 255): 3}
        return sum(add * (abs(pixels - colour).max(axis=2) < 20).any() for colour, add in weights.items())


@pytest.fixture(scope="module")
def colours():
    return Scorer(Colours(load_model(DEFAULT_MODEL).config))


def with_spots(size, **cells):
    """A grey picture with a small spot of each colour, in the middle of a cell of the grid."""
    picture = Image.new("RGB", size, GREY)
    for colour, (row, column) in cells.items():
        corners = [(column + 0.3, row + 0.3), (column + 0.7, row + 0.7)]
        picture.paste(
            colour, [round(at * side / GRID) for one in corners for at, side in zip(one, size, strict=True)]
        )
    return picture


def effects(explanation):
    return {region.name: round(region.effect, 3) for region in explanation.region_effects}


@pytest.mark.parametrize("size", [(700, 140), (280, 700), (600, 600)])
def test_each_effect_is_found_and_drawn_where_it_is(colours, size):
    # Not read, since OCR can take two spots for a word.
    why = Explanation(colours, Meme.of(decode(with_spots(size, red=(3, 6), blue=(6, 1))), Reading(())))

    assert effects(why) == {"The right side": 2, "The bottom": -1}
    expected = np.zeros((GRID, GRID))
    expected[2:5, 5:], expected[5:] = 2, -1
    assert np.array(why.regions) == pytest.approx(expected)
    drawn = np.asarray(region_map(why.view, why.region_effects).resize((GRID, GRID), Image.Resampling.BOX))
    warmth = drawn[..., 0].astype(int) - drawn[..., 2]
    assert warmth[3, 6] > 50 and warmth[6, 1] < -50 and warmth[0, 0] == warmth[3, 3] == 0


def test_the_lettering_is_measured_apart_from_the_scene(colours):
    plain, spotted = (
        draw_caption(with_spots((600, 600), **spots), "good morning to all of you out there")
        for spots in ({}, {"red": (3, 3)})
    )
    why = Explanation(colours, Meme.of(decode(spotted), read_meme(plain).reading))
    assert effects(why) == {LETTERING: 3, "The middle": 2}
    assert "The lettering raises the score" in why.report()


def test_a_map_with_nothing_above_the_noise_says_so(colours):
    why = meme_models.explain(with_spots((600, 600)), scorer=colours)
    assert why.regions == [[0] * GRID] * GRID
    assert "No one region stands above the noise" in why.report()


@pytest.mark.parametrize(
    ("measured", "shown"),
    [
        ([[1, 0.1], [1, 0.1], [1, 0.1]], [1, 0]),
        ([[3, -1, 0], [3, -1, 0], [-0.1, -1, 0]], [0, -1, 0]),
        ([[0.4, 2, 6], [0.4, -2, 4], [0.4, 0, 8]], [0, 0, 6]),
    ],
    ids=["too small", "covers disagree", "the rest is noisier"],
)
def test_only_what_stands_above_the_noise_is_shown(measured, shown):
    assert above_noise(np.array(measured, float)) == pytest.approx(shown)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_jitter_of_a_shifted_picture_never_makes_a_map(seed):
    assert not any(above_noise(np.random.default_rng(seed).normal(0, 0.1, (3, 6))))
