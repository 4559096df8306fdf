"""Build a `Reading` from the lines that OCR found on each frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from rapidfuzz import fuzz

from meme_models.reading.language.handles import is_signature
from meme_models.reading.layout.order import group_into_blocks, reading_order
from meme_models.reading.layout.panels import between_bars
from meme_models.reading.layout.passages import (
    passages_of_animation,
    passages_of_clip,
    passages_of_still,
    scene_thumbnail,
)
from meme_models.reading.layout.slides import joined, merge_frames
from meme_models.reading.layout.turning import upright_turn
from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Line, Passage, Reading, Word, as_one_word, mean_confidence, text_of

_MIN_LONE_LETTER_CONFIDENCE = 0.95
_SAME_LINE_RATIO = 75
# In line heights. Detectors take eyes and buttons for lone letters, and most real memes that hold a blurred
# word or two of small print have it on a label or in a credit.
_MIN_WORD_LENGTH, _MAX_LABEL_LENGTH = 2, 5
# Shares of the picture's longer side. On a thumbnail, small print is a share of the usual side, in pixels.
_MAX_WATERMARK_HEIGHT, _SMALL_PRINT_HEIGHT, _USUAL_SIDE = 0.07, 0.04, 450


class ReadingBuilder:
    """Collects a picture's lines, frame by frame. It keeps the pixels of the first frame alone."""

    def __init__(self, picture: Picture, turn: Image.Transpose | None, min_confidence: float) -> None:
        self._picture, self._turn, self._min_confidence = picture, turn, min_confidence
        self._first_image = picture.image
        # For each frame: every line, the legible lines of the caption in reading order, and a thumbnail.
        self._found: list[list[Line]] = []
        self._ordered: list[list[Line]] = []
        self._thumbnails: list[np.ndarray] = []
        # For each frame of a clip: the passages that it would have as a still.
        self._stills: list[list[Passage]] = []
        self._illegible: list[Word] = []
        self._watermarks: list[str] = []

    def add_frame(self, image: Image.Image, lines: Sequence[Line]) -> None:
        """Sort the next frame's lines into caption, watermarks and illegible print."""
        if not self._found:
            self._first_image = image
        if self._picture.is_animated or self._picture.clip:
            self._thumbnails.append(scene_thumbnail(image))
        found = [tuple(replace(word, frame=len(self._found)) for word in line) for line in lines]
        caption = [line for line in found if not _is_watermark(line, max(image.size))]
        self._found.append(found)
        ordered = reading_order(list(filter(self._is_legible, caption)), image)
        if self._picture.clip:
            ordered, passages = passages_of_still(image, ordered)
            # Bars would take up most of what the picture encoder sees of a phone's clip.
            inner = between_bars(image)
            self._stills.append(
                [one if one.region or one.frame is None else replace(one, region=inner) for one in passages]
            )
        self._ordered.append(ordered)
        self._illegible += (as_one_word(line) for line in caption if not self._is_legible(line))
        marks = reading_order([line for line in found if line not in caption], image)
        for block in group_into_blocks(marks, range(len(marks))):
            self._watermarks.append(" ".join(text_of(marks[index]) for index in block))

    def upright_turn(self) -> Image.Transpose | None:
        """Give the rotation or flip that would set the legible text upright, if it needs one."""
        return upright_turn(line for lines in self._found for line in lines if self._is_legible(line))

    def build(self, ran_out: bool) -> Reading:
        """Merge the frames' lines and divide them into passages. `ran_out` says that OCR stopped early."""
        lines, shown = merge_frames(self._ordered)
        letters = [sum(len(text_of(line)) for line in own if self._is_legible(line)) for own in self._found]
        fullest = letters.index(max(letters))
        is_seen_whole = self._picture.has_every_frame
        if self._picture.clip:
            stills = [
                [
                    replace(one, lines=joined(own[line] for line in one.lines), seconds=seconds)
                    for one in still
                ]
                for still, own, seconds in zip(self._stills, shown, self._picture.times, strict=False)
            ]
            passages, has_every_scene = passages_of_clip(self._thumbnails, stills, fullest, len(lines))
            is_seen_whole &= has_every_scene
        elif self._picture.is_animated:
            passages = passages_of_animation(self._thumbnails, list(map(joined, shown)), fullest, lines)
        else:
            lines, passages = passages_of_still(self._first_image, lines)
        passages += (Passage((), None, aside=watermark) for watermark in dict.fromkeys(self._watermarks))
        return Reading(
            tuple(lines),
            _unread_print(self._illegible, lines, max(self._first_image.size)),
            fullest,
            tuple(word for own in self._found for line in own for word in line),
            tuple(passages),
            self._turn,
            unfinished=ran_out or not is_seen_whole,
            times=self._picture.times if self._picture.clip else (),
        )

    def _is_legible(self, line: Line) -> bool:
        """Say whether a line was read with enough confidence. Shapes are often taken for one letter."""
        least = _MIN_LONE_LETTER_CONFIDENCE if len(text_of(line)) == 1 else self._min_confidence
        return all(word.text for word in line) and mean_confidence(line) >= least


def _is_watermark(line: Line, picture_side: int) -> bool:
    """Say whether a line is only a site's address or a handle, in small print."""
    return line[0].height < _MAX_WATERMARK_HEIGHT * picture_side and is_signature(text_of(line))


def _unread_print(boxes: list[Word], read: list[Line], picture_side: int) -> tuple[Word, ...]:
    """Keep the illegible boxes that may hold words, unless their line was read on another frame."""

    def may_hold_words(box: Word) -> bool:
        is_a_label = read and box.text and box.height < _SMALL_PRINT_HEIGHT * max(picture_side, _USUAL_SIDE)
        return box.length >= (_MAX_LABEL_LENGTH if is_a_label else _MIN_WORD_LENGTH) * box.height > 0

    def is_read_elsewhere(box: Word) -> bool:
        others = (text_of(line) for line in read if line[0].frame != box.frame)
        return len(box.text) > 3 and any(
            fuzz.partial_ratio(box.text, text) >= _SAME_LINE_RATIO
            for text in others
            if len(text) >= len(box.text) - 2
        )

    return tuple(box for box in boxes if may_hold_words(box) and not is_read_elsewhere(box))
