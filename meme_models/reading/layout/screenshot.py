"""Find the posts in a screenshot, by its layout.

An app writes clocks, counts and handles on a flat background. Such lines cut the screen into bands, and a
band that holds a picture, or most of the words, is a post.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image

from meme_models.reading.language.handles import is_handle
from meme_models.reading.layout.order import group_into_blocks
from meme_models.reading.words import Box, Line, Passage, area, bounds, centre, contains_centre, union

_MAP_WIDTH = 360
_SAME_COLOUR_WITHIN = 7
# Shares of the screen's width.
_TALLEST_APP_LINE = 0.085
_SMALLEST_PICTURE = 0.2
# Of the largest panel.
_SMALLEST_PANEL = 0.25
_MIN_PHONE_ASPECT = 1.6
_LONGEST_APP_LINE = 7
_SHORTEST_CAPTION = 3


def posts_in(image: Image.Image, lines: Sequence[Line]) -> list[Passage]:
    """Give a passage for each post in a screenshot, the largest first. Other pictures have none.

    A picture with words of its own and more beside it is two posts, with and without those: they may be its
    caption or somebody's remark.
    """
    boxes = [bounds(line) for line in lines]
    marked = [index for index, line in enumerate(lines) if _reads_like_an_app(line, image.width)]
    if len(marked) < 2:
        return []
    screen = _Screen(image)
    on_app = [index for index, box in enumerate(boxes) if screen.is_app_around(box)]
    app_lines = sorted(set(marked) & set(on_app), key=lambda index: boxes[index][1])
    if len(app_lines) < 2:
        return []
    screen.mark_as_app([boxes[index] for index in on_app])
    cuts = [0, *(boxes[index][side] for index in app_lines for side in (1, 3)), image.height]
    bands = [(top, bottom) for top, bottom in list(pairwise(cuts))[::2] if bottom > top]
    pictures = {band: picture for band in bands if (picture := screen.picture_between(*band))}
    blocks = group_into_blocks(lines, [index for index in on_app if index not in app_lines])
    captions = [index for block in blocks if _reads_like_a_caption(lines, block) for index in block]
    # The box and line indices of each band's posts.
    found: list[list[tuple[Box, tuple[int, ...]]]] = []
    for (top, bottom), picture in (pictures or dict.fromkeys(bands)).items():
        own = tuple(index for index, box in enumerate(boxes) if picture and contains_centre(picture, box))
        beside = [index for index in captions if top < centre(boxes[index])[1] < bottom and index not in own]
        if beside:
            region = union([*filter(None, [picture]), *(boxes[index] for index in beside)])
            whole = region, tuple(sorted([*own, *beside]))
            found.append([whole, (picture, own)] if picture and own else [whole])
        elif picture:
            found.append([(picture, own)])
    if not found:
        return []
    found.sort(key=lambda posts: area(posts[0][0]), reverse=True)
    (_, top, _, bottom), _ = found[0][0]
    is_framed = boxes[app_lines[0]][1] < top and boxes[app_lines[-1]][3] > bottom
    if not is_framed and image.height < _MIN_PHONE_ASPECT * image.width:
        return []
    return [Passage(indices, region=region) for posts in found for region, indices in posts]


def _reads_like_an_app(line: Line, width: int) -> bool:
    """Say whether a line looks like an app's own text: small and short, with a number or a handle."""
    is_small = line[0].height < _TALLEST_APP_LINE * width and len(line) <= _LONGEST_APP_LINE
    return is_small and any(re.search(r"\d", word.text) or is_handle(word.text) for word in line)


def _reads_like_a_caption(lines: Sequence[Line], block: list[int]) -> bool:
    """Say whether a block, given as indices of `lines`, has a few words, or ends in a colon."""
    words = [word.text for index in block for word in lines[index]]
    return len(words) >= _SHORTEST_CAPTION or words[-1].endswith(":")


class _Screen:
    """A mask of a screenshot's background: the colours that run flat across it near its top or bottom."""

    def __init__(self, image: Image.Image) -> None:
        self._step = max(1, round(image.width / _MAP_WIDTH), image.height // (20 * _MAP_WIDTH))
        pixels = np.asarray(image)[:: self._step, :: self._step].astype(np.int16)
        margin = max(1, len(pixels) // 12)
        rows = np.concatenate([pixels[:margin], pixels[-margin:]])
        usual = np.median(rows, axis=1).astype(np.int16)
        flat = (np.maximum.reduce(cv2.split(abs(rows - usual[:, None]))) <= _SAME_COLOUR_WITHIN).mean(
            axis=1
        ) > 0.9
        colours, counts = np.unique(usual[flat], axis=0, return_counts=True)
        self._is_app = np.zeros(pixels.shape[:2], bool)
        for colour in colours[counts >= max(2, margin / 5)].astype(float):
            self._is_app |= (
                cv2.inRange(pixels, colour - _SAME_COLOUR_WITHIN, colour + _SAME_COLOUR_WITHIN) > 0
            )

    def is_app_around(self, box: Box) -> bool:
        """Say whether a box lies on the app's background, and not on a picture."""
        inside = self._is_app[self._slices(box)]
        return inside.size > 0 and bool(inside.mean() > 0.3)

    def mark_as_app(self, boxes: list[Box]) -> None:
        """Count these boxes as the app's background, so that their text is not taken for a picture."""
        for box in boxes:
            self._is_app[self._slices(box)] = True

    def picture_between(self, top: float, bottom: float) -> Box | None:
        """Give the box around any picture between two rows. Icons and bubbles are too small to count."""
        start = round(top / self._step)
        ink = (~self._is_app[start : round(bottom / self._step)]).astype(np.uint8)
        least = _SMALLEST_PICTURE * ink.shape[1]
        if len(ink) < least / 2:
            return None
        solid = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        parts = {
            (x, start + y, x + width, start + y + height): width * height
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(solid)[2][1:].tolist()
            if min(width, height) > least / 2 and width * height > least**2
        }
        if not parts:
            return None
        panels = [part for part, size in parts.items() if size >= _SMALLEST_PANEL * max(parts.values())]
        left, top, right, bottom = (edge * self._step for edge in union(panels))
        return left, top, right, bottom

    def _slices(self, box: Box) -> tuple[slice, slice]:
        """Convert a box in the screenshot to row and column slices of the mask."""
        left, top, right, bottom = (max(0, round(edge / self._step)) for edge in box)
        return slice(top, bottom), slice(left, right)
