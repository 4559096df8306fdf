"""Compare OCR engines and filters, and what JPEG quality and size do to them, by the paper's cosine."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytesseract
from PIL import Image, ImageOps

from meme_models.common.errors import UsageError
from meme_models.datasets.examples import Example
from meme_models.datasets.features import captions_of
from meme_models.evaluation import metrics
from meme_models.reading.layout.order import reading_order
from meme_models.reading.ocr import DEFAULT_ENGINE, ENGINES, EngineMissing, load_engine
from meme_models.reading.ocr.filters import FILTERS, apply_filter, caption_cosine
from meme_models.reading.words import Word, corners_of
from meme_models.study.blocks import Block, Table, line_plot
from meme_models.study.inputs import Figures, Skipped, Study, has_captions, held_out_examples

SAMPLE = 30
_MAX_MEMES = 200
_FB_THRESHOLDS = (180, 210, 240)
_QUALITIES = (5, 15, 40, 85)
_SIDES = (160, 240, 360, 720)
_EAST = "EAST, then tesseract"
_EAST_SIDE = 320
_EAST_MEAN_COLOUR = (123.68, 116.78, 103.94)
_ONE_LINE = "--psm 7"
# EasyOCR is left out of the sweeps: it takes ten times as long as these.
_QUICK_ENGINES = (DEFAULT_ENGINE, "tesseract")

Reader = Callable[[Sequence[Example]], list[str]]


def installed_engines() -> dict[str, str | None]:
    """Map each OCR engine's name to the reason that it cannot run, or to None if it can."""
    found: dict[str, str | None] = dict.fromkeys(ENGINES)
    for engine in ENGINES:
        try:
            load_engine(engine)
        except EngineMissing as error:
            found[engine] = str(error)
    return found


def run(study: Study) -> Figures:
    """Measure how well each engine reads the true captions: plain, filtered, recompressed and shrunk."""
    tuning = study.sample([one for one in study.data.splits["train"] if one.text], SAMPLE)
    memes = study.sample([one for one in held_out_examples(study.data) if one.text], _MAX_MEMES)
    if not (has_captions(study.data.examples) and tuning and memes):
        raise Skipped(f"{study.data.name} has no true captions to compare with.")
    readers, not_run = _load_readers(study)
    quick = [engine for engine in _QUICK_ENGINES if engine in readers]
    tuned = {at: _mean_cosine(readers[quick[-1]], _filtered(tuning, "fb", at)) for at in _FB_THRESHOLDS}
    threshold = max(tuned, key=lambda level: tuned[level]["value"])
    few = memes[:SAMPLE]
    filtered = {"none": few, "fb": _filtered(few, "fb", threshold), "pin": _filtered(few, "pin", None)}

    def sweep(versions: dict[int, list[Example]]) -> Figures:
        return {one: [[x, _mean_cosine(readers[one], got)] for x, got in versions.items()] for one in quick}

    return {
        "memes": len(memes),
        "sample": len(few),
        "fb_threshold": threshold,
        "tuned_with": quick[-1],
        "not_run": not_run,
        "engines": {engine: _mean_cosine(read, memes) for engine, read in readers.items()},
        "filters": {
            engine: {name: _mean_cosine(read, filtered[name]) for name in FILTERS}
            for engine, read in readers.items()
        },
        "quality": sweep({level: _transformed(few, lambda image: image, level) for level in _QUALITIES}),
        "size": sweep({side: _transformed(few, partial(_shrunk, side=side)) for side in _SIDES}),
    }


def _load_readers(study: Study) -> tuple[dict[str, Reader], dict[str, str]]:
    """Return a caption reader for each OCR engine that can run, and the reason for each that cannot."""
    not_run = {engine: reason for engine, reason in installed_engines().items() if reason}
    readers: dict[str, Reader] = {one: partial(captions_of, ocr=one) for one in ENGINES if one not in not_run}
    if not study.east_weights:
        not_run[_EAST] = "No weights were given with --east-weights."
    elif "tesseract" in not_run:
        not_run[_EAST] = not_run["tesseract"]
    else:
        east = East(study.east_weights)
        readers[_EAST] = lambda examples: [east.caption(example.picture().image) for example in examples]
    return readers, not_run


def _mean_cosine(read: Reader, examples: Sequence[Example]) -> metrics.Estimate:
    """Read the memes, and estimate the mean cosine similarity of what was read to the true captions."""
    pairs = zip(read(examples), examples, strict=True)
    return metrics.mean([caption_cosine(text, one.text or "") for text, one in pairs])


def _filtered(examples: Sequence[Example], name: str, threshold: int | None) -> list[Example]:
    """Copy the examples with one of the paper's pre-OCR filters applied to their pictures."""
    return _transformed(examples, partial(apply_filter, name=name, threshold=threshold))


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    """Shrink a picture so that its longer side is at most `side`."""
    return ImageOps.contain(image, (side, side)) if max(image.size) > side else image


def _transformed(
    examples: Sequence[Example], change: Callable[[Image.Image], Image.Image], quality: int | None = None
) -> list[Example]:
    """Copy the examples with their pictures changed, and saved as JPEG of `quality` or else as PNG."""

    def content(example: Example) -> bytes:
        file = io.BytesIO()
        change(example.picture().image).save(file, "JPEG" if quality else "PNG", quality=quality)
        return file.getvalue()

    return [replace(example, content=partial(content, example)) for example in examples]


def section(figures: Figures) -> list[Block]:
    """Build the report's table and plots of OCR accuracy."""

    def sweep(key: str, caption: str, x_name: str) -> Block:
        curves = {
            engine: ([x for x, _ in got], [y["value"] for _, y in got])
            for engine, got in figures[key].items()
        }
        return line_plot(caption, {"": curves}, x_name, "Mean caption cosine", marked=True)

    rows = [
        [engine, *map(metrics.format_estimate, [whole, *figures["filters"][engine].values()])]
        for engine, whole in figures["engines"].items()
    ]
    return [
        "The measure is the cosine between TF-IDF vectors of the read and the true caption. The FB "
        f"filter's threshold, {figures['fb_threshold']}, was tuned with {figures['tuned_with']} on up to "
        f"{SAMPLE} training memes; the Pin filter finds its own. Mistakes in the set's captions count "
        "against every engine.",
        Table(
            f"Mean caption cosine; the filters are compared on {figures['sample']} of the memes",
            ["Engine", f"All {figures['memes']} memes", *FILTERS.values()],
            rows,
        ),
        *(f"Not run: {engine}. {reason}" for engine, reason in figures["not_run"].items()),
        sweep("quality", "Saved again as JPEG", "JPEG quality"),
        sweep("size", "Made smaller", "Longest side, at most (pixels)"),
    ]


class East:
    """The paper's third OCR engine: EAST (Zhou et al., 2017) finds boxes, and Tesseract reads each."""

    def __init__(self, weights: Path) -> None:
        try:
            self.detector = cv2.dnn.TextDetectionModel_EAST(str(weights))
        except cv2.error as error:
            raise UsageError(f"OpenCV cannot load {weights} as EAST weights: {error.err}") from error
        self.detector.setConfidenceThreshold(0.5).setNMSThreshold(0.4)
        self.detector.setInputParams(1.0, (_EAST_SIDE, _EAST_SIDE), _EAST_MEAN_COLOUR)

    def caption(self, image: Image.Image) -> str:
        """Read a picture's text, in reading order."""
        lines = []
        for from_bottom_left in self.detector.detect(np.asarray(image))[0]:
            corners = corners_of(np.roll(from_bottom_left, -1, axis=0))
            left, top, right, bottom = Word("", corners, 1).box
            margin = 0.15 * (bottom - top)
            crop = image.crop((left - margin, top - margin, right + margin, bottom + margin))
            if text := pytesseract.image_to_string(crop, config=_ONE_LINE).strip():
                lines.append((Word(text, corners, 1),))
        return " ".join(word.text for line in reading_order(lines, image) for word in line)
