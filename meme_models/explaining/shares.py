"""Split a logit exactly: `logit = base + picture + text + pairing`.

This is the projection of EMAP (Hessel and Lee, 2020), taken over the model's background. With `f` the
calibrated logit and the means over background pictures P and captions T:

    base    = mean f(P, T)
    picture = mean f(p, T) - base
    text    = mean f(P, t) - base
    pairing = f(p, t) - base - picture - text

Where the model redraws captions, each encoder gets some of both picture and words, so they cannot be swapped
as features. There P is plain grey and T is no caption, and each of the four is a meme, drawn and encoded.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from PIL import Image
from torch import Tensor

from meme_models.models.model import Model
from meme_models.models.views import encoder_view
from meme_models.reading.draw import draw_caption
from meme_models.reading.meme import NO_PICTURE
from meme_models.runtime.threads import parallel_map
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.judging import Judged
from meme_models.scoring.scorer import Scorer

_blank_logits: WeakKeyDictionary[Scorer, float] = WeakKeyDictionary()


@dataclass(frozen=True)
class Shares:
    logit: float
    base: float
    picture: float
    text: float

    @property
    def pairing(self) -> float:
        return self.logit - self.base - self.picture - self.text

    @property
    def parts(self) -> dict[str, float]:
        return {"picture": self.picture, "text": self.text, "pairing": self.pairing}


@torch.no_grad()
def split(model: Model, picture: Tensor, text: Tensor) -> Shares:
    """`picture` and `text` are one meme's features, a row each. Only the head is run."""
    pictures, texts = model.background["picture"], model.background["text"]
    base = _mean_logit(model, pictures, texts)
    return Shares(
        logit=_mean_logit(model, picture, text),
        base=base,
        picture=_mean_logit(model, picture, texts) - base,
        text=_mean_logit(model, pictures, text) - base,
    )


@torch.no_grad()
def split_by_drawing(scorer: Scorer, judged: Judged, bare: Image.Image, caption: str) -> Shares:
    """`bare` is the judged picture with its lettering painted out."""
    model = scorer.model
    logit = float(model.logit(judged.picture, judged.text))

    def logit_of(meme: tuple[Image.Image, str]) -> float:
        return float(
            model.logit(*scorer.backend.features([encoder_view(meme[0], judged.view.width)], [meme[1]]))
        )

    apart = [(bare, ""), (draw_caption(NO_PICTURE, caption), caption)]
    picture, text = parallel_map(logit_of, apart, use_one_core)
    if scorer not in _blank_logits:
        _blank_logits[scorer] = logit_of((NO_PICTURE, ""))
    base = _blank_logits[scorer]
    if judged.passage.frame is None:
        text = logit
    elif not caption:
        picture = logit
    return Shares(logit, base, picture - base, text - base)


def _mean_logit(model: Model, pictures: Tensor, texts: Tensor) -> float:
    """Over every picture paired with every caption."""
    pairs = pictures.repeat_interleave(len(texts), dim=0), texts.repeat(len(pictures), 1)
    return float(model.logit(*pairs).double().mean())
