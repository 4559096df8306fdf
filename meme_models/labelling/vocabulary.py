"""Labelling's fixed words: the answers that annotators can give, topics to avoid, and search keywords."""

import re
from collections.abc import Iterable

from meme_models.models.config import TARGETS

HATEFUL = "hateful"
NOT_HATEFUL = "not-hateful"
UNSURE = "unsure"
SKIP = "skip"

CLASSES = (NOT_HATEFUL, HATEFUL)

# Stored name -> the words on the page.
LABELS = {HATEFUL: "Hateful", NOT_HATEFUL: "Not hateful", UNSURE: "Unsure", SKIP: "Skip"}
MODALITIES = {"picture": "The picture", "text": "The words", "both": "Only both together"}
MEME_TYPES = {"traditional": "Picture with a caption", "text": "Plain text", "screenshot": "Screenshot"}
SKIP_REASONS = {"not-a-meme": "Not a meme", "unreadable": "I cannot read it"}
REPORT_REASONS = {"illegal": "It may be illegal", "personal": "It exposes a private person"}


TOPICS = {name: words for name, words in TARGETS.items() if name != "other"}

_TOPIC_WORDS = {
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
_PATTERN = re.compile("|".join(rf"\b(?:{words})\b" for words in _TOPIC_WORDS.values()))

_BENIGN = ("funny", "wholesome", "happy", "friendship", "cute", "phd", "student", "food", "exercise")
# The search words of Memes in the Wild (Kirk et al., 2021), without its slurs, and their noisy labels.
PRESETS = {
    "memes-in-the-wild": {
        **dict.fromkeys(("sexist", "offensive", "vulgar"), HATEFUL),
        **dict.fromkeys(_BENIGN, NOT_HATEFUL),
    }
}


def topic_mask(topics: Iterable[str]) -> int:
    """Pack topic names into the bit mask that the pool stores."""
    chosen = set(topics)
    return sum(1 << bit for bit, name in enumerate(TOPICS) if name in chosen)


def topics_in(text: str) -> set[str]:
    """Guess from its words which groups a text is about, so that annotators can avoid a topic."""
    found = set(_PATTERN.findall(text.casefold()))
    return {topic for word in found for topic, words in _TOPIC_WORDS.items() if re.fullmatch(words, word)}


def noisy_label_of(keyword: str | None) -> str | None:
    """Return the label that a preset gives to a search keyword, if any does."""
    word = " ".join(word for word in (keyword or "").casefold().split() if word not in ("meme", "memes"))
    return next((preset[word] for preset in PRESETS.values() if word in preset), None)
