"""Draw a caption on a picture, or paint words out of one."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageStat

from meme_models.reading.words import Word

Style = Literal["macro", "banner", "card"]
MEME_FONT = Path(__file__).parent / "font" / "Anton.ttf"
_ACCENTED_FONT = MEME_FONT.with_name("DejaVuSans.ttf")
# The letters that Pillow's own font lacks, and those that Anton lacks too.
_ACCENTED, _PAST_LATIN_1 = re.compile("[\u00a1\u00bf-\u017f]"), re.compile("[\u0100-\u0151\u0154-\u017f]")
_WIDTH = 600
_MARGIN = 16


def draw_caption(
    template: Image.Image, text: str, style: Style = "macro", font: Path | None = None
) -> Image.Image:
    """Draw a caption on a copy of a picture, resized to 600 pixels wide.

    `macro` is outlined capitals at the top and bottom, `banner` is plain type on a strip above, and `card` is
    plain type in the middle of a plain background. A script other than Latin needs a `font`.
    """
    rgb = template if template.mode == "RGB" else template.convert("RGB")
    picture = rgb.resize((_WIDTH, round(template.height * _WIDTH / template.width)))
    draw = {"macro": _draw_macro, "banner": _draw_banner, "card": _draw_card}[style]
    return draw(picture, text.split(), font or font_for(text, style))


def font_for(text: str, style: Style) -> Path | None:
    """Choose a style's font, or another if that lacks the text's accents. None stands for Pillow's own."""
    if style == "macro":
        return _ACCENTED_FONT if _PAST_LATIN_1.search(text) else MEME_FONT
    return _ACCENTED_FONT if _ACCENTED.search(text) else None


def load_font(file: Path | None, size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)


def _draw_macro(picture: Image.Image, words: list[str], file: Path | None) -> Image.Image:
    """Draw outlined capitals at the top and bottom, in the largest size that fits."""
    for size in range(46, 8, -4):
        font = load_font(file, size)
        lines = _wrap_words([word.upper() for word in words], font)
        step = round(size * 1.2)
        if len(lines) * step < 0.7 * picture.height:
            break
    pen = ImageDraw.Draw(picture)
    for index, line in enumerate(lines):
        on_top = index < len(lines) / 2
        y = _MARGIN + index * step if on_top else picture.height - _MARGIN - (len(lines) - index) * step
        pen.text((_WIDTH / 2, y + step / 2), line, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return picture


def _draw_banner(picture: Image.Image, words: list[str], file: Path | None) -> Image.Image:
    """Add a white strip above the picture, with the words in black."""
    font, step = load_font(file, 30), 38
    lines = _wrap_words(words, font)
    strip = len(lines) * step + 2 * _MARGIN
    meme = Image.new("RGB", (_WIDTH, strip + picture.height), "white")
    meme.paste(picture, (0, strip))
    pen = ImageDraw.Draw(meme)
    for index, line in enumerate(lines):
        pen.text((_MARGIN, _MARGIN + index * step), line, "black", font)
    return meme


def _draw_card(picture: Image.Image, words: list[str], file: Path | None) -> Image.Image:
    """Draw the words in the middle, in black on a light picture and white on a dark one."""
    font = load_font(file, 44 if len(words) < 12 else 32)
    ink = "black" if ImageStat.Stat(picture.convert("L")).mean[0] > 110 else "white"
    middle = picture.width / 2, picture.height / 2
    ImageDraw.Draw(picture).multiline_text(
        middle, "\n".join(_wrap_words(words, font)), ink, font, "mm", align="center"
    )
    return picture


def _wrap_words(words: list[str], font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> list[str]:
    """Break words into lines that fit the picture's width."""
    lines: list[str] = []
    for word in words:
        if lines and font.getlength(f"{lines[-1]} {word}") <= _WIDTH - 2 * _MARGIN:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def lettering_mask(picture_size: tuple[int, int], words: Iterable[Word], size: tuple[int, int]) -> np.ndarray:
    """Mark the words' boxes with ones, on a picture that is resized to `size`."""
    scale = np.array(size) / np.array(picture_size)
    mask = np.zeros(size[::-1], np.uint8)
    for word in words:
        cv2.fillConvexPoly(mask, np.rint(np.array(word.corners) * scale).astype(np.int32), 1)
    # Outlines and shadows reach past the box.
    return cv2.dilate(mask, np.ones((5, 5), np.uint8))


def paint_out(image: Image.Image, words: Iterable[Word], size: tuple[int, int] | None = None) -> Image.Image:
    """Erase words from a picture by inpainting their boxes. With `size`, it is resized first."""
    small = image.resize(size, Image.Resampling.BICUBIC) if size else image
    mask = lettering_mask(image.size, words, small.size)
    if not mask.any():
        return small
    if mask.all():
        return small.resize((1, 1), Image.Resampling.BOX).resize(small.size)
    return Image.fromarray(cv2.inpaint(np.asarray(small), mask, 2, cv2.INPAINT_TELEA))
