"""Edit a meme's reading: replace its caption with a typed one, or remove words."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import count

from rapidfuzz.distance import LCSseq

from meme_models.reading.draw import paint_out
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage, Reading, Word, corners_of

_WORD_WITHOUT_A_BOX = Word("", corners_of([(0, 0)] * 4), 1.0)
# The share of typed words that were also read, from which a caption is a correction and not another one.
_MIN_CORRECTION_SHARE = 0.7


def with_typed_caption(meme: Meme, text: str | None) -> Meme:
    """Give the meme with `text` as its caption, or unchanged if `text` is None."""
    return meme if text is None else replace(meme, reading=retype_reading(meme.reading, text), typed=text)


def is_correction(reading: Reading, text: str) -> bool:
    """Say whether `text` is mostly the words that were read, and not another caption."""
    kept = sum(stop - start for change, start, stop, _, _ in _diff_words(reading, text) if change == "equal")
    return kept >= _MIN_CORRECTION_SHARE * len(text.split())


def _diff_words(reading: Reading, text: str) -> Sequence[tuple[str, int, int, int, int]]:
    """Give difflib's opcodes from the words of `text` to those that were read, ignoring case."""
    typed, read = text.casefold().split(), [word.text.casefold() for word in reading.words]
    return SequenceMatcher(None, typed, read).get_opcodes()


def retype_reading(reading: Reading, text: str) -> Reading:
    """Replace a reading's words with those of `text`. A word keeps the box of the one that it replaces.

    A correction keeps the passages, so that a screenshot's meme is still judged by itself.
    Nothing that is typed makes up for frames or text that were never reached.
    """
    typed, read = text.split(), reading.words
    line_of = [number for number, line in enumerate(reading.lines) for _ in line]
    words, indices = [], []
    for _, start, stop, read_start, read_stop in _diff_words(reading, text):
        one_for_one = stop - start == read_stop - read_start
        for step, word in enumerate(typed[start:stop]):
            words.append(replace(read[read_start + step] if one_for_one else _WORD_WITHOUT_A_BOX, text=word))
            indices.append(max(0, min(read_start + step, read_stop - 1)))
    if is_correction(reading, text):
        lines: list[list[Word]] = [[] for _ in reading.lines]
        for box, index in zip(words, indices, strict=True):
            lines[line_of[index]].append(box)
        changed = replace(reading, lines=tuple(map(tuple, lines)))
    else:
        changed = replace(reading, lines=(tuple(words),), passages=_passages_for_new_caption(reading))
    return replace(changed, illegible=()) if _covers_illegible_text(reading, text) else changed


def _passages_for_new_caption(reading: Reading) -> tuple[Passage, ...]:
    """Give the passages for a wholly new caption. A slide with other words keeps them as they were read."""
    main, *later = reading.passages
    on_main_frame = {word.text for word in reading.lettering if word.frame == main.frame}
    passages = [replace(main, lines=(0,))]
    for passage in later:
        if passage.aside:
            passages.append(passage)
        elif passage.frame is not None and set(reading.caption(passage).split()) - on_main_frame:
            passages.append(replace(passage, lines=(), aside=reading.caption(passage)))
        elif passage.frame not in (None, main.frame):
            passages.append(replace(passage, lines=(0,)))
    return tuple(dict.fromkeys(passages))


def _covers_illegible_text(reading: Reading, text: str) -> bool:
    """Say whether `text` adds at least half as many letters as the illegible boxes could hold."""
    added = len(text) - LCSseq.similarity(text.casefold(), reading.text.casefold())
    return added >= sum(box.length / box.height for box in reading.illegible)


def without_words(meme: Meme, struck: Collection[int], in_pixels: bool) -> Meme:
    """Remove the words at the `struck` indices from the caption and, if `in_pixels`, from the frames."""
    if not struck:
        return meme
    indices = count()
    lines = tuple(tuple(word for word in line if next(indices) not in struck) for line in meme.reading.lines)
    reading, frames = replace(meme.reading, lines=lines), dict(meme.frames)
    gone = [word for index, word in enumerate(meme.reading.words) if index in struck and word.length]
    for index, frame in meme.frames.items():
        if in_pixels and (on_frame := [word for word in gone if word.frame == index]):
            frames[index] = paint_out(frame, on_frame)
    return replace(meme, frames=frames, reading=reading, typed=None if meme.typed is None else reading.text)
