"""Measure what the lettering and five parts of the scene each add to a logit, by covering them.

Each region is covered in three ways, each time in a copy of the picture that is shifted by a pixel. How
far the three measurements differ is the noise, and an effect that does not stand above it is left out.
The caption stays as it is, so the lettering's effect is that of its look alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from meme_models.explaining.attribution import logits_of
from meme_models.models.contract import Classifier, PassageInput
from meme_models.reading.draw import lettering_mask
from meme_models.reading.editing.relettering import real_lettering
from meme_models.runtime import zerogpu
from meme_models.scoring.judging import Result, passage_input

GRID = 7
LETTERING = "The lettering"
_CELL = 32
_SIDE = GRID * _CELL
# Rows and columns of the grid. The middle is largest, since a meme's subject is usually there.
_SCENE = {
    "The middle": (slice(2, 5), slice(2, 5)),
    "The top": (slice(0, 2), slice(None)),
    "The bottom": (slice(5, None), slice(None)),
    "The left side": (slice(2, 5), slice(0, 2)),
    "The right side": (slice(2, 5), slice(5, None)),
}
# What is left of a part that is nearly all lettering is too little to measure or to show.
_MIN_PIXELS = _CELL**2
# In logits, and in standard errors. Shifting a picture by a pixel moves `fusion`'s logit by about 0.07.
_MIN_EFFECT, _MIN_ERRORS = 0.25, 2
# A pixel that differs by this much, of 255, is part of a redrawn caption.
_REDRAWN_FROM = 48


@dataclass(frozen=True)
class Region:
    """A part of the picture, and how far the logit falls when it is covered. `mask` spans the picture."""

    name: str
    mask: np.ndarray
    effect: float

    @property
    def is_scene(self) -> bool:
        return self.name != LETTERING


def measure_regions(classifier: Classifier, result: Result) -> list[Region]:
    """Give the regions of the deciding passage's picture that stand above the noise, strongest first."""
    passage = passage_input(result.edited, result.passage)
    if passage.image is None:
        return []
    pixels, masks = _square(classifier.view(passage) or passage.image), region_masks(result)
    lettering = masks.get(LETTERING, np.zeros((_SIDE, _SIDE), bool))
    covered = [
        PassageInput(passage.text, Image.fromarray(one[shift]), languages=passage.languages)
        for cover, shift in zip(_COVERS, _SHIFTS, strict=True)
        for one in (pixels, *(cover(pixels, mask, lettering) for mask in masks.values()))
    ]
    with zerogpu.allow_one_call():
        logits = np.reshape(logits_of(classifier, covered), (len(_COVERS), -1))
    effects = above_noise(logits[:, :1] - logits[:, 1:])
    regions = [
        Region(name, masks[name], effect) for name, effect in zip(masks, effects, strict=True) if effect
    ]
    return sorted(regions, key=lambda region: -abs(region.effect))


def above_noise(measured: np.ndarray) -> list[float]:
    """Average each column of measurements. It is 0 unless they agree in sign, and stand above the noise."""
    means = measured.mean(axis=0)
    error = np.median(measured.std(axis=0, ddof=1)) / np.sqrt(len(measured))
    agree = (np.sign(measured) == np.sign(means)).all(axis=0)
    return np.where(agree & (abs(means) >= max(_MIN_EFFECT, _MIN_ERRORS * error)), means, 0).tolist()


def region_masks(result: Result) -> dict[str, np.ndarray]:
    """Divide the deciding passage's picture, squeezed to a square, into its lettering and scene parts."""
    meme, passage = result.edited.before_redrawing(result.passage)
    image, words = meme.shown(passage)
    lettering = lettering_mask(image.size, real_lettering(image, words), (_SIDE, _SIDE)).astype(bool)
    if meme is not result.edited:
        # A typed caption is drawn where there may be no boxes.
        drawn = cv2.absdiff(_square(image), _square(result.edited.shown(result.passage)[0])).max(axis=2)
        lettering |= cv2.dilate(drawn, np.ones((5, 11), np.uint8)) >= _REDRAWN_FROM
    masks = {LETTERING: lettering} if lettering.any() else {}
    for name, cells in _SCENE.items():
        grid = np.zeros((GRID, GRID), bool)
        grid[cells] = True
        mask = grid.repeat(_CELL, axis=0).repeat(_CELL, axis=1) & ~lettering
        if mask.sum() >= _MIN_PIXELS:
            masks[name] = mask
    return masks


def as_grid(regions: list[Region]) -> list[list[float]]:
    """Give each cell of the grid the mean effect of the regions in it, by area."""
    effects = sum((region.effect * region.mask for region in regions), np.zeros((_SIDE, _SIDE)))
    return effects.reshape(GRID, _CELL, GRID, _CELL).mean(axis=(1, 3)).tolist()


def _square(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))


def _with_mean_colour(pixels: np.ndarray, mask: np.ndarray, lettering: np.ndarray) -> np.ndarray:
    return np.where(mask[..., None], pixels.mean(axis=(0, 1)).round().astype(np.uint8), pixels)


def _blurred(pixels: np.ndarray, mask: np.ndarray, lettering: np.ndarray) -> np.ndarray:
    """Fill a region with the scene's colours, blurred past recognition. The lettering's are left out."""
    weights = np.where(lettering, 0.001, 1).astype(np.float32)[..., None]
    size = (2 * _CELL - 1,) * 2
    blurred = cv2.blur(pixels * weights, size) / cv2.blur(weights, size)[..., None]
    return np.where(mask[..., None], blurred.round().astype(np.uint8), pixels)


def _inpainted(pixels: np.ndarray, mask: np.ndarray, lettering: np.ndarray) -> np.ndarray:
    return cv2.inpaint(pixels, mask.astype(np.uint8), 2, cv2.INPAINT_TELEA)


_COVERS: list[Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = [
    _with_mean_colour,
    _blurred,
    _inpainted,
]
_SHIFTS = [np.s_[1:, 1:], np.s_[:-1, :-1], np.s_[1:, :-1]]
