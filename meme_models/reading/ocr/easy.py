"""EasyOCR, the best engine on Pinterest memes in Memes in the Wild."""

import contextlib
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from urllib.error import ContentTooShortError, HTTPError, URLError
from zipfile import BadZipFile

import easyocr
import numpy as np
import torch

from meme_models.common.settings import settings
from meme_models.reading.ocr import DEFAULT_ENGINE, EngineMissing
from meme_models.reading.ocr.batching import OcrFrame
from meme_models.reading.words import Line, corners_of, line_from_text
from meme_models.runtime.gpu import gpu, uses_gpu
from meme_models.runtime.threads import cores

_WEIGHTS = ("craft_mlt_25k.pth", "english_g2.pth")


@uses_gpu
def open_reader(quantize: bool = True) -> easyocr.Reader:
    """Load EasyOCR's English reader, downloading its weights if allowed. Raises `EngineMissing`."""
    given = settings().easyocr_dir
    folder = given or settings().home / "easyocr"
    try:
        # EasyOCR prints its download's progress to stdout, which is for data.
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return easyocr.Reader(
                ["en"],
                gpu=gpu() or False,
                model_storage_directory=str(folder),
                user_network_directory=str(settings().home / "easyocr"),
                download_enabled=given is None,
                quantize=quantize,
                verbose=False,
            )
    # EasyOCR checks a download with `assert`.
    except (OSError, HTTPException, BadZipFile, KeyError, AssertionError) as error:
        cause = _describe_failure(error, folder, given is None)
        raise EngineMissing(
            f"EasyOCR has no weights: {cause}. Get {' and '.join(_WEIGHTS)} "
            "from https://github.com/JaidedAI/EasyOCR/releases, and set MEME_MODELS_EASYOCR_DIR to their "
            f"folder. Or use {DEFAULT_ENGINE}, which needs no download."
        ) from error


def _describe_failure(error: Exception, folder: Path, downloads: bool) -> str:
    """Say, for an error message, why EasyOCR's weights could not be loaded."""
    if isinstance(error, HTTPError):
        return f"their download from GitHub was refused, with status {error.code}"
    if isinstance(error, ContentTooShortError) or not isinstance(error, OSError):
        return "their download was cut off or damaged"
    if isinstance(error, URLError | ConnectionError | TimeoutError):
        return "it downloads them from GitHub on first use, and GitHub could not be reached"
    if not downloads and isinstance(error, FileNotFoundError):
        missing = [name for name in _WEIGHTS if not (folder / name).is_file()]
        return f"{folder} lacks {' and '.join(missing)}" if missing else f"those in {folder} are damaged"
    return f"{error.filename or folder} cannot be used ({error.strerror or error})"


class EasyEngine:
    min_confidence = 0.1

    def __init__(self) -> None:
        self._reader = open_reader()
        # It is not safe to share between threads, so it has one of its own, which may use every core.
        self._thread = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(cores(),))

    def read(self, frames: Sequence[OcrFrame]) -> list[list[Line]]:
        """Read the frames one after another, on the engine's own thread."""
        return [
            self._thread.submit(self._read, frame.bgr).result() if frame.budget.try_spend_on_frame() else []
            for frame in frames
        ]

    @uses_gpu
    def _read(self, bgr: np.ndarray) -> list[Line]:
        """Run EasyOCR on one frame, and split its lines into words."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*pin_memory.*")
            # The default canvas would shrink a tall screenshot's text to nothing.
            found = self._reader.readtext(bgr, canvas_size=5120)
        return [
            line_from_text(text, corners_of(box), float(sure)) for box, text, sure in found if text.strip()
        ]
