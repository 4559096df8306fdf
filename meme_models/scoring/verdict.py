"""From a score, and what else was found or could not be judged, to a verdict and its reason."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Literal

from meme_models.models.config import ClassifierConfig, Thresholds
from meme_models.models.contract import NO_ENCODER
from meme_models.models.untrained import UNTRAINED
from meme_models.policies import REVIEW, Policy
from meme_models.reading.language.detection import has_english, languages_in
from meme_models.reading.language.lexicon import ENGLISH
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.words import Reading

Carrier = Literal["words", "mostly words", "picture", "mostly picture", "together"]

UNFINISHED = "Not all of it was read: it has more frames or text than the limit for one meme."
FOREIGN = "Some of the text does not look like English, or any other language that this model judges."
NOT_LEARNT = "Some of the text is in a language that this model does not judge."
ILLEGIBLE = "There is text that could not be read: it may be unclear or in another script."
UNHEARD = "There is sound that could not be made out, and it may be speech."
DOUBT_NAMES = {
    UNFINISHED: "unfinished",
    UNHEARD: "unheard",
    FOREIGN: "foreign",
    NOT_LEARNT: "foreign",
    ILLEGIBLE: "illegible",
    NO_ENCODER: "no_encoder",
    UNTRAINED: "untrained",
}
DOUBTS = tuple(DOUBT_NAMES)

_MAX_QUOTE_LENGTH = 120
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
    details: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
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


def verdict_of(score: float, config: ClassifierConfig) -> str:
    """Give the verdict that the score alone implies."""
    if score >= config.thresholds.hateful:
        return config.policy.positive
    return REVIEW if score >= config.thresholds.review else config.policy.negative


def verdict_for(found: Findings, config: ClassifierConfig) -> str:
    """Give a meme's verdict, from its score and any hate symbol, code or unread text."""
    verdict = verdict_of(found.score, config)
    if verdict == config.policy.positive:
        # No doubt lifts a flag from words that the model understood, or a scribble would lift any flag.
        symbol_alone = found.signs and not re.search(
            r"[a-z]{2}|[\u3400-\u9fff]{2}", plain_caption(found.caption)
        )
        return REVIEW if symbol_alone or not found.is_understood else verdict
    return REVIEW if always_needs_review(found) else verdict


def always_needs_review(found: Findings) -> bool:
    """Whether a symbol, a code or unread text keeps a meme from being cleared, whatever its score."""
    return bool(found.signs or found.doubt)


def score_indicates_positive(found: Findings, thresholds: Thresholds) -> bool:
    """Whether the score itself points to the positive answer, in words that the model understood."""
    return found.score >= thresholds.review and found.is_understood


def reason_for(found: Findings, config: ClassifierConfig) -> str:
    """Word the reason for a verdict."""
    verdict, policy = verdict_for(found, config), config.policy
    if verdict == policy.negative:
        has_words = found.reading.words or found.reading.speech
        basis = "" if has_words else " There is no text, so only the picture was judged."
        return (policy.cleared or f"Found nothing {policy.positive}.") + basis
    said = [found.doubt] if verdict == REVIEW and found.doubt else []
    if found.signs:
        said.append(f"Seems to hold {' and '.join(found.signs)}. It may be hate, history, protest or faith.")
    if score_indicates_positive(found, config.thresholds):
        is_flagged = verdict == policy.positive
        said.insert(0 if is_flagged else len(said), _describe_positive(found, policy, is_flagged))
    return " ".join(said or [ILLEGIBLE])


def _describe_positive(found: Findings, policy: Policy, is_flagged: bool) -> str:
    """Say in a sentence what the meme seems to do, and whether words or picture carry it."""
    how = _CARRIERS[found.carrier] if found.caption else "; there are no words, so the picture carries it"
    sentence = f"{'Seems to' if is_flagged else 'May'} {_with_details(found, policy)}{how}."
    if found.caption in ("", found.reading.text):
        return sentence
    quote = shorten(found.caption, _MAX_QUOTE_LENGTH, placeholder="\u2026")
    return f"{sentence} The words are: \u201c{quote}\u201d"


def _with_details(found: Findings, policy: Policy) -> str:
    """Fill in the policy's `reason` with the likely details or, if it has none, list them."""
    phrases = {
        detail.id: [
            words
            for name in found.details.get(detail.id, ())
            if (words := (detail.phrases or detail.choices).get(name))
        ]
        for detail in policy.choice_details
    }
    if not policy.reason:
        listed = ", ".join(words for some in phrases.values() for words in some)
        return f"be {policy.positive}" + (f" ({listed})" if listed else "")
    filled = {
        f"{{{id_}}}": " or ".join(some[:2]) or policy.detail(id_).otherwise or ""
        for id_, some in phrases.items()
    }
    return re.sub(r"\{[\w-]+\}", lambda slot: filled.get(slot[0], slot[0]), policy.reason)


def doubt_about(reading: Reading, languages: Collection[str] = (ENGLISH,)) -> str | None:
    """Say why a model that knows these languages cannot judge all of a meme's text, if that is so."""
    if reading.unfinished:
        return UNFINISHED
    if set(reading.languages) - set(languages):
        return FOREIGN if ENGLISH in languages else NOT_LEARNT
    return ILLEGIBLE if reading.illegible else UNHEARD if reading.unheard else None


def clock_time(seconds: float) -> str:
    """Write a time in a clip as a player does, such as 1:05."""
    return f"{int(seconds) // 60}:{int(seconds) % 60:02d}"
