"""The geometry and pictures of an explanation, ready for a template."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image, ImageOps

from meme_models.explaining.wording import PARTS

if TYPE_CHECKING:
    from meme_models.explaining.attribution import Shares
    from meme_models.explaining.regions import Region

# Orange and blue stay apart under the common kinds of colour blindness.
_RAISES, _LOWERS = (235, 85, 0), (20, 110, 235)
# In logits. Weights below this stay pale, where scaling to the largest would make small ones look telling.
STRONG_WEIGHT = 1.0
# A word's weight is written out from here. Below it, that is mostly rounding.
NOTABLE_WEIGHT = 0.25
_MAP_SIDE = 640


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


def score_of(logit: float) -> float:
    """Give a logit's score, rounded as in a row."""
    return round((1 + math.tanh(logit / 2)) / 2, 4)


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
        left, width = position(min(start, end)), abs(position(end) - position(start))
        return Step(label, end - start, left, width, score_of(end))

    steps = [step(PARTS[name], levels[at], levels[at + 1]) for at, name in enumerate(shares.parts)]
    start, end = step("Start", levels[0], levels[0]), step("Result", levels[-1], levels[-1])
    return Waterfall(start, steps, end, position(flag))


def region_map(view: Image.Image, regions: list[Region]) -> Image.Image:
    """Tint and outline the regions on a grey copy of the view."""
    grey = ImageOps.contain(view.convert("L"), (_MAP_SIDE, _MAP_SIDE))
    pixels = np.array(grey.convert("RGB"))
    strongest = max([STRONG_WEIGHT, *(abs(region.effect) for region in regions)])
    for region in regions:
        colour = _RAISES if region.effect > 0 else _LOWERS
        mask = cv2.resize(255 * region.mask.astype(np.uint8), grey.size) > 127
        tint = 0.2 + 0.35 * abs(region.effect) / strongest
        pixels[mask] = (1 - tint) * pixels[mask] + tint * np.array(colour)
        outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(pixels, outlines, -1, colour, 2)
    return Image.fromarray(pixels)
