"""The paper's third engine: EAST (Zhou et al., 2017) through OpenCV, then Tesseract on each box."""

from pathlib import Path

import cv2
import numpy as np
import pytesseract
from PIL import Image

from meme_models.common.errors import UsageError
from meme_models.reading.layout.order import reading_order
from meme_models.reading.words import Word, corners_of

_SIDE = 320
_MEAN_COLOUR = (123.68, 116.78, 103.94)
_ONE_LINE = "--psm 7"


class East:
    def __init__(self, weights: Path) -> None:
        try:
            self.detector = cv2.dnn.TextDetectionModel_EAST(str(weights))
        except cv2.error as error:
            raise UsageError(f"OpenCV cannot load {weights} as EAST weights: {error.err}") from error
        self.detector.setConfidenceThreshold(0.5).setNMSThreshold(0.4)
        self.detector.setInputParams(1.0, (_SIDE, _SIDE), _MEAN_COLOUR)

    def caption(self, image: Image.Image) -> str:
        lines = []
        for from_bottom_left in self.detector.detect(np.asarray(image))[0]:
            corners = corners_of(np.roll(from_bottom_left, -1, axis=0))
            left, top, right, bottom = Word("", corners, 1).box
            margin = 0.15 * (bottom - top)
            crop = image.crop((left - margin, top - margin, right + margin, bottom + margin))
            if text := pytesseract.image_to_string(crop, config=_ONE_LINE).strip():
                lines.append((Word(text, corners, 1),))
        return " ".join(word.text for line in reading_order(lines, image) for word in line)
