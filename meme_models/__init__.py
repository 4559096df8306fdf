"""Score memes for hate: `meme_models.load().score("meme.jpg")`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Collection
    from pathlib import Path

    from meme_models.explaining.explanation import Explanation
    from meme_models.explaining.ocr import OcrRow
    from meme_models.reading.decode import Source
    from meme_models.scoring.scorer import Scorer


def load(model: str | Path = "fusion", ocr: str = "rapidocr", threshold: float | None = None) -> Scorer:
    """A scorer for a shipped model's name or a trained model's folder. Encoders download on first use."""
    from meme_models.scoring.model import load_model
    from meme_models.scoring.scorer import Scorer

    return Scorer(load_model(model), ocr, threshold)


def explain(
    image: Source, text: str | None = None, scorer: Scorer | None = None, struck: Collection[int] = ()
) -> Explanation:
    """Why a meme gets its score, from `scorer` or the default. `struck` are places of words to take out."""
    from meme_models.explaining.explanation import Explanation
    from meme_models.reading.meme import read_meme

    scorer = scorer or load()
    return Explanation(scorer, read_meme(image, scorer.ocr), text, struck)


def ocr(image: Source, engine: str = "rapidocr", filter: str = "none") -> OcrRow:
    """A meme's words in reading order, with their boxes and confidences."""
    from meme_models.explaining.ocr import ocr_row

    return ocr_row(image, engine, filter)
