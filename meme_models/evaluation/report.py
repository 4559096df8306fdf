"""Measure a model on a labelled set, and say what could make the figures mislead."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from meme_models.common.errors import UsageError
from meme_models.common.terminal import say
from meme_models.datasets.examples import Example
from meme_models.datasets.sets import SPLITS, LabelledSet
from meme_models.evaluation import display, metrics
from meme_models.evaluation.metrics import MIN_PER_CLASS
from meme_models.evaluation.opinions import ask_about_all, measure_opinions
from meme_models.evaluation.outside_scores import OutsideScores
from meme_models.evaluation.overlap import mark_seen
from meme_models.evaluation.predictions import (
    Comparison,
    Predictions,
    compare,
    measure,
    predict,
    too_few_notes,
    with_neutral_keys,
)
from meme_models.models.config import ClassifierConfig
from meme_models.models.contract import Classifier
from meme_models.policies import REVIEW, Policy
from meme_models.policies.policy import names_in
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.scorer import Scorer

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MAX_TARGETS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """The result of `evaluate`. `figures` is what `--format json` prints, as in `report["auroc"]`.

    `predictions` has a row for each file, and `seen` says for each whether the model was trained on it. The
    figures count a meme once, however many files hold a copy of it.
    """

    _figures: dict[str, Any]
    predictions: pd.DataFrame
    seen: pd.Series
    comparison: Comparison | None
    policy: Policy

    @cached_property
    def figures(self) -> dict[str, Any]:
        return with_neutral_keys(self._figures, self.policy)

    def __getitem__(self, figure: str) -> Any:
        return self.figures[figure]

    def worst(self, count: int = 10) -> pd.DataFrame:
        """Return the rows whose score lies furthest from their label."""
        error = (self.predictions["score"] - self.predictions["label"]).abs()
        return self.predictions.loc[error.nlargest(count).index]

    def __repr__(self) -> str:
        return display.as_text(self._parts())

    def _repr_html_(self) -> str:
        return display.as_html(self._parts())

    def _parts(self) -> list[display.Part]:
        """List the tables and notes to display."""
        figures, policy = self._figures, self.policy
        columns = {
            "Value (95% interval)": figures,
            "Counting every copy": figures["with_copies"],
            "Without duplicates": figures["without_duplicates"],
            "Not trained on": figures["unseen"],
        }
        title = "{model} on {data}, split: {split}, captions: {captions}".format_map(figures)
        among = ", among the memes that it was not trained on" if figures["unseen"] else ""
        parts: list[display.Part] = [
            display.measures_table(title, ((name, one) for name, one in columns.items() if one), policy),
            *figures["notes"],
            display.thresholds_table(
                f"By threshold, on the score alone{among}", figures["thresholds"], policy
            ),
        ]
        if figures["targets"]:
            by = "target" if policy.is_hate else policy.predicted_details[0].id
            parts.append(display.targets_table(f"By {by}{among}", figures["targets"], policy))
        if "second_opinion" in figures:
            parts += display.opinion_parts(figures, figures["second_opinion"], policy)
        if self.comparison:
            parts += display.comparison_parts(self.comparison, self.comparison.names, policy)
        return parts


def build_report(
    model: Classifier,
    data: LabelledSet,
    split: str | None = None,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
    rival: Classifier | OutsideScores | None = None,
    second: SecondOpinion | None = None,
) -> Report:
    """Score one split and measure the model on it, with breakdowns, warnings and any comparison.

    The default is all of an unsplit set that no model was trained on, or else its held-out split.
    """
    models = [one for one in (model, rival) if isinstance(one, Classifier)]
    is_new = all(data.digest != one.config.training_set_digest for one in models)
    split = split or ("all" if data.came_unsplit and is_new else data.measured_split)
    examples = _split_examples(data, split, given_captions)
    counted = np.array(data.counted(examples))
    memes = list(compress(examples, counted))
    leaked = np.array([False] * len(examples) if split == "all" else data.leaked(split))[counted]

    def run(candidate: Classifier, files: list[Example]) -> tuple[Predictions, np.ndarray, bool]:
        """Return a model's predictions, a mask of the files it was trained on, and whether that is known."""
        predictions = predict(candidate, files, ocr, given_captions)
        seen = mark_seen(candidate, data, files, list(predictions.texts))
        return predictions, np.zeros(len(files), bool) if seen is None else seen, seen is not None

    every_file, files_seen, is_known = run(model, examples)
    predictions, seen = every_file[counted], files_seen[counted]
    notes = [
        f"{one.config.name} answers \u201c{one.config.policy.question}\u201d, and these labels answer "
        f"\u201c{data.policy.question}\u201d"
        for one in models
        if one.config.policy.id != data.policy.id
    ]
    notes += _overlap_warnings(model, seen, is_known)
    unseen = ~seen if 0 < seen.sum() < len(seen) else None
    trusted = np.ones_like(seen) if unseen is None else unseen
    comparison = None
    if isinstance(rival, OutsideScores):
        scores = rival.of(examples)[counted]
        has_score, name = ~np.isnan(scores), rival.path.name
        if lacking := int((~has_score).sum()):
            notes.append(f"{name} has no score for {lacking:,} of these memes, so the comparison lacks them.")
        notes.append(f"Whatever made {name} may have been trained on these memes.")
        theirs = Predictions(predictions.labels, scores, np.empty(0))[has_score]
        comparison = compare(
            (model.config.name, name), predictions[has_score], theirs, ~(seen | leaked)[has_score]
        )
    elif rival:
        rival_predictions, seen_by_rival, is_known = run(rival, memes)
        notes += _overlap_warnings(rival, seen_by_rival, is_known)
        names = model.config.name, rival.config.name
        names = (names[0], f"the other {names[1]}") if names[0] == names[1] else names
        comparison = compare(names, predictions, rival_predictions, ~(seen | seen_by_rival | leaked))
    measures = measure(predictions)
    notes += too_few_notes(measures)
    # Copies would lend a handful of memes the intervals of many.
    has_intervals = len(memes) >= MIN_PER_CLASS and not too_few_notes(measures)
    if copies := len(examples) - len(memes):
        notes.append(f"{copies:,} files are copies of others among these. Each meme is counted once.")
    if data.unreadable:
        notes.append(f"{data.unreadable:,} pictures of the set could not be read, and are left out.")
    first = next((detail.id for detail in data.policy.predicted_details), "")
    targets = [meme.about or names_in(meme.details.get(first)) for meme in compress(memes, trusted)]
    figures = {
        "model": model.config.name,
        "data": data.name,
        "split": split,
        "captions": "given" if given_captions else ocr,
        **measures,
        "copies": copies,
        "with_copies": measure(every_file) if copies and has_intervals else None,
        "unreadable": data.unreadable,
        "duplicates": int(leaked.sum()),
        "without_duplicates": measure(predictions[~leaked]) if 0 < leaked.sum() < len(leaked) else None,
        "seen": int(seen.sum()) if seen.any() or model.digests is not None else None,
        "unseen": None if unseen is None else measure(predictions[unseen]),
        "thresholds": by_threshold(predictions[trusted], model.config),
        "targets": by_target(predictions[trusted], targets),
        "comparison": comparison and asdict(comparison) | {"conclusion": comparison.conclusion},
        "notes": notes,
    }
    frame = _predictions_frame(examples, every_file)
    if second:
        opinions = ask_about_all(Scorer(model, ocr), second, examples, given_captions)
        figures["second_opinion"] = measure_opinions(every_file, opinions, counted, second)
        frame = frame.assign(**opinions.columns())
        say(second.summary())
    return Report(figures, frame, pd.Series(files_seen, name="seen"), comparison, data.policy)


def _split_examples(data: LabelledSet, split: str, given_captions: bool) -> list[Example]:
    """Return a split's examples. Refuse an unknown or empty split, or one without the captions asked for."""
    if split not in (*SPLITS, "all"):
        raise UsageError(f"A split is {', '.join(SPLITS)} or all, not {split!r}.")
    examples = data.examples if split == "all" else data.splits[split]
    if not examples:
        raise UsageError(f"{data.name} has no {split} split.")
    if given_captions and all(example.text is None for example in examples):
        raise UsageError(f"{data.name} gives no captions: it has no text column.")
    return examples


def _overlap_warnings(model: Classifier, seen: np.ndarray, is_known: bool) -> list[str]:
    """Warn if the model was trained on some of these memes, or may have been."""
    name = model.config.name
    if not is_known:
        return [f"{name} keeps no digests of its training memes, so it may have been trained on these."]
    if not seen.any():
        return []
    count = f"all {len(seen):,} of these" if seen.all() else f"{seen.sum():,} of these {len(seen):,}"
    return [
        f"{name} was trained on {count} memes, or on copies of them, counting those that chose its settings. "
        "Figures that include them flatter it."
    ]


def _predictions_frame(examples: list[Example], predictions: Predictions) -> pd.DataFrame:
    """Build a DataFrame with each file's label, score, verdict and caption."""
    # A dataset's row is named by its picture's path, if that is absolute.
    files = [meme.file_name if Path(meme.file_name or "").is_absolute() else meme.name for meme in examples]
    # pandas' own type for text refuses a name whose bytes are not UTF-8.
    return pd.DataFrame(
        {
            "file": pd.Series(files, dtype=object),
            "label": predictions.labels,
            "score": predictions.scores,
            "verdict": predictions.verdicts,
            "text": pd.Series(predictions.texts, dtype=object),
        }
    )


def by_threshold(predictions: Predictions, config: ClassifierConfig) -> list[dict[str, Any]]:
    """Compute recall, false positive rate and precision at fixed thresholds and at the model's own.

    These go by the score alone. A verdict also heeds hate symbols, and text that cannot be judged.
    """
    own = {config.thresholds.review: REVIEW} | {config.thresholds.hateful: config.policy.positive}
    names = dict.fromkeys(_THRESHOLDS, "") | own
    return [
        {
            "threshold": threshold,
            "starts": verdict or None,
            "recall": metrics.share(predictions.scores[predictions.labels == 1] >= threshold),
            "false_positive_rate": metrics.share(predictions.scores[predictions.labels == 0] >= threshold),
            "precision": metrics.share(predictions.labels[predictions.scores >= threshold] == 1),
        }
        for threshold, verdict in sorted(names.items())
    ]


def by_target(predictions: Predictions, targets: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """Compute AUROC and verdict rates for the commonest targets. AUROC is against all negative memes."""

    def target_metrics(target: str) -> dict[str, Any]:
        about = np.array([target in named for named in targets])
        targeted, ranked = predictions[about], predictions[about | (predictions.labels == 0)]
        return {
            "target": target,
            "memes": len(targeted.labels),
            "hateful": int(targeted.labels.sum()),
            "auroc": metrics.ranking(metrics.auroc, ranked.labels, ranked.scores),
            "hateful_flagged": targeted.flagged(among=1),
            "hateful_cleared": targeted.cleared(among=1),
            "harmless_flagged": targeted.flagged(among=0),
        }

    counts = Counter(target for named in targets for target in named)
    return [target_metrics(target) for target, _ in counts.most_common(_MAX_TARGETS)]
