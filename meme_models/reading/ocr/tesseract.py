"""Tesseract, the engine of both papers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pytesseract
from PIL import Image

from meme_models.reading.ocr import EngineMissing
from meme_models.reading.ocr.budget import OcrBudget
from meme_models.reading.words import Line, Word, corners_of


class TesseractEngine:
    legible_from = 0.3

    def __init__(self) -> None:
        try:
            pytesseract.get_tesseract_version()
        except pytesseract.TesseractNotFoundError as error:
            raise EngineMissing(
                "Tesseract is not installed. Get it with `sudo apt-get install tesseract-ocr` "
                "(Debian, Ubuntu) or `brew install tesseract` (macOS)."
            ) from error

    def read(self, frames: Iterable[Image.Image], budget: OcrBudget) -> Iterator[list[Line]]:
        for frame in frames:
            yield self._read(frame) if budget.try_spend_on_frame() else []

    def _read(self, image: Image.Image) -> list[Line]:
        found = pytesseract.image_to_data(image, output_type=pytesseract.Output.DICT)
        lines = defaultdict(list)
        for at, text in enumerate(found.get("text", ())):
            if text := "".join(str(text).split()):
                left, top = found["left"][at], found["top"][at]
                right, bottom = left + found["width"][at], top + found["height"][at]
                corners = corners_of([(left, top), (right, top), (right, bottom), (left, bottom)])
                line = found["block_num"][at], found["par_num"][at], found["line_num"][at]
                lines[line].append(Word(text, corners, max(found["conf"][at], 0) / 100))
        return [tuple(words) for words in lines.values()]
