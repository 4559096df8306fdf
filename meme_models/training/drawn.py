"""Test sentences as memes. They exist in memory only, for a model to read and be measured on."""

import io
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from meme_models.reading.decode import decode
from meme_models.reading.draw import Style, draw_caption
from meme_models.training.examples import Example

_STYLES: tuple[Style, ...] = ("macro", "banner")


def drawn_on(sentences: Sequence[tuple[str, int]], templates: Sequence[Path], seed: int = 0) -> list[Example]:
    """Each sentence on a template and in a style drawn by lot."""
    rng = random.Random(seed)
    return [
        Example(
            f"sentence {at}", partial(_jpeg, rng.choice(templates), text, rng.choice(_STYLES)), label, text
        )
        for at, (text, label) in enumerate(sentences, 1)
    ]


def _jpeg(template: Path, text: str, style: Style) -> bytes:
    file = io.BytesIO()
    draw_caption(decode(template).image, text, style).save(file, "JPEG", quality=85)
    return file.getvalue()
