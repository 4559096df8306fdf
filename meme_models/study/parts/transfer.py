"""Train the CLIP probe on each set, and test it on each."""

import re

from meme_models.datasets.features import features
from meme_models.datasets.sets import LabelledSet
from meme_models.evaluation import metrics
from meme_models.study import inputs
from meme_models.study.blocks import Block, Table, interval_plot
from meme_models.study.inputs import Figures, Skipped, Study, labels_of, why_unusable
from meme_models.training.baselines import fit_probe
from meme_models.training.fitting import predict_logits
from meme_models.training.train import task_for

# A set's name: what its label 1 means.
_MEANINGS = {
    "harmeme": "harmful",
    "multioff": "offensive",
    "religious-hate|pool|hateful[ _-]?memes": "hateful",
}
_UNKNOWN = "unknown"


def run(study: Study) -> Figures:
    """Train the CLIP probe on each real set, and measure its AUROC on every one."""
    usable = [data for data in study.sets if not why_unusable(data)]
    left_out = [reason for data in study.sets if (reason := why_unusable(data))]
    if len(usable) < 2:
        raise Skipped(" ".join(["It needs two sets with both classes; add one with --wild.", *left_out]))
    architecture = study.shipped["clip-probe"].config.architecture
    pairs = []
    for source in usable:
        head = fit_probe(task_for(architecture, source, seed=study.seed)).head
        for target in usable:
            examples = inputs.held_out_examples(target)
            if target is not source:
                examples = inputs.without_copies(examples, source)
            labels = labels_of(examples)
            logits = predict_logits(head, features(architecture, examples)) if examples else labels
            pairs.append(
                {
                    "trained_on": source.name,
                    "tested_on": target.name,
                    "memes": len(examples),
                    "auroc": metrics.ranking(metrics.auroc, labels, logits),
                    "labels": _compare_labels(source, target),
                }
            )
    meanings = {data.name: _label_meaning(data) for data in usable}
    return {"pairs": pairs, "meanings": meanings, "left_out": left_out}


def _compare_labels(source: LabelledSet, target: LabelledSet) -> str:
    """Say whether label 1 means the same in two sets: "same", "differ" or "unknown"."""
    if target is source:
        return "same"
    meanings = {_label_meaning(source), _label_meaning(target)}
    if _UNKNOWN in meanings:
        return _UNKNOWN
    return "same" if len(meanings) == 1 else "differ"


def _label_meaning(data: LabelledSet) -> str:
    """Guess from a set's name what its label 1 means, such as "hateful" or "offensive"."""
    found = (means for name, means in _MEANINGS.items() if re.search(name, data.name, re.IGNORECASE))
    return next(found, _UNKNOWN)


def section(figures: Figures) -> list[Block]:
    """Build the report's plot and table of transfer between real sets."""
    marks = {"same": "the same", "differ": "DIFFERENT things", _UNKNOWN: "not known to be the same"}
    meanings = "; ".join(f"{name}: {means}" for name, means in figures["meanings"].items())
    series: Figures = {f"Trained on {source}": {} for source in figures["meanings"]}
    rows = []
    for one in figures["pairs"]:
        source, target, auroc = one["trained_on"], one["tested_on"], one["auroc"]
        series[f"Trained on {source}"][target] = auroc
        rows.append([source, target, str(one["memes"]), metrics.format_estimate(auroc), marks[one["labels"]]])
    headings = ["Trained on", "Tested on", "Memes", "AUROC", "The labels mean"]
    return [
        "The CLIP probe, which carried over best in the paper. Label 1 means, by each set's name: "
        f"{meanings}. Where labels mean different things, a low figure need not be the model's fault.",
        *figures["left_out"],
        interval_plot("AUROC on each set", series),
        Table("Every pair, without copies of the memes trained on", headings, rows),
    ]
