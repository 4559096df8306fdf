"""Train contenders on a study's set, and measure them with true captions, by OCR, and on another set."""

import math
from collections.abc import Callable

import numpy as np

from meme_models.common.terminal import say
from meme_models.evaluation import metrics
from meme_models.evaluation.metrics import Estimate
from meme_models.study.blocks import Block, Table, interval_plot
from meme_models.study.contenders import contenders
from meme_models.study.inputs import Figures, Study, has_captions, labels_of, measured, need_both_classes

OCR, TRUE = "OCR", "True captions"


def compare(study: Study, takes_part: Callable[[str], bool]) -> tuple[Figures, dict[str, np.ndarray]]:
    """The figures, and each contender's logits for the set's held-out memes by OCR."""
    need_both_classes(study.data)
    examples, given = measured(study.data), has_captions(study.data.examples)
    columns = {TRUE: (examples, True)} if given else {}
    columns[OCR] = (examples, False)
    if study.wild:
        columns[f"{study.wild[0].name}, OCR"] = (study.to_test_on(study.wild[0]), False)
    columns = {name: memes for name, memes in columns.items() if len(set(labels_of(memes[0]))) == 2}
    results: Figures = {}
    by_ocr, lost = {}, {}
    for name, make in contenders(study, study.data, given).items():
        if not takes_part(name):
            continue
        say(f"Training {name}")
        contender = make()
        threshold = best_threshold(*contender.held_out)
        logits = {column: contender.predict(*memes) for column, memes in columns.items()}
        by_ocr[name] = logits[OCR]
        if given:
            lost[name] = metrics.auroc_gap(labels_of(examples), logits[TRUE], logits[OCR])
        results[name] = {
            column: auroc_and_f1(labels_of(columns[column][0]), logits[column], threshold)
            for column in columns
        }
    return {"true_captions": given, "models": results, "lost_to_ocr": lost}, by_ocr


def blocks(figures: Figures) -> list[Block]:
    models = figures["models"]
    columns = list(next(iter(models.values())))

    def table(caption: str, measure: str) -> Table:
        rows = [
            [name, *(metrics.format_estimate(got[at][measure]) for at in columns)]
            for name, got in models.items()
        ]
        return Table(caption, ["Model", *columns], rows)

    leads = [[name, metrics.format_estimate(gap)] for name, gap in figures.get("fusion_ahead_by", {}).items()]
    return [
        interval_plot(
            "AUROC of each model",
            {column: {name: got[column]["auroc"] for name, got in models.items()} for column in columns},
            "AUROC (0.5 is chance)",
        ),
        table("AUROC", "auroc"),
        *([Table("fusion's lead in AUROC, by OCR", ["Over", "Lead"], leads)] if leads else []),
        table(f"F1 with {HATEFUL_SHARE:.0%} hateful", "f1"),
        "A column for another set is scored against that set's own labels, which may mean something else. "
        "Each model's threshold gives its best F1 on validation, or by cross-validation as well. Flagging "
        f"every meme has F1 {F1_OF_FLAGGING_ALL:.3f}.",
    ]


HATEFUL_SHARE = 0.37
F1_OF_FLAGGING_ALL = 2 * HATEFUL_SHARE / (1 + HATEFUL_SHARE)


def f1_at_share(labels: np.ndarray, flags: np.ndarray) -> float:
    """F1 on a sample with `HATEFUL_SHARE` hateful. Class weights stand for drawing every such sample."""
    caught = HATEFUL_SHARE * flags[labels == 1].mean()
    wrongly = (1 - HATEFUL_SHARE) * flags[labels == 0].mean()
    return float(2 * caught / (HATEFUL_SHARE + caught + wrongly))


def best_threshold(logits: np.ndarray, labels: np.ndarray) -> float:
    candidates = np.quantile(logits, np.linspace(0, 1, 101))
    return float(max(candidates, key=lambda threshold: f1_at_share(labels, logits >= threshold)))


def auroc_and_f1(labels: np.ndarray, logits: np.ndarray, threshold: float) -> dict[str, Estimate | None]:
    return {
        "auroc": metrics.ranking(metrics.auroc, labels, logits),
        "f1": metrics.ranking(f1_at_share, labels, logits >= threshold),
    }


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Of two independent figures, from their own intervals: Newcombe's square-and-add.

    For figures that rise and fall together, as on the same memes, the interval is wider than it need be.
    """
    gap = one["value"] - other["value"]
    below = math.hypot(one["value"] - one["low"], other["high"] - other["value"])
    above = math.hypot(one["high"] - one["value"], other["value"] - other["low"])
    return metrics.estimate(gap, gap - below, gap + above)
