"""Train a model: features, a head, calibration, thresholds, and a background for explanations."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.datasets.features import Features, captions_of, features
from meme_models.datasets.sets import LabelledSet
from meme_models.evaluation.overlap import digests_of, match_digests
from meme_models.evaluation.predictions import Predictions
from meme_models.models.config import Architecture, ModelConfig, Thresholds
from meme_models.models.encoders.quick import quick_picture_encoder
from meme_models.models.features import Encoders
from meme_models.models.heads import Paired
from meme_models.models.model import Model, load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.scoring.verdict import verdict_of
from meme_models.training import baselines
from meme_models.training.calibration import calibrate, calibrated_scores, choose_thresholds
from meme_models.training.fitting import Fitted, Task, cross_validated
from meme_models.training.fusion import build as supplements
from meme_models.training.fusion import head as fusion
from meme_models.training.fusion.head import adapt_harms
from meme_models.training.recipe import Recipe, Supplements

_BACKGROUND_ROWS = 8
_FEWEST_MEMES_A_ROW = 20


@dataclass(frozen=True)
class Trained:
    """`held_out` is on memes that the head was not fitted to. `before` is the starting model on the same."""

    model: Model
    held_out: Predictions
    before: Predictions | None = None


def train(
    recipe: Recipe,
    data: LabelledSet,
    root: Path = Path(),
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
    seed: int = 0,
    start: Model | None = None,
) -> Trained:
    """Train a model as the recipe says. The test split is never opened.

    The paths of the recipe's supplements start at `root`. A recipe that adapts a model starts from `start`,
    or else from the shipped one.
    """
    check_trainable(data)
    quick_picture_encoder(recipe.architecture.picture_encoder)  # It refuses a side that does not fit it.
    before = None
    if recipe.supplements:
        model, fitted = _fusion_from_nothing(recipe, recipe.supplements, data, root, ocr, seed)
    elif recipe.adapts:
        start = start or load_model(DEFAULT_MODEL)
        model, fitted, before = _adapted_fusion(recipe, start, data, ocr, given_captions, seed)
    else:
        model, fitted = _fitted_head(recipe, data, ocr, given_captions, seed)
    model.head.eval().requires_grad_(False)
    return Trained(model, _held_out(fitted, model.config), before)


def _fusion_from_nothing(
    recipe: Recipe, extra: Supplements, data: LabelledSet, root: Path, ocr: str, seed: int
) -> tuple[Model, Fitted]:
    built = supplements.build(recipe.architecture, extra, data, root, ocr, seed)
    config = _config(recipe, data, built.fitted, built.tuned, f"{_memes_of(data)}, {extra.description}")
    chosen = {"calibration": built.calibration, "thresholds": built.thresholds, "symbols": built.symbols}
    model = Model(
        config.model_copy(update=chosen),
        built.fitted.head,
        built.tuned,
        built.background,
        built.symbol_prompts,
    )
    return model, built.fitted


def _adapted_fusion(
    recipe: Recipe, start: Model, data: LabelledSet, ocr: str, given_captions: bool, seed: int
) -> tuple[Model, Fitted, Predictions]:
    """Correct `start`'s head. Its scale, its base rate and any thresholds of the user's own stay."""
    if start.config.architecture != recipe.architecture:
        raise UsageError("A fusion recipe with other encoders than the shipped one needs supplements.")
    task = task_for(recipe.architecture, data, start.tuned, ocr, given_captions, seed)
    task = replace(task, scored=~_already_learnt(start, data, ocr, given_captions) & task.scored)
    fitted = fusion.adapt(start, task)
    text = torch.cat([task.train.text, task.validation.text])
    adapt_harms(cast(Paired, fitted.head), text, data.splits["train"] + data.validation_memes)
    origin = f"{start.config.name} ({start.config.trained_on.rstrip('.')})"
    changes = {
        "trained_on": f"{_memes_of(data)}, starting from {origin}.",
        "training_set_digest": data.digest,
        "thresholds": _adapted_thresholds(start, fitted),
    }
    model = replace(start, config=start.config.model_copy(update=changes), head=fitted.head)
    return model, fitted, _held_out(cross_validated(lambda _: start.head, task), start.config)


def has_own_thresholds(model: Model) -> bool:
    return model.config.thresholds != load_model(DEFAULT_MODEL).config.thresholds


def _adapted_thresholds(start: Model, fitted: Fitted) -> Thresholds:
    """Lower the shipped review threshold as far as the held-out hate needs. Flags start where they did.

    A small set moves scores too little for that. A freer correction would, but it makes the model forget.
    """
    kept = start.config.thresholds
    if has_own_thresholds(start):
        return kept
    needed = choose_thresholds(fitted.logits, fitted.labels, start.config.calibration).review
    return Thresholds(review=min(kept.review, needed), hateful=kept.hateful)


def _already_learnt(start: Model, data: LabelledSet, ocr: str, given_captions: bool) -> np.ndarray:
    """Mark the training memes that `start` was trained on before, on whose folds it would do too well."""
    memes = data.splits["train"]
    if start.config.training_set_digest == data.digest:
        return np.full(len(memes), True)
    # The shipped model's own memes are a small part of what it learnt, and flatter it far less.
    if not (learnt_here := set(start.digests or ()) - set(load_model(DEFAULT_MODEL).digests or ())):
        return np.full(len(memes), False)
    return match_digests(digests_of(memes, captions_of(memes, ocr, given_captions)), list(learnt_here))


def _fitted_head(
    recipe: Recipe, data: LabelledSet, ocr: str, given_captions: bool, seed: int
) -> tuple[Model, Fitted]:
    task, trained_on = task_for(recipe.architecture, data, {}, ocr, given_captions, seed), _memes_of(data)
    if recipe.method == "zero-shot":
        fitted = baselines.fit_zero_shot(task, recipe.architecture.picture_encoder)
        trained_on = f"CLIP's own pre-training alone; its scale and thresholds come from {data.name}"
    else:
        fit = {
            "probe": baselines.fit_probe,
            "concat-mlp": baselines.fit_concat_mlp,
            "wide-mlp": baselines.fit_wide_mlp,
        }
        fitted = fit[recipe.method](task)
    return Model(
        _config(recipe, data, fitted, {}, trained_on), fitted.head, {}, _background(task.train, seed)
    ), fitted


def _memes_of(data: LabelledSet) -> str:
    return f"{len(data.splits['train']):,} memes of {data.name}"


def _config(
    recipe: Recipe, data: LabelledSet, fitted: Fitted, tuned: dict[str, Tensor], trained_on: str
) -> ModelConfig:
    calibration = calibrate(fitted.logits, fitted.labels)
    return ModelConfig(
        name=recipe.name,
        architecture=recipe.architecture,
        blocks=Encoders(recipe.architecture, tuned, quick=True).blocks,
        calibration=calibration,
        thresholds=choose_thresholds(fitted.logits, fitted.labels, calibration),
        trained_on=f"{trained_on}.",
        training_set_digest=data.digest,
    )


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
        for examples in (data.splits["train"], data.validation_memes)
    )
    groups = np.array([data.groups[one] for one in data.splits["train"]])
    return Task(fitted_on, checked_on, groups, seed, np.array(data.counted(data.splits["train"])))


def _background(memes: Features, seed: int) -> dict[str, Tensor]:
    """Means of random groups of the harmless memes, so that no one meme's features are stored."""
    harmless = memes[memes.labels == 0]
    order = torch.randperm(len(harmless), generator=torch.Generator().manual_seed(seed))
    groups = order.tensor_split(min(_BACKGROUND_ROWS, max(1, len(order) // _FEWEST_MEMES_A_ROW)))
    return {
        "picture": torch.stack([harmless.picture[rows].mean(dim=0) for rows in groups]),
        "text": torch.stack([harmless.text[rows].mean(dim=0) for rows in groups]),
    }


def _held_out(fitted: Fitted, config: ModelConfig) -> Predictions:
    scores = calibrated_scores(fitted.logits, config.calibration)
    verdicts = [verdict_of(round(score, 4), config.thresholds) for score in scores.tolist()]
    return Predictions(fitted.labels.astype(int), scores, np.array(verdicts))
