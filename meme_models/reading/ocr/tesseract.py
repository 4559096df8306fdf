"""Tesseract, the engine of both papers."""

from collections import defaultdict
from collections.abc import Sequence

import pytesseract

from meme_models.reading.ocr import EngineMissing
from meme_models.reading.ocr.batching import OcrFrame
from meme_models.reading.words import Line, Word, box_corners
from meme_models.runtime.threads import parallel_map


class TesseractEngine:
    min_confidence = 0.3

    def __init__(self) -> None:
        try:
            pytesseract.get_tesseract_version()
        except pytesseract.TesseractNotFoundError as error:
            raise EngineMissing(
                "Tesseract is not installed. Get it with `sudo apt-get install tesseract-ocr` "
                "(Debian, Ubuntu) or `brew install tesseract` (macOS)."
            ) from error

    def read(self, frames: Sequence[OcrFrame]) -> list[list[Line]]:
        """Read the frames side by side, each in a Tesseract process."""
        return parallel_map(self._read, frames)

    def _read(self, frame: OcrFrame) -> list[Line]:
        """Run Tesseract on one frame, and group its words into lines."""
        if not frame.budget.try_spend_on_frame():
            return []
        found = pytesseract.image_to_data(frame.image, output_type=pytesseract.Output.DICT)
        lines = defaultdict(list)
        for index, text in enumerate(found.get("text", ())):
            if text := "".join(str(text).split()):
                left, top = found["left"][index], found["top"][index]
                corners = box_corners((left, top, left + found["width"][index], top + found["height"][index]))
                line = found["block_num"][index], found["par_num"][index], found["line_num"][index]
                lines[line].append(Word(text, corners, max(found["conf"][index], 0) / 100))
        return [tuple(words) for words in lines.values()]
