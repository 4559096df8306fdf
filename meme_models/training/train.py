"""Train a model: features, a head, calibration, thresholds, and a background for explanations."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from meme_models.errors import MemeModelsError
from meme_models.reading.engines import DEFAULT_ENGINE
from meme_models.reading.words import Reading
from meme_models.scoring.config import Architecture, ModelConfig
from meme_models.scoring.model import Model, load_model
from meme_models.scoring.verdict import judge
from meme_models.training import baselines, fusion, supplements, wide_mlp
from meme_models.training.calibration import calibrate, choose_thresholds, scores_of
from meme_models.training.evaluation import Predictions, measure
from meme_models.training.features import Features, features
from meme_models.training.fitting import Fitted, Task
from meme_models.training.recipe import Recipe
from meme_models.training.sets import LabelledSet

_BACKGROUND_ROWS = 8
_FEWEST_MEMES_A_ROW = 20


def train(
    recipe: Recipe,
    data: LabelledSet,
    root: Path = Path(),
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
    seed: int = 0,
) -> tuple[Model, dict[str, Any]]:
    """The model, and its measures on memes held out from fitting. The test split is never opened.

    The paths of the recipe's supplements start at `root`.
    """
    check_trainable(data)
    architecture, extra = recipe.architecture, recipe.supplements
    start = load_model("fusion") if recipe.method == "fusion" and not extra else None
    if start and start.config.architecture != architecture:
        raise MemeModelsError("A fusion recipe with other encoders than the shipped one needs supplements.")
    tuned = supplements.tune(architecture, extra, root, seed) if extra else start.tuned if start else {}
    task = task_for(architecture, data, tuned, ocr, given_captions, seed)
    trained_on = f"{len(task.train):,} memes of {data.name}"
    if extra:
        fitted = fusion.fit(
            task,
            fusion.text_widths(architecture, tuned),
            supplements.rows(architecture, extra, tuned, root, ocr, seed),
        )
        trained_on += f", {extra.description}"
    elif start:
        fitted = fusion.adapt(start, task, seen=start.config.training_set_digest == data.digest)
        trained_on += f", starting from the shipped model ({start.config.trained_on.rstrip('.')})"
    else:
        fitted = _fit(recipe, task)
    if recipe.method == "zero-shot":
        trained_on = f"CLIP's own pre-training alone; its scale and thresholds come from {data.name}"
    calibration = calibrate(fitted.logits, fitted.labels)
    config = ModelConfig(
        name=recipe.name,
        architecture=architecture,
        picture_size=task.train.picture.shape[1],
        text_size=task.train.text.shape[1],
        calibration=calibration,
        thresholds=choose_thresholds(fitted.logits, fitted.labels, calibration),
        trained_on=f"{trained_on}.",
        training_set_digest=data.digest,
    )
    head = fitted.head.eval().requires_grad_(False)
    return Model(config, head, tuned, _background(task.train, seed)), _held_out(fitted, config)


def check_trainable(data: LabelledSet) -> None:
    for split, examples in (("train", data.splits["train"]), ("validation", data.unleaked("validation"))):
        labels = [example.label for example in examples]
        if len(set(labels)) < 2:
            raise MemeModelsError(
                f"{data.name} is too small or has one class: its {split} split has {sum(labels)} hateful "
                f"and {len(labels) - sum(labels)} other memes, copies aside. Training needs both classes in "
                "train and in validation, so at least three different memes of each."
            )


def task_for(
    architecture: Architecture,
    data: LabelledSet,
    tuned: dict[str, Tensor] | None = None,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
    seed: int = 0,
) -> Task:
    fitted_on, checked_on = (
        features(architecture, examples, tuned, ocr, given_captions)
        for examples in (data.splits["train"], data.unleaked("validation"))
    )
    return Task(fitted_on, checked_on, np.array([data.groups[one] for one in data.splits["train"]]), seed)


def _fit(recipe: Recipe, task: Task) -> Fitted:
    if recipe.method == "zero-shot":
        return baselines.fit_zero_shot(task, recipe.architecture.picture_encoder.name)
    fit = {"probe": baselines.fit_probe, "concat-mlp": baselines.fit_concat_mlp, "wide-mlp": wide_mlp.fit}
    return fit[recipe.method](task)


def _background(memes: Features, seed: int) -> dict[str, Tensor]:
    """Means of random groups of the harmless memes, so that no one meme's features are stored."""
    harmless = memes[memes.labels == 0]
    order = torch.randperm(len(harmless), generator=torch.Generator().manual_seed(seed))
    groups = order.tensor_split(min(_BACKGROUND_ROWS, max(1, len(order) // _FEWEST_MEMES_A_ROW)))
    return {
        "picture": torch.stack([harmless.picture[rows].mean(dim=0) for rows in groups]),
        "text": torch.stack([harmless.text[rows].mean(dim=0) for rows in groups]),
    }


def _held_out(fitted: Fitted, config: ModelConfig) -> dict[str, Any]:
    scores = scores_of(fitted.logits, config.calibration)
    verdicts = [judge(round(score, 4), config.thresholds, Reading(()), "")[0] for score in scores.tolist()]
    return measure(Predictions(fitted.labels.astype(int), scores, np.array(verdicts)))
