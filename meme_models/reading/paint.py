"""Paint words out of a picture, so that a picture encoder cannot read them."""

from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image

from meme_models.reading.words import Word


def paint_out(image: Image.Image, words: Iterable[Word], size: tuple[int, int] | None = None) -> Image.Image:
    """Fill each word's box from its surroundings. With `size`, the picture is resized first."""
    small = image.resize(size, Image.Resampling.BICUBIC) if size else image
    scale = np.array(small.size) / np.array(image.size)
    mask: np.ndarray = np.zeros((small.height, small.width), np.uint8)
    for word in words:
        cv2.fillConvexPoly(mask, np.rint(np.array(word.corners) * scale).astype(np.int32), 1)
    if not mask.any():
        return small
    # Outlines and shadows reach past the box, and would be smeared across the fill.
    mask = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    if mask.all():
        return small.resize((1, 1), Image.Resampling.BOX).resize(small.size)
    return Image.fromarray(cv2.inpaint(np.asarray(small), mask, 2, cv2.INPAINT_TELEA))
