"""Mistakes that OCR makes, put into typed sentences."""

import random
import re

_MISREADINGS = {
    "i": "l1", "l": "i1", "o": "0dq", "e": "cf", "a": "o", "s": "5", "u": "v", "v": "uy",
    "n": "m", "m": "n", "t": "i", "c": "g", "g": "c", "d": "o", "r": "b", "h": "n",
}  # fmt: skip


def misread(sentence: str, rng: random.Random) -> str:
    """Case and line breaks need no noise: the encoder folds them away."""
    if rng.random() < 0.3:
        sentence = re.sub(r"[.,!?'\"]", "", sentence)
    elif rng.random() < 0.5:
        sentence = sentence.rstrip(".")
    if rng.random() < 0.75:
        return sentence
    return "".join(_slip(letter, rng) for letter in sentence)


def _slip(letter: str, rng: random.Random) -> str:
    if letter == " ":
        return "" if rng.random() < 0.08 else letter
    if rng.random() > 0.02:
        return letter
    return rng.choice(["", letter + " ", *_MISREADINGS.get(letter, "")])
