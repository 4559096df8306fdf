"""The geometry and pictures of an explanation, ready for a template."""

from __future__ import annotations

import base64
import io
import math
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from meme_models.explaining.wording import PARTS

if TYPE_CHECKING:
    from meme_models.explaining.attribution import Shares

# Orange and blue stay apart under the common kinds of colour blindness.
_RAISES, _LOWERS = (235, 85, 0), (20, 110, 235)
# In logits. Weights below these stay pale, where scaling to the largest would make noise look telling.
STRONG_WORD, STRONG_REGION = 1.0, 0.1
_MARKED_REGIONS = 6


@dataclass(frozen=True)
class Step:
    """A waterfall's bar. `left` and `width` are percentages of the chart; `score` is where it ends."""

    label: str
    change: float
    left: float
    width: float
    score: float


@dataclass(frozen=True)
class Waterfall:
    start: Step
    steps: list[Step]
    end: Step
    flag_line: float


@dataclass(frozen=True)
class Mark:
    left: float
    top: float
    weight: float


def data_url(image: Image.Image, pixels: int = 640 * 640) -> str:
    """Encode a picture as a JPEG `data:` URL of at most about this area, so that a tall one stays legible."""
    scale = min(1, math.sqrt(pixels / (image.width * image.height)), 8000 / max(image.size))
    file = io.BytesIO()
    image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale))).save(
        file, "JPEG", quality=85
    )
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def waterfall(shares: Shares, flagged_from: float) -> Waterfall:
    """Lay out the waterfall chart of the shares, with a line at the score that flags."""
    levels = list(accumulate(shares.parts.values(), initial=shares.base))
    flagged_from = min(max(flagged_from, 1e-3), 1 - 1e-3)
    flag = math.log(flagged_from / (1 - flagged_from))
    low, high = min(*levels, flag) - 0.5, max(*levels, flag) + 0.5

    def position(logit: float) -> float:
        """Give the position of a logit, as a percentage of the chart."""
        return 100 * (logit - low) / (high - low)

    def step(label: str, start: float, end: float) -> Step:
        score = (1 + math.tanh(end / 2)) / 2
        return Step(
            label, end - start, position(min(start, end)), abs(position(end) - position(start)), score
        )

    steps = [step(PARTS[name], levels[at], levels[at + 1]) for at, name in enumerate(shares.parts)]
    start, end = step("Start", levels[0], levels[0]), step("Result", levels[-1], levels[-1])
    return Waterfall(start, steps, end, position(flag))


def heat_map(view: Image.Image, regions: list[list[float]]) -> Image.Image:
    """Paint the regions' weights in colour over a grey copy of the view."""
    weights = np.array(regions, np.float32)
    weights /= max(float(abs(weights).max()), STRONG_REGION)
    smooth = np.asarray(Image.fromarray(weights).resize(view.size, Image.Resampling.BICUBIC))[..., None]
    grey = np.asarray(ImageOps.grayscale(view))[..., None]
    cover = 0.8 * abs(smooth).clip(0, 1)
    return Image.fromarray(
        (grey * (1 - cover) + np.where(smooth > 0, _RAISES, _LOWERS) * cover).astype(np.uint8)
    )


def region_marks(regions: list[list[float]]) -> list[Mark]:
    """Give the centres of the strongest regions, as percentages, where a plus or a minus is drawn."""
    marks = [
        Mark(100 * (column + 0.5) / len(row), 100 * (down + 0.5) / len(regions), weight)
        for down, row in enumerate(regions)
        for column, weight in enumerate(row)
        if abs(weight) >= STRONG_REGION / 4
    ]
    return sorted(marks, key=lambda mark: -abs(mark.weight))[:_MARKED_REGIONS]
