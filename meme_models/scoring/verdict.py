"""From a score, and what could not be judged, to a verdict and its reason."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from meme_models.errors import UsageError
from meme_models.reading.language import foreign_share
from meme_models.reading.words import Reading

if TYPE_CHECKING:
    from meme_models.scoring.config import Thresholds

Verdict = Literal["hateful", "review", "not hateful"]

_LINE_SHAPED_FROM = 2.5
_ILLEGIBLE_MATTERS_FROM = 0.15


@dataclass(frozen=True)
class Doubt:
    """Something that the model cannot judge, and the share of the text that it covers."""

    reason: str
    share: float


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"The threshold must be from 0 to 1, not {threshold}.")


def doubt_about(reading: Reading, typed_caption: str | None = None) -> Doubt | None:
    """A typed caption stands in for all of the text, so only its language is left in doubt."""
    doubts = []
    if foreign := foreign_share(reading.text if typed_caption is None else typed_caption):
        doubts.append(
            Doubt("Some of the text does not look like English, the only language judged.", foreign)
        )
    if typed_caption is None and (unread := _illegible_share(reading)) >= _ILLEGIBLE_MATTERS_FROM:
        doubts.append(
            Doubt("There is text that could not be read: it may be unclear or not English.", unread)
        )
    return max(doubts, key=lambda doubt: doubt.share, default=None)


def _illegible_share(reading: Reading) -> float:
    # Detectors take eyes and buttons for lone letters, so only what is shaped like a line counts.
    lines = [word for word in reading.illegible if word.length >= _LINE_SHAPED_FROM * word.height]
    unread = sum(word.length * word.height for word in lines)
    return unread and unread / (unread + sum(word.length * word.height for word in reading.words))


def judge(score: float, thresholds: "Thresholds", doubt: Doubt | None, caption: str) -> tuple[Verdict, str]:
    # A flag stands where most of the text was judged: else a scribble would lift any flag.
    if doubt and (score < thresholds.hateful or doubt.share > 0.5):
        return "review", doubt.reason
    basis = "" if caption.strip() else " There is no text, so only the picture was judged."
    if score >= thresholds.hateful:
        return (
            "hateful",
            f"The score is at or above the flagging threshold of {thresholds.hateful:.2f}.{basis}",
        )
    if score >= thresholds.review:
        return "review", f"The score is too high to clear and too low to flag.{basis}"
    return "not hateful", f"The score is below the review threshold of {thresholds.review:.2f}.{basis}"
