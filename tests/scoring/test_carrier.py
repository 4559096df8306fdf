"""What a reason says carries the score, on a classifier whose terms are known."""

import math

import numpy as np
import pytest
from PIL import Image

from meme_models.explaining.explanation import Explanation
from meme_models.models.contract import Classifier, Prediction
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.reading.draw import draw_caption
from meme_models.reading.meme import NO_PICTURE, read_meme
from meme_models.scoring.scorer import Scorer
from tests.support.explanations import contradiction


class Terms(Classifier):
    """Its logit is -4, plus one term for a red picture, one for any words, and one for both."""

    def classify(self, passages):
        return [
            Prediction(1 / (1 + math.exp(-self.logit(one))), {"targets": ["religion"]}) for one in passages
        ]

    def logit(self, passage):
        red, _, blue = np.asarray(passage.image or NO_PICTURE).mean(axis=(0, 1))
        is_red, has_words = bool(red > blue + 50), bool(passage.text)
        return -4 + float(np.dot(self.config.options["terms"], [is_red, has_words, is_red and has_words]))


@pytest.fixture(scope="module")
def explain():
    meme = read_meme(draw_caption(Image.new("RGB", (600, 450), (200, 0, 0)), "good morning everyone"))
    model = load_model(DEFAULT_MODEL)
    return lambda *terms: Explanation(Scorer(Terms(model.with_config(options={"terms": terms}).config)), meme)


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ((0, 7, 0), "the words carry it"),
        ((0.5, 5.5, 0), "the words carry most of it"),
        ((7, 0, 0), "the picture carries it"),
        ((5.5, 0.5, 0), "the picture carries most of it"),
        ((0, 0, 7), "it takes the picture and the words together"),
        ((3, 4, 0), "it takes the picture and the words together"),
    ],
)
def test_the_reason_names_what_carries_the_score(explain, terms, said):
    why = explain(*terms)
    assert why.scored["reason"] == f"Seems to attack people for their religion; {said}."
    assert list(why.shares.parts.values()) == pytest.approx(terms, abs=1e-6)


def test_no_reason_contradicts_its_chart(explain):
    for terms in np.random.default_rng(0).uniform([-1, 0, -2], [5, 8, 5], (40, 3)).tolist():
        assert not contradiction(explain(*terms))
