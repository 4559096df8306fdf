"""A signed weight for each region of the picture: what covering it would take from the logit."""

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from meme_models.models.encoders.contract import to_pixels
from meme_models.models.model import Model

GRID = 7


def covered(pixels: Tensor, shown: Tensor) -> Tensor:
    """Fade regions to the picture's mean colour. `shown` is N grids, from 0 (covered) to 1 (as it is)."""
    mask = interpolate(shown[:, None], pixels.shape[2:], mode="nearest-exact")
    return torch.lerp(pixels.mean(dim=(2, 3), keepdim=True), pixels, mask)


@torch.enable_grad()
def region_weights(model: Model, view: Image.Image, caption: str) -> list[list[float]]:
    """Integrated gradients (Sundararajan et al., 2017) from covered to shown, in one step at the midpoint.

    The encoder sees the whole picture squeezed square, so the grid spans it at any aspect ratio.
    """
    shown = torch.full((1, GRID, GRID), 0.5, requires_grad=True)
    device = next(model.encoders.picture.parameters()).device
    picture = model.encoders.picture(covered(to_pixels([view]), shown).to(device))
    texts = [encoder([encoder.tokens(caption)], picture) for encoder in model.encoders.texts]
    logit = model.logit(picture.cpu(), torch.cat([picture[:, :0], *texts], dim=1).cpu())
    return torch.autograd.grad(logit.sum(), shown)[0][0].tolist()
