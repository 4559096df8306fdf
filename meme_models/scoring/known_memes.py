"""Apply what people have already decided about a meme to the model's row for a copy of it."""

from dataclasses import dataclass
from typing import Protocol, cast

from meme_models.policies import REVIEW, Policy
from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Reading
from meme_models.scoring.rows import Known, Row, detail_cells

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
    def recall(
        self, picture: Picture, reading: Reading, edited: str | None, policy: Policy
    ) -> KnownMatch | None:
        """Find the decision that covers a meme under a policy. `edited` is its caption, if that was changed.

        It may be called from several threads at once.
        """


def with_decision(row: Row, match: KnownMatch, watermark: Row | None, policy: Policy) -> Row:
    """Replace the row's verdict with people's ruling on a copy of the meme. The score stays the model's.

    `watermark` is the row of the watermark, judged alone. If that is not cleared, nothing changes.
    """
    if watermark and watermark["verdict"] != policy.negative:
        return row
    if (known := match.known) is None:
        if row["verdict"] == policy.negative:
            return {**row, "verdict": REVIEW, "reason": _TAKEN_DOWN}
        return {**row, "reason": f"{row['reason']} {_TAKEN_DOWN}"}
    words = dict(zip(policy.classes, (policy.negative, policy.positive), strict=True))
    verdict = words[known["label"]]
    reason = f"A repost of a meme that people have settled as {verdict}."
    if other := match.opposed_by:
        reason += f" Another copy of it (id {other['id']}) is settled as {words[other['label']]}."
    details = {} if verdict == policy.positive else detail_cells(policy, {})
    return cast(Row, {**row, "verdict": verdict, "reason": reason, **details, "known": known})
