"""The usual words for the choices of the hate policy's details, such as "Muslims" for `religion`."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from meme_models.datasets.groups import ADJECTIVES, GROUPS
from meme_models.models.config import ATTACKS, TARGETS

HEADINGS = {
    "targets": ("targets", "target", "target_groups", "target_group"),
    "attacks": ("attacks", "attack", "attack_types", "attack_type"),
}

# "Gender" is in neither list of words: some mean sex by it, and some gender identity.
_TARGET_WORDS = {
    "race": "races?|racial|racis[mt]|(skin )?colou?r",
    "ethnicity": "ethnic(ity|ities| origin)?|nationalit(y|ies)|national origin|immigration( status)?"
    "|xenophobi[ac]",
    "religion": "religio(ns?|us)( affiliation| beliefs?)?|faith",
    "sex": "sex(es|is[mt])?|misogyn(y|ous|istic)",
    "gender-identity": "gender identit(y|ies)|transphobi[ac]",
    "sexuality": "sexuality|(sexual )?orientation|same sex( couples?| marriage)?|homophobi[ac]",
    "disability": "disabilit(y|ies)|ableis[mt]",
    "other": "others?|caste",
}
_ATTACK_WORDS = {
    "dehumanising": "dehumani[sz](ing|ation|es?)",
    "inferiority": "inferior(ity)?",
    "inciting-violence": "((incit(ing|es?|ement)|calls?) (to |of |for )?)?violence"
    "|threat(s|ening)?( of violence)?",
    "mocking": "mock(s|ing|ery)?|ridicule",
    "contempt": "contempt(uous)?",
    "slur": "(racial |ethnic |homophobic )?slurs?",
    "exclusion": "exclusion(ary)?|segregation",
}
_GROUP_WORDS = {
    "|".join((group.plural, group.other, *ADJECTIVES.get(name, ()))): group.target
    for name, group in GROUPS.items()
} | {"judaism|anti ?semiti(sm|c)|islamophobi[ac]": "religion"}
_FILLER = "people|groups?|based|the|a|on|of|use|against|hate|speech|language|but|yes|true|1"
_MAX_NAME_WORDS = 4

_NOTHING = re.compile(r"|none|null|nan|n ?a|no|false|0|(pc|attack) empty")
_CLAUSE = re.compile(r"(?:\([^()]*\)|[^,;|\n])+")
_DENIAL = re.compile(r"\b(?=(?:no|not|non|neither|without|except)\b)")
_AND = re.compile(r"[/&+,;]|\band\b|\bor\b")


class Parsed(NamedTuple):
    """The standard `names` found in a cell, and the phrases that were `ignored`."""

    names: tuple[str, ...]
    ignored: tuple[str, ...]


class Vocabulary:
    """Parses cells into standard names. A phrase counts only as a whole, so "sex workers" is not `sex`."""

    def __init__(self, names: Mapping[str, str], words: Mapping[str, str], more: Mapping[str, str]) -> None:
        patterns = {words[name]: name for name in names} | dict(more) | {_FILLER: ""}
        self._patterns = [(re.compile(pattern), name) for pattern, name in patterns.items()]
        self._order = list(names)
        self._cached_parse = lru_cache(4096)(self._parse_text)

    def parse(self, cell: object) -> Parsed:
        """Parse a cell, a list or text with any separators, into standard names and ignored phrases."""
        return self._cached_parse(", ".join(flatten(cell)).casefold())

    def _parse_text(self, text: str) -> Parsed:
        """Parse lower-case text clause by clause. A remark in brackets or after a colon adds no new name."""
        names, ignored = set(), []
        for clause in _CLAUSE.findall(text):
            head, remark = (*re.split(r"[(:]", clause, maxsplit=1), "")[:2]
            if _strip_punctuation(remark) and says_nothing(remark):
                continue
            found: set[str] = set()
            for part in (head, remark):
                # A remark on a name explains it, and adds no second one.
                allowed = set(found or self._order)
                for phrase, meant in self._phrases(part):
                    if meant is None or not meant <= allowed:
                        ignored.append(phrase)
                    else:
                        found |= meant
            names |= found
        return Parsed(tuple(name for name in self._order if name in names), tuple(ignored))

    def _phrases(self, text: str) -> Iterator[tuple[str, set[str] | None]]:
        """Split a clause into phrases, each with its standard names, or None if it is unknown or negated."""
        if says_nothing(text):
            return
        stated, *denied = _DENIAL.split(text, maxsplit=1)
        for phrase in _AND.split(stated):
            yield phrase.strip("[](){}'\" "), self._names_in(_strip_punctuation(phrase).split())
        for phrase in denied:
            yield phrase.strip("[](){}'\" "), None

    def _names_in(self, words: list[str]) -> set[str] | None:
        """Match all the words to standard names, longest first. Return None if any word is unknown."""
        names, start = set(), 0
        while start < len(words):
            longest_first = (
                (end, name)
                for end in range(min(start + _MAX_NAME_WORDS, len(words)), start, -1)
                for pattern, name in self._patterns
                if pattern.fullmatch(" ".join(words[start:end]))
            )
            if not (match := next(longest_first, None)):
                return None
            start = match[0]
            names.add(match[1])
        return names - {""}


VOCABULARIES = {
    "targets": Vocabulary(TARGETS, _TARGET_WORDS, _GROUP_WORDS),
    "attacks": Vocabulary(ATTACKS, _ATTACK_WORDS, {}),
}
_TRAIT_NAMES = Vocabulary(TARGETS, _TARGET_WORDS, {})


def targets_as_written(cell: object) -> tuple[str, ...]:
    """List a cell's targets for a report, where a group keeps its own name: "muslims", not "religion"."""
    names, others = _TRAIT_NAMES.parse(cell)
    return tuple(dict.fromkeys((*names, *(words for words in others if not _DENIAL.match(words)))))


def says_nothing(text: str) -> bool:
    """Whether text is a way to leave a cell empty, such as "none" or "n/a"."""
    return bool(_NOTHING.fullmatch(_strip_punctuation(text.casefold())))


def flatten(cell: object) -> list[str]:
    """Flatten a cell, or nested lists of them, into strings without enclosing brackets."""
    if isinstance(cell, list | tuple):
        return [text for item in cell for text in flatten(item)]
    text = "" if cell is None else str(cell)
    return [text[1:-1] if text.startswith("(") and text.endswith(")") else text]


def _strip_punctuation(text: str) -> str:
    """Keep only the text's letters and digits, as words with single spaces between."""
    return " ".join(re.findall(r"[^\W_]+", text))
