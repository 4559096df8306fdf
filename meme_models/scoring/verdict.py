"""From a score, and what else was found or could not be judged, to a verdict and its reason."""

import re
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten
from typing import TYPE_CHECKING, Literal

from meme_models.common.errors import UsageError
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.words import Reading
from meme_models.scoring.doubts import ILLEGIBLE, doubt_about, understood

if TYPE_CHECKING:
    from meme_models.models.config import Thresholds

Verdict = Literal["hateful", "review", "not hateful"]

_LONGEST_QUOTE = 120
_TRAITS = {
    "race": "their race",
    "ethnicity": "their ethnicity or nationality",
    "religion": "their religion",
    "sex": "their sex",
    "gender-identity": "their gender identity",
    "sexuality": "their sexuality",
    "disability": "a disability",
}
_DEEDS = {
    "dehumanising": "dehumanise people",
    "inferiority": "call people inferior",
    "inciting-violence": "wish harm on people",
    "mocking": "mock people",
    "contempt": "show contempt for people",
    "slur": "use a slur against people",
    "exclusion": "want people shut out",
}


@dataclass(frozen=True)
class Findings:
    """`caption` is that of the passage that got the `score`. `signs` name its hate symbols and codes."""

    score: float
    reading: Reading
    caption: str
    signs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()

    @cached_property
    def doubt(self) -> str | None:
        return doubt_about(self.reading)

    @property
    def is_understood(self) -> bool:
        return not self.doubt or understood(self.caption)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"The threshold must be from 0 to 1, not {threshold}.")


def verdict_of(score: float, thresholds: "Thresholds") -> Verdict:
    """By the score alone."""
    if score >= thresholds.hateful:
        return "hateful"
    return "review" if score >= thresholds.review else "not hateful"


def judge(found: Findings, thresholds: "Thresholds") -> Verdict:
    verdict = verdict_of(found.score, thresholds)
    if verdict == "hateful":
        # No doubt lifts a flag from words that the model understood, or a scribble would lift any flag.
        symbol_alone = found.signs and not re.search("[a-z]{2}", plain_caption(found.caption))
        return "review" if symbol_alone or not found.is_understood else verdict
    return "review" if needs_a_person(found) else verdict


def needs_a_person(found: Findings) -> bool:
    """Whatever the score."""
    return bool(found.signs or found.doubt)


def score_indicates_hate(found: Findings, thresholds: "Thresholds") -> bool:
    """Whether the score itself points to an attack, in words that the model understood."""
    return found.score >= thresholds.review and found.is_understood


def reason_for(found: Findings, thresholds: "Thresholds", needs_picture: bool | None) -> str:
    """What a moderator should look at. `needs_picture` is None where the model cannot tell."""
    verdict = judge(found, thresholds)
    if verdict == "not hateful":
        basis = "" if found.reading.words else " There is no text, so only the picture was judged."
        return f"Found no attack on people for a protected trait.{basis}"
    said = [found.doubt] if verdict == "review" and found.doubt else []
    if found.signs:
        said.append(f"Seems to hold {' and '.join(found.signs)}. It may be hate, history, protest or faith.")
    if score_indicates_hate(found, thresholds):
        said.insert(0 if verdict == "hateful" else len(said), _attack(found, verdict, needs_picture))
    return " ".join(said or [ILLEGIBLE])


def _attack(found: Findings, verdict: Verdict, needs_picture: bool | None) -> str:
    deed = _DEEDS[found.attacks[0]] if found.attacks else "attack people"
    traits = " or ".join(_TRAITS[name] for name in found.targets[:2] if name in _TRAITS) or "who they are"
    carrier = {None: "", True: "; it takes the picture and the words together", False: "; the words carry it"}
    how = carrier[needs_picture] if found.caption else "; there are no words, so the picture carries it"
    sentence = f"{'Seems to' if verdict == 'hateful' else 'May'} {deed} for {traits}{how}."
    if found.caption in ("", found.reading.text):
        return sentence
    quote = shorten(found.caption, _LONGEST_QUOTE, placeholder="\u2026")
    return f"{sentence} The words are: \u201c{quote}\u201d"
