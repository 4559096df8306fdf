"""A meme as it would be with a typed caption, or with words struck out."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import count

from rapidfuzz.distance import LCSseq

from meme_models.reading.draw import paint_out
from meme_models.reading.meme import Meme
from meme_models.reading.words import Line, Passage, Reading, Word, corners_of

_NOWHERE = Word("", corners_of([(0, 0)] * 4), 1.0)
# The share of typed words that were also read, from which a caption is a correction and not another one.
_CORRECTION_FROM = 0.7


def with_typed_caption(meme: Meme, text: str | None) -> Meme:
    return meme if text is None else replace(meme, reading=retype_reading(meme.reading, text), typed=text)


def is_correction(reading: Reading, text: str) -> bool:
    """Whether `text` is mostly what was read, and not another caption."""
    kept = sum(stop - start for change, start, stop, _, _ in _changes(reading, text) if change == "equal")
    return kept >= _CORRECTION_FROM * len(text.split())


def _changes(reading: Reading, text: str) -> Sequence[tuple[str, int, int, int, int]]:
    typed, read = text.casefold().split(), [word.text.casefold() for word in reading.words]
    return SequenceMatcher(None, typed, read).get_opcodes()


def retype_reading(reading: Reading, text: str) -> Reading:
    """`text` stands in for all of the lettering. A word keeps the box of the one that it replaces.

    A correction keeps the passages, so that mending a letter in a screenshot does not bury its meme.
    Nothing that is typed makes up for frames or text that were never reached.
    """
    typed, read = text.split(), reading.words
    line_of = [at for at, line in enumerate(reading.lines) for _ in line]
    words, places = [], []
    for _, start, stop, read_start, read_stop in _changes(reading, text):
        one_for_one = stop - start == read_stop - read_start
        for step, word in enumerate(typed[start:stop]):
            words.append(replace(read[read_start + step] if one_for_one else _NOWHERE, text=word))
            places.append(max(0, min(read_start + step, read_stop - 1)))
    if is_correction(reading, text):
        lines: list[list[Word]] = [[] for _ in reading.lines]
        for box, place in zip(words, places, strict=True):
            lines[line_of[place]].append(box)
        changed = replace(reading, lines=tuple(map(tuple, lines)))
    else:
        changed = replace(reading, lines=(tuple(words),), passages=_under_a_new_caption(reading))
    return replace(changed, illegible=()) if _supplies_the_unread(reading, text) else changed


def _under_a_new_caption(reading: Reading) -> tuple[Passage, ...]:
    """The new caption stands in for the main frame's words. A slide with other words keeps them as read."""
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


def _supplies_the_unread(reading: Reading, text: str) -> bool:
    """Whether `text` adds half as many letters as the unread print could hold, at two a line height."""
    added = len(text) - LCSseq.similarity(text.casefold(), reading.text.casefold())
    return added >= sum(box.length / box.height for box in reading.illegible)


def without_words(meme: Meme, struck: Collection[int], in_pixels: bool) -> Meme:
    """`struck` are places in the caption. What could not be read stays so."""
    if not struck:
        return meme
    places = count()
    lines: Sequence[Line] = [
        tuple(w for w in line if next(places) not in struck) for line in meme.reading.lines
    ]
    reading = replace(meme.reading, lines=tuple(lines))
    gone = [word for at, word in enumerate(meme.reading.words) if in_pixels and at in struck and word.length]
    frames = {
        at: paint_out(frame, on_it) if (on_it := [word for word in gone if word.frame == at]) else frame
        for at, frame in meme.frames.items()
    }
    return replace(meme, frames=frames, reading=reading, typed=None if meme.typed is None else reading.text)
