"""Find the panels of a comic or a collage, by the straight seams that run right across it."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product

import cv2
import numpy as np
from PIL import Image

from meme_models.reading.pixels import rgbx_pixels
from meme_models.reading.words import Box, Line, contains_centre

_MAP_PIXELS = 4_000_000
# A seam is looked for at this many points along it.
_SAMPLES = 128
_SEAM_CONTRAST, _SEAM_COVERAGE = 10, 0.55
_SEAM_CLARITY, _SEAM_ROWS = 0.4, 7
# A panel is at least this thick for its length. A thinner band is a banner, a gutter or a rule.
_THINNEST = (0.7, 0.3)
# In pixels. No grid has narrower panels than this.
_NARROWEST_CELL = 180
# Black bars are no brighter than this, of 255, once grain is averaged over squares of this side.
_BLACK, _GRAIN = 16, 4
# What is between bars fills this share of the frame, and this share of it is not black. A title card is not.
_MIN_FILLED, _MIN_LIT = 0.2, 0.5
_MAX_DEPTH = 3
_MIN_STRIP_ASPECT = 2.9


def panels_in(image: Image.Image) -> list[Box]:
    """Give the box of each of a picture's panels, and of those within it. An ordinary picture has none."""
    step = math.ceil(math.sqrt(image.width * image.height / _MAP_PIXELS))
    small = image.reduce(step) if step > 1 else image

    def within(region: np.ndarray, depth: int) -> Iterator[Box]:
        """Yield the panels of a region, each followed by those within it."""
        for part in _split_region(small, region, _NARROWEST_CELL / step) if depth < _MAX_DEPTH else ():
            left, top, right, bottom = (part * step).tolist()
            inner = list(within(part, depth + 1))
            # A row or a column of a grid is no panel.
            if not (inner and is_strip(right - left, bottom - top)):
                yield left, top, right, bottom
            yield from inner

    return list(within(np.array([0, 0, *small.size]), 0))


def is_strip(width: float, height: float) -> bool:
    """Say whether a shape is as long and thin as a comic strip, either way round."""
    return max(width, height) >= _MIN_STRIP_ASPECT * min(width, height)


def split_at_seams(lines: Sequence[Line], panels: Sequence[Box]) -> list[Line]:
    """Split lines where they cross from one panel into another, as neighbouring captions are read."""
    return [
        tuple(words)
        for line in lines
        for _, words in groupby(line, lambda word: [contains_centre(panel, word.box) for panel in panels])
    ]


def row_contrast(pixels: np.ndarray, rows: int) -> np.ndarray:
    """Give how far each RGBX pixel differs, in any colour, from the one this many rows below."""
    red, green, blue, _ = cv2.split(cv2.absdiff(pixels[rows:], pixels[:-rows]))
    return cv2.max(cv2.max(red, green), blue)


def _split_region(image: Image.Image, region: np.ndarray, narrowest_cell: float) -> list[np.ndarray]:
    """Cut a region along the seams that cross its longer side, or else along the others.

    Parts of a meme's shape are tried first, so that a horizon does not part a top line from its bottom line.
    """
    left, top, right, bottom = box = tuple(region.tolist())
    width, height = size = right - left, bottom - top
    rows, columns = (
        rgbx_pixels(image.resize(sampled, Image.Resampling.NEAREST, box))
        for sampled in ((width, min(height, _SAMPLES)), (min(width, _SAMPLES), height))
    )
    seams = [_find_seams(cv2.transpose(rows)), _find_seams(columns)]
    for shape, axis in product(_THINNEST, (0, 1) if width > height else (1, 0)):
        length, breadth = size[axis], size[1 - axis]
        # In a grid, a panel is only as broad as the other seams leave it.
        breadth /= len(_spaced_cuts(seams[1 - axis], breadth, narrowest_cell)) - 1
        if len(cuts := _spaced_cuts(seams[axis], length, shape * breadth)) > 2:
            parts = np.tile(region, (len(cuts) - 1, 1))
            parts[:, axis::2] = region[axis] + np.array(list(pairwise(cuts)))
            return list(parts)
    return []


def _spaced_cuts(seams: list[int], length: int, min_gap: float) -> list[int]:
    """Choose where to cut: both ends, and each seam at least `min_gap` from them and from clearer seams."""
    cuts = [0, length]
    for seam in seams:
        if min(abs(seam - cut) for cut in cuts) >= min_gap:
            cuts.append(seam)
    return sorted(cuts)


def _find_seams(pixels: np.ndarray) -> list[int]:
    """Find the rows where a panel may end, the clearest first."""
    if len(pixels) < 3:
        return []
    coverage = np.count_nonzero(row_contrast(pixels, 2) > _SEAM_CONTRAST, axis=1) / pixels.shape[1]
    # Lettering and textures change on many rows running, and a seam on a few.
    clarity = cv2.morphologyEx(coverage[None], cv2.MORPH_TOPHAT, np.ones((1, _SEAM_ROWS), np.uint8))[0]
    rows = np.flatnonzero((coverage > _SEAM_COVERAGE) & (clarity > _SEAM_CLARITY))
    return (rows[np.argsort(-(clarity + coverage)[rows], kind="stable")] + 1).tolist()


def between_bars(frame: Image.Image) -> Box | None:
    """Find the picture between the black bars that fit it to a clip's shape, if it has any."""
    lit = (np.asarray(frame.reduce(_GRAIN)).max(axis=2) > _BLACK).view(np.uint8)
    left, top, width, height = cv2.boundingRect(lit)
    if not _MIN_FILLED * lit.size <= width * height < min(lit.size, lit.sum() / _MIN_LIT):
        return None
    return _GRAIN * left, _GRAIN * top, _GRAIN * (left + width), _GRAIN * (top + height)
