"""Score memes for hate: `meme_models.load().score("meme.jpg")`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from meme_models.models.registry import DEFAULT_MODEL

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping
    from os import PathLike

    from meme_models.evaluation.evaluate import AnyModel, Data
    from meme_models.evaluation.report import Report
    from meme_models.explaining.explanation import Explanation
    from meme_models.explaining.ocr import OcrRow
    from meme_models.reading.media.inputs import Source
    from meme_models.scoring.scorer import Scorer
    from meme_models.training.trainer import TrainedScorer

__version__ = "0.1.0"

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def load(
    model: str | PathLike[str] = DEFAULT_MODEL,
    ocr: str = "rapidocr",
    threshold: float | None = None,
    *,
    second_opinion: str | None = None,
    policy: str | PathLike[str] | None = None,
) -> Scorer:
    """Load a scorer by a shipped model's name, a model's folder, or `OWNER/NAME[@REVISION]` on the Hub.

    `second_opinion` names a large model at `MEME_MODELS_OPINION_URL`, and `policy` a file for it to follow.
    """
    from meme_models.models.classifiers import load_classifier
    from meme_models.scoring.opinion.second_opinion import SecondOpinion, policy_to_follow
    from meme_models.scoring.scorer import Scorer

    second = SecondOpinion.named(second_opinion)
    return Scorer(load_classifier(model, policy_to_follow(policy, second)), ocr, threshold, None, second)


def explain(
    image: Source, text: str | None = None, scorer: Scorer | None = None, struck: Collection[int] = ()
) -> Explanation:
    """Explain a meme's score by `scorer`, or the default. `struck` are the indices of words to take out."""
    from meme_models.explaining.explanation import Explanation

    return Explanation.of_file(scorer or load(), image, text, struck)


def ocr(image: Source, engine: str = "rapidocr", filter: str = "none") -> OcrRow:
    """Read a meme's words, in reading order, with their boxes and confidences."""
    from meme_models.explaining.ocr import ocr_row

    return ocr_row(image, engine, filter)


def train(
    data: Data,
    output: str | PathLike[str],
    *,
    model: AnyModel = DEFAULT_MODEL,
    recipe: str | PathLike[str] | None = None,
    compare: AnyModel | None = None,
    ocr: str = "rapidocr",
    given_captions: bool = False,
    seed: int = 0,
    save_anyway: bool = False,
    map: Mapping[object, str] | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    policy: str | PathLike[str] | None = None,
    with_suggestions: bool = False,
) -> TrainedScorer:
    """Train into the new folder `output`, with the options of `meme-models train`.

    `data` is what the command takes, or a `datasets.Dataset` or `DatasetDict`. `map` says what labels mean,
    as in `{"offensive": "hateful"}`. The result scores memes, and can be given wherever a model is asked for.
    A model that is no better than chance raises `MemeModelsError`, unless `save_anyway` is set.
    """
    from pathlib import Path

    from meme_models.datasets.labels import LabelOptions
    from meme_models.training.trainer import TrainedScorer, train_model

    options = LabelOptions.of(label_column, text_column, (map or {}).items(), policy)
    training = train_model(
        data,
        options,
        Path(output).expanduser(),
        model=model,
        recipe=Path(recipe) if recipe else None,
        compare=compare,
        ocr=ocr,
        given_captions=given_captions,
        seed=seed,
        save_anyway=save_anyway,
        with_suggestions=with_suggestions,
    )
    return TrainedScorer(training, ocr)


def evaluate(
    data: Data,
    model: AnyModel = DEFAULT_MODEL,
    *,
    compare: AnyModel | None = None,
    split: str | None = None,
    ocr: str | None = None,
    given_captions: bool = False,
    map: Mapping[object, str] | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    policy: str | PathLike[str] | None = None,
    second_opinion: str | None = None,
) -> Report:
    """Measure a model, with the options of `meme-models evaluate`. `data` and `map` are as for `train`.

    `model` and `compare` are names or scorers, and `compare` may be a table of file and score.
    `report.predictions` is a DataFrame with a row for each meme.
    """
    from meme_models.datasets.labels import LabelOptions
    from meme_models.evaluation.evaluate import evaluate_model
    from meme_models.scoring.opinion.second_opinion import SecondOpinion

    options = LabelOptions.of(label_column, text_column, (map or {}).items(), policy)
    second = SecondOpinion.named(second_opinion)
    return evaluate_model(data, options, model, compare, split, ocr, given_captions, second)


def push(
    model: str | PathLike[str],
    repository: str,
    *,
    public: bool = False,
    license: str | None = None,
    with_digests: bool = False,
) -> str:
    """Put a model's folder, or what `train` returned, on the Hub. Returns `OWNER/NAME@COMMIT`, for `load`."""
    from meme_models.training.push import push_model

    return push_model(model, repository, public, license, with_digests)
