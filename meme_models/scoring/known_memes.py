"""Apply what people have already decided about a meme to the model's row for a copy of it."""

from dataclasses import dataclass
from typing import Protocol

from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Reading
from meme_models.scoring.rows import Known, Row

_TAKEN_DOWN = "It is, or looks like, a meme that was taken down."


@dataclass(frozen=True)
class KnownMatch:
    """The decision that covers a copy. `known` is None if the meme was taken down, which erases its label.

    `watermark` is text that only one of the copy and the meme has, and that could turn the label.
    `opposed_by` is another copy of the meme that has the opposite label.
    """

    known: Known | None
    watermark: str = ""
    opposed_by: Known | None = None


class Memory(Protocol):
    def recall(self, picture: Picture, reading: Reading, edited: str | None = None) -> KnownMatch | None:
        """Find the decision that covers a meme. `edited` is its caption, if the caller has changed that.

        It may be called from several threads at once.
        """


def with_decision(row: Row, match: KnownMatch, watermark: Row | None) -> Row:
    """Replace the row's verdict with people's ruling on a copy of the meme. The score stays the model's.

    `watermark` is the row of the watermark, judged alone. If that is not cleared, nothing changes.
    """
    if watermark and watermark["verdict"] != "not hateful":
        return row
    if (known := match.known) is None:
        if row["verdict"] == "not hateful":
            return {**row, "verdict": "review", "reason": _TAKEN_DOWN}
        return {**row, "reason": f"{row['reason']} {_TAKEN_DOWN}"}
    reason = f"A repost of a meme that people have settled as {_in_words(known)}."
    if other := match.opposed_by:
        reason += f" Another copy of it (id {other['id']}) is settled as {_in_words(other)}."
    if known["label"] == "hateful":
        return {**row, "verdict": "hateful", "reason": reason, "known": known}
    return {**row, "verdict": "not hateful", "reason": reason, "targets": [], "attacks": [], "known": known}


def _in_words(known: Known) -> str:
    return known["label"].replace("-", " ")
