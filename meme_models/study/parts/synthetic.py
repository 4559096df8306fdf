"""Memes in the Wild's main question: do models that learnt from synthetic memes carry over to real ones?"""

from meme_models.common.terminal import say
from meme_models.evaluation import metrics
from meme_models.study import comparison, inputs
from meme_models.study.blocks import Block, Series, Table, estimate_table, interval_plot
from meme_models.study.comparison import F1_OF_FLAGGING_ALL, HATEFUL_SHARE, difference, series_of
from meme_models.study.contenders import PROBE, contenders
from meme_models.study.inputs import Figures, Skipped, Study, labels_of

_MODELS = ("Image-Grid", "Text BERT", "Concat BERT", "Late Fusion", "CLIP zero-shot", PROBE)


def run(study: Study) -> Figures:
    """Train six of the paper's models on the synthetic set, and measure each on it and on every real set."""
    if not (source := study.synthetic):
        raise Skipped("It needs synthetic memes to train on (--synthetic).")
    inputs.need_both_classes(source)
    real = {data.name: study.test_sample(data) for data in study.sets}
    kept = set(inputs.without_copies([one for memes in real.values() for one in memes], source))
    real = {name: left for name, memes in real.items() if (left := [one for one in memes if one in kept])}
    if not real:
        raise Skipped(f"Every real meme has a copy in {source.name}.")
    tests = {source.name: inputs.held_out_examples(source), **real}
    labels = {name: labels_of(memes) for name, memes in tests.items()}
    given = inputs.has_captions(source.examples)
    makers = contenders(study, source, given)
    results: Figures = {}
    logits = {}
    for model in _MODELS:
        say(f"Training {model} on {source.name}")
        contender = makers[model]()
        threshold = comparison.best_threshold(*contender.held_out)
        logits[model] = {name: contender.predict(memes, False) for name, memes in tests.items()}
        results[model] = {
            name: {
                **comparison.auroc_and_f1(labels[name], got, threshold),
                "harmless_flagged": metrics.share(got[labels[name] == 0] >= threshold),
            }
            for name, got in logits[model].items()
        }
    return {
        "synthetic": source.name,
        "trained_on": [len(source.splits["train"]), sum(one.label for one in source.splits["train"])],
        "true_captions": given,
        "memes": {name: [len(got), int(got.sum())] for name, got in labels.items()},
        "models": results,
        "probe_ahead_by": {
            name: {
                model: metrics.auroc_gap(labels[name], logits[PROBE][name], logits[model][name])
                for model in _MODELS
                if model != PROBE
            }
            for name in real
            if results[PROBE][name]["auroc"]
        },
    }


def drops_on_real_sets(figures: Figures, model: str, measure: str = "auroc") -> dict[str, metrics.Estimate]:
    """Estimate how far a model's measure drops from the synthetic set to each real set with both classes."""
    got = figures["models"][model]
    on_synthetic = got[figures["synthetic"]][measure]
    return {name: difference(on_synthetic, got[name][measure]) for name in figures["probe_ahead_by"]}


def section(figures: Figures) -> list[Block]:
    """Build the report's plot and tables of how models trained on synthetic memes do on real ones."""
    models, source = figures["models"], figures["synthetic"]
    kinds = {name: f"{name}, {'synthetic' if name == source else 'real'}" for name in figures["memes"]}

    def series(measure: str) -> Series:
        columns = series_of(models, measure)
        return {kind: columns[name] for name, kind in kinds.items() if columns[name][PROBE]}

    def table(caption: str, measure: str, as_percent: bool = False) -> Table:
        return estimate_table(caption, "Model", series(measure), as_percent)

    tested = "; ".join(
        f"{name}, {count:,} ({ones:,} of label 1)" for name, (count, ones) in figures["memes"].items()
    )
    memes, hateful = figures["trained_on"]
    captions = "their true captions" if figures["true_captions"] else "captions by OCR"
    blocks: list[Block] = [
        f"Six of the second paper's models learn from {memes:,} synthetic memes ({hateful:,} of label 1) "
        f"of {source}, with {captions}, and from no real meme. They are tested, by OCR, on held-out memes of "
        f"each set: {tested}.",
        "The paper trains on Facebook's Hateful Memes, fine-tunes its models, and tests on Pinterest memes "
        "labelled by keyword. Here the encoders are frozen, MMBT-Grid is left out, and each set has its own "
        "labels, so a fall may come from the labels or the subjects as well as from the memes being real. "
        "fusion is left out too: it learnt from both drawn and real memes, so it is a case of neither.",
        interval_plot("AUROC on synthetic and on real memes", series("auroc")),
        table("AUROC", "auroc"),
    ]
    if real := figures["probe_ahead_by"]:
        drops = {model: drops_on_real_sets(figures, model) for model in models}
        by_set = {name: {model: drops[model][name] for model in models} for name in real}
        blocks.append(estimate_table("AUROC lost on real memes; below zero is a gain", "Model", by_set))
    return [
        *blocks,
        table(f"F1 with {HATEFUL_SHARE:.0%} hateful", "f1"),
        table("Harmless memes flagged", "harmless_flagged", as_percent=True),
        "Each model's threshold gives its best F1 on synthetic memes that it was not fitted to. Flagging "
        f"every meme has F1 {F1_OF_FLAGGING_ALL:.3f}.",
    ]
