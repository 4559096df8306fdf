"""Run `evaluate` on whatever the user names: a path, a pool or a dataset, and a model or a scorer."""

from contextlib import AbstractContextManager, nullcontext
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from meme_models.common.errors import UsageError
from meme_models.common.tables import TABLE_SUFFIXES
from meme_models.datasets.labels import LabelOptions
from meme_models.datasets.sets import LabelledSet, set_in_memory
from meme_models.evaluation.outside_scores import OutsideScores
from meme_models.evaluation.report import Report, build_report
from meme_models.labelling.export.training_set import ONLY_A_POOL_HAS_SUGGESTIONS, open_set
from meme_models.models.classifiers import load_classifier
from meme_models.models.contract import Classifier
from meme_models.models.untrained import Untrained, config_for
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.scorer import Scorer

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

Data: TypeAlias = "str | PathLike[str] | Dataset | DatasetDict"
AnyModel: TypeAlias = str | PathLike[str] | Scorer


def open_data(
    data: Data, options: LabelOptions, with_suggestions: bool = False
) -> AbstractContextManager[LabelledSet]:
    """Open a path, a Hub name, a pool or a `datasets` object as a labelled set."""
    if isinstance(data, str | PathLike):
        return open_set(fspath(data), options, with_suggestions)
    if with_suggestions:
        raise UsageError(ONLY_A_POOL_HAS_SUGGESTIONS)
    return nullcontext(set_in_memory(data, options))


def resolve_model(model: AnyModel) -> Classifier:
    """Load a model by name, or take a scorer's model and thresholds.

    A scorer's memory of settled memes is never taken, since it holds their labels.
    """
    return model.model if isinstance(model, Scorer) else load_classifier(model)


def _resolve_rival(rival: AnyModel) -> Classifier | OutsideScores:
    """Load a model to compare with, or read a file of anyone's scores."""
    if not isinstance(rival, Scorer) and Path(rival).suffix.lower() in (*TABLE_SUFFIXES, ".json"):
        return OutsideScores.read(Path(rival))
    return resolve_model(rival)


def evaluate_model(
    data: Data,
    options: LabelOptions,
    model: AnyModel,
    compare: AnyModel | None,
    split: str | None,
    ocr: str | None,
    given_captions: bool,
    second: SecondOpinion | None = None,
) -> Report:
    """Report on a model and a labelled set, perhaps beside a model, a table of scores or a second opinion."""
    second = second or (model.second_opinion if isinstance(model, Scorer) else None)
    ocr = ocr or (model.ocr if isinstance(model, Scorer) else DEFAULT_ENGINE)
    loaded, other = resolve_model(model), _resolve_rival(compare) if compare else None
    with open_data(data, options.by_default(loaded.config.policy)) as labelled:
        if second:
            config = config_for(loaded.config, labelled.policy)
            is_trained = config.policy.id == loaded.config.policy.id
            loaded = loaded.with_config(policy=config.policy) if is_trained else Untrained(config)
        return build_report(loaded, labelled, split, ocr, given_captions, other, second)
