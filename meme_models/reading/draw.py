"""Draw a known caption on a picture, to measure how a model does from pixels alone."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageStat

from meme_models.reading.words import Word

Style = Literal["macro", "banner", "card"]
MEME_FONT = Path(__file__).parent / "font" / "Anton.ttf"
_WIDTH = 600
_MARGIN = 16


def draw_caption(template: Image.Image, text: str, style: Style = "macro") -> Image.Image:
    """`macro` is outlined capitals at the top and bottom.

    `banner` is plain type on a strip above, and `card` is plain type in the middle of a plain ground.
    """
    picture = template.convert("RGB").resize((_WIDTH, round(template.height * _WIDTH / template.width)))
    return {"macro": _macro, "banner": _banner, "card": _card}[style](picture, text.split())


def _macro(picture: Image.Image, words: list[str]) -> Image.Image:
    for size in range(46, 8, -4):
        font = ImageFont.truetype(MEME_FONT, size)
        lines = _wrapped([word.upper() for word in words], font)
        step = round(size * 1.2)
        if len(lines) * step < 0.7 * picture.height:
            break
    pen = ImageDraw.Draw(picture)
    for at, line in enumerate(lines):
        on_top = at < len(lines) / 2
        y = _MARGIN + at * step if on_top else picture.height - _MARGIN - (len(lines) - at) * step
        pen.text((_WIDTH / 2, y + step / 2), line, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return picture


def _banner(picture: Image.Image, words: list[str]) -> Image.Image:
    font, step = ImageFont.load_default(30), 38
    lines = _wrapped(words, font)
    strip = len(lines) * step + 2 * _MARGIN
    meme = Image.new("RGB", (_WIDTH, strip + picture.height), "white")
    meme.paste(picture, (0, strip))
    pen = ImageDraw.Draw(meme)
    for at, line in enumerate(lines):
        pen.text((_MARGIN, _MARGIN + at * step), line, "black", font)
    return meme


def _card(picture: Image.Image, words: list[str]) -> Image.Image:
    font = ImageFont.load_default(44 if len(words) < 12 else 32)
    ink = "black" if ImageStat.Stat(picture.convert("L")).mean[0] > 110 else "white"
    middle = picture.width / 2, picture.height / 2
    ImageDraw.Draw(picture).multiline_text(
        middle, "\n".join(_wrapped(words, font)), ink, font, "mm", align="center"
    )
    return picture


def _wrapped(words: list[str], font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> list[str]:
    lines: list[str] = []
    for word in words:
        if lines and font.getlength(f"{lines[-1]} {word}") <= _WIDTH - 2 * _MARGIN:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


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
