"""The learning curve: what `train` makes of 50, 200 and 800 labelled memes."""

import random
from collections.abc import Sequence

import numpy as np

from meme_models.common.terminal import say
from meme_models.datasets.examples import Example
from meme_models.datasets.features import captions_of
from meme_models.datasets.sets import SPLITS, LabelledSet, hold_out
from meme_models.evaluation import metrics
from meme_models.evaluation.overlap import mark_seen
from meme_models.evaluation.predictions import predict
from meme_models.study.blocks import Block, Table, interval_plot
from meme_models.study.contenders import FUSION
from meme_models.study.inputs import Figures, Skipped, Study, held_out_examples, labels_of, need_both_classes
from meme_models.training.recipe import named_recipe
from meme_models.training.train import train

_RECIPES = (FUSION, "clip-probe")
_SEEDS = 5
# One each for train, validation and test.
_MIN_PER_CLASS = 3


def run(study: Study) -> Figures:
    """Train `fusion` and the CLIP probe on random samples of each size, and measure their test AUROC."""
    need_both_classes(study.data)
    test, seeds = held_out_examples(study.data), range(study.seed, study.seed + _SEEDS)
    splits = study.data.splits
    pool = splits["train"] + (study.data.unleaked("validation") if splits["test"] else [])
    samples = {
        size: drawn
        for size in sorted(set(study.curve_sizes))
        if size <= len(pool)
        and all(drawn := [sample_training_set(study.data, pool, size, seed) for seed in seeds])
    }
    if not samples:
        raise Skipped(
            f"{study.data.name} has {len(pool):,} memes to learn from. No size of --curve-sizes is within "
            f"that and holds {_MIN_PER_CLASS} different memes of each class."
        )
    labels, shipped = labels_of(test), study.shipped[FUSION]
    untrained = predict(shipped, test).scores
    seen = mark_seen(shipped, study.data, pool, captions_of(pool))
    models: Figures = {}
    for name in _RECIPES:
        points, before = [], np.tile(untrained[:, None], _SEEDS) if name == FUSION else None
        for size, drawn in samples.items():
            say(f"Training {name} on {size} memes, {_SEEDS} times")
            trained = (
                train(named_recipe(name), data, seed=seed).model
                for data, seed in zip(filter(None, drawn), seeds, strict=True)
            )
            scores = np.column_stack([predict(model, test).scores for model in trained])
            points.append(
                {
                    "memes": size,
                    "auroc": mean_auroc(labels, scores),
                    "seeds": [round(metrics.auroc(labels, column), 4) for column in scores.T],
                    "gain": None if before is None else mean_auroc(labels, scores, before),
                }
            )
            before = scores
        models[name] = points
    return {
        "pool": len(pool),
        "tested": len(test),
        "fusion_has_seen_it": seen is not None and bool(seen.mean() > 0.5),
        "fusion_as_shipped": metrics.bootstrap(metrics.auroc, labels, untrained),
        "models": models,
    }


def sample_training_set(
    data: LabelledSet, pool: Sequence[Example], size: int, seed: int
) -> LabelledSet | None:
    """Sample `size` memes in the pool's mix of classes, and split them as `train` splits a plain folder.

    Return None if a split would lack a class.
    """
    shuffled = random.Random(seed).sample(sorted(pool, key=lambda one: one.digest), len(pool))
    hateful = round(size * labels_of(pool).mean())
    classes = [
        [one for one in shuffled if one.label == label][:count]
        for label, count in enumerate((size - hateful, hateful))
    ]
    groups = {one: data.groups[one] for memes in classes for one in memes}
    splits = hold_out(list(groups), groups, SPLITS[1:])
    if any(len(set(labels_of(memes))) < 2 for memes in splits.values()):
        return None
    return LabelledSet(data.name, splits, groups, came_unsplit=True)


def mean_auroc(
    labels: np.ndarray, scores: np.ndarray, baseline: np.ndarray | None = None
) -> metrics.Estimate:
    """Estimate the mean AUROC of one column of scores per seed, minus that of any `baseline`.

    The bootstrap resamples both memes and seeds.
    """
    rng, seeds = np.random.default_rng(0), scores.shape[1]

    def mean(truth: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> float:
        sides = [scores] if baseline is None else [scores, baseline]
        first, *rest = (np.mean([metrics.auroc(truth, side[rows, at]) for at in columns]) for side in sides)
        return float(first - sum(rest))

    every = np.arange(len(labels))
    spread = metrics.bootstrap(
        lambda truth, rows: mean(truth, rows, rng.integers(seeds, size=[seeds])), labels, every
    )
    return metrics.estimate(mean(labels, every, np.arange(seeds)), spread["low"], spread["high"])


def section(figures: Figures) -> list[Block]:
    """Build the report's plot and table of the learning curve."""
    models, start = figures["models"], figures["fusion_as_shipped"]
    seen = (
        "The shipped fusion has already learnt from these memes, so its curve is no guide to a new set: it "
        "starts higher, and has less left to learn. clip-probe's is the fair one."
        if figures["fusion_has_seen_it"]
        else "If the shipped fusion learnt from some of these memes, as its card would say, that flatters it."
    )
    rows = [
        [
            name,
            f"{point['memes']:,}",
            metrics.format_estimate(point["auroc"]),
            f"{min(point['seeds']):.2f} to {max(point['seeds']):.2f}",
            metrics.format_estimate(point["gain"]),
        ]
        for name, points in models.items()
        for point in points
    ]
    series = {
        name: {"0 memes": start if name == FUSION else None}
        | {f"{one['memes']:,} memes": one["auroc"] for one in points}
        for name, points in models.items()
    }
    return [
        f"Each figure is the mean of {_SEEDS} runs of train, each on another draw from {figures['pool']:,} "
        f"memes, and is taken on the same {figures['tested']:,} others. As with any folder that has no "
        "splits, train fits to 70% of the memes and holds out the rest. Intervals cover both the test memes "
        "and the draws, but draws near the whole set's size are much alike.",
        f"fusion starts from the shipped model, and clip-probe from no labelled meme at all. {seen}",
        interval_plot("AUROC by the number of labelled memes", series),
        Table(
            "The learning curve",
            ["Model", "Labelled memes", "AUROC", "Worst to best run", "Gain over the size before"],
            [[FUSION, "0, as shipped", metrics.format_estimate(start), "-", "-"], *rows],
        ),
    ]
