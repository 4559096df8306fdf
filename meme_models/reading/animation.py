"""Choose the frames of an animation that are worth reading."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageFilter

from meme_models.reading.colour import to_rgb

MOST_FRAMES_READ = 12
_SAME_WITHIN = 16


def distinct_frames(frames: Iterable[Image.Image]) -> list[int]:
    """The first frame, then each time the one least like those already chosen.

    Even spacing would miss a caption that shows for a moment. Frames are compared by their
    edges, because lettering is nearly all edge.
    """
    edges = np.stack([_edge_map(frame) for frame in frames])
    chosen = [0]
    novelty = np.full(len(edges), np.inf)
    while len(chosen) < MOST_FRAMES_READ:
        change = abs(edges - edges[chosen[-1]])
        novelty = np.minimum(novelty, np.where(change > _SAME_WITHIN, change, 0).sum(axis=(1, 2)))
        if not novelty.any():
            break
        chosen.append(int(novelty.argmax()))
    return sorted(chosen)


def _edge_map(frame: Image.Image) -> np.ndarray:
    grey = to_rgb(frame).convert("L").resize((192, 192), Image.Resampling.BOX)
    return np.asarray(grey.filter(ImageFilter.FIND_EDGES).reduce(4), dtype=np.int16)
