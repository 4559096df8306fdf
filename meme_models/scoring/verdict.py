"""From a score, and what could not be judged, to a verdict and its reason."""

from textwrap import shorten
from typing import TYPE_CHECKING, Literal

from meme_models.errors import UsageError
from meme_models.reading.language import foreign_share, has_english
from meme_models.reading.words import Reading

if TYPE_CHECKING:
    from meme_models.scoring.config import Thresholds

Verdict = Literal["hateful", "review", "not hateful"]

UNFINISHED = "Not all of it was read: it has more frames or text than the limit for one meme."
FOREIGN = "Some of the text does not look like English, the only language judged."
ILLEGIBLE = "There is text that could not be read: it may be unclear or not English."
DOUBTS = (UNFINISHED, FOREIGN, ILLEGIBLE)

# Lengths of what could not be read, in line heights. Detectors take eyes and buttons for lone letters,
# and a short sign or label inside the picture is seldom part of what a meme says.
_WORD, _PHRASE, _SENTENCE = 2.5, 7, 14
_SOME, _MOST = 0.15, 0.5
_LONGEST_QUOTE = 120


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"The threshold must be from 0 to 1, not {threshold}.")


def judge(score: float, thresholds: "Thresholds", reading: Reading, caption: str) -> tuple[Verdict, str]:
    """`caption` is that of the passage that got the score."""
    # No doubt lifts a flag from words that the model understood, or a scribble would lift any flag.
    flagged = score >= thresholds.hateful
    if (doubt := doubt_about(reading)) and not (flagged and _understood(caption, reading)):
        return "review", doubt
    basis = "" if reading.words else " There is no text, so only the picture was judged."
    if caption and caption != reading.text and score >= thresholds.review:
        quote = shorten(caption, _LONGEST_QUOTE, placeholder="\u2026")
        basis = f" It is for these words: \u201c{quote}\u201d"
    if flagged:
        return (
            "hateful",
            f"The score is at or above the flagging threshold of {thresholds.hateful:.2f}.{basis}",
        )
    if score >= thresholds.review:
        return "review", f"The score is too high to clear and too low to flag.{basis}"
    return "not hateful", f"The score is below the review threshold of {thresholds.review:.2f}.{basis}"


def doubt_about(reading: Reading) -> str | None:
    if reading.unfinished:
        return UNFINISHED
    if foreign_share(reading.text):
        return FOREIGN
    return ILLEGIBLE if _has_unread_text(reading) else None


def _understood(caption: str, reading: Reading) -> bool:
    return has_english(caption) if foreign_share(caption) else bool(caption) or not reading.illegible


def _has_unread_text(reading: Reading) -> bool:
    lines = [word for word in reading.illegible if word.length >= _WORD * word.height > 0]
    if not lines:
        return False
    unread = sum(word.length * word.height for word in lines)
    share = unread / (unread + sum(word.length * word.height for word in reading.words))
    longest = max(word.length / word.height for word in lines)
    return share >= _MOST or (share >= _SOME and longest >= _PHRASE) or longest >= _SENTENCE
