"""Read a picture's words, from every frame that differs, in reading order."""

import re
from dataclasses import replace

from rapidfuzz import fuzz

from meme_models.reading.decode import Picture
from meme_models.reading.engines import DEFAULT_ENGINE, Engine, load_engine
from meme_models.reading.order import reading_order
from meme_models.reading.words import Line, Reading, Word

_SAME_LINE_FROM = 95
_ADDRESS = re.compile(r"@\S+|\S+\.(com|net|org|co)(/\S*)?", re.IGNORECASE)


def read(picture: Picture, engine: str = DEFAULT_ENGINE) -> Reading:
    ocr = load_engine(engine)
    lines: list[Line] = []
    illegible: list[Word] = []
    frames = []
    for index, frame in enumerate(picture.frames):
        seen = [tuple(replace(word, frame=index) for word in line) for line in ocr.read(frame)]
        speech = [line for line in seen if not _is_watermark(line, max(frame.size))]
        legible = [line for line in speech if _is_legible(line, ocr)]
        illegible += [word for line in speech if not _is_legible(line, ocr) for word in line]
        lines = _merged(lines, reading_order(legible, frame))
        frames.append((sum(len(_text(line)) for line in legible), index, seen))
    _, fullest, seen = max(frames, key=lambda frame: frame[0])
    return Reading(tuple(lines), tuple(illegible), fullest, tuple(word for line in seen for word in line))


def _is_watermark(line: Line, picture_side: int) -> bool:
    """A site's address or a handle, alone on its line in small print."""
    return len(line) == 1 and line[0].height < 0.07 * picture_side and bool(_ADDRESS.fullmatch(line[0].text))


def _is_legible(line: Line, ocr: Engine) -> bool:
    sureness = [word.confidence for word in line for _ in word.text]
    return all(word.text for word in line) and sum(sureness) / len(sureness) >= ocr.legible_from


def _text(line: Line) -> str:
    return " ".join(word.text for word in line).casefold()


def _merged(earlier: list[Line], later: list[Line]) -> list[Line]:
    """Add a frame's lines. One that stays on screen, or is typed out bit by bit, counts once."""
    merged = list(earlier)
    for line in later:
        for at, known in enumerate(merged[: len(earlier)]):
            if _shows(known, line):
                break
            if _shows(line, known):
                merged[at] = line
                break
        else:
            merged.append(line)
    return merged


def _shows(whole: Line, part: Line) -> bool:
    text, start = _text(whole), _text(part)
    return text.startswith(start) or fuzz.ratio(text, start) >= _SAME_LINE_FROM
