"""Join the lines of an animation's frames into one caption, and keep which lines each frame shows."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from rapidfuzz import fuzz

from meme_models.reading.language.lexicon import common_zipf
from meme_models.reading.words import Line, text_of

_SAME_LINE_RATIO = 95
_MAX_WORDS_TYPED_AT_ONCE = 2


def merge_frames(frames: Sequence[Sequence[Line]]) -> tuple[list[Line], list[tuple[int, ...]]]:
    """Merge the frames' lines. Give the distinct ones, and the indices of those on each frame.

    A line that stays on screen, or is typed out bit by bit, counts once. Where a slide shows only the start
    of another's line, that line is split there, so that the start can be judged alone.
    """
    typing = _typing_steps(frames)
    known: list[Line] = []
    shown: list[dict[int, Line]] = []

    def shows(whole: Line, part: Line) -> bool:
        """Say whether `part` is `whole`, or the start of it."""
        is_begun = part[0].frame in typing and text_of(whole).startswith(text_of(part))
        return is_begun or _starts_with(whole, part) or _differ_by_a_misread(whole, part)

    for frame in frames:
        earlier, on_frame = len(known), {}
        for line in frame:
            same = (
                index for index, old in enumerate(known[:earlier]) if shows(old, line) or shows(line, old)
            )
            if (index := next(same, len(known))) == len(known):
                known.append(line)
            elif not shows(known[index], line):
                known[index] = line
            on_frame[index] = line
        shown.append(on_frame)
    lengths = [
        {
            index: len(part if frame not in typing and _starts_with(known[index], part) else known[index])
            for index, part in on_frame.items()
        }
        for frame, on_frame in enumerate(shown)
    ]
    return _split_lines(known, lengths)


def _split_lines(
    lines: list[Line], lengths: list[dict[int, int]]
) -> tuple[list[Line], list[tuple[int, ...]]]:
    """Split each line where a frame stops showing it. `lengths` has each frame's count of words by line."""
    pieces: list[Line] = []
    # For a line and a count of its words, the indices of the pieces that hold those words.
    pieces_shown: dict[tuple[int, int], range] = {}
    for index, line in enumerate(lines):
        first, cuts = len(pieces), {0, len(line), *(on_frame.get(index, 0) for on_frame in lengths)}
        for start, stop in pairwise(sorted(cuts)):
            pieces.append(line[start:stop])
            pieces_shown[index, stop] = range(first, len(pieces))
    return pieces, [tuple(piece for key in own.items() for piece in pieces_shown[key]) for own in lengths]


def _typing_steps(frames: Sequence[Sequence[Line]]) -> set[int]:
    """Find the frames on which a caption is being typed or erased, but not those where that stops."""
    runs = [
        list(run) for _, run in groupby(range(len(frames)), lambda index: list(map(text_of, frames[index])))
    ]
    changes = [
        _is_typing_step(frames[one[0]], frames[other[0]]) - _is_typing_step(frames[other[0]], frames[one[0]])
        for one, other in pairwise(runs)
    ]
    # Typing that is under way on the first frame began before it.
    before = changes[1] if len(changes) > 1 and changes[1] > 0 else 0
    steps = zip(runs, pairwise([before, *changes, 0]), strict=True)
    return {frame for run, (into, out_of) in steps if into == out_of != 0 for frame in run}


def _is_typing_step(less: Sequence[Line], more: Sequence[Line]) -> bool:
    """Say whether the frame `more` shows the lines of `less`, with at most a word or two typed after them."""
    added = sum(map(len, more)) - sum(map(len, less))
    return added <= _MAX_WORDS_TYPED_AT_ONCE and all(
        any(text_of(whole).startswith(text_of(part)) for whole in more) for part in less
    )


def _starts_with(whole: Line, part: Line) -> bool:
    """Say whether `whole` starts with the words of `part`, ignoring punctuation."""
    return len(part) <= len(whole) and _letters(whole[: len(part)]) == _letters(part)


def _differ_by_a_misread(whole: Line, part: Line) -> bool:
    """Say whether two lines differ only by an OCR error, and not by a real word."""
    return (
        fuzz.ratio(text_of(whole), text_of(part)) >= _SAME_LINE_RATIO
        and abs(len(_letters(whole)) - len(_letters(part))) < 2
        and not _english_words(part) - _english_words(whole)
    )


def _letters(line: Line) -> str:
    """Give a line's text without case, spaces or sentence punctuation."""
    return re.sub(r"[\s.,!?]", "", text_of(line))


def _english_words(line: Line) -> set[str]:
    """Give a line's common English words, case-folded."""
    return {word.text.casefold() for word in line if common_zipf(word.text) is not None}
