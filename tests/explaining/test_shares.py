import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import meme_models
from meme_models.explaining.attribution import Shares
from meme_models.explaining.wording import summary
from meme_models.models.config import Blocks, Calibration
from meme_models.models.contract import Classifier, Prediction
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.reading.meme import NO_PICTURE
from meme_models.scoring.scorer import Scorer
from tests.support import pictures

quick = settings(max_examples=25, deadline=None, derandomize=True)


def model_with(head, seed):
    torch.manual_seed(seed)
    model = load_model("clip-probe")
    config = model.config.model_copy(update={"calibration": Calibration(slope=2, intercept=-1)})
    config = config.model_copy(update={"blocks": Blocks(picture={"p": 3}, text={"t": 3})})
    return replace(
        model, config=config, head=head, background={"picture": torch.randn(5, 3), "text": torch.randn(7, 3)}
    )


def split(model, picture, text):
    logit, features = float(model.logit(picture, text)), torch.cat([picture, text], dim=1)[0].numpy()
    base, *alone = model.background_logits(Prediction(0.5, features=features))
    return Shares(logit, base, *(one - base for one in alone))


@quick
@given(st.integers(0, 10**6))
def test_each_share_is_its_own_term(seed):
    model = model_with(lambda p, t: p[:, 0] + 3 * t[:, 1] + p[:, 2] * t[:, 2], seed)
    picture, text = torch.randn(1, 3), torch.randn(1, 3)
    usual_p, usual_t = (model.background[name].mean(dim=0) for name in ("picture", "text"))
    p, t = picture[0] - usual_p, text[0] - usual_t

    shares = split(model, picture, text)

    expected = {
        "picture": p[0] + p[2] * usual_t[2],
        "text": 3 * t[1] + t[2] * usual_p[2],
        "pairing": p[2] * t[2],
    }
    assert shares.parts == pytest.approx({name: 2 * float(term) for name, term in expected.items()}, abs=1e-4)


@quick
@given(st.integers(0, 10**6))
def test_a_model_that_adds_its_halves_has_no_pairing(seed):
    model = model_with(lambda p, t: p.relu().sum(dim=1) + t.square().sum(dim=1), seed)
    assert split(model, torch.randn(1, 3), torch.randn(1, 3)).pairing == pytest.approx(0, abs=1e-4)


class KnownTerms(Classifier):
    """Its logit comes from how red the picture is, whether it is lettered, and how many words there are."""

    def classify(self, passages):
        return [Prediction(1 / (1 + math.exp(-self.logit(one)))) for one in passages]

    def logit(self, passage):
        pixels = np.asarray(passage.image or NO_PICTURE) / 255
        red, lettered = min((pixels[..., 0] - pixels[..., 2]).max(), 0.5), pixels[..., 1].max() > 0.8
        words = len(passage.text.split())
        return 1 + 3 * red + 2 * lettered - words + self.config.options["joint"] * red * words


@pytest.mark.parametrize("joint", [0, 0.5])
def test_a_model_that_reads_the_pixels_is_split_into_its_true_parts(joint):
    scorer = Scorer(KnownTerms(load_model(DEFAULT_MODEL).with_config(options={"joint": joint}).config))
    meme = pictures.draw_caption(Image.new("RGB", (600, 450), (200, 0, 0)), "good morning everyone")

    shares = meme_models.explain(meme, scorer=scorer).shares

    assert (shares.base, shares.parts) == (
        pytest.approx(1),
        pytest.approx({"picture": 1.5, "text": 2 - 3, "pairing": joint * 1.5}),
    )


@pytest.mark.parametrize(
    ("picture", "text", "pairing", "has_words", "sentence"),
    [
        (0.1, 3, 0, True, "The words drive this score up; the picture adds little."),
        (-2, 1, 0, True, "The picture drives this score down; the words raise it."),
        (1, 0, 2, True, "The pairing of picture and words drives this score up; the picture raises it too."),
        (0.1, -2, 0, False, "The lack of words drives this score down; the picture adds little."),
        (1, 3, -1, True, "The words drive this score up; the other two steps nearly cancel out."),
        (-1, 4, 3, True, "The words drive this score up; the pairing of picture and words raises it too."),
        (2, 0, 0, True, "The picture drives this score up."),
        (0.1, -0.1, 0, True, "Neither the picture nor the words move this score much."),
    ],
)
def test_the_sentence_names_what_drives_the_score(picture, text, pairing, has_words, sentence):
    assert summary(Shares(picture + text + pairing, 0, picture, text), has_words) == sentence
