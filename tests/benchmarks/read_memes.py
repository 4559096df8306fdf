"""Labelled memes as scoring reads them, by way of training's cache."""

from meme_models.reading.meme import Meme
from meme_models.scoring.verdict import doubt_about, judge
from meme_models.training.features import features, readings


def read_memes(examples):
    for example, reading in zip(examples, readings(examples), strict=True):
        picture = example.picture()
        yield Meme(example.name, picture.frames[reading.frame], picture.size, reading)


def flagged(model, examples):
    """The examples whose verdict is `hateful`, each with its picture and text features."""
    known = features(model.config.architecture, examples, model.tuned)
    scores = model.logit(known.picture, known.text).sigmoid().tolist()
    return [
        (examples[at], known.picture[at : at + 1], known.text[at : at + 1])
        for at, (score, reading) in enumerate(zip(scores, readings(examples), strict=True))
        if judge(score, model.config.thresholds, doubt_about(reading), reading.text)[0] == "hateful"
    ]
