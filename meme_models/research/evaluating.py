"""Evaluate a model that is given by its name, or as a scorer."""

from dataclasses import replace
from os import PathLike
from typing import TypeAlias

from meme_models.models.model import Model, load_model
from meme_models.reading.engines import DEFAULT_ENGINE
from meme_models.research.data import Data, opened
from meme_models.scoring.scorer import Scorer
from meme_models.training.labels import LabelOptions
from meme_models.training.report import Report, report_on

AnyModel: TypeAlias = str | PathLike[str] | Scorer


def model_of(model: AnyModel) -> Model:
    """A scorer brings its thresholds, and never its memory of settled memes, which holds their labels."""
    if not isinstance(model, Scorer):
        return load_model(model)
    return replace(model.model, config=model.model.config.model_copy(update={"thresholds": model.thresholds}))


def evaluate_model(
    data: Data,
    options: LabelOptions,
    model: AnyModel,
    compare: AnyModel | None,
    split: str | None,
    ocr: str | None,
    given_captions: bool,
) -> Report:
    ocr = ocr or (model.ocr if isinstance(model, Scorer) else DEFAULT_ENGINE)
    ours, rival = model_of(model), model_of(compare) if compare else None
    with opened(data, options) as labelled:
        return report_on(ours, labelled, split, ocr, given_captions, rival)
