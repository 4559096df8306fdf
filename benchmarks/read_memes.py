"""Labelled memes as scoring reads them, by way of training's cache."""

from meme_models.datasets.features import readings
from meme_models.reading.meme import Meme


def read_memes(examples):
    for example, reading in zip(examples, readings(examples), strict=True):
        yield Meme.of(example.picture(), reading, example.name)
