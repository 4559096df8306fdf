"""The two filters that Memes in the Wild puts before OCR, and its measure of a caption.

Heavy imports wait, so that `--help` can list the filters.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from meme_models.common.errors import UsageError

if TYPE_CHECKING:
    from PIL import Image

FILTERS = {
    "none": "No filter",
    "fb": "FB filter",
    "pin": "Pin filter",
}
# The paper gives no value. This keeps white lettering that JPEG has dulled a little.
FB_THRESHOLD = 240


def apply_filter(image: Image.Image, name: str, threshold: int | None = None) -> Image.Image:
    """Binarise a picture with the named filter. `threshold` is a grey level that replaces the filter's own.

    `fb` is grey, a fixed threshold, closing, invert. `pin` is grey, then Otsu's threshold.
    """
    import cv2
    import numpy as np
    from PIL import Image

    if name not in FILTERS:
        raise UsageError(f"There is no filter '{name}'. Choose from: {', '.join(FILTERS)}.")
    if threshold is not None and not 0 <= threshold <= 255:
        raise UsageError(f"A filter's threshold is a grey level from 0 to 255, not {threshold}.")
    if name == "none":
        return image
    grey = np.asarray(image.convert("L"))
    if name == "fb":
        white = cv2.threshold(grey, FB_THRESHOLD if threshold is None else threshold, 255, cv2.THRESH_BINARY)
        # The second pass mirrors the first: an even kernel would otherwise shift the picture by a pixel.
        kernel = np.ones((2, 2), np.uint8)
        filtered = cv2.bitwise_not(cv2.erode(cv2.dilate(white[1], kernel), kernel, anchor=(0, 0)))
    else:
        method = cv2.THRESH_OTSU if threshold is None else cv2.THRESH_BINARY
        filtered = cv2.threshold(grey, threshold or 0, 255, method)[1]
    return Image.fromarray(filtered).convert("RGB")


def caption_cosine(read: str, true: str) -> float:
    """Give the TF-IDF cosine of a read caption and the true one, ignoring case and punctuation."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    pair = [re.sub(r"[^\w\s]", "", caption.lower()) for caption in (read, true)]
    if not all(caption.split() for caption in pair):
        return float(pair[0].split() == pair[1].split())
    vectors = TfidfVectorizer(token_pattern=r"\S+").fit_transform(pair)
    return float((vectors[0] @ vectors[1].T)[0, 0])
