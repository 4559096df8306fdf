"""Vary training sentences: misread them as OCR does, or swap their words for another language's."""

import random
import re
from collections.abc import Mapping

_OCR_CONFUSIONS = {
    "i": "l1", "l": "i1", "o": "0dq", "e": "cf", "a": "o", "s": "5", "u": "v", "v": "uy",
    "n": "m", "m": "n", "t": "i", "c": "g", "g": "c", "d": "o", "r": "b", "h": "n",
}  # fmt: skip
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
_SPACE_IN_CHINESE = re.compile(r"(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])")


def add_ocr_noise(sentence: str, rng: random.Random) -> str:
    """Add random OCR-like mistakes to a sentence. Case and line breaks need none: the encoder folds them."""
    if rng.random() < 0.3:
        sentence = re.sub(r"[.,!?'\"]", "", sentence)
    elif rng.random() < 0.5:
        sentence = sentence.rstrip(".")
    if rng.random() < 0.75:
        return sentence
    return "".join(_corrupt_character(letter, rng) for letter in sentence)


def _corrupt_character(letter: str, rng: random.Random) -> str:
    """Return the character or, rarely, drop it, add a space after it, or swap it for a look-alike."""
    if letter == " ":
        return "" if rng.random() < 0.08 else letter
    if rng.random() > 0.02:
        return letter
    return rng.choice(["", letter + " ", *_OCR_CONFUSIONS.get(letter, "")])


def code_switch(sentence: str, glossary: Mapping[str, str], rng: random.Random) -> str:
    """Swap most of a lower-case sentence's words for the glossary's (Qin et al., 2020).

    The result is no real language, but it ties that language's words to what is learnt in English.
    """
    share = rng.uniform(0.7, 1.3)
    switched = _WORD.sub(
        lambda word: glossary.get(word[0], word[0]) if rng.random() < share else word[0], sentence
    )
    return _SPACE_IN_CHINESE.sub("", " ".join(switched.split()))
