"""Labelled memes as scoring reads them, by way of training's cache."""

from meme_models.reading.meme import Meme
from meme_models.training.evaluation import predict
from meme_models.training.features import features, readings


def read_memes(examples):
    for example, reading in zip(examples, readings(examples), strict=True):
        yield Meme.of(example.picture(), reading, example.name)


def flagged(model, examples):
    """The examples whose verdict is `hateful`, each with its picture and text features."""
    known = features(model.config.architecture, examples, model.tuned)
    return [
        (examples[at], known.picture[at : at + 1], known.text[at : at + 1])
        for at, verdict in enumerate(predict(model, examples).verdicts)
        if verdict == "hateful"
    ]
