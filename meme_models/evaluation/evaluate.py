"""Open whatever names labelled memes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

from meme_models.datasets.labels import LabelOptions
from meme_models.datasets.sets import LabelledSet, set_in_memory
from meme_models.evaluation.report import Report, report_on
from meme_models.labelling.export.training_set import open_set
from meme_models.models.model import Model, load_model
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.scoring.scorer import Scorer

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

Data: TypeAlias = "str | os.PathLike[str] | Dataset | DatasetDict"


@contextmanager
def opened(data: Data, options: LabelOptions) -> Iterator[LabelledSet]:
    if isinstance(data, str | os.PathLike):
        with open_set(os.fspath(data), options) as labelled:
            yield labelled
    else:
        yield set_in_memory(data, options)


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
