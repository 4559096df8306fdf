"""Read a picture's words, from every frame that differs, in reading order."""

from collections.abc import Sequence
from dataclasses import replace

from PIL import Image
from rapidfuzz import fuzz

from meme_models.reading.language.handles import is_signature
from meme_models.reading.layout.order import blocks_of, reading_order
from meme_models.reading.layout.passages import passages_of_animation, passages_of_still
from meme_models.reading.layout.slides import merged
from meme_models.reading.layout.turning import turn_of
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE, Engine, load_engine
from meme_models.reading.ocr.budget import OcrBudget
from meme_models.reading.words import Line, Passage, Reading, Word, as_one_box, mean_confidence, text_of
from meme_models.runtime.threads import parallel_map

_SURE_LETTER = 0.95
_SAME_FROM = 75
# In line heights. Detectors take eyes and buttons for lone letters, and most real memes that hold a blurred
# word or two of small print have it on a label or in a credit.
_SHORTEST_WORD, _LONGEST_LABEL = 2, 5
# A share of the picture's longer side. On a thumbnail it is a share of the usual side, in pixels.
_SMALL_PRINT, _USUAL_SIDE = 0.04, 450


def read_pictures(pictures: Sequence[Picture], engine: str = DEFAULT_ENGINE) -> list[Reading]:
    """Read a batch of pictures, in order. Each reads the same as it would alone."""
    return parallel_map(lambda picture: read(picture, engine), pictures)


def read(picture: Picture, engine: str = DEFAULT_ENGINE) -> Reading:
    ocr, budget = load_engine(engine), OcrBudget()
    seen = _seen(picture.frames, ocr, budget)
    turn = None if budget.ran_out else turn_of(line for on in seen for line in on if _is_legible(line, ocr))
    frames = picture.turned(turn)
    if turn is not None:
        budget = OcrBudget()
        seen = _seen(frames, ocr, budget)

    ordered: list[list[Line]] = []
    illegible: list[Word] = []
    watermarks: dict[str, None] = {}
    for frame, on_frame in zip(frames, seen, strict=False):
        speech = [line for line in on_frame if not _is_watermark(line, max(frame.size))]
        ordered.append(reading_order([line for line in speech if _is_legible(line, ocr)], frame))
        illegible += (as_one_box(line) for line in speech if not _is_legible(line, ocr))
        watermarks |= dict.fromkeys(_blocks_as_text([line for line in on_frame if line not in speech], frame))
    lines, shown = merged(ordered)
    fullest = max(range(len(shown)), key=lambda at: _letters(seen[at], ocr))
    if len(frames) > 1:
        passages = passages_of_animation(frames[: len(shown)], shown, fullest, lines)
    else:
        lines, passages = passages_of_still(frames[0], lines)
    passages += (Passage((), None, aside=watermark) for watermark in watermarks)
    return Reading(
        tuple(lines),
        _unread_print(illegible, lines, max(frames[0].size)),
        fullest,
        tuple(word for on_frame in seen for line in on_frame for word in line),
        tuple(passages),
        turn,
        unfinished=budget.ran_out or not picture.has_every_frame,
    )


def _seen(frames: Sequence[Image.Image], ocr: Engine, budget: OcrBudget) -> list[list[Line]]:
    """Each frame's lines, as far as the budget reaches."""
    seen = []
    for index, lines in enumerate(ocr.read(frames, budget)):
        seen.append([tuple(replace(word, frame=index) for word in line) for line in lines])
        if budget.ran_out:
            break
    return seen


def _is_watermark(line: Line, picture_side: int) -> bool:
    """A site's address or a handle, alone on its line in small print."""
    return line[0].height < 0.07 * picture_side and is_signature(text_of(line))


def _blocks_as_text(lines: list[Line], frame: Image.Image) -> list[str]:
    lines = reading_order(lines, frame)
    return [" ".join(text_of(lines[at]) for at in block) for block in blocks_of(lines, range(len(lines)))]


def _is_legible(line: Line, ocr: Engine) -> bool:
    # Shapes in the picture are often taken for one letter.
    least = _SURE_LETTER if len(text_of(line)) == 1 else ocr.legible_from
    return all(word.text for word in line) and mean_confidence(line) >= least


def _letters(lines: list[Line], ocr: Engine) -> int:
    return sum(len(text_of(line)) for line in lines if _is_legible(line, ocr))


def _unread_print(boxes: list[Word], read: list[Line], picture_side: int) -> tuple[Word, ...]:
    """Keep the boxes that may hold words, unless they show a line that was read on another frame."""

    def may_hold_words(box: Word) -> bool:
        is_a_label = read and box.text and box.height < _SMALL_PRINT * max(picture_side, _USUAL_SIDE)
        return box.length >= (_LONGEST_LABEL if is_a_label else _SHORTEST_WORD) * box.height > 0

    def is_read_elsewhere(box: Word) -> bool:
        others = (text_of(line) for line in read if line[0].frame != box.frame)
        return len(box.text) > 3 and any(
            fuzz.partial_ratio(box.text, text) >= _SAME_FROM
            for text in others
            if len(text) >= len(box.text) - 2
        )

    return tuple(box for box in boxes if may_hold_words(box) and not is_read_elsewhere(box))
