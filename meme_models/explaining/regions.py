"""A signed weight for each region of the picture: what covering it would take from the logit."""

import torch
from PIL import Image
from torch import Tensor

from meme_models.scoring.encoders.contract import PICTURE_SIDE, to_pixels
from meme_models.scoring.model import Model

GRID = 7


def covered(pixels: Tensor, shown: Tensor) -> Tensor:
    """Fade regions to the picture's mean colour. `shown` is N grids, from 0 (covered) to 1 (as it is)."""
    side = PICTURE_SIDE // GRID
    mask = shown.repeat_interleave(side, dim=1).repeat_interleave(side, dim=2)[:, None]
    return torch.lerp(pixels.mean(dim=(2, 3), keepdim=True), pixels, mask)


@torch.enable_grad()
def region_weights(model: Model, view: Image.Image, text: Tensor) -> list[list[float]]:
    """Integrated gradients (Sundararajan et al., 2017) from covered to shown, in one step at the midpoint.

    The encoder sees the whole picture squeezed square, so the grid spans it at any aspect ratio.
    """
    shown = torch.full((1, GRID, GRID), 0.5, requires_grad=True)
    logit = model.logit(model.encoders.picture(covered(to_pixels([view]), shown)), text)
    return torch.autograd.grad(logit.sum(), shown)[0][0].tolist()
