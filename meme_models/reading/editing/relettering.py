"""Redraw a meme's text to match an edited caption, for a model that reads pixels. No person sees it."""

from collections.abc import Sequence
from dataclasses import replace

from PIL import Image, ImageDraw

from meme_models.reading.draw import draw_caption, font_for, load_font, paint_out
from meme_models.reading.language.detection import spelling_language
from meme_models.reading.language.respelling import plain_spelling
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage, Word

# Painting out takes time with the area, and no encoder is shown as much as this.
_PAINTED_SIDE = 448
_TALLEST_LETTER = 0.15


def with_words_replaced(read: Meme, changed: Meme) -> Meme:
    """Paint out the words that an edit removed, and draw each replacement in the box that it took."""
    before, after = (
        {(word.text.casefold(), word.corners, word.frame): word for word in meme.reading.words}
        for meme in (read, changed)
    )
    gone = [word for key, word in before.items() if key not in after]
    new = [word for key, word in after.items() if key not in before and word.length]
    frames = {index: _redraw_words(frame, index, gone, new) for index, frame in read.frames.items()}
    return replace(changed, frames=frames)


def with_new_lettering(read: Meme, changed: Meme) -> Meme:
    """Paint out the lettering wherever the new caption is judged, and draw the caption there as a macro."""
    text, frames = changed.reading.text, dict(changed.frames)
    caption = plain_spelling(text, spelling_language(text))
    for passage in changed.reading.passages:
        if passage.lines and passage.frame is not None:
            frames[passage.frame] = draw_caption(picture_without_text(read, passage), caption)
    passages = tuple(replace(one, region=None) for one in changed.reading.passages)
    return replace(changed, frames=frames, reading=replace(changed.reading, passages=passages))


def picture_without_text(meme: Meme, passage: Passage, width: int = _PAINTED_SIDE) -> Image.Image:
    """Give a passage's picture with its text painted out, resized to a shape that can hold a caption."""
    image, lettering = meme.shown(passage)
    height = round(width * min(max(image.height / image.width, 0.5), 2))
    return paint_out(image, real_lettering(image, lettering), (width, height))


def real_lettering(image: Image.Image, words: Sequence[Word]) -> list[Word]:
    """Leave out any word that is one huge letter, as a face or a symbol is often read."""
    return [word for word in words if len(word.text) > 1 or word.height < _TALLEST_LETTER * image.height]


def _redraw_words(frame: Image.Image, index: int, gone: Sequence[Word], new: Sequence[Word]) -> Image.Image:
    """On the frame of this index, paint out the `gone` words and draw the `new` ones in their boxes."""
    if not (here := [word for word in gone if word.frame == index]):
        return frame
    painted = paint_out(frame, here)
    pen = ImageDraw.Draw(painted)
    for word in (word for word in new if word.frame == index):
        left, top, right, bottom = word.box
        file = font_for(word.text, "macro")
        fitting = 100 * (right - left) / max(1, load_font(file, 100).getlength(word.text))
        font = load_font(file, max(6, min(0.7 * (bottom - top), fitting)))
        middle = (left + right) / 2, (top + bottom) / 2
        pen.text(middle, word.text, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return painted
