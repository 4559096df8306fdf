"""Train a model, compare it with another, and save it if it passes its checks."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.common.terminal import say
from meme_models.labelling.export.training_set import POOL
from meme_models.models.files import check_empty_folder
from meme_models.models.model import Model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.research.data import Data, opened
from meme_models.research.evaluating import AnyModel, model_of
from meme_models.research.starting import Start, choose_start
from meme_models.scoring.scorer import Scorer
from meme_models.training import checks, display
from meme_models.training.card import card
from meme_models.training.comparison import Comparison
from meme_models.training.evaluation import measure, too_few_notes
from meme_models.training.labels import LabelOptions
from meme_models.training.overlap import training_digests
from meme_models.training.report import report_on
from meme_models.training.sets import LabelledSet
from meme_models.training.train import Trained, has_own_thresholds, train


@dataclass(frozen=True)
class Training:
    """`held_out` has the measures on memes that the head was not fitted to.

    `notes` say whose thresholds it has, and what is wrong with a model that was saved anyway.
    """

    model: Model
    folder: Path
    held_out: dict[str, Any]
    comparison: Comparison | None
    unreadable: int
    notes: list[str]

    def parts(self) -> list[display.Part]:
        if self.comparison:
            return [
                *self.notes,
                *display.comparison_parts(self.comparison, ["New, on test", "Current, on test"]),
            ]
        title = f"{self.model.config.name}, on the memes that chose its settings, which flatter it a little"
        table = display.measures_table(title, [("Held out in training", self.held_out)])
        return [table, *too_few_notes(self.held_out), *self.notes]


class TrainedScorer(Scorer):
    """A scorer that also stands for its folder, and shows how the training went."""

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
) -> Training:
    """Train into `output`. A model that fails a check is an error, and is saved only with `save_anyway`."""
    check_empty_folder(output)
    start = choose_start(model, recipe, compare)
    current = model_of(compare) if compare else None
    root = Path(data).resolve().parent if isinstance(data, str | PathLike) else Path()
    with opened(data, options) as labelled:
        output.mkdir(parents=True, exist_ok=True)
        trained = train(start.recipe, labelled, root, ocr, given_captions, seed, start.model)
        digests = training_digests(start.recipe, labelled, root, ocr, given_captions)
        # A model that starts from another has seen that one's memes too.
        new = replace(trained.model.called_after(output), digests=(*(trained.model.digests or ()), *digests))
        if not current and labelled.name == POOL:
            current = start.model or model_of(DEFAULT_MODEL)
        comparison = _compared(new, current, labelled, ocr, given_captions) if current else None
    objections = _objections(start, trained, comparison)
    if objections and not save_anyway:
        advice = "To keep it all the same, add --save-anyway, or save_anyway=True in Python."
        raise MemeModelsError("\n".join(["The model was not saved.", *objections, advice]))
    held_out = measure(trained.held_out)
    new.save(output, card(new.config, held_out, " ".join([start.recipe.card_note, *objections]).strip()))
    say(f"Saved the model in {output}.")
    notes = [_thresholds_note(start, trained), *objections]
    return Training(new, output.resolve(), held_out, comparison, labelled.unreadable, notes)


def _compared(
    new: Model, current: Model, data: LabelledSet, ocr: str, given_captions: bool
) -> Comparison | None:
    if not data.splits["test"]:
        say("No held-out meme has a label yet, so there is nothing to compare the models on.")
        return None
    report = report_on(new, data, "test", ocr, given_captions, current)
    for note in report["notes"]:
        say(note)
    return report.comparison


def _objections(start: Start, trained: Trained, comparison: Comparison | None) -> list[str]:
    """Labels with a wider rule are meant to stop more, so drift counts only against a user's thresholds."""
    found = checks.chance_objections(trained.held_out) + checks.comparison_objections(comparison)
    if start.model and trained.before and has_own_thresholds(start.model):
        found += checks.drift_objections(trained.before, trained.held_out)
    return found


def _thresholds_note(start: Start, trained: Trained) -> str:
    thresholds = trained.model.config.thresholds
    levels = f"review from {thresholds.review:.2f}, hateful from {thresholds.hateful:.2f}"
    if start.model and trained.before:
        said = f"It keeps the scale and thresholds of {start.thresholds_of}"
        if (was := start.model.config.thresholds) != thresholds:
            said += f", but lowers review from {was.review:.2f} to catch your hateful memes"
        said += f": {levels}. {checks.mistakes_note(trained.before, trained.held_out)}"
    else:
        said = f"Its thresholds were set on the held-out memes: {levels}."
    if start.thresholds_lost:
        said += (
            f" The thresholds of {start.thresholds_lost} do not carry over: its scores are on another scale."
        )
    return f"{said} To stop a set share of your stream, run `meme-models calibrate` on it."
