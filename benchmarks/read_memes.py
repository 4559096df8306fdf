"""Labelled memes as scoring reads them, by way of training's cache."""

from meme_models.datasets.features import readings
from meme_models.evaluation.predictions import predict
from meme_models.reading.meme import Meme


def read_memes(examples):
    for example, reading in zip(examples, readings(examples), strict=True):
        yield Meme.of(example.picture(), reading, example.name)


def flagged(model, examples):
    verdicts = predict(model, examples).verdicts
    return [example for example, verdict in zip(examples, verdicts, strict=True) if verdict == "hateful"]
