"""Join the lines of an animation's frames into one caption, and keep which lines each frame shows."""

import re
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from rapidfuzz import fuzz

from meme_models.reading.language.lexicon import english_zipf
from meme_models.reading.words import Line, text_of

_SAME_LINE_FROM = 95
_MOST_WORDS_TYPED_AT_ONCE = 2


def merge_frames(frames: Sequence[Sequence[Line]]) -> tuple[list[Line], list[tuple[int, ...]]]:
    """Give the distinct lines, and the indices of those on each frame.

    A line that stays on screen, or is typed out bit by bit, counts once. Where a slide shows only the start
    of another's line, that line is split there, so that the start can be judged alone.
    """
    typing = _typing_steps(frames)
    known: list[Line] = []
    shown: list[dict[int, Line]] = []

    def shows(whole: Line, part: Line) -> bool:
        is_begun = part[0].frame in typing and text_of(whole).startswith(text_of(part))
        return is_begun or _starts_with(whole, part) or _differ_by_a_slip(whole, part)

    for frame in frames:
        earlier, on_frame = len(known), {}
        for line in frame:
            at = next((at for at in range(earlier) if shows(known[at], line) or shows(line, known[at])), None)
            if at is None:
                at = len(known)
                known.append(line)
            elif not shows(known[at], line):
                known[at] = line
            on_frame[at] = line
        shown.append(on_frame)

    def words_shown(frame: int, at: int) -> int:
        part = shown[frame][at]
        return len(part) if frame not in typing and _starts_with(known[at], part) else len(known[at])

    lengths = [{at: words_shown(frame, at) for at in on_frame} for frame, on_frame in enumerate(shown)]
    return _split(known, lengths)


def _split(lines: list[Line], lengths: list[dict[int, int]]) -> tuple[list[Line], list[tuple[int, ...]]]:
    """Split each line where a frame stops showing it. `lengths` has each frame's count of words by line."""
    cuts = [
        sorted({0, len(line), *(on_frame[at] for on_frame in lengths if at in on_frame)})
        for at, line in enumerate(lines)
    ]
    firsts = list(accumulate((len(its) - 1 for its in cuts), initial=0))
    pieces = [
        line[start:stop] for line, its in zip(lines, cuts, strict=True) for start, stop in pairwise(its)
    ]
    return pieces, [
        tuple(
            firsts[at] + piece for at, length in on_frame.items() for piece in range(cuts[at].index(length))
        )
        for on_frame in lengths
    ]


def _typing_steps(frames: Sequence[Sequence[Line]]) -> set[int]:
    """Find the frames on which a caption is being typed or erased, but not those where that stops."""
    runs = [list(run) for _, run in groupby(range(len(frames)), lambda at: list(map(text_of, frames[at])))]
    changes = [
        _is_typed_on(frames[one[0]], frames[other[0]]) - _is_typed_on(frames[other[0]], frames[one[0]])
        for one, other in pairwise(runs)
    ]
    # Typing that is under way on the first frame began before it.
    before = changes[1] if len(changes) > 1 and changes[1] > 0 else 0
    steps = zip(runs, pairwise([before, *changes, 0]), strict=True)
    return {frame for run, (into, out_of) in steps if into == out_of != 0 for frame in run}


def _is_typed_on(less: Sequence[Line], more: Sequence[Line]) -> bool:
    added = sum(map(len, more)) - sum(map(len, less))
    return added <= _MOST_WORDS_TYPED_AT_ONCE and all(
        any(text_of(whole).startswith(text_of(part)) for whole in more) for part in less
    )


def _starts_with(whole: Line, part: Line) -> bool:
    """Whether a line's first words are another's, punctuation apart."""
    return len(part) <= len(whole) and _letters(whole[: len(part)]) == _letters(part)


def _differ_by_a_slip(whole: Line, part: Line) -> bool:
    """Two readings of one line differ by a slip. Two that differ by a real word are two lines."""
    return (
        fuzz.ratio(text_of(whole), text_of(part)) >= _SAME_LINE_FROM
        and abs(len(_letters(whole)) - len(_letters(part))) < 2
        and not _real_words(part) - _real_words(whole)
    )


def _letters(line: Line) -> str:
    return re.sub(r"[\s.,!?]", "", text_of(line))


def _real_words(line: Line) -> set[str]:
    return {word.text.casefold() for word in line if english_zipf(word.text) is not None}
