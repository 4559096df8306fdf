"""Hate symbols in the picture and codes in the words. Either may be history, so a person decides."""

import re
import unicodedata
from collections.abc import Sequence

import torch
from torch import Tensor

from meme_models.models.config import Symbols
from meme_models.reading.language.plain_text import plain_caption

# Low, so that a small symbol counts beside whatever else the picture shows.
_SHARPNESS = 25
_CLEARER_IN_A_PART = 1.5

# Only codes that seldom mean anything else. The ADL's Hate on Display explains most of them.
_CODES = re.compile(
    r"""(?<![\w$£€.,:/#-])(?:14\s?[/\\|_*-]\s?88|1488|88/14|13/5[02]|13/90)(?![\w%]|[.,:/-]\d)
    |\b(?:(?:h[ea][il1]l|heil)\W*h[il1]t+ler|s[ie]{2}g\W*h[ea]il|(?:the\s)?(?:14|fourteen)\swords(?=\W*$)
        |white\spower(?!\s(?:ranger|cable|cord|strip|bank|suit))|white\spride\sworld\s?wide|blood\s(?:and|&)\ssoil
        |blut\sund\s(?:boden|ehre)|meine\sehre\shei[sß]+t\streue|future\sfor\swhite\schildren
        |hitler\s(?:was\sright|did\snothing\swrong)|day\sof\sthe\srope|jews\swill\snot\sreplace\sus
        |the\sgoyim\sknow|holohoax|6mwe|gtkrwn|rahowa|wpww|combat\s18|109\scountries)\b
    |\({3}\s?[^\W\d][\w\s'.-]{0,40}\){3}
    |[卐卍࿕࿖]|ᛋᛋ|ϟϟ""",
    re.IGNORECASE | re.VERBOSE,
)


def code_in(caption: str) -> str | None:
    """Name the first code in the caption, as it is written or once it is respelled."""
    found = _CODES.search(" ".join(unicodedata.normalize("NFKC", caption).split()))
    found = found or _CODES.search(re.sub(r"\d+", " ", plain_caption(caption)))
    return found and f"\u201c{found[0]}\u201d, a code that hate groups use"


def symbol_shares(pictures: Tensor, prompts: Tensor, symbols: int) -> Tensor:
    """How much of each picture's likeness goes to the first `symbols` of the prompts."""
    return (_SHARPNESS * pictures @ prompts.T).softmax(dim=1)[:, :symbols].sum(dim=1)


def symbol_in(symbols: Symbols, prompts: Tensor, pictures: Tensor, are_parts: Sequence[bool]) -> str | None:
    """Name the symbol in the first picture that shows one. A look-alike, such as a faith's sign, wins.

    A picture that is part of a meme must show it more clearly, or each panel would add its false alarms.
    """
    least = symbols.seen_from * torch.where(torch.tensor(are_parts), _CLEARER_IN_A_PART, 1)
    count = len(symbols.names)
    likest = (pictures @ prompts[: count + symbols.look_alikes].T).argmax(dim=1)
    seen = (symbol_shares(pictures, prompts, count) >= least) & (likest < count)
    return next((symbols.names[at] for at in likest[seen].tolist()), None)
