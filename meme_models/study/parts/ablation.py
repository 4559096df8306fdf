"""Hate Speech in Pixels: its MLP on both modalities, on the picture alone and on the text alone."""

import time
from collections.abc import Callable
from itertools import islice, product

import numpy as np
import torch
from PIL import ImageFilter, ImageOps
from scipy import stats
from sklearn.metrics import precision_recall_curve
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.datasets.features import Features, features
from meme_models.evaluation import metrics
from meme_models.models.heads import ConcatMlp
from meme_models.reading.meme import read_meme
from meme_models.reading.pixels import data_url
from meme_models.scoring.judging import passage_input
from meme_models.study.blocks import Block, Curve, Gallery, Table, line_plot
from meme_models.study.inputs import Figures, Study, held_out_examples, need_both_classes
from meme_models.training.baselines import PIXELS_BATCH_SIZE, PIXELS_EPOCHS, PIXELS_LEARNING_RATE
from meme_models.training.fitting import Loss, Task, epochs, predict_logits
from meme_models.training.train import task_for

_SEEDS = 5
_INPUTS = ("Both", "Picture only", "Text only")
# name: (learning rate, loss, the output from which a meme is hateful)
_RECIPES: dict[str, tuple[float, Loss, float]] = {
    "The paper's recipe": (0.1, mse_loss, 0.5),
    "Our recipe": (PIXELS_LEARNING_RATE, binary_cross_entropy_with_logits, 0.0),
}
_RECALLS = np.linspace(0, 1, 41)
_TIMED_MEMES = 8
_SHOWN_MEMES = 4


def run(study: Study) -> Figures:
    """Train the paper's MLP on picture, text and both, by two recipes and several seeds, and measure each."""
    need_both_classes(study.data)
    architecture, examples = study.shipped["pixels"].config.architecture, held_out_examples(study.data)
    task, test = task_for(architecture, study.data), features(architecture, examples)
    labels = test.labels.numpy().astype(int)
    recipes: Figures = {recipe: {} for recipe in _RECIPES}
    outputs = {}
    for recipe, inputs in progress(list(product(_RECIPES, _INPUTS)), "Training the MLPs", unit="setting"):
        runs = [_train_mlp(recipe, inputs, task, test, study.seed + seed) for seed in range(_SEEDS)]
        curves, tested = zip(*runs, strict=True)
        outputs[recipe, inputs] = np.mean(tested, axis=0)
        flags = [one >= _RECIPES[recipe][2] for one in tested]
        precisions = [_interpolated_precisions(labels, one) for one in tested]
        recipes[recipe][inputs] = {
            "accuracy": _mean_over_seeds([metrics.accuracy(labels, one) for one in flags]),
            "best_validation_accuracy": _mean_over_seeds([max(curve) for curve in curves]),
            "auroc": _mean_over_seeds([metrics.auroc(labels, one) for one in tested]),
            "average_precision": _mean_over_seeds([metrics.average_precision(labels, one) for one in tested]),
            "curve": np.mean(curves, axis=0).round(4).tolist(),
            "precision": np.mean(precisions, axis=0).round(4).tolist(),
        }
    ours = {inputs: outputs["Our recipe", inputs] for inputs in _INPUTS}
    both, picture, text = ours.values()
    scores = torch.tensor(both).sigmoid().numpy()
    order = np.argsort(abs(scores - labels), kind="stable")
    ends = {"Best": order[:_SHOWN_MEMES], "Worst": order[::-1][:_SHOWN_MEMES]}
    return {
        "majority_baseline": round(metrics.majority_accuracy(labels), 4),
        "recipes": recipes,
        "auroc_gained_by_text": metrics.auroc_gap(labels, both, picture),
        "auroc_gained_by_picture": metrics.auroc_gap(labels, both, text),
        "picture_ahead_of_text": metrics.auroc_gap(labels, picture, text),
        "auroc_of_seeds_averaged": {one: metrics.bootstrap(metrics.auroc, labels, ours[one]) for one in ours},
        "seconds_a_meme": _time_stages(study),
        "extremes": {end: [[int(labels[at]), round(scores[at], 3)] for at in ends[end]] for end in ends},
        "single_memes": {
            end: [[examples[at].name, _blurred_thumbnail(examples[at])] for at in ends[end]] for end in ends
        },
    }


def _train_mlp(
    recipe: str, inputs: str, task: Task, test: Features, seed: int
) -> tuple[list[float], np.ndarray]:
    """Train one MLP. Return its validation accuracy by epoch, and its test outputs at the best epoch."""
    rate, loss, hateful_from = _RECIPES[recipe]
    train, validation, test = (_keep_inputs(inputs, memes) for memes in (task.train, task.validation, test))
    torch.manual_seed(seed)
    head = ConcatMlp(train.picture.shape[1], train.text.shape[1])
    optimiser = torch.optim.Adam(head.parameters(), rate, fused=True)
    curve, outputs = [], []
    for _ in islice(epochs(head, optimiser, train, PIXELS_BATCH_SIZE, loss), PIXELS_EPOCHS):
        flags = predict_logits(head, validation) >= hateful_from
        curve.append(metrics.accuracy(validation.labels.numpy(), flags))
        outputs.append(predict_logits(head, test))
    return curve, outputs[int(np.argmax(curve))]


def _keep_inputs(inputs: str, memes: Features) -> Features:
    """Drop the picture's or the text's features, as the ablation's setting `inputs` asks."""
    picture = memes.picture[:, :0] if inputs == "Text only" else memes.picture
    return Features(picture, memes.text[:, :0] if inputs == "Picture only" else memes.text, memes.labels)


def _mean_over_seeds(values: list[float]) -> metrics.Estimate:
    """Estimate the mean of one value per seed, with a 95% t interval."""
    mean, margin = float(np.mean(values)), stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return metrics.estimate(mean, max(mean - margin, 0), min(mean + margin, 1))


def _interpolated_precisions(labels: np.ndarray, outputs: np.ndarray) -> list[float]:
    """Compute the best precision at or above each of 41 levels of recall."""
    precision, recall, _ = precision_recall_curve(labels, outputs)
    return [precision[:-1][recall[:-1] >= least].max() for least in _RECALLS]


def _time_stages(study: Study) -> dict[str, float]:
    """Measure the CPU seconds per meme of OCR, BERT and VGG, which other work changes less than wall time."""
    model = study.shipped["pixels"]
    encoders = model.encoders
    times = []
    for example in study.sample(held_out_examples(study.data), _TIMED_MEMES + 1):
        marks = [time.process_time()]
        meme = read_meme(example.content())
        marks.append(time.process_time())
        passages = [passage_input(meme, meme.reading.passages[0])]
        encoders.text_features(passages, torch.empty(1, 0))
        marks.append(time.process_time())
        encoders.picture_features(passages)
        times.append(np.diff([*marks, time.process_time()]))
    # The first meme pays for loading.
    return dict(zip(("ocr", "bert", "vgg"), np.mean(times[1:], axis=0).round(3).tolist(), strict=True))


def section(figures: Figures) -> list[Block]:
    """Build the report's table, curves and galleries for the ablation of picture and text."""
    recipes, seconds = figures["recipes"], figures["seconds_a_meme"]
    columns = {
        "best_validation_accuracy": "Best validation accuracy",
        "accuracy": "Accuracy",
        "auroc": "AUROC",
        "average_precision": "Average precision",
    }
    rows = [
        [recipe, inputs, *(metrics.format_estimate(got[key]) for key in columns)]
        for recipe in recipes
        for inputs, got in recipes[recipe].items()
    ]

    def panels(curve: Callable[[Figures], Curve]) -> dict[str, dict[str, Curve]]:
        return {recipe: {name: curve(got) for name, got in runs.items()} for recipe, runs in recipes.items()}

    training = panels(lambda got: (range(1, len(got["curve"]) + 1), got["curve"]))
    precision = panels(lambda got: (_RECALLS.tolist(), got["precision"]))
    return [
        "VGG-16 and multilingual BERT, frozen, into the paper's MLP. The paper trains it with squared "
        f"error at a learning rate of 0.1; ours uses cross-entropy at {PIXELS_LEARNING_RATE}. Both read "
        f"captions with our default OCR, run {PIXELS_EPOCHS} epochs, and are measured at their best "
        "validation epoch. Always giving the commoner answer has accuracy "
        f"{figures['majority_baseline']:.3f}.",
        Table(
            f"Means of {_SEEDS} seeds; these intervals are over seeds, not over memes",
            ["Recipe", "Input", *columns.values()],
            rows,
        ),
        line_plot("Training curves", training, "Epoch", "Validation accuracy"),
        line_plot("Precision against recall", precision, "Recall", "Best precision from here on"),
        f"Is the text worth its cost? A meme takes {seconds['vgg']:.2f} processor seconds in VGG-16. OCR "
        f"adds {seconds['ocr']:.2f} and BERT {seconds['bert']:.2f}, and together they change AUROC by "
        f"{metrics.format_estimate(figures['auroc_gained_by_text'])}, with our recipe's seeds averaged.",
        *(_gallery(figures, end) for end in figures.get("single_memes", ())),
    ]


def _gallery(figures: Figures, end: str) -> Gallery:
    """Build a gallery of the best or worst predictions, each with its label and score."""
    memes = zip(figures["single_memes"][end], figures["extremes"][end], strict=True)
    shown = [(url, f"label {label}, score {score:.2f}: {name}") for (name, url), (label, score) in memes]
    return Gallery(f"{end} predictions", shown)


def _blurred_thumbnail(example: Example) -> str:
    """Make a meme's thumbnail as a `data:` URL. The blur is in the pixels, so the page cannot lift it."""
    return data_url(ImageOps.fit(example.picture().image, (144, 144)).filter(ImageFilter.GaussianBlur(6)))
