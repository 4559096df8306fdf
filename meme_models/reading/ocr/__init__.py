"""OCR engines behind one contract. To add one, write its file and list it in `ENGINES`."""

from __future__ import annotations

import importlib
import threading
from functools import cache
from typing import TYPE_CHECKING, Protocol

from meme_models.common.errors import MemeModelsError, UsageError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from meme_models.reading.ocr.batching import OcrFrame
    from meme_models.reading.words import Line

DEFAULT_ENGINE = "rapidocr"
# name: (module, class)
ENGINES = {
    "rapidocr": ("rapid", "RapidEngine"),
    "easyocr": ("easy", "EasyEngine"),
    "tesseract": ("tesseract", "TesseractEngine"),
}

_loading = threading.Lock()


class Engine(Protocol):
    """What an OCR engine must provide."""

    # A line whose mean confidence is under this is illegible. Each engine has its own scale.
    min_confidence: float

    def read(self, frames: Sequence[OcrFrame]) -> list[list[Line]]:
        """Give every line on each frame, legible or not, in any order.

        Each frame is from a different meme. It must be safe to call from several threads.
        """


class EngineMissing(MemeModelsError):
    """The engine is not installed; the message says how to get it."""


def load_engine(name: str) -> Engine:
    """Give the OCR engine of this name, loading it on first use. Raises `EngineMissing`."""
    if name not in ENGINES:
        raise UsageError(f"There is no OCR engine '{name}'. Choose from: {', '.join(ENGINES)}.")
    with _loading:
        return _load(name)


@cache
def _load(name: str) -> Engine:
    """Import and construct an engine, once."""
    module, engine = ENGINES[name]
    try:
        return getattr(importlib.import_module(f"{__name__}.{module}"), engine)()
    except ModuleNotFoundError as error:
        raise EngineMissing(f"{name} is not installed. Get it with: pip install {error.name}") from error
