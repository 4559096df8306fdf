"""Train models on a study's set, and measure them with true captions, by OCR, and on another set."""

import math
from collections.abc import Callable

import numpy as np

from meme_models.common.terminal import say
from meme_models.evaluation import metrics
from meme_models.evaluation.metrics import Estimate
from meme_models.study import inputs
from meme_models.study.blocks import Block, Series, estimate_table, interval_plot
from meme_models.study.contenders import contenders
from meme_models.study.inputs import Figures, Study, labels_of

OCR, TRUE = "OCR", "True captions"
HATEFUL_SHARE = 0.37
F1_OF_FLAGGING_ALL = 2 * HATEFUL_SHARE / (1 + HATEFUL_SHARE)


def compare(study: Study, include: Callable[[str], bool]) -> tuple[Figures, dict[str, np.ndarray]]:
    """Train and measure each model whose name `include` accepts.

    Return the figures, and each model's logits for the set's held-out memes as read by OCR.
    """
    inputs.need_both_classes(study.data)
    examples, given = inputs.held_out_examples(study.data), inputs.has_captions(study.data.examples)
    columns = {TRUE: (examples, True)} if given else {}
    columns[OCR] = (examples, False)
    if study.wild:
        columns[f"{study.wild[0].name}, OCR"] = (study.test_sample(study.wild[0]), False)
    labels = {column: labels_of(memes) for column, (memes, _) in columns.items()}
    columns = {column: memes for column, memes in columns.items() if len(set(labels[column])) == 2}
    results: Figures = {}
    by_ocr, lost = {}, {}
    for name, make in contenders(study, study.data, given).items():
        if not include(name):
            continue
        say(f"Training {name}")
        contender = make()
        threshold = best_threshold(*contender.held_out)
        logits = {column: contender.predict(*memes) for column, memes in columns.items()}
        by_ocr[name] = logits[OCR]
        if given:
            lost[name] = metrics.auroc_gap(labels[OCR], logits[TRUE], logits[OCR])
        results[name] = {
            column: auroc_and_f1(labels[column], got, threshold) for column, got in logits.items()
        }
    return {"true_captions": given, "models": results, "lost_to_ocr": lost}, by_ocr


def blocks(figures: Figures) -> list[Block]:
    """Build the report's plot and tables of AUROC and F1 from what `compare` measured."""
    auroc, f1 = (series_of(figures["models"], measure) for measure in ("auroc", "f1"))
    leads = figures.get("fusion_ahead_by")
    return [
        interval_plot("AUROC of each model", auroc),
        estimate_table("AUROC", "Model", auroc),
        *([estimate_table("fusion's lead in AUROC, by OCR", "Over", {"Lead": leads})] if leads else []),
        estimate_table(f"F1 with {HATEFUL_SHARE:.0%} hateful", "Model", f1),
        "A column for another set is scored against that set's own labels, which may mean something else. "
        "Each model's threshold gives its best F1 on validation, or by cross-validation as well. Flagging "
        f"every meme has F1 {F1_OF_FLAGGING_ALL:.3f}.",
    ]


def series_of(models: Figures, measure: str) -> Series:
    """Regroup one measure of each model's results by test set, and then by model."""
    tests = next(iter(models.values()))
    return {test: {name: results[test][measure] for name, results in models.items()} for test in tests}


def f1_at_share(labels: np.ndarray, flags: np.ndarray) -> float:
    """Compute F1 with the classes reweighted so that `HATEFUL_SHARE` of the memes are hateful."""
    caught = HATEFUL_SHARE * flags[labels == 1].mean()
    false_alarms = (1 - HATEFUL_SHARE) * flags[labels == 0].mean()
    return float(2 * caught / (HATEFUL_SHARE + caught + false_alarms))


def best_threshold(logits: np.ndarray, labels: np.ndarray) -> float:
    """Find the threshold on the logits that gives the best reweighted F1."""
    candidates = np.quantile(logits, np.linspace(0, 1, 101))
    return float(max(candidates, key=lambda threshold: f1_at_share(labels, logits >= threshold)))


def auroc_and_f1(labels: np.ndarray, logits: np.ndarray, threshold: float) -> dict[str, Estimate | None]:
    """Estimate AUROC, and reweighted F1 at a threshold, each with its interval."""
    return {
        "auroc": metrics.ranking(metrics.auroc, labels, logits),
        "f1": metrics.ranking(f1_at_share, labels, logits >= threshold),
    }


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Subtract two independent estimates, combining their intervals by Newcombe's method.

    For figures that rise and fall together, as on the same memes, the interval is wider than it need be.
    """
    gap = one["value"] - other["value"]
    below = math.hypot(one["value"] - one["low"], other["high"] - other["value"])
    above = math.hypot(one["high"] - one["value"], other["value"] - other["low"])
    return metrics.estimate(gap, gap - below, gap + above)
