"""Normalise a caption for the text encoder."""

import re

from meme_models.reading.language.handles import HANDLE
from meme_models.reading.language.lexicon import ENGLISH, cost_per_letter, split_into_words, word_zipf
from meme_models.reading.language.respelling import plain_spelling

# What data sets put in place of a link or a name.
_PLACEHOLDER = re.compile(r"\burl\b|(?<!\w)@user\b", re.IGNORECASE)
_HASHTAG = re.compile(r"(?<![\w&])#([^\W\d]\w*)")
_ADDRESS_SYNTAX = re.compile(r"^(?:https?://)?(?:www\.|[ru]/)?|\.(?:com|net|org|co)\b", re.IGNORECASE)
_GAP_IN_A_NAME = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])")
_NAME_PART = re.compile(r"[^\W\d_]+|\d+")
_JOINED_WORDS = re.compile(r"(?<![\w'])[a-z]{2,}(?:(?:_+|\.)[a-z]{1,30}){2,}\b|\b[a-z]{2,}_[a-z]{2,}\b")
_LONG_WORD = re.compile(r"\b[a-z]{8,}\b")
_LONGEST_MISSPELLING = 12
_MAX_COST, _MAX_COST_IN_A_NAME = 1.1, 1.5


def plain_caption(caption: str, language: str = ENGLISH) -> str:
    """Give the caption in lower case and plain spelling, with handles, addresses and hashtags as words."""
    text = _PLACEHOLDER.sub("", plain_spelling(caption, language))
    text = HANDLE.sub(lambda handle: _name_to_words(_ADDRESS_SYNTAX.sub(" ", handle[0]), language), text)
    text = _HASHTAG.sub(lambda tag: _name_to_words(tag[1], language), text).lower()
    text = _JOINED_WORDS.sub(lambda name: _name_to_words(name[0], language), text)
    return " ".join(_LONG_WORD.sub(lambda word: _split_if_a_phrase(word[0], language), text).split())


def _split_if_a_phrase(word: str, language: str) -> str:
    """Split a word into the words run together in it, if they are three or more, or it is long.

    Many a misspelt word is two short words by chance.
    """
    phrase = _insert_spaces(word, _MAX_COST, language)
    return phrase if phrase.count(" ") > 1 or len(word) > _LONGEST_MISSPELLING else word


def _name_to_words(name: str, language: str) -> str:
    """Turn a handle, hashtag or address into ordinary words, with a space at each end."""
    parts = _NAME_PART.findall(plain_spelling(_GAP_IN_A_NAME.sub(" ", name), language))
    return f" {' '.join(_insert_spaces(part, _MAX_COST_IN_A_NAME, language) for part in parts)} "


def _insert_spaces(letters: str, max_cost: float, language: str) -> str:
    """Put spaces into letters that are no word, if that makes likely words of them."""
    if word_zipf(letters, language):
        return letters
    words = split_into_words(letters, language)
    return " ".join(words) if cost_per_letter(words, language) <= max_cost else letters
