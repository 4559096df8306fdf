"""Explain one meme's score: the one path behind the Inspect tab, the command and the Python call."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape
from typing import TypedDict

from meme_models.explaining.regions import region_weights
from meme_models.explaining.report import render
from meme_models.explaining.shares import Shares, split, split_by_drawing
from meme_models.explaining.wording import source_note, summary
from meme_models.explaining.words import MOST_WORDS, word_weights
from meme_models.models.zerogpu import borrowed
from meme_models.reading.editing.correction import corrected
from meme_models.reading.editing.relettering import bare_picture
from meme_models.reading.media.decode import decode
from meme_models.reading.media.inputs import Source, name_of
from meme_models.reading.meme import Meme
from meme_models.reading.words import Word
from meme_models.runtime.threads import parallel_map
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.caption import check_caption
from meme_models.scoring.judging import Judged
from meme_models.scoring.rows import Row, failed_row
from meme_models.scoring.scorer import Scorer


class WordWeight(TypedDict):
    word: str
    weight: float


class ExplainRow(Row):
    """The added fields are None where the file failed."""

    logit: float | None
    base: float | None
    shares: dict[str, float] | None
    words: list[WordWeight] | None


@dataclass(frozen=True)
class CaptionWord:
    """A positive weight pushes toward hateful. A struck word has none."""

    text: str
    weight: float
    box: Word | None
    struck: bool


class Explanation:
    """`text` replaces the caption that was read, and `struck` are places of words to take out of it.

    `scored` costs a score. `shares`, `words` and `regions` are worked out when first asked for.
    """

    def __init__(
        self, scorer: Scorer, meme: Meme, text: str | None = None, struck: Collection[int] = ()
    ) -> None:
        self.scorer, self.text, self.struck = scorer, check_caption(text), struck
        self._read = meme
        self._changed = scorer.changed(meme, text, struck)
        (self._judged,) = scorer.judge([scorer.prepare(self._changed)])
        self.scored = self._judged.row
        # What is shown never has a typed caption drawn on it: this is no meme maker.
        self._typed = corrected(meme, self.text)
        self._passage = self._typed.reading.passages[
            self._changed.reading.passages.index(self._judged.passage)
        ]
        frame = meme.reading.frame if self._passage.frame is None else self._passage.frame
        self.meme = replace(meme, reading=replace(meme.reading, frame=frame))
        self.view = scorer.model.view(meme, self._passage) if self.text else self._judged.view
        self._kept_words = self._changed.reading.caption(self._judged.passage).split()

    @classmethod
    def of_file(
        cls, scorer: Scorer, source: Source, text: str | None = None, struck: Collection[int] = ()
    ) -> "Explanation":
        picture = decode(source)
        with scorer.looking_ahead(picture, not (text or struck)):
            meme = Meme.of(picture, scorer.read(picture), name_of(source))
            return cls(scorer, meme, text, struck)

    @cached_property
    def shares(self) -> Shares:
        if self.scorer.model.config.architecture.lettering != "redrawn":
            return split(self.scorer.model, self._judged.picture, self._judged.text)
        picture = bare_picture(self._read, self._passage)
        return split_by_drawing(self.scorer, self._judged, picture, " ".join(self._kept_words))

    @property
    def summary(self) -> str:
        """What drives the score, in one plain sentence."""
        return summary(self.shares, has_words=bool(self._kept_words))

    @property
    def view_shape(self) -> tuple[float, float]:
        """The width and height of what was squeezed into `view`."""
        left, top, right, bottom = self._passage.region or (0, 0, *self.meme.image.size)
        return right - left, bottom - top

    @property
    def judged_in_part(self) -> bool:
        return self._kept_words != self._changed.reading.text.split()

    @cached_property
    def words(self) -> list[CaptionWord]:
        """Every word of the caption, the struck ones too. Only those of the deciding passage have weight."""
        every = self._typed.reading.words
        kept = [at for at in range(len(every)) if at not in self.struck]

        def less(place: int) -> Meme:
            return self.scorer.changed(self._read, self.text, {*self.struck, kept[place]})

        weighed = word_weights(self.scorer, self._judged, self._changed, less)
        weights = {kept[place]: weight for place, weight in weighed.items()}
        return [
            CaptionWord(
                word.text,
                weights.get(at, 0.0),
                word if word.length and word.frame == self.meme.reading.frame else None,
                at in self.struck,
            )
            for at, word in enumerate(every)
        ]

    @property
    def weighed_in_part(self) -> bool:
        return len(self._kept_words) > MOST_WORDS

    @cached_property
    def regions(self) -> list[list[float]]:
        """A grid of weights that spans `view`, the picture as its encoder was shown it."""
        meme = self.scorer.model, self._judged.view, " ".join(self._kept_words)
        return borrowed(region_weights, *meme) or region_weights(*meme)

    def row(self) -> ExplainRow:
        return ExplainRow(
            **self.scored,
            logit=_rounded(self.shares.logit),
            base=_rounded(self.shares.base),
            shares={name: _rounded(share) for name, share in self.shares.parts.items()},
            words=[WordWeight(word=w.text, weight=_rounded(w.weight)) for w in self.words if not w.struck],
        )

    def report(self, whole: Judged | None = None, post: str | None = None, listed: str | None = None) -> str:
        """One HTML page that needs no other file. Struck words are a what-if, and never change its verdict.

        `whole` is the meme's result, if it was scored with more than is explained here: its `post`, or a
        memory. `listed` is as for `verdict_html`.
        """
        row = whole.row if whole else self._unstruck(self.text) if self.struck else self.scored
        as_read = None if self.text is None else self._unstruck(None)
        return self._render(
            "report.html", whole, row=row, post=post, listed=listed, as_read=as_read, interactive=False
        )

    def html(self, interactive: bool = False, whole: Judged | None = None) -> str:
        """The explanation alone, to put in a page. With `interactive`, the words are buttons."""
        return self._render("explanation.html", whole, interactive=interactive)

    def _render(self, template: str, whole: Judged | None, **values: object) -> str:
        parallel_map(partial(getattr, self), ("regions", "words", "shares"), use_one_core)
        source = source_note(whole, self.scorer.thresholds) if whole else None
        return render(template, it=self, source=source, **values)

    def _repr_html_(self) -> str:
        """For a notebook. In a frame of its own, neither its styles nor the notebook's reach the other."""
        return (
            '<iframe sandbox title="Why the meme got its score" '
            f'style="width: 100%; height: 60rem; border: 0" srcdoc="{escape(self.report())}"></iframe>'
        )

    def _unstruck(self, text: str | None) -> Row:
        return self.scorer.score_read([self.scorer.changed(self._read, text)])[0]


def failed_explain_row(path: str | None, model: str, error: str) -> ExplainRow:
    return ExplainRow(**failed_row(path, model, error), logit=None, base=None, shares=None, words=None)


def _rounded(value: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(value, 5) + 0.0
