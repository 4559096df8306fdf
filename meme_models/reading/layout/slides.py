"""Join the lines of an animation's frames into one caption, and keep which lines each frame shows."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, groupby, pairwise

from rapidfuzz import fuzz

from meme_models.reading.language.lexicon import common_zipf
from meme_models.reading.words import Line, text_of

_SAME_LINE_RATIO = 95
_MAX_WORDS_TYPED_AT_ONCE = 2


def merge_frames(frames: Sequence[Sequence[Line]]) -> tuple[list[Line], list[list[range]]]:
    """Merge the frames' lines. Give the distinct ones and, for each line of each frame, its indices in those.

    A line that stays on screen, or is typed out bit by bit, counts once. Where a slide shows only the start
    of another's line, that line is split there, so that the start can be judged alone.
    """
    typing = _typing_steps(frames)
    known: list[Line] = []
    shown: list[list[tuple[int, Line]]] = []

    def shows(whole: Line, part: Line) -> bool:
        """Say whether `part` is `whole`, or the start of it."""
        is_begun = part[0].frame in typing and text_of(whole).startswith(text_of(part))
        return is_begun or _starts_with(whole, part) or _differ_by_a_misread(whole, part)

    for frame in frames:
        earlier, on_frame = len(known), []
        for line in frame:
            same = (
                index for index, old in enumerate(known[:earlier]) if shows(old, line) or shows(line, old)
            )
            if (index := next(same, len(known))) == len(known):
                known.append(line)
            elif not shows(known[index], line):
                known[index] = line
            on_frame.append((index, line))
        shown.append(on_frame)
    lengths = [
        [
            (index, len(part if frame not in typing and _starts_with(known[index], part) else known[index]))
            for index, part in on_frame
        ]
        for frame, on_frame in enumerate(shown)
    ]
    return _split_lines(known, lengths)


def _split_lines(
    lines: list[Line], lengths: list[list[tuple[int, int]]]
) -> tuple[list[Line], list[list[range]]]:
    """Split each line where a frame stops showing it. `lengths` has each frame's lines and word counts."""
    pieces: list[Line] = []
    # For a line and a count of its words, the indices of the pieces that hold those words.
    pieces_shown: dict[tuple[int, int], range] = {}
    cuts = [{0, len(line)} for line in lines]
    for index, count in chain.from_iterable(lengths):
        cuts[index].add(count)
    for index, line in enumerate(lines):
        first = len(pieces)
        for start, stop in pairwise(sorted(cuts[index])):
            pieces.append(line[start:stop])
            pieces_shown[index, stop] = range(first, len(pieces))
    return pieces, [[pieces_shown[key] for key in own] for own in lengths]


def joined(lines: Iterable[range]) -> tuple[int, ...]:
    """Give the indices of some of a frame's lines, as `merge_frames` gave them, each once."""
    return tuple(dict.fromkeys(chain.from_iterable(lines)))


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
