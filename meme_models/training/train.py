"""Train a model: features, a head, calibration, thresholds, and a background for explanations."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.datasets.features import Features, captions_of, features
from meme_models.datasets.sets import LabelledSet
from meme_models.evaluation.overlap import make_digests, match_digests
from meme_models.evaluation.predictions import Predictions
from meme_models.models.config import Architecture, ModelConfig, Thresholds
from meme_models.models.contract import PassageInput
from meme_models.models.encoders.features import Encoders
from meme_models.models.heads import Paired
from meme_models.models.model import Model, load_model
from meme_models.policies import HATE
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.scoring.verdict import verdict_of
from meme_models.training.baselines import (
    PAPER_PROMPTS,
    fit_concat_mlp,
    fit_probe,
    fit_wide_mlp,
    fit_zero_shot,
)
from meme_models.training.calibration import (
    HARMLESS_FLAGGED,
    NEGATIVE_FLAGGED,
    calibrate,
    calibrated_scores,
    choose_thresholds,
)
from meme_models.training.fitting import Fitted, Task, cross_validated
from meme_models.training.fusion import head as fusion
from meme_models.training.fusion.head import adapt_harms
from meme_models.training.policy_model import fit_details, fit_policy, languages_learnt, with_sentence_encoder
from meme_models.training.recipe import BASE_MODEL, Recipe

_BACKGROUND_ROWS = 8
_MIN_MEMES_PER_ROW = 20
_HATE_DETAILS = {detail.id for detail in HATE.details}


@dataclass(frozen=True)
class Trained:
    """A trained model and its held-out predictions. `before` has the starting model's on the same memes."""

    model: Model
    held_out: Predictions
    before: Predictions | None = None


def train(
    recipe: Recipe,
    data: LabelledSet,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
    seed: int = 0,
    start: Model | None = None,
) -> Trained:
    """Train a model as the recipe says. The test split is never opened.

    A recipe that adapts a model starts from `start`, or else from the shipped one.
    """
    check_trainable(data)
    # This refuses a side that does not fit the encoder, before any long work.
    Encoders(recipe.architecture.model_copy(update={"text_encoders": ()})).features([PassageInput("")])
    before = None
    if recipe.adapts:
        start = start or load_model(BASE_MODEL)
        if start.config.architecture.unquantised != recipe.architecture.unquantised:
            raise UsageError("A fusion recipe with other encoders than the shipped one needs supplements.")
        if data.policy.is_hate:
            task = task_for(start.config.architecture, data, start.tuned, ocr, given_captions, seed)
            task = replace(task, scored=~_already_trained_on(start, data, ocr, given_captions) & task.scored)
            model, fitted, before = _adapt_fusion(start, data, task)
        else:
            architecture = with_sentence_encoder(start.config.architecture)
            task = task_for(architecture, data, start.tuned, ocr, given_captions, seed)
            model, fitted, task = _train_for_policy(start, data, task)
    else:
        task = task_for(recipe.architecture, data, {}, ocr, given_captions, seed)
        model, fitted = _train_baseline(recipe, data, task)
    model.head.eval().requires_grad_(False)
    return Trained(_with_details(model, data, task), held_out_predictions(fitted, model.config), before)


def _adapt_fusion(start: Model, data: LabelledSet, task: Task) -> tuple[Model, Fitted, Predictions]:
    """Fine-tune `start`'s head on the set. Return the model, its fit, and `start`'s held-out predictions.

    The scale of its scores, its base rate and any thresholds of the user's own stay.
    """
    fitted = fusion.adapt(start, task)
    text = torch.cat([task.train.text, task.validation.text])
    answers = [meme.details for meme in data.splits["train"] + data.validation_memes]
    adapt_harms(cast(Paired, fitted.head), text, answers)
    origin = f"{start.config.name} ({start.config.trained_on.rstrip('.')})"
    model = replace(start, head=fitted.head).with_config(
        policy=data.policy,
        trained_on=f"{data.description}, starting from {origin}.",
        training_set_digest=data.digest,
        thresholds=_adapted_thresholds(start, fitted),
    )
    return model, fitted, held_out_predictions(cross_validated(lambda _: start.head, task), start.config)


def _train_for_policy(start: Model, data: LabelledSet, task: Task) -> tuple[Model, Fitted, Task]:
    """Make a model of the set's own question. Also return its fit, and the task with its features."""
    chosen = fit_policy(start, data.policy, task)
    tuned, digests = (start.tuned, start.digests) if chosen.uses_hate_model else ({}, None)
    origin = "the hate model and " * chosen.uses_hate_model + "a zero-shot reading of its guidelines"
    config = ModelConfig(
        name=start.config.name,
        architecture=chosen.architecture,
        blocks=Encoders(chosen.architecture, tuned).blocks,
        languages=languages_learnt(start, task.train),
        trained_on=f"{data.description}, starting from {origin}.",
        **_fitted_config(data, chosen.fitted),
    )
    return Model(config, chosen.fitted.head, tuned, {}, digests=digests), chosen.fitted, chosen.task


def _fitted_config(data: LabelledSet, fitted: Fitted) -> dict[str, Any]:
    """Give the fields of a new head's config that follow from its set and its held-out logits."""
    calibration = calibrate(fitted.logits, fitted.labels)
    flagged = HARMLESS_FLAGGED if data.policy.is_hate else NEGATIVE_FLAGGED
    return {
        "policy": data.policy,
        "calibration": calibration,
        "thresholds": choose_thresholds(fitted.logits, fitted.labels, calibration, flagged),
        "training_set_digest": data.digest,
    }


def _with_details(model: Model, data: LabelledSet, task: Task) -> Model:
    """Teach the model the details that the set answers. Hate's own are left to the head of `fusion`."""
    policy = model.config.policy
    details = [one for one in policy.predicted_details if not (policy.is_hate and one.id in _HATE_DETAILS)]
    memes, examples = (
        Features.joined([task.train, task.validation]),
        data.splits["train"] + data.validation_memes,
    )
    kept = {one.id: model.details[one.id] for one in details if one.id in model.details}
    learnt = kept | fit_details(details, model.config.blocks, memes, examples)
    return replace(model, details=learnt).with_config(learnt_details=tuple(learnt))


def has_own_thresholds(model: Model) -> bool:
    """Check whether the model's thresholds differ from the default model's."""
    return model.config.thresholds != load_model(BASE_MODEL).config.thresholds


def _adapted_thresholds(start: Model, fitted: Fitted) -> Thresholds:
    """Lower the shipped review threshold as far as the held-out hate needs. Flags start where they did.

    A small set moves scores too little for that. A freer correction would, but it makes the model forget.
    """
    kept = start.config.thresholds
    if has_own_thresholds(start):
        return kept
    needed = choose_thresholds(fitted.logits, fitted.labels, start.config.calibration).review
    return Thresholds(review=min(kept.review, needed), hateful=kept.hateful)


def _already_trained_on(start: Model, data: LabelledSet, ocr: str, given_captions: bool) -> np.ndarray:
    """Mark the training memes that `start` has seen, on which its out-of-fold scores would be too good."""
    memes = data.splits["train"]
    if start.config.training_set_digest == data.digest:
        return np.full(len(memes), True)
    # The shipped model's own memes are a small part of what it learnt, and flatter it far less.
    if not (own_digests := set(start.digests or ()) - set(load_model(BASE_MODEL).digests or ())):
        return np.full(len(memes), False)
    return match_digests(make_digests(memes, captions_of(memes, ocr, given_captions)), list(own_digests))


def _train_baseline(recipe: Recipe, data: LabelledSet, task: Task) -> tuple[Model, Fitted]:
    """Fit, calibrate and set the thresholds of a new head on frozen encoders, for any method but `fusion`."""
    if recipe.method == "zero-shot":
        own = ["a meme"], [f"a meme that is {data.policy.positive}"]
        fitted = fit_zero_shot(
            task, recipe.architecture.picture_encoder, PAPER_PROMPTS if data.policy.is_hate else own
        )
        trained_on = f"CLIP's own pre-training alone; its scale and thresholds come from {data.name}"
    else:
        fit = {"probe": fit_probe, "concat-mlp": fit_concat_mlp, "wide-mlp": fit_wide_mlp}[recipe.method]
        fitted, trained_on = fit(task), data.description
    config = ModelConfig(
        name=recipe.name,
        architecture=recipe.architecture,
        blocks=Encoders(recipe.architecture).blocks,
        trained_on=f"{trained_on}.",
        **_fitted_config(data, fitted),
    )
    return Model(config, fitted.head, {}, _explanation_background(task.train, task.seed)), fitted


def check_trainable(data: LabelledSet) -> None:
    """Refuse a set whose train or validation split lacks a class."""
    for split, examples in (("train", data.splits["train"]), ("validation", data.unleaked("validation"))):
        labels = [example.label for example in examples]
        if len(set(labels)) < 2:
            raise MemeModelsError(
                f"{data.name} is too small or has one class: its {split} split has {sum(labels)} "
                f"{data.policy.positive} and {len(labels) - sum(labels)} other memes, copies aside. Training "
                "needs both classes in train and in validation, so at least three different memes of each."
            )


def task_for(
    architecture: Architecture,
    data: LabelledSet,
    tuned: dict[str, Tensor] | None = None,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
    seed: int = 0,
) -> Task:
    """Compute the features of the train and validation splits, ready to fit a head."""
    memes = data.splits["train"]
    training = features(architecture, memes, tuned, ocr, given_captions)
    validation = features(architecture, data.validation_memes, tuned, ocr, given_captions)
    groups = np.array([data.groups[meme] for meme in memes])
    is_peoples = np.array([not meme.suggested_by for meme in memes])
    return Task(training, validation, groups, seed, is_peoples & data.counted(memes))


def _explanation_background(memes: Features, seed: int) -> dict[str, Tensor]:
    """Compute the baseline features for explanations: means of random groups of harmless memes.

    Means are used so that no one meme's features are stored.
    """
    harmless = memes[memes.labels == 0]
    order = torch.randperm(len(harmless), generator=torch.Generator().manual_seed(seed))
    groups = order.tensor_split(min(_BACKGROUND_ROWS, max(1, len(order) // _MIN_MEMES_PER_ROW)))
    return {
        "picture": torch.stack([harmless.picture[rows].mean(dim=0) for rows in groups]),
        "text": torch.stack([harmless.text[rows].mean(dim=0) for rows in groups]),
    }


def held_out_predictions(fitted: Fitted, config: ModelConfig) -> Predictions:
    """Turn a fit's held-out logits into calibrated scores and verdicts."""
    scores = calibrated_scores(fitted.logits, config.calibration)
    verdicts = [verdict_of(round(score, 4), config) for score in scores.tolist()]
    return Predictions(fitted.labels.astype(int), scores, np.array(verdicts), policy=config.policy)
