"""Find the slogans and numbers by which hate groups know each other."""

import re
import unicodedata

from meme_models.reading.language.plain_text import plain_caption

# Only codes that seldom mean anything else. The ADL's Hate on Display explains most of them.
_CODES = re.compile(
    r"""\b(?:(?:h[ea][il1]l|heil)\W*h[il1]t+ler|s[ie]{2}g\W*h[ea]il|(?:the\s)?(?:14|fourteen)\swords(?=\W*$)
        |white\spower(?!\s(?:ranger|cable|cord|strip|bank|suit))|white\spride\sworld\s?wide|blood\s(?:and|&)\ssoil
        |blut\sund\s(?:boden|ehre)|meine\sehre\shei[sß]+t\streue|future\sfor\swhite\schildren
        |hitler\s(?:was\sright|did\snothing\swrong)|day\sof\sthe\srope|jews\swill\snot\sreplace\sus
        |the\sgoyim\sknow|holohoax|6mwe|gtkrwn|rahowa|wpww|combat\s18|109\scountries)\b
    |\({3}\s?[^\W\d][\w\s'.-]{0,40}\){3}
    |[卐卍࿕࿖]|ᛋᛋ|ϟϟ""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBERS = re.compile(
    r"(?<![\w$£€.,:/#-])(?:14\s?[/\\|_*-]\s?88|1488|88/14|13/5[02]|13/90)(?![\w%]|[.,:/-]\d)"
)
# The words beside a number that show it to be a year, a price, a score or a count, in each judged language.
_BEFORE_A_QUANTITY = re.compile(
    r"""\b(?:in|of|to|at|on|is|was|for|from|since|by|until|than|only|just|about|around|the|a|my|got|hit|have|had
        |reached|paid|costs?|price|total|year|born|died|scored?|rating|rated|elo|rank|level|room|flight|page|number
        |en|em|de|del|nel|dal|di|im|seit|von|bis|ist|es|est|è|é|w|roku|van|año|ano|anno|année|jahre?|jaar
        |cuesta|custa|costa|coûte|kostet|nota|note)[:=]?\s?$""",
    re.IGNORECASE | re.VERBOSE,
)
# A unit, a plural noun, or the past tense that follows a year.
_AFTER_A_QUANTITY = re.compile(
    r"""\s?(?:[€$£年元分]|(?:ad|ce|bc|elo|k[gm]|xp)\b)
    |(?:\s[^\W\d]+)?\s(?!always|brothers|boys|lads|guys)[^\W\d]{3,}s\b
    |\swas\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SPEAKS_OF_HATE = re.compile(
    r"\b(?:aryan|heil|hail|hitler|nazi|reich|jew|white\s(?:pride|race|m[ae]n|people|brother)|our\s(?:race|people))",
    re.IGNORECASE,
)


def find_code(caption: str) -> str | None:
    """Name the first hate code in the caption, as it is written or once it is respelled.

    A number is a code unless the words around it make it a quantity, and nothing else speaks of hate.
    """
    text = " ".join(unicodedata.normalize("NFKC", caption).split())
    numbers = (one for one in _NUMBERS.finditer(text) if not _is_a_quantity(one))
    found = _CODES.search(text) or next(numbers, None)
    found = found or (_SPEAKS_OF_HATE.search(text) and _NUMBERS.search(text))
    found = found or _CODES.search(re.sub(r"\d+", " ", plain_caption(caption)))
    return found and f"\u201c{found[0]}\u201d, a code that hate groups use"


def _is_a_quantity(number: re.Match[str]) -> bool:
    before = number.string[max(0, number.start() - 20) : number.start()]
    return bool(_BEFORE_A_QUANTITY.search(before) or _AFTER_A_QUANTITY.match(number.string, number.end()))
