"""Traditional memes, plain text and screenshots: how common each is, and how each model does on it."""

import json
from collections.abc import Sequence

import numpy as np

from meme_models.datasets.examples import Example
from meme_models.datasets.features import picture_features
from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import predict
from meme_models.models.meme_type import ENCODER, TYPES, type_probabilities
from meme_models.study.blocks import Block, estimate_table, interval_plot
from meme_models.study.inputs import Figures, Study, held_out_examples
from meme_models.training.meme_types import RECALL_FILE

_MAX_MEMES = 2000


def run(study: Study) -> Figures:
    """Measure each type's share of every set, and each shipped model's accuracy on each type."""
    found = {data.name: _classify_types(study.sample(data.examples, _MAX_MEMES)) for data in study.sets}
    if study.synthetic and (synthetic := study.test_sample(study.synthetic)):
        found[study.synthetic.name] = _classify_types(synthetic)
    examples = held_out_examples(study.data) or study.data.examples
    types = _classify_types(examples)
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


def _classify_types(examples: Sequence[Example]) -> np.ndarray:
    """Predict each meme's type: traditional, plain text or screenshot."""
    return np.array(TYPES)[type_probabilities(picture_features(ENCODER, examples)).argmax(dim=1).numpy()]


def section(figures: Figures) -> list[Block]:
    """Build the report's plot and tables of meme types."""
    classifier = figures["classifier"]
    recalls = ", ".join(
        f"{metrics.format_estimate(classifier['recall'][kind])} on {classifier['memes'][kind]} {kind}"
        for kind in TYPES
    )
    shares = {kind.capitalize(): figures["shares"][kind] for kind in TYPES}
    accuracies = {
        f"{kind.capitalize()} ({count} memes)": {name: got[kind] for name, got in figures["accuracy"].items()}
        for kind, count in figures["memes"].items()
    }
    caption = "Accuracy of each shipped model's flag, on the first set's held-out memes"
    encoder = "CLIP" if figures["format_version"] == 1 else "SigLIP"
    return [
        f"The paper's MLP, on {encoder} features, trained on model-labelled memes. "
        f"By cross-validation its recall is {recalls}: a mean of {classifier['mean_recall']:.3f}.",
        interval_plot("How common each type is", figures["shares"], "Share of the set's memes"),
        estimate_table("The share of each type", "Set", shares, as_percent=True),
        estimate_table(caption, "Model", accuracies, as_percent=True),
    ]
