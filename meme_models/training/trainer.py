"""Run `train`: choose the starting model, train, compare, and save the result if it passes its checks."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.datasets.features import captions_of
from meme_models.datasets.labels import LabelOptions
from meme_models.datasets.sets import LabelledSet
from meme_models.evaluation import display, metrics
from meme_models.evaluation.evaluate import AnyModel, Data, open_data, resolve_model
from meme_models.evaluation.overlap import make_digests
from meme_models.evaluation.predictions import (
    Comparison,
    Predictions,
    measure,
    too_few_notes,
    with_neutral_keys,
)
from meme_models.evaluation.report import build_report
from meme_models.labelling.export.training_set import POOL
from meme_models.models.contract import Classifier
from meme_models.models.files import check_empty_folder
from meme_models.models.heads import Paired
from meme_models.models.model import Model, load_model
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS
from meme_models.policies import HATE
from meme_models.scoring.scorer import Scorer
from meme_models.training.card import card
from meme_models.training.fusion.build import build_fusion
from meme_models.training.fusion.stages import Materials
from meme_models.training.recipe import BASE_MODEL, RECIPES, Recipe, named_recipe, read_recipe
from meme_models.training.train import Trained, has_own_thresholds, held_out_predictions, train


@dataclass(frozen=True)
class Start:
    """The recipe to train by, and the `model` to adapt, if any, with the thresholds of `thresholds_of`.

    `thresholds_lost` names a model that the user has in use, whose thresholds cannot be kept.
    """

    recipe: Recipe
    model: Model | None
    thresholds_of: str | None = None
    thresholds_lost: str | None = None


def choose_start(model: AnyModel, recipe_file: Path | None, compare: AnyModel | None) -> Start:
    """Choose the recipe, the model to start from, and whose thresholds to keep.

    A recipe that adapts the shipped model takes the thresholds of the model in use, which is `compare` or
    else the served one. Their scales must agree, as they do for whatever came from the shipped model.
    """
    if not recipe_file and not _names_a_recipe(model):
        return _from_own_model(resolve_model(model))
    recipe = read_recipe(recipe_file) if recipe_file else named_recipe(str(model))
    shipped = load_model(BASE_MODEL) if recipe.adapts else None
    in_use = [name for name in (compare, settings().model) if name and name not in SHIPPED_MODELS]
    own = resolve_model(in_use[0]).config if in_use else None
    if shipped and own and own.calibration == shipped.config.calibration:
        kept = {"thresholds": own.thresholds, "base_rate": own.base_rate, "opinion_from": own.opinion_from}
        config = shipped.config.model_copy(update=kept)
        return Start(recipe, replace(shipped, config=config), own.name)
    return Start(recipe, shipped, BASE_MODEL if shipped else None, own.name if own else None)


def _names_a_recipe(model: AnyModel) -> bool:
    """Check whether `--model` names a recipe. Any bare word that is no folder does, so a typo lists them."""
    return isinstance(model, str) and (model in RECIPES or not ("/" in model or Path(model).exists()))


def _from_own_model(model: Classifier) -> Start:
    """Start from the user's own model. Refuse one that is not a `fusion` model."""
    name = model.config.name
    if not model.config.policy.is_hate:
        raise UsageError(
            f"{name} cannot be trained further. Train anew on all of your labels, with --compare {name}."
        )
    if not isinstance(model, Model) or not isinstance(model.head, Paired):
        raise UsageError(
            f"{name} cannot be trained further, and its thresholds would not fit another model's scores. "
            f"Train one of {', '.join(RECIPES)}, and then run `meme-models calibrate` on the result."
        )
    recipe = named_recipe(BASE_MODEL).model_copy(update={"architecture": model.config.architecture})
    return Start(recipe, model, name)


@dataclass(frozen=True)
class Training:
    """The result of `train`: the saved model, its held-out metrics and any comparison.

    `notes` say whose thresholds it has, and what is wrong with a model that was saved anyway.
    """

    model: Model
    folder: Path
    _held_out: dict[str, Any]
    comparison: Comparison | None
    unreadable: int
    notes: list[str]

    @property
    def held_out(self) -> dict[str, Any]:
        return with_neutral_keys(self._held_out, self.model.config.policy)

    def parts(self) -> list[display.Part]:
        """List the tables and notes to display."""
        policy = self.model.config.policy
        if self.comparison:
            headings = ["New, on test", "Current, on test"]
            return [*self.notes, *display.comparison_parts(self.comparison, headings, policy)]
        title = f"{self.model.config.name}, on the memes that chose its settings, which flatter it a little"
        table = display.measures_table(title, [("Held out in training", self._held_out)], policy)
        return [table, *too_few_notes(self._held_out), *self.notes]


class TrainedScorer(Scorer):
    """The scorer that `meme_models.train` returns. It is also its folder's path, and prints its results."""

    def __init__(self, training: Training, ocr: str) -> None:
        super().__init__(training.model, ocr)
        self.training = training

    def __fspath__(self) -> str:
        return str(self.training.folder)

    def __repr__(self) -> str:
        return display.as_text(self.training.parts())

    def _repr_html_(self) -> str:
        return display.as_html(self.training.parts())


def train_model(
    data: Data,
    options: LabelOptions,
    output: Path,
    *,
    model: AnyModel,
    recipe: Path | None,
    compare: AnyModel | None,
    ocr: str,
    given_captions: bool,
    seed: int,
    save_anyway: bool,
    with_suggestions: bool = False,
) -> Training:
    """Train into `output`. A model that fails a check is an error, and is saved only with `save_anyway`."""
    check_empty_folder(output)
    start = choose_start(model, recipe, compare)
    current = resolve_model(compare) if compare else None
    if extra := start.recipe.supplements:
        if current or options.is_policy_named or with_suggestions or not isinstance(data, str | PathLike):
            raise UsageError(
                "A recipe with supplements takes the folder of its sets, and no --compare, --policy or "
                "--with-suggestions."
            )
        output.mkdir(parents=True, exist_ok=True)
        materials = Materials(start.recipe.architecture, extra, Path(data), ocr, seed)
        built, fitted = build_fusion(start.recipe.name, materials)
        trained = Trained(built, held_out_predictions(fitted, built.config))
        new, comparison, unreadable = built.named_after(output), None, 0
    else:
        options = options.by_default(start.model.config.policy) if start.model else options
        with open_data(data, options, with_suggestions) as labelled:
            output.mkdir(parents=True, exist_ok=True)
            trained = train(start.recipe, labelled, ocr, given_captions, seed, start.model)
            # A model that starts from another has seen that one's memes too.
            digests = *(trained.model.digests or ()), *training_digests(labelled, ocr, given_captions)
            new, unreadable = replace(trained.model.named_after(output), digests=digests), labelled.unreadable
            if not current and labelled.name == POOL and labelled.policy.is_hate:
                current = start.model or resolve_model(DEFAULT_MODEL)
            comparison = _compare_on_test(new, current, labelled, ocr, given_captions) if current else None
    objections = _objections(start, trained, comparison)
    if objections and not save_anyway:
        advice = "To keep it all the same, add --save-anyway, or save_anyway=True in Python."
        raise MemeModelsError("\n".join(["The model was not saved.", *objections, advice]))
    held_out = measure(trained.held_out)
    new.save(output, card(new.config, held_out, " ".join([start.recipe.card_note, *objections]).strip()))
    say(f"Saved the model in {output}.")
    notes = [_thresholds_note(start, trained), *objections]
    return Training(new, output.resolve(), held_out, comparison, unreadable, notes)


def _compare_on_test(
    new: Model, current: Classifier, data: LabelledSet, ocr: str, given_captions: bool
) -> Comparison | None:
    """Compare the new model with the current one on the test split, or return None if that is empty."""
    if not data.splits["test"]:
        say("No held-out meme has a label yet, so there is nothing to compare the models on.")
        return None
    report = build_report(new, data, "test", ocr, given_captions, current)
    for note in report["notes"]:
        say(note)
    return report.comparison


def _objections(start: Start, trained: Trained, comparison: Comparison | None) -> list[str]:
    """List the reasons not to save the trained model: it is no better than chance, or its scores drifted.

    Labels with a wider rule are meant to stop more, so drift counts only against a user's own thresholds.
    """
    objections, labels, scores = [], trained.held_out.labels, trained.held_out.scores
    if not metrics.beats_chance(labels, scores):
        positive = trained.held_out.policy.positive
        memes = f"{labels.sum():,} {positive} and {(labels == 0).sum():,} other held-out memes"
        auroc = metrics.ranking(metrics.auroc, labels, scores)
        found = f"its AUROC is {auroc['value']:.2f} on {memes}" if auroc else f"it was tried on only {memes}"
        advice = "Check the labels, or label more memes."
        objections.append(f"It is not shown to be better than chance: {found}. {advice}")
    on_test = comparison.measures[0]["auroc"] if comparison and comparison.measures else None
    if on_test and on_test["value"] <= 0.5:
        shown = metrics.format_estimate(on_test)
        objections.append(f"It is no better than chance on the test split: its AUROC is {shown}.")
    if start.model and trained.before and has_own_thresholds(start.model):
        objections += drift_objections(trained.before, trained.held_out)
    return objections


def _thresholds_note(start: Start, trained: Trained) -> str:
    """Tell the user what the new model's thresholds are, and where they came from."""
    config = trained.model.config
    thresholds, policy = config.thresholds, config.policy
    levels = f"review from {thresholds.review:.2f}, {policy.positive} from {thresholds.hateful:.2f}"
    if start.model and trained.before:
        note = f"It keeps the scale and thresholds of {start.thresholds_of}"
        if (was := start.model.config.thresholds) != thresholds:
            note += f", but lowers review from {was.review:.2f} to catch your hateful memes"
        note += f": {levels}. {mistakes_note(trained.before, trained.held_out)}"
    else:
        note = f"Its thresholds were set on the held-out memes: {levels}."
    if not policy.is_hate:
        note = f"It was trained on {config.trained_on} It judges {config.language_names}. {note}"
    elif lost := start.thresholds_lost:
        note += f" The thresholds of {lost} do not carry over: its scores are on another scale."
    return f"{note} To stop a set share of your stream, run `meme-models calibrate` on it."


def training_digests(data: LabelledSet, ocr: str, given_captions: bool) -> tuple[str, ...]:
    """Make the digests of the memes that fit the model or set its thresholds. The test split is not read."""
    memes = data.splits["train"] + data.unleaked("validation")
    return make_digests(memes, captions_of(memes, ocr, given_captions))


def drift_objections(before: Predictions, after: Predictions) -> list[str]:
    """Return a reason not to save the model, if the same thresholds make significantly more mistakes."""
    if not any(map(metrics.increased_significantly, _mistake_masks(before), _mistake_masks(after))):
        return []
    return [
        f"Your thresholds no longer mean what they did. {mistakes_note(before, after)} "
        "It needs `meme-models calibrate` again before it is used."
    ]


def mistakes_note(before: Predictions, after: Predictions) -> str:
    """Write a sentence that counts the held-out mistakes before training and after."""
    was = [mistaken.sum() for mistaken in _mistake_masks(before)]
    stopped, flagged, cleared = _mistake_masks(after)
    return (
        f"Of {len(stopped):,} held-out harmless memes it stops {stopped.sum():,} and flags "
        f"{flagged.sum():,}, and of {len(cleared):,} hateful ones it clears {cleared.sum():,}; "
        "before training that was {:,}, {:,} and {:,}.".format(*was)
    )


def _mistake_masks(predictions: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the harmless memes that are stopped, those that are flagged, and the hateful ones cleared."""
    harmless, hateful = (predictions.verdicts[predictions.labels == label] for label in (0, 1))
    return harmless != HATE.negative, harmless == HATE.positive, hateful == HATE.negative
