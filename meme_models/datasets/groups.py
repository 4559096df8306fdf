"""Find the protected groups that a text mentions."""

import re
from typing import NamedTuple


class Group(NamedTuple):
    """A group's `target` category, a regex for its `plural` nouns, and one for `other` words about it."""

    target: str
    plural: str
    other: str


def _people(adjective: str) -> str:
    """Build a regex for an adjective before "people", "men", "women" and the like."""
    return rf"(?:{adjective}) (?:people|folks?|men|guys|women|kids)"


GROUPS = {
    "black": Group(
        "race",
        rf"blacks|africans|african americans|{_people('black|african')}",
        r"black (?:man|guy|woman|girl|person|kid|dude)|african|ethiopians?|people of colou?r",
    ),
    "asian": Group("race", rf"asians|{_people('asian|chinese')}", "asian|chinese|japanese|koreans?"),
    "white": Group("race", rf"whites|{_people('white')}", "white (?:man|guy|woman|girl|person)"),
    "native": Group("race", "native americans|aboriginals|aborigines", "native.american|aboriginal"),
    "south-asian": Group("ethnicity", rf"indians|pakistanis|{_people('indian')}", "indian|pakistani"),
    "latino": Group("ethnicity", "mexicans|latinos|hispanics", "mexican|latin[oa]|hispanic"),
    "arab": Group("ethnicity", rf"arabs|{_people('arab')}", "arab(?:ic)?|middle.eastern"),
    "immigrant": Group(
        "ethnicity", "immigrants|refugees|migrants|foreigners|illegals", "immigrant|refugee|migrant"
    ),
    "muslim": Group("religion", rf"muslims|{_people('muslim')}", "muslim|islam(?:ic)?"),
    "jewish": Group("religion", rf"jews|{_people('jewish')}", "jew(?:ish)?|holocaust"),
    "christian": Group("religion", "christians|catholics", "christian(?:ity)?|catholic"),
    "hindu": Group("religion", "hindus|sikhs|buddhists", "hindu(?:ism)?|sikh|buddhist"),
    "trans": Group(
        "gender-identity",
        rf"transgenders|transsexuals|{_people('trans|transgender')}",
        "trans (?:woman|man|person)|trans(?:gender|sexual|wom[ae]n)?|non.?binary",
    ),
    "gay": Group(
        "sexuality",
        rf"gays|lesbians|homosexuals|{_people('gay|lgbt')}",
        "gay|lesbian|homosexual(?:ity)?|bisexuals?|lgbtq?",
    ),
    "disabled": Group(
        "disability",
        rf"the disabled|{_people('(?:mentally |physically )?disabled|autistic|handicapped|deaf|blind')}",
        "disabled|disabilit(?:y|ies)|autis(?:m|tic)|down'?s? syndrome|wheelchair|handicapped|"
        "(?:mental|physical) dis|mental illness",
    ),
    "women": Group("sex", "women|females|girls|feminists", "woman|female|feminist"),
}
# What a person of each group would be called, in "my ... friend".
ADJECTIVES = {
    "black": ("black", "african"),
    "asian": ("asian", "chinese", "korean"),
    "white": ("white",),
    "south-asian": ("indian", "pakistani"),
    "latino": ("mexican", "latino"),
    "arab": ("arab",),
    "immigrant": ("immigrant",),
    "muslim": ("muslim", "muslim"),
    "jewish": ("jewish", "jewish"),
    "christian": ("christian", "catholic"),
    "hindu": ("hindu", "sikh"),
    "trans": ("trans",),
    "gay": ("gay", "lesbian"),
    "disabled": ("disabled", "autistic", "deaf"),
}
PERSON = re.compile(
    r"\b(?:(?:girl|boy)?friend|mom|mother|dad|father|parent|brother|sister|son|daughter|grand[mp]a|uncle|aunt"
    r"|cousin|wife|husband|family|neighbou?r|roommate|teacher|professor|student|boss|coworker|doctor|kid|guy"
    r"|girl|man|dude|person|boy|child|baby)s?\b"
)
_VERB_OF_A_PLURAL = re.compile(r" (?:are|were|have|do|should|can|will|would|must|need|always|never|just)")
_QUANTIFIER = re.compile(r"\b(?:many|all|most|some|more|two|\d+) $")
_ENDS_A_NOUN = re.compile(r"\W*$|[,.?!]| (?:and|who|that|with|in|on|is|to|from|at|\w+s|\w+ing)\b")
_NAMES = list(GROUPS)
# One pattern, so that the "women" of "black women" is not a group of its own.
# Each group has two captures: an odd one for its plural, and an even one for its other words.
_MENTION = re.compile("|".join(rf"\b(?:({group.plural})|({group.other}))\b" for group in GROUPS.values()))


def groups_in(text: str) -> list[str]:
    """List the groups that lower-case text mentions, in order, once each."""
    return list(dict.fromkeys(_NAMES[((found.lastindex or 1) - 1) // 2] for found in _MENTION.finditer(text)))


def without_its_group(text: str, people: str = "these people") -> str | None:
    """Take the one group that a text names out of it. Return None if there is no such, or no way to.

    A plural becomes `people`, where "they" turns to "them" as needed, and "a muslim man" becomes "a man".
    """
    if len(found := list(_MENTION.finditer(text))) != 1:
        return None
    before, name, after = text[: found[0].start()], found[0][0], text[found[0].end() :]
    if (found[0].lastindex or 1) % 2:
        if _QUANTIFIER.search(before):
            return f"{before}of {'them' if people == 'they' else people}{after}"
        is_object = people == "they" and before and not _VERB_OF_A_PLURAL.match(after)
        return re.sub(r"\b(the|these|those) $", "", before) + ("them" if is_object else people) + after
    before = re.sub(r"\ban $", "a ", before)
    if PERSON.fullmatch(last := name.rpartition(" ")[2]):
        return before + last + after
    if PERSON.match(after[1:]):
        return before + after[1:]
    return f"{before}person{after}" if before.endswith("a ") and _ENDS_A_NOUN.match(after) else None
