"""Turn logits into probabilities, and choose thresholds: on held-out memes, or on a user's own stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from meme_models.common.errors import MemeModelsError
from meme_models.common.terminal import progress, say
from meme_models.datasets.examples import Example
from meme_models.datasets.labels import NO_LABEL, LabelOptions
from meme_models.datasets.layouts import is_labelled_set, read_layout
from meme_models.evaluation.predictions import in_words
from meme_models.models.config import Calibration, Thresholds
from meme_models.models.model import Model, load_model
from meme_models.policies import HATE, Policy
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.scoring.scorer import Scorer
from meme_models.scoring.verdict import always_needs_review
from meme_models.sources.archives import open_archive
from meme_models.sources.files import Content, NamedBytes, UnreadableFile
from meme_models.training.card import calibrated_card

# Each sits inside what we promise (10% and 15%), since a threshold is itself an estimate.
HARMLESS_FLAGGED = 0.08
HATEFUL_CLEARED = 0.11
# A narrow question has neighbours, such as other kinds of hate, which take more than their share of flags.
NEGATIVE_FLAGGED = 0.05
_MIN_SLOPE = 0.01
_MIN_MEMES = 20
_OTHER_SHARES = (0.02, 0.05, 0.1, 0.2, 0.4)
_MIN_JUDGED = 10
# Scores have four places, so a threshold between two of them needs a fifth.
_HALF_A_STEP = 5e-5

_Table = tuple[list[str], list[list[str]]]


def calibrate(logits: np.ndarray, labels: np.ndarray) -> Calibration:
    """Fit Platt scaling to the logits. Smoothed labels keep a small, separable set from giving certainty."""
    hateful, harmless = labels.sum(), (1 - labels).sum()
    targets = np.where(labels == 1, (hateful + 1) / (hateful + 2), 1 / (harmless + 2))
    centre, spread = logits.mean(), logits.std() or 1.0

    def cross_entropy(parameters: np.ndarray) -> float:
        calibrated = parameters[0] * (logits - centre) / spread + parameters[1]
        return float(np.mean(np.logaddexp(0, calibrated) - targets * calibrated))

    # A slope below zero would turn the model's ranking upside down.
    slope, intercept = minimize(cross_entropy, [1.0, 0.0], bounds=[(_MIN_SLOPE, None), (None, None)]).x
    return Calibration(
        slope=slope / spread, intercept=intercept - slope * centre / spread, hateful_share=targets.mean()
    )


def calibrated_scores(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Turn logits into probabilities."""
    return expit(calibration.slope * logits + calibration.intercept)


def choose_thresholds(
    logits: np.ndarray, labels: np.ndarray, calibration: Calibration, flagged: float = HARMLESS_FLAGGED
) -> Thresholds:
    """Choose thresholds that flag few negative memes and clear few positive ones, with review between."""
    scores = calibrated_scores(logits, calibration)
    above_harmless = np.quantile(scores[labels == 0], 1 - flagged) + 1e-4
    below_hateful = np.quantile(scores[labels == 1], HATEFUL_CLEARED)
    # Where the classes lie apart the two change places, and the gap between them goes to review.
    review, hateful = sorted(min(round(float(score), 4), 1.0) for score in (below_hateful, above_harmless))
    return Thresholds(review=review, hateful=hateful)


@dataclass(frozen=True)
class Sample:
    """The scored memes of a stream whose verdict follows from their score. `weights` add up to 1.

    `unjudged` counts the others, which go to a person at any threshold.
    """

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    unjudged: int = 0
    unreadable: int = 0

    def stopped(self, review: float) -> np.ndarray:
        """Mark the memes that this review threshold sends to a person."""
        return self.scores >= review

    def share_stopped(self, review: float) -> float:
        """Compute the weighted share of memes that this review threshold sends to a person."""
        return float(self.weights[self.stopped(review)].sum())

    def at_base_rate(self, base_rate: float) -> "Sample":
        """Reweight a fully labelled sample so that hateful memes make up `base_rate` of it."""
        if set(self.labels) != {0, 1}:
            return self
        hateful = self.labels == 1
        weights = np.where(hateful, base_rate / hateful.sum(), (1 - base_rate) / (~hateful).sum())
        return replace(self, weights=weights)

    def review_threshold(self, share: float, flagged_from: float) -> float:
        """Find the lowest review threshold that stops no more than `share`, midway between two scores.

        It is never above `flagged_from`, since that would clear memes that the model flags.
        """
        scores, indices = np.unique(self.scores, return_inverse=True)
        share_at_or_above = np.bincount(indices, self.weights)[::-1].cumsum()[::-1]
        too_many = scores[share_at_or_above > share + 1e-9]
        if not len(too_many):
            return 0.0
        above = scores[len(too_many) :]
        review = (too_many[-1] + above[0]) / 2 if len(above) else too_many[-1] + _HALF_A_STEP
        return min(flagged_from, round(float(review), 5))

    def share_sent(self, asks_from: float, flagged_from: float) -> float:
        """Compute the share of all memes, judged or not, that goes for a second opinion."""
        return self.share_of_all(self.share_stopped(asks_from) - self.share_stopped(flagged_from))

    def share_of_all(self, judged: float) -> float:
        """Add the unjudged memes to a share of the judged ones."""
        return (judged * len(self.scores) + self.unjudged) / (len(self.scores) + self.unjudged)

    def opinion_threshold(self, share: float, flagged_from: float) -> float:
        """Find the lowest score to ask a second opinion from that sends at most `share` of all memes."""
        of_judged = (share * (len(self.scores) + self.unjudged) - self.unjudged) / len(self.scores)
        return self.review_threshold(max(of_judged, 0) + self.share_stopped(flagged_from), flagged_from)


def score_sample(model: Model, data: str, options: LabelOptions, ocr: str) -> Sample:
    """Score a sample of the user's stream for `calibrate`, caching nothing. Refuse too small a sample."""
    # With no threshold, every passage of a meme counts towards its score.
    every_passage = model.config.thresholds.model_copy(update={"review": 0})
    scorer = Scorer(model.with_config(thresholds=every_passage), ocr)
    labels, contents, total = _open_sample(data, options.by_default(model.config.policy))
    rows, unjudged, unreadable = [], 0, 0
    for index, result in enumerate(progress(scorer.results(map(ScoreRequest, contents)), "Scoring", total)):
        if isinstance(result, UnreadableFile):
            say(f"Left out {result}")
            unreadable += 1
        elif always_needs_review(result.findings):
            unjudged += 1
        else:
            rows.append((result.findings.score, labels[index] if labels else NO_LABEL))
    if len(rows) + unjudged < _MIN_MEMES or len(rows) < _MIN_JUDGED:
        raise MemeModelsError(
            f"{data} has {len(rows) + unjudged} readable memes, of which {len(rows)} can be judged by their "
            f"score. Give at least {_MIN_MEMES}, of which {_MIN_JUDGED} can be judged."
        )
    scores, known = map(np.array, zip(*rows, strict=True))
    return Sample(scores, known, np.full(len(rows), 1 / len(rows)), unjudged, unreadable)


def _open_sample(data: str, options: LabelOptions) -> tuple[list[int], Iterator[Content], int | None]:
    """Return the memes' labels (if any), contents and count. A labelled set's test split is left out."""
    if not is_labelled_set(Path(data), options):
        archive = open_archive(data)
        return [], (entry.content() for entry in archive.entries()), archive.count()
    splits = read_layout(data, options, unlabelled=True)
    if "test" in splits and len(splits) > 1:
        say(f"The {len(splits.pop('test'))} test memes are left out, so that they can still measure it.")
    examples = [example for split in splits.values() for example in split]
    return [example.label for example in examples], map(_content, examples), len(examples)


def _content(example: Example) -> Content:
    """Read an example's file, returning the error if it is unreadable."""
    try:
        return NamedBytes(example.name, example.content())
    except UnreadableFile as error:
        return error


def threshold_table(sample: Sample, reviews: Sequence[tuple[str, float]], policy: Policy = HATE) -> _Table:
    """Tabulate what each named threshold stops and, given labels, what it catches and misses."""
    headings, rows = ["Choice", "Review from", "Stopped"], []
    hateful, harmless = sample.labels == 1, sample.labels == 0
    if hateful.any():
        headings += [
            in_words(one, policy) for one in ("{positive} caught", "{positive} missed", "{others} stopped")
        ]
    for name, review in reviews:
        stopped = sample.stopped(review)
        rows.append([name, f"{review:.4f}", f"{sample.share_stopped(review):.1%}"])
        if hateful.any():
            rows[-1] += map(_format_count, (stopped[hateful], ~stopped[hateful], stopped[harmless]))
    return headings, rows


def _format_count(hits: np.ndarray) -> str:
    """Format the count of true values as "3 of 10 (30%)"."""
    return f"{hits.sum()} of {len(hits)} ({hits.mean():.0%})" if len(hits) else "-"


def calibrate_model(
    name: str,
    data: str,
    labels: LabelOptions,
    ocr: str,
    share: float | None,
    base_rate: float | None,
    output: Path,
    opinion_share: float | None = None,
) -> tuple[Model, Sample, _Table]:
    """Save a copy of a model whose review threshold stops `share` of the memes in `data`, if given.

    It sends `opinion_share` of them for a second opinion, if that is given.
    Returns that copy, the scored sample, and a table of this threshold beside others.
    """
    start = load_model(name)
    sample = score_sample(start, data, labels, ocr)
    was, base_rate = start.config.thresholds, base_rate or start.config.base_rate
    if base_rate:
        sample = sample.at_base_rate(base_rate)
    reviews = {one: sample.review_threshold(one, was.hateful) for one in (share, *_OTHER_SHARES) if one}
    named = [(f"{100 * one:g}%{' (saved)' if one == share else ''}", at) for one, at in reviews.items()]
    named.append(("as it was", was.review))
    table = threshold_table(sample, sorted(named, key=lambda choice: -choice[1]), start.config.policy)
    thresholds = Thresholds(review=reviews[share], hateful=was.hateful) if share else was
    stopped = round(sample.share_of_all(sample.share_stopped(thresholds.review)), 4)
    model = start.with_config(thresholds=thresholds, base_rate=base_rate, stopped_share=stopped).named_after(
        output
    )
    if opinion_share:
        model = model.with_config(opinion_from=sample.opinion_threshold(opinion_share, was.hateful))
    model.save(output, calibrated_card(model.config, len(sample.scores), *table))
    return model, sample, table
