"""Read a picture's words, from every frame that differs, in reading order."""

import re
from collections.abc import Sequence
from dataclasses import replace

from PIL import Image
from rapidfuzz import fuzz

from meme_models.reading.decode import Picture
from meme_models.reading.effort import Effort
from meme_models.reading.engines import DEFAULT_ENGINE, Engine, load_engine
from meme_models.reading.lexicon import english_zipf
from meme_models.reading.order import reading_order
from meme_models.reading.passages import passages_of_animation, passages_of_still
from meme_models.reading.turning import turn_of
from meme_models.reading.words import Line, Reading, sureness

_SAME_LINE_FROM = 95
_SURE_LETTER = 0.95
_ADDRESS = re.compile(r"([\W\d]+ |via )?(@\S+|www\.\S+|\S+[.,] ?(com|net|org|co)(/\S*)?)", re.IGNORECASE)


def read(picture: Picture, engine: str = DEFAULT_ENGINE, on_every_core: bool = False) -> Reading:
    """`on_every_core` is for a lone meme. The reading is the same either way."""
    ocr, effort = load_engine(engine), Effort(on_every_core)
    seen = _seen(picture.frames, ocr, effort)
    turn = None if effort.ran_out else turn_of(line for on in seen for line in on if _is_legible(line, ocr))
    frames = picture.turned(turn)
    if turn is not None:
        effort = Effort(on_every_core)
        seen = _seen(frames, ocr, effort)

    lines: list[Line] = []
    shown, illegible = [], []
    for frame, on_frame in zip(frames, seen, strict=False):
        speech = [line for line in on_frame if not _is_watermark(line, max(frame.size))]
        legible = [line for line in speech if _is_legible(line, ocr)]
        illegible.append([word for line in speech if not _is_legible(line, ocr) for word in line])
        shown.append(_merge(lines, reading_order(legible, frame)))
    fullest = max(range(len(shown)), key=lambda at: _letters(seen[at], ocr))
    if len(frames) > 1:
        passages = passages_of_animation(frames[: len(shown)], shown, fullest, lines)
    else:
        passages = passages_of_still(frames[0], lines)
    return Reading(
        tuple(lines),
        tuple(max(illegible, key=lambda words: sum(word.length * word.height for word in words))),
        fullest,
        tuple(word for on_frame in seen for line in on_frame for word in line),
        tuple(passages),
        turn,
        unfinished=effort.ran_out or not picture.has_every_frame,
    )


def _seen(frames: Sequence[Image.Image], ocr: Engine, effort: Effort) -> list[list[Line]]:
    """Each frame's lines, as far as the effort reaches."""
    seen = []
    for index, lines in enumerate(ocr.read(frames, effort)):
        seen.append([tuple(replace(word, frame=index) for word in line) for line in lines])
        if effort.ran_out:
            break
    return seen


def _is_watermark(line: Line, picture_side: int) -> bool:
    """A site's address or a handle, alone on its line in small print."""
    return line[0].height < 0.07 * picture_side and bool(_ADDRESS.fullmatch(_text(line)))


def _is_legible(line: Line, ocr: Engine) -> bool:
    # Shapes in the picture are often taken for one letter.
    least = _SURE_LETTER if len(_text(line)) == 1 else ocr.legible_from
    return all(word.text for word in line) and sureness(line) >= least


def _letters(lines: list[Line], ocr: Engine) -> int:
    return sum(len(_text(line)) for line in lines if _is_legible(line, ocr))


def _text(line: Line) -> str:
    return " ".join(word.text for word in line).casefold()


def _merge(known: list[Line], later: list[Line]) -> tuple[int, ...]:
    """Add a frame's lines, and give their places. One that stays, or is typed out bit by bit, counts once."""
    earlier, places = len(known), []
    for line in later:
        at = next((at for at in range(earlier) if _shows(known[at], line) or _shows(line, known[at])), None)
        if at is None:
            at = len(known)
            known.append(line)
        elif not _shows(known[at], line):
            known[at] = line
        places.append(at)
    return tuple(dict.fromkeys(places))


def _shows(whole: Line, part: Line) -> bool:
    """Two readings of one line differ by a slip. Two that differ by a real word are two lines."""
    text, start = _text(whole), _text(part)
    if text.startswith(start):
        return True
    return fuzz.ratio(text, start) >= _SAME_LINE_FROM and not _real_words(part) - _real_words(whole)


def _real_words(line: Line) -> set[str]:
    return {word.text.casefold() for word in line if english_zipf(word.text) is not None}
