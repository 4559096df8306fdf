"""The two papers' comparisons on any labelled memes, as one report.

This module lists the parts of a study. It imports nothing heavy, since `--help` reads it.
"""

from typing import Literal, NamedTuple

Sets = Literal["none", "data", "data and the first wild set", "real", "real and synthetic"]
CURVE_SIZES = (50, 200, 800)


class Part(NamedTuple):
    title: str
    sets: Sets


PARTS = {
    "synthetic": Part("From synthetic memes to real ones", "real and synthetic"),
    "curve": Part("How many memes to label", "data"),
    "ablation": Part("Picture, text or both", "data"),
    "models": Part("The papers' models, side by side", "data and the first wild set"),
    "fusion": Part("fusion and its halves", "data and the first wild set"),
    "transfer": Part("From one real set to another", "real"),
    "ocr": Part("Reading the captions", "data"),
    "words": Part("What the captions say", "data and the first wild set"),
    "types": Part("Kinds of meme", "real and synthetic"),
    "faces": Part("Faces", "real"),
    "fairness": Part("Fairness on HateCheck", "none"),
}
