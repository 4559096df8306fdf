"""Split a logit exactly: `logit = base + picture + text + pairing`.

This is the projection of EMAP (Hessel and Lee, 2020), taken over the model's background. With `f` the
calibrated logit and the means over background pictures P and captions T:

    base    = mean f(P, T)
    picture = mean f(p, T) - base
    text    = mean f(P, t) - base
    pairing = f(p, t) - base - picture - text
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from meme_models.scoring.model import Model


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


def _mean_logit(model: Model, pictures: Tensor, texts: Tensor) -> float:
    """Over every picture paired with every caption."""
    pairs = pictures.repeat_interleave(len(texts), dim=0), texts.repeat(len(pictures), 1)
    return float(model.logit(*pairs).double().mean())
