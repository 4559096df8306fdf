"""Explain one meme's score: the one path behind the Inspect tab, the command and the Python call."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape
from typing import TypedDict

from meme_models.explaining.attribution import MAX_WEIGHED_WORDS, Shares, split_logit, word_weights
from meme_models.explaining.regions import Region, as_grid, measure_regions
from meme_models.explaining.report import render
from meme_models.explaining.wording import source_note, summary
from meme_models.policies import Policy
from meme_models.reading.media.inputs import Source
from meme_models.reading.meme import Meme
from meme_models.reading.words import Word
from meme_models.runtime.cache import use_cache
from meme_models.runtime.threads import parallel_map
from meme_models.scoring.edits import apply_edits
from meme_models.scoring.judging import Result, judge
from meme_models.scoring.options import ScoreOptions, check_caption
from meme_models.scoring.pipeline import ScoreRequest, or_raise, read_batch
from meme_models.scoring.rows import Row, failed_row
from meme_models.scoring.scorer import Scorer
from meme_models.scoring.speech import with_speech
from meme_models.scoring.verdict import always_needs_review


class WordWeight(TypedDict):
    word: str
    weight: float


class ExplainRow(Row):
    """A row with its explanation. The added fields are None where the file failed."""

    logit: float | None
    base: float | None
    shares: dict[str, float] | None
    words: list[WordWeight] | None


@dataclass(frozen=True)
class CaptionWord:
    """A word of the caption. A positive weight raises the score, and a struck word has none."""

    text: str
    weight: float
    box: Word | None
    struck: bool


class Explanation:
    """Explains the model's score for one meme. `shares`, `words` and `regions` are computed on first use.

    `text` replaces the caption that was read, and `struck` are the indices of words to take out of it.
    `features` is a cache that already holds some of this meme's.
    """

    def __init__(
        self,
        scorer: Scorer,
        meme: Meme,
        text: str | None = None,
        struck: Collection[int] = (),
        features: dict[bytes, bytes] | None = None,
    ) -> None:
        self.scorer, self.text, self.struck = scorer, check_caption(text), struck
        self._as_read, self._features = meme, features or {}
        self._result = replace(self._judge(self.text, struck), meme=meme)
        self.scored = self._result.row
        # What is shown never has a typed caption drawn on it: this is no meme maker.
        self._typed, passage = self._result.edited.before_redrawing(self._result.passage)
        frame = meme.reading.frame if passage.frame is None else passage.frame
        self.meme = replace(meme, reading=replace(meme.reading, frame=frame))
        self.view = meme.shown(passage)[0]
        self._kept_words = self._result.findings.caption.split()

    @classmethod
    def of_file(
        cls, scorer: Scorer, source: Source, text: str | None = None, struck: Collection[int] = ()
    ) -> "Explanation":
        """Read a file and explain its score. Raises `UnreadableFile`."""
        features: dict[bytes, bytes] = {}
        with use_cache(features):
            (read,) = read_batch(
                [ScoreRequest(source, ScoreOptions.of(text, None, struck))], scorer.ocr, scorer.model.prefetch
            )
        return cls(scorer, or_raise(read).meme, text, struck, features)

    @cached_property
    def shares(self) -> Shares:
        """What the picture, the words and their pairing each add to the logit."""
        with use_cache(self._features):
            return split_logit(self.scorer.model, self._result)

    @property
    def summary(self) -> str:
        """What drives the score, in one plain sentence."""
        return summary(self.shares, bool(self._kept_words), self._result.findings.carrier)

    @property
    def score_decides(self) -> bool:
        """Whether the verdict follows from the score alone, and not from a symbol, a code or unread text."""
        return not always_needs_review(self._result.findings)

    @property
    def caption_words(self) -> list[tuple[str, bool]]:
        """Every word of the caption, and whether it is struck. Unlike `words`, this needs no model."""
        return [(word.text, at in self.struck) for at, word in enumerate(self._typed.reading.words)]

    @property
    def judged_in_part(self) -> bool:
        """Whether the score comes from a passage that holds only some of the caption."""
        return self._kept_words != self._result.edited.reading.text.split()

    @cached_property
    def words(self) -> list[CaptionWord]:
        """Every word of the caption, the struck ones too. Only those of the deciding passage have weight."""
        every = self._typed.reading.words
        kept = [at for at in range(len(every)) if at not in self.struck]
        with use_cache(self._features):
            weighed = word_weights(
                self.scorer.model,
                self._result,
                lambda index: self._edit(self.text, {*self.struck, kept[index]}),
            )
        weights = {kept[index]: weight for index, weight in weighed.items()}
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
        """Whether the passage is so long that only some of its words were weighed."""
        return len(self._kept_words) > MAX_WEIGHED_WORDS

    @cached_property
    def region_effects(self) -> list[Region]:
        """The regions of `view`, the deciding passage's picture, whose effect stands above the noise."""
        return measure_regions(self.scorer.model, self._result)

    @property
    def regions(self) -> list[list[float]]:
        """A grid of weights that spans `view`. A cell has the mean effect of the regions in it."""
        return as_grid(self.region_effects)

    def row(self) -> ExplainRow:
        """Give the meme's row, with its logit, shares and word weights added."""
        return ExplainRow(
            **self._with_speech(self._result).row,
            logit=_rounded(self.shares.logit),
            base=_rounded(self.shares.base),
            shares={name: _rounded(share) for name, share in self.shares.parts.items()},
            words=[WordWeight(word=w.text, weight=_rounded(w.weight)) for w in self.words if not w.struck],
        )

    def report(self, whole: Result | None = None, post: str | None = None, listed: str | None = None) -> str:
        """Render a self-contained HTML report. Struck words are a what-if, and never change its verdict.

        `whole` is the meme's result, if it was scored with more than is explained here: its `post`, or a
        memory. `listed` is as for `verdict_html`.
        """
        whole = whole or self._with_speech(self._judge(self.text) if self.struck else self._result)
        as_read = None if self.text is None else self._with_speech(self._judge(None)).row
        return self._render(
            "report.html", whole, row=whole.row, post=post, listed=listed, as_read=as_read, interactive=False
        )

    def html(self, interactive: bool = False, whole: Result | None = None) -> str:
        """Render the explanation alone, to put in a page.

        With `interactive`, the words are buttons, and the map's place is left for `map_html`, which is slow.
        """
        return self._render("explanation.html", whole, interactive=interactive)

    def map_html(self) -> str:
        """Render the map of regions."""
        return render("regions.html", it=self)

    def glance_html(self) -> str:
        """Render the scores of the words alone and the picture alone, and the words to strike."""
        return render("glance.html", it=self)

    def _render(self, template: str, whole: Result | None, **values: object) -> str:
        parallel_map(partial(getattr, self), ("words", "shares"))
        source = source_note(whole, self.scorer.model.config) if whole else None
        return render(template, it=self, source=source, **values)

    def _repr_html_(self) -> str:
        """Render the report for a notebook, in a frame that keeps their styles apart."""
        return (
            '<iframe sandbox title="Why the meme got its score" '
            f'style="width: 100%; height: 60rem; border: 0" srcdoc="{escape(self.report())}"></iframe>'
        )

    def _edit(self, text: str | None, struck: Collection[int]) -> Meme:
        """Give the meme with this typed caption, less these words."""
        return apply_edits(
            self._as_read, ScoreOptions(text, None, frozenset(struck)), self.scorer.model.lettering
        )

    def _with_speech(self, result: Result) -> Result:
        with use_cache(self._features):
            return with_speech(self.scorer.model, result)

    def _judge(self, text: str | None, struck: Collection[int] = ()) -> Result:
        """Score the meme with this typed caption, less these words."""
        with use_cache(self._features):
            return judge(self.scorer.model, [self._edit(text, struck)])[0]


def failed_explain_row(path: str | None, model: str, error: str, policy: Policy) -> ExplainRow:
    return ExplainRow(
        **failed_row(path, model, error, policy), logit=None, base=None, shares=None, words=None
    )


def _rounded(value: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(value, 5) + 0.0
