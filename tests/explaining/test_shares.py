from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import meme_models
from meme_models.explaining.shares import Shares, split
from meme_models.explaining.wording import summary
from meme_models.models.config import Calibration
from meme_models.models.encoders.contract import to_pixels
from meme_models.models.model import load_model
from tests.support import pictures

quick = settings(max_examples=25, deadline=None, derandomize=True)


def model_with(head, seed):
    torch.manual_seed(seed)
    model = load_model("clip-probe")
    config = model.config.model_copy(update={"calibration": Calibration(slope=2, intercept=-1)})
    return replace(
        model, config=config, head=head, background={"picture": torch.randn(5, 3), "text": torch.randn(7, 3)}
    )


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
    assert shares.logit == pytest.approx(float(model.logit(picture, text)))


@quick
@given(st.integers(0, 10**6))
def test_a_model_that_adds_its_halves_has_no_pairing(seed):
    model = model_with(lambda p, t: p.relu().sum(dim=1) + t.square().sum(dim=1), seed)
    assert split(model, torch.randn(1, 3), torch.randn(1, 3)).pairing == pytest.approx(0, abs=1e-4)


class KnownEncoders:
    """A picture is how much of it is red and how much is lettering, and a caption how many words it has."""

    def features(self, views, captions):
        pixels = to_pixels(views)
        red = (pixels[:, 0] - pixels[:, 2]).amax(dim=(1, 2))
        lettered = (pixels[:, 1].amax(dim=(1, 2)) > 0.8).float()
        return torch.stack([red, lettered], dim=1), torch.tensor(
            [[float(len(one.split()))] for one in captions]
        )


@pytest.mark.parametrize("joint", [0, 0.5])
def test_a_model_that_reads_the_pixels_is_split_into_its_true_parts(joint):
    scorer = meme_models.load()
    scorer.backend = KnownEncoders()

    def head(picture, text):
        red, lettered, words = picture[:, 0].clamp(max=0.5), picture[:, 1], text[:, 0]
        return 1 + 3 * red + 2 * lettered - words + joint * red * words

    scorer.model = replace(
        scorer.model,
        head=head,
        config=scorer.model.config.model_copy(update={"calibration": Calibration(), "symbols": None}),
    )
    meme = pictures.draw_caption(Image.new("RGB", (600, 450), (200, 0, 0)), "good morning everyone")

    shares = meme_models.explain(meme, scorer=scorer).shares

    assert (shares.base, shares.parts) == (
        1,
        pytest.approx({"picture": 1.5, "text": 2 - 3, "pairing": joint * 1.5}),
    )


@pytest.mark.parametrize(
    ("picture", "text", "pairing", "has_words", "sentence"),
    [
        (0.1, 3, 0, True, "The words drive this score up; the picture adds little."),
        (-2, 1, 0, True, "The picture drives this score down; the words raise it."),
        (1, 0, 2, True, "The pairing of picture and words drives this score up; the picture raises it too."),
        (0.1, -2, 0, False, "The lack of words drives this score down; the picture adds little."),
        (2, 0, 0, True, "The picture drives this score up."),
        (0.1, -0.1, 0, True, "Neither the picture nor the words move this score much."),
    ],
)
def test_the_sentence_names_what_drives_the_score(picture, text, pairing, has_words, sentence):
    assert summary(Shares(picture + text + pairing, 0, picture, text), has_words) == sentence
