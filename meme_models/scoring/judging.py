"""From memes that have been read to their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image
from torch import Tensor

from meme_models.models.config import Thresholds
from meme_models.models.model import Model
from meme_models.reading.words import Passage, Reading
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.gpu import GpuEncoders
from meme_models.scoring.memory import KnownMatch, with_decision
from meme_models.scoring.posts import with_words_beside
from meme_models.scoring.rows import Row
from meme_models.scoring.verdict import Findings, judge, reason_for, score_indicates_hate
from meme_models.scoring.worst_passage import rule

Backend = CpuEncoders | GpuEncoders
VerdictSource = Literal["model", "ruling", "takedown", "post"]


@dataclass(frozen=True)
class Prepared:
    """A meme with only what the encoders need, so that a batch of large pictures stays small.

    There is a view for each of the reading's judged passages. `watermark` is that of the `match`, as text.
    """

    name: str | None
    caption: str
    reading: Reading
    views: list[Image.Image]
    is_text: bool = False
    match: KnownMatch | None = None
    watermark: "Prepared | None" = None
    beside: "tuple[Beside, ...]" = ()

    @property
    def others(self) -> "list[Prepared | Judged]":
        """What is judged with the meme: the words beside it, and then any watermark."""
        return [*(beside.meme for beside in self.beside), *filter(None, [self.watermark])]


@dataclass(frozen=True)
class Beside:
    """Words that go with a meme. Those that go with several are judged once, beforehand."""

    where: str
    meme: "Prepared | Judged"


@dataclass(frozen=True)
class Judged:
    """A meme's row, with the passage that scored highest and that passage's features, a row each.

    `hate_found` says that an attack, a symbol or a ruling stopped the meme, and not a doubt alone.
    `alone` is the row of the picture and caption, before any ruling or post was applied.
    """

    row: Row
    found: Findings
    passage: Passage
    view: Image.Image
    picture: Tensor
    text: Tensor
    hate_found: bool
    alone: Row
    verdict_from: VerdictSource = "model"


@dataclass(frozen=True)
class Judge:
    model: Model
    thresholds: Thresholds
    backend: Backend

    def __call__(self, memes: Sequence[Prepared]) -> list[Judged]:
        if not memes:
            return []
        parts = [part for meme in memes for part in (meme, *_unjudged(meme))]
        captions = [part.reading.caption(passage) for part in parts for passage in part.reading.judged]
        features = self.backend.features([view for part in parts for view in part.views], captions)
        each = iter(self.of_features(parts, *features))
        return [_completed(next(each), meme, each) for meme in memes]

    def completed(self, alone: Judged, meme: Prepared) -> Judged:
        """For a meme that was judged before `match` and `beside` were filled in."""
        return _completed(alone, meme, iter(self(_unjudged(meme))))

    def of_features(self, memes: Sequence[Prepared], pictures: Tensor, texts: Tensor) -> list[Judged]:
        """The features have a row for each view of each meme."""
        counts = [len(meme.views) for meme in memes]
        each = list(zip(memes, pictures.split(counts), texts.split(counts), strict=True))
        rulings = [
            rule(self.model, self.thresholds, meme.reading, picture, text, meme.is_text)
            for meme, picture, text in each
        ]
        needs_picture = self._needs_picture(
            [
                found.caption
                for meme, (_, found) in zip(memes, rulings, strict=True)
                if found.targets and not meme.is_text
            ]
        )
        judged = []
        for (meme, picture, text), (at, found) in zip(each, rulings, strict=True):
            row = Row(
                path=meme.name,
                score=found.score,
                verdict=judge(found, self.thresholds),
                reason=reason_for(
                    found, self.thresholds, None if meme.is_text else needs_picture.get(found.caption)
                ),
                text=meme.caption,
                model=self.model.config.name,
                error=None,
                targets=list(found.targets),
                attacks=list(found.attacks),
                known=None,
            )
            passage, view = meme.reading.judged[at], meme.views[at]
            hate_found = bool(found.signs) or score_indicates_hate(found, self.thresholds)
            features = picture[at : at + 1], text[at : at + 1]
            judged.append(Judged(row, found, passage, view, *features, hate_found, alone=row))
        return judged

    def _needs_picture(self, captions: list[str]) -> dict[str, bool]:
        """Whether each would be cleared with no picture."""
        if not captions:
            return {}
        nothing = self.model.background["picture"].expand(len(captions), -1)
        alone = self.model.logit(nothing, self.backend.text_features(captions, nothing))
        return dict(zip(captions, (alone.sigmoid() < self.thresholds.review).tolist(), strict=True))


def _unjudged(meme: Prepared) -> list[Prepared]:
    return [other for other in meme.others if isinstance(other, Prepared)]


def _completed(alone: Judged, meme: Prepared, results: Iterator[Judged]) -> Judged:
    """Apply any ruling and the words beside the meme. One of `results` is taken for each unjudged other."""
    others = [other if isinstance(other, Judged) else next(results) for other in meme.others]
    row, hate_found, source = alone.row, alone.hate_found, alone.verdict_from
    if meme.match:
        row = with_decision(row, meme.match, others[-1].row if meme.watermark else None)
        if row["known"]:
            hate_found = row["known"]["label"] == "hateful"
        if row["verdict"] != alone.row["verdict"]:
            source = "ruling" if row["known"] else "takedown"
    before_the_post = row["verdict"]
    for beside, judged in zip(meme.beside, others, strict=False):
        row = with_words_beside(row, judged.row, beside.where)
        hate_found |= judged.hate_found
    if row["verdict"] != before_the_post:
        source = "post"
    return replace(alone, row=row, hate_found=hate_found, verdict_from=source)
