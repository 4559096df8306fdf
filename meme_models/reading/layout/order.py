"""Put lines of text in the order that a person reads them.

Lines that touch form a block, so a column or a speech bubble is read whole. Blocks are then
split recursively along the gaps between them. A gap that holds a panel's border is cut first:
without that, two panels side by side look the same as a grid of four.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from meme_models.reading.layout.panels import row_contrast
from meme_models.reading.pixels import resize, rgbx_pixels
from meme_models.reading.words import Line, as_one_word, bounds

_X, _Y = 0, 1
_BORDER_CONTRAST = 12
_BORDER_COVERAGE = 0.75
_MAP_SIDE = 256


def reading_order(lines: Sequence[Line], image: Image.Image) -> list[Line]:
    """Sort lines into the order in which a person reads them. `image` shows where panels end."""
    if len(lines) < 2:
        return list(lines)
    quads = _line_quads(lines)
    blocks = [_order_block(block, quads) for block in _connected_blocks(quads)]
    level = _rotate_level(quads)
    boxes = np.array([_bounds(level[block].reshape(-1, 2)) for block in blocks])
    # Detectors pad their boxes, so neighbours overlap where the lettering does not.
    margins = np.array([0.3 * _heights(quads[block]).min() for block in blocks])[:, None]
    boxes[:, :2] += np.minimum(margins, (boxes[:, 2:] - boxes[:, :2]) / 3)
    boxes[:, 2:] -= np.minimum(margins, (boxes[:, 2:] - boxes[:, :2]) / 3)
    return [lines[line] for block in _xy_cut(boxes, _Borders(image)) for line in blocks[block]]


def group_into_blocks(lines: Sequence[Line], indices: Sequence[int]) -> list[list[int]]:
    """Group these indices of `lines` into blocks of lines that touch."""
    if not indices:
        return []
    blocks = _connected_blocks(_line_quads([lines[index] for index in indices]))
    return [[indices[index] for index in block] for block in blocks]


def _line_quads(lines: Sequence[Line]) -> np.ndarray:
    """Give each line's four corners. A column counts as its first letter, level with its neighbours'."""
    quads = np.array([as_one_word(line).corners for line in lines])
    # A curved line counts as lying where its middle is, so that arcs within arcs keep their order.
    middles = np.array([np.mean(line[len(line) // 2].corners, axis=0) for line in lines])
    runs = (quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]) @ [1, 1j]
    normals = 1j * np.exp(1j * np.angle(runs))
    sags = (((middles - quads.mean(axis=1)) @ [1, 1j]) / normals).real * normals
    quads = quads + np.stack([sags.real, sags.imag], axis=1)[:, None].round()
    columns = {index: line[0].box for index, line in enumerate(lines) if is_column(line)}
    for index, (left, top, right, bottom) in columns.items():
        top = min(box[1] for box in columns.values() if box[1] < bottom and box[3] > top)
        foot = top + right - left
        quads[index] = [(left, top), (right, top), (right, foot), (left, foot)]
    return quads


def _heights(quads: np.ndarray) -> np.ndarray:
    """Give the height of each four-cornered box."""
    return np.linalg.norm(quads[:, 3] - quads[:, 0], axis=1)


def _bounds(points: np.ndarray) -> np.ndarray:
    """Give the left, top, right and bottom of each set of points."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def _rotate_level(quads: np.ndarray) -> np.ndarray:
    """Rotate boxes about their common centre, so that their text becomes level. Long lines count most."""
    run, rise = (quads[:, 1] - quads[:, 0]).sum(axis=0)
    tilt = math.atan2(rise, run)
    cos, sin = math.cos(tilt), math.sin(tilt)
    centre = quads.reshape(-1, 2).mean(axis=0)
    return (quads - centre) @ np.array([[cos, -sin], [sin, cos]]) + centre


def _connected_blocks(quads: np.ndarray) -> list[np.ndarray]:
    """Group the indices of boxes that adjoin, side by side or one under another."""
    left, top, right, bottom = _bounds(_rotate_level(quads)).T
    heights = _heights(quads)
    smaller = np.minimum.outer(heights, heights)
    across = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    down = np.maximum.outer(top, top) - np.minimum.outer(bottom, bottom)
    same_row = down < -0.6 * smaller
    beside = same_row & (across < 0.3 * smaller)
    above = ~same_row & (down < 0.8 * smaller) & (across < -0.5 * smaller) & np.less.outer(top, top)
    # A heading over two columns, or a footer under them, would weld them into one block.
    rows = _components(beside)
    forks = np.array([len(set(rows[under].tolist())) > 1 for under in above])
    joins = np.array([len(set(rows[over].tolist())) > 1 for over in above.T])
    labels = _components(beside | (above & ~forks[:, None] & ~joins))
    return [np.flatnonzero(labels == label) for label in sorted(set(labels.tolist()))]


def _components(linked: np.ndarray) -> np.ndarray:
    """Label each node of a graph with the first that it is joined to. SciPy is slow on so few."""
    labels = np.arange(len(linked))
    for one, other in np.argwhere(linked).tolist():
        first, second = sorted((labels[one], labels[other]))
        if first != second:
            labels[labels == second] = first
    return labels


def _order_block(block: np.ndarray, quads: np.ndarray) -> list[int]:
    """Order a block's line indices by row from the top, and from left to right within a row."""
    x, y = _rotate_level(quads[block]).mean(axis=1).T
    heights = _heights(quads[block])
    rows: list[list[int]] = []
    for line in np.argsort(y):
        if rows and y[line] - y[rows[-1][0]] < 0.5 * min(heights[line], heights[rows[-1][0]]):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [int(block[line]) for row in rows for line in sorted(row, key=lambda line: x[line])]


class _Borders:
    """Finds straight edges that run across the picture: gutters, frames and seams between panels."""

    def __init__(self, image: Image.Image) -> None:
        self.extent = np.array([0.0, 0.0, *image.size])
        self._scale = _MAP_SIDE / np.array([*image.size, *image.size])
        self._image = image

    @cached_property
    def _edges(self) -> dict[int, np.ndarray]:
        """For each axis, a small map of where the colour changes sharply along it."""
        small = resize(rgbx_pixels(self._image), _MAP_SIDE, _MAP_SIDE)
        return {
            _X: row_contrast(cv2.transpose(small), 1) > _BORDER_CONTRAST,
            _Y: row_contrast(small, 1) > _BORDER_CONTRAST,
        }

    def crosses(self, gap: np.ndarray, axis: int) -> bool:
        """Say whether a straight edge runs the length of a gap between blocks."""
        span = (gap * self._scale).clip(0).astype(int)
        edges = self._edges[axis][span[axis] : span[axis + 2], span[1 - axis] : span[3 - axis]]
        return edges.size > 0 and edges.mean(axis=1).max() > _BORDER_COVERAGE


def _xy_cut(boxes: np.ndarray, borders: _Borders) -> list[int]:
    """Order boxes by recursive XY-cut, cutting first at a gap that holds a border. Give their indices."""
    ordered: list[int] = []
    pending = [(np.arange(len(boxes)), borders.extent)]
    while pending:
        members, region = pending.pop()
        gaps = [(axis, gap) for axis in (_Y, _X) for gap in _gaps(boxes[members], region, axis)]
        if not gaps:
            ordered += sorted(members, key=lambda block: boxes[block, _Y])
            continue
        bordered = ((axis, gap) for axis, gap in gaps if len(gaps) > 1 and borders.crosses(gap, axis))
        axis, gap = next(bordered, gaps[0])
        before, after = region.copy(), region.copy()
        before[axis + 2] = after[axis] = (gap[axis] + gap[axis + 2]) / 2
        is_before = boxes[members, axis] < gap[axis + 2]
        pending += [(members[~is_before], after), (members[is_before], before)]
    return ordered


def _gaps(boxes: np.ndarray, region: np.ndarray, axis: int) -> list[np.ndarray]:
    """Give the empty strips between boxes that run right across the region, as boxes."""
    boxes = boxes[np.argsort(boxes[:, axis])]
    reach, starts = np.maximum.accumulate(boxes[:-1, axis + 2]), boxes[1:, axis]
    strips = np.tile(region, (len(starts), 1))
    strips[:, axis], strips[:, axis + 2] = reach, starts
    return list(strips[starts > reach])


def is_column(line: Line) -> bool:
    """Say whether a line is one word whose letters are stacked vertically."""
    word = line[0]
    left, top, right, bottom = word.box
    is_tall = bottom - top > 1.5 * (right - left) and word.height > word.length
    return is_tall and len(line) == 1 and len(word.text) > 1


def stacked_letter_runs(lines: Sequence[Line]) -> list[list[Line]]:
    """Find runs of narrow lines that stand one above another, as the letters of a loose column do."""
    runs: list[list[Line]] = []
    for piece in sorted(filter(_is_narrow, lines), key=lambda line: bounds(line)[1]):
        if run := next((run for run in runs if _is_stacked_below(run[-1], piece)), None):
            run.append(piece)
        else:
            runs.append([piece])
    return [run for run in runs if len(run) > 1]


def _is_narrow(line: Line) -> bool:
    """Say whether a line's box is about as narrow as a single letter."""
    left, top, right, bottom = bounds(line)
    return right - left < 1.3 * (bottom - top)


def _is_stacked_below(upper: Line, lower: Line) -> bool:
    """Say whether `lower` is centred under `upper`, and near enough to be in the same column."""
    above, below = bounds(upper), bounds(lower)
    width = max(above[2] - above[0], below[2] - below[0])
    offset = abs(above[0] + above[2] - below[0] - below[2]) / 2
    return offset < width / 2 and below[1] - above[3] < 4 * width
