"""Targets and attacks as people write them in a table, read to the names that are stored."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from meme_models.common.terminal import say
from meme_models.datasets.groups import ADJECTIVES, GROUPS
from meme_models.models.labels import ATTACKS, TARGETS

HARM_COLUMNS = {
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
_LONGEST_NAME = 4

_NOTHING = re.compile(r"|none|null|nan|n ?a|no|false|0|(pc|attack) empty")
_CLAUSE = re.compile(r"(?:\([^()]*\)|[^,;|\n])+")
_DENIAL = re.compile(r"\b(?=(?:no|not|non|neither|without|except)\b)")
_AND = re.compile(r"[/&+,;]|\band\b|\bor\b")


class Harms(NamedTuple):
    """The stored `names` in a cell, and the words that were `passed_over`."""

    names: tuple[str, ...]
    passed_over: tuple[str, ...]


class Vocabulary:
    """Reads a cell. A phrase counts only if all of it is understood, so "sex workers" is not `sex`."""

    def __init__(self, names: Mapping[str, str], words: Mapping[str, str], more: Mapping[str, str]) -> None:
        patterns = {words[name]: name for name in names} | dict(more) | {_FILLER: ""}
        self._patterns = [(re.compile(pattern), name) for pattern, name in patterns.items()]
        self._order = list(names)
        self._read_text = lru_cache(4096)(self._read)

    def read(self, cell: object) -> Harms:
        """Of a list, or of text however it separates its items."""
        return self._read_text(", ".join(_items(cell)).casefold())

    def _read(self, text: str) -> Harms:
        names, passed_over = set(), []
        for clause in _CLAUSE.findall(text):
            head, remark = (*re.split(r"[(:]", clause, maxsplit=1), "")[:2]
            if _words(remark) and _NOTHING.fullmatch(_words(remark)):
                continue
            found: set[str] = set()
            for part in (head, remark):
                # A remark on a name explains it, and adds no second one.
                allowed = set(found or self._order)
                for phrase, meant in self._phrases(part):
                    if meant is None or not meant <= allowed:
                        passed_over.append(phrase)
                    else:
                        found |= meant
            names |= found
        return Harms(tuple(name for name in self._order if name in names), tuple(passed_over))

    def _phrases(self, text: str) -> Iterator[tuple[str, set[str] | None]]:
        if _NOTHING.fullmatch(_words(text)):
            return
        stated, *denied = _DENIAL.split(text, maxsplit=1)
        for phrase in _AND.split(stated):
            yield phrase.strip("[](){}'\" "), self._names_in(_words(phrase).split())
        for phrase in denied:
            yield phrase.strip("[](){}'\" "), None

    def _names_in(self, words: list[str]) -> set[str] | None:
        names, start = set(), 0
        while start < len(words):
            longest_first = (
                (end, name)
                for end in range(min(start + _LONGEST_NAME, len(words)), start, -1)
                for pattern, name in self._patterns
                if pattern.fullmatch(" ".join(words[start:end]))
            )
            if not (match := next(longest_first, None)):
                return None
            start = match[0]
            names.add(match[1])
        return names - {""}


TARGET_NAMES = Vocabulary(TARGETS, _TARGET_WORDS, _GROUP_WORDS)
ATTACK_NAMES = Vocabulary(ATTACKS, _ATTACK_WORDS, {})
_TRAIT_NAMES = Vocabulary(TARGETS, _TARGET_WORDS, {})


class HarmReader:
    """Reads the targets and attacks of many rows, and then says once what it passed over."""

    def __init__(self) -> None:
        self._passed_over: Counter[str] = Counter()

    def read(self, targets: object, attacks: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
        whom, how = TARGET_NAMES.read(targets), ATTACK_NAMES.read(attacks)
        self._passed_over.update(whom.passed_over + how.passed_over)
        return whom.names, how.names

    def report(self) -> None:
        if self._passed_over:
            words = ", ".join(repr(word) for word, _ in self._passed_over.most_common(20))
            more = f" and {len(self._passed_over) - 20} more" * (len(self._passed_over) > 20)
            say(
                f"Passed over these words among the targets and attacks: {words}{more}. "
                f"The targets are {', '.join(TARGETS)}. The attacks are {', '.join(ATTACKS)}."
            )


def targets_as_written(cell: object) -> tuple[str, ...]:
    """The targets in a cell, with a group under its own name, as a report shows it."""
    names, others = _TRAIT_NAMES.read(cell)
    return tuple(dict.fromkeys((*names, *(words for words in others if not _DENIAL.match(words)))))


def _items(cell: object) -> list[str]:
    if isinstance(cell, list | tuple):
        return [text for item in cell for text in _items(item)]
    text = "" if cell is None else str(cell)
    return [text[1:-1] if text.startswith("(") and text.endswith(")") else text]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))
