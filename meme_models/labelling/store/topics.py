"""A guess at which groups a meme is about, so that annotators can opt out of a topic."""

import re
from collections.abc import Iterable

from meme_models.models.labels import TARGETS

TOPICS = {name: words for name, words in TARGETS.items() if name != "other"}

_WORDS = {
    "race": r"races?|racis\w+|racial\w*|blacks?|whites?|asians?|africans?",
    "ethnicity": r"ethnic\w*|nationalit\w+|xenophob\w+|(?:im)?migra\w+|refugees?|foreigners?|mexicans?|arabs?"
    r"|chinese|indians?|latin[oa]s?|jews?|jewish",
    "religion": r"religio\w+|islam\w*|muslims?|jews?|jewish|antisemit\w+|christian\w*|catholics?|hindu\w*"
    r"|sikhs?|buddhis\w+|atheis\w+|jesus|allah",
    "sex": r"sexis\w+|misogyn\w+|misandr\w+|feminis\w+|wom[ae]n|men|girls?|wi(?:fe|ves)|females?|rape\w*",
    "gender-identity": r"trans|transgender\w*|transphob\w+|non-?binary|pronouns?|genders?|lgbt\w*",
    "sexuality": r"gays?|lesbians?|bisexuals?|homo(?:sexual|phob)\w+|homosexual|queer|lgbt\w*",
    "disability": r"disab\w+|ableis\w+|autis\w+|wheelchairs?|handicap\w*|deaf|blind|syndrome",
}
_PATTERN = re.compile("|".join(rf"\b(?:{words})\b" for words in _WORDS.values()))


def mask(topics: Iterable[str]) -> int:
    chosen = set(topics)
    return sum(1 << bit for bit, name in enumerate(TOPICS) if name in chosen)


def topics_in(text: str) -> set[str]:
    found = set(_PATTERN.findall(text.casefold()))
    return {topic for word in found for topic, words in _WORDS.items() if re.fullmatch(words, word)}
