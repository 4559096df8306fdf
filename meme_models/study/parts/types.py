"""Traditional memes, plain text and screenshots: how common each is, and how each model does on it."""

import json
from collections.abc import Sequence

import numpy as np

from meme_models.datasets.examples import Example
from meme_models.datasets.features import picture_features
from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import predict
from meme_models.models.meme_type import ENCODER, TYPES, type_probabilities
from meme_models.study.blocks import Block, Table, interval_plot
from meme_models.study.inputs import Figures, Study, measured
from meme_models.training.meme_types import RECALL_FILE

_MOST_MEMES = 2000


def run(study: Study) -> Figures:
    found = {data.name: _types(study.sample(data.examples, _MOST_MEMES)) for data in study.sets}
    if study.synthetic and (synthetic := study.to_test_on(study.synthetic)):
        found[study.synthetic.name] = _types(synthetic)
    examples = measured(study.data) or study.data.examples
    types = _types(examples)
    accuracy = {}
    for name, model in study.shipped.items():
        got = predict(model, examples)
        right = (got.verdicts == "hateful") == got.labels
        accuracy[name] = {kind: metrics.share(right[types == kind]) for kind in TYPES}
    return {
        "classifier": json.loads(RECALL_FILE.read_bytes()),
        "synthetic": study.synthetic.name if study.synthetic and study.synthetic.name in found else None,
        "shares": {kind: {name: metrics.share(got == kind) for name, got in found.items()} for kind in TYPES},
        "memes": {kind: int((types == kind).sum()) for kind in TYPES},
        "accuracy": accuracy,
    }


def _types(examples: Sequence[Example]) -> np.ndarray:
    return np.array(TYPES)[type_probabilities(picture_features(ENCODER, examples)).argmax(dim=1).numpy()]


def section(figures: Figures) -> list[Block]:
    classifier = figures["classifier"]
    recalls = ", ".join(
        f"{metrics.format_estimate(classifier['recall'][kind])} on {classifier['memes'][kind]} {kind}"
        for kind in TYPES
    )
    encoder = "CLIP" if figures["format_version"] == 1 else "SigLIP"
    return [
        f"The paper's MLP, on {encoder} features, trained on model-labelled memes. "
        f"By cross-validation its recall is {recalls}: a mean of {classifier['mean_recall']:.3f}.",
        interval_plot("How common each type is", figures["shares"], "Share of the set's memes"),
        Table(
            "The share of each type",
            ["Set", *(kind.capitalize() for kind in TYPES)],
            [
                [
                    name,
                    *(
                        metrics.format_estimate(figures["shares"][kind][name], as_percent=True)
                        for kind in TYPES
                    ),
                ]
                for name in figures["shares"][TYPES[0]]
            ],
        ),
        Table(
            "Accuracy of each shipped model's flag, on the first set's held-out memes",
            ["Model", *(f"{kind.capitalize()} ({count} memes)" for kind, count in figures["memes"].items())],
            [
                [name, *(metrics.format_estimate(got[kind], as_percent=True) for kind in TYPES)]
                for name, got in figures["accuracy"].items()
            ],
        ),
    ]
