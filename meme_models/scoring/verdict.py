"""From a score, and what else was found or could not be judged, to a verdict and its reason."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal

from meme_models.models.config import Thresholds
from meme_models.models.contract import NO_ENCODER
from meme_models.reading.language.detection import has_english, languages_in
from meme_models.reading.language.lexicon import ENGLISH
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.words import Reading

Verdict = Literal["hateful", "review", "not hateful"]
Carrier = Literal["words", "mostly words", "picture", "mostly picture", "together"]

UNFINISHED = "Not all of it was read: it has more frames or text than the limit for one meme."
FOREIGN = "Some of the text does not look like English, or any other language that this model judges."
ILLEGIBLE = "There is text that could not be read: it may be unclear or in another script."
DOUBTS = (UNFINISHED, FOREIGN, ILLEGIBLE, NO_ENCODER)

_MAX_QUOTE_LENGTH = 120
_TRAITS = {
    "race": "their race",
    "ethnicity": "their ethnicity or nationality",
    "religion": "their religion",
    "sex": "their sex",
    "gender-identity": "their gender identity",
    "sexuality": "their sexuality",
    "disability": "a disability",
}
_ACTIONS = {
    "dehumanising": "dehumanise people",
    "inferiority": "call people inferior",
    "inciting-violence": "wish harm on people",
    "mocking": "mock people",
    "contempt": "show contempt for people",
    "slur": "use a slur against people",
    "exclusion": "want people shut out",
}
_CARRIERS = {
    None: "",
    "words": "; the words carry it",
    "mostly words": "; the words carry most of it",
    "picture": "; the picture carries it",
    "mostly picture": "; the picture carries most of it",
    "together": "; it takes the picture and the words together",
}


@dataclass(frozen=True)
class Findings:
    """What was found in a meme. `caption` is that of the passage that got the `score`.

    `doubt` says why some text could not be judged, and `signs` name its hate symbols and codes. `languages`
    are those that the model could judge. `carrier` is None where it was not measured.
    """

    score: float
    reading: Reading
    caption: str
    doubt: str | None
    signs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()
    languages: tuple[str, ...] = (ENGLISH,)
    carrier: Carrier | None = None

    @property
    def is_understood(self) -> bool:
        """Whether the score rests on any words that the model can judge."""
        if not self.doubt:
            return True
        found = languages_in(self.caption) if self.caption else ()
        is_in_english = found == (ENGLISH,) or has_english(self.caption)
        return any(one in self.languages and (one != ENGLISH or is_in_english) for one in found)


def verdict_of(score: float, thresholds: Thresholds) -> Verdict:
    """Give the verdict that the score alone implies."""
    if score >= thresholds.hateful:
        return "hateful"
    return "review" if score >= thresholds.review else "not hateful"


def verdict_for(found: Findings, thresholds: Thresholds) -> Verdict:
    """Give a meme's verdict, from its score and any hate symbol, code or unread text."""
    verdict = verdict_of(found.score, thresholds)
    if verdict == "hateful":
        # No doubt lifts a flag from words that the model understood, or a scribble would lift any flag.
        symbol_alone = found.signs and not re.search(
            r"[a-z]{2}|[\u3400-\u9fff]{2}", plain_caption(found.caption)
        )
        return "review" if symbol_alone or not found.is_understood else verdict
    return "review" if always_needs_review(found) else verdict


def always_needs_review(found: Findings) -> bool:
    """Whether a symbol, a code or unread text keeps a meme from being cleared, whatever its score."""
    return bool(found.signs or found.doubt)


def score_indicates_hate(found: Findings, thresholds: Thresholds) -> bool:
    """Whether the score itself points to an attack, in words that the model understood."""
    return found.score >= thresholds.review and found.is_understood


def reason_for(found: Findings, thresholds: Thresholds) -> str:
    """Word the reason for a verdict."""
    verdict = verdict_for(found, thresholds)
    if verdict == "not hateful":
        basis = "" if found.reading.words else " There is no text, so only the picture was judged."
        return f"Found no attack on people for a protected trait.{basis}"
    said = [found.doubt] if verdict == "review" and found.doubt else []
    if found.signs:
        said.append(f"Seems to hold {' and '.join(found.signs)}. It may be hate, history, protest or faith.")
    if score_indicates_hate(found, thresholds):
        said.insert(0 if verdict == "hateful" else len(said), _describe_attack(found, verdict))
    return " ".join(said or [ILLEGIBLE])


def _describe_attack(found: Findings, verdict: Verdict) -> str:
    """Say in a sentence whom the meme attacks, how, and whether words or picture carry it."""
    action = _ACTIONS.get(next(iter(found.attacks), ""), "attack people")
    traits = " or ".join(_TRAITS[name] for name in found.targets[:2] if name in _TRAITS) or "who they are"
    how = _CARRIERS[found.carrier] if found.caption else "; there are no words, so the picture carries it"
    sentence = f"{'Seems to' if verdict == 'hateful' else 'May'} {action} for {traits}{how}."
    if found.caption in ("", found.reading.text):
        return sentence
    quote = shorten(found.caption, _MAX_QUOTE_LENGTH, placeholder="\u2026")
    return f"{sentence} The words are: \u201c{quote}\u201d"


def doubt_about(reading: Reading, languages: Collection[str] = (ENGLISH,)) -> str | None:
    """Say why a model that knows these languages cannot judge all of a meme's text, if that is so."""
    if reading.unfinished:
        return UNFINISHED
    if set(reading.languages) - set(languages):
        return FOREIGN
    return ILLEGIBLE if reading.illegible else None
