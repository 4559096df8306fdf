"""The pipeline's last two stages: classify a batch of memes' passages, and decide each meme's verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from meme_models.models.config import Thresholds
from meme_models.models.contract import Classifier, PassageInput, Prediction
from meme_models.reading.language.lexicon import ENGLISH
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage, Reading
from meme_models.scoring.carrier import find_carriers
from meme_models.scoring.hate_codes import find_code
from meme_models.scoring.rows import Row, detail_cells, make_row
from meme_models.scoring.verdict import (
    Findings,
    clock_time,
    doubt_about,
    reason_for,
    score_indicates_positive,
    verdict_for,
)

_MIN_WORDS_IN_A_REMARK = 4


@dataclass(frozen=True)
class Result:
    """A meme's row, and what is behind it.

    `meme` is as it was read, and `edited` has the caller's changes. `passage` is the one of `edited` that
    decided the score, and `prediction` is that passage's. `alone` is the row before speech, ruling or
    post. `is_positive` says that the score, a symbol or a ruling stopped the meme, and not a doubt alone.
    `is_known` says that a ruling or a takedown covers it. `post_findings` are of its `post` and its speech.
    `seconds` is the time of a stopped clip's worst moment. One `stopped_by_post` is cleared without it.
    """

    row: Row
    alone: Row
    meme: Meme
    edited: Meme
    passage: Passage
    prediction: Prediction
    findings: Findings
    is_positive: bool
    verdict_from: Literal["model", "ruling", "takedown", "post", "speech", "opinion"] = "model"
    is_known: bool = False
    post: str | None = None
    post_findings: tuple[Findings, ...] = ()
    seconds: float | None = None
    stopped_by_post: bool = False


def passage_input(meme: Meme, passage: Passage) -> PassageInput:
    """Gather the words and the picture that a classifier is given for one passage."""
    image, lettering = (None, ()) if passage.frame is None else meme.shown(passage)
    languages = meme.reading.languages_of(passage)
    return PassageInput(meme.reading.caption(passage), image, lettering, passage.is_part, languages)


def judge(classifier: Classifier, memes: Sequence[Meme]) -> list[Result]:
    """Classify all passages of these memes in one batch, and give each meme the result of its worst one."""
    if not memes:
        return []
    inputs = [passage_input(meme, passage) for meme in memes for passage in meme.reading.judged]
    predictions = iter(classifier.classify(inputs))
    worst = [
        _worst_passage(classifier, meme, list(islice(predictions, len(meme.reading.judged))))
        for meme in memes
    ]
    config, results = classifier.config, []
    policy, thresholds = config.policy, config.thresholds
    described = {
        at: (meme, passage, prediction)
        for at, (meme, (passage, prediction, found)) in enumerate(zip(memes, worst, strict=True))
        # The papers' models give no details, and their reasons do not say what carries a score.
        if (prediction.details.keys() & found.details.keys() or not policy.is_hate)
        and _has_details(found, thresholds)
        and not meme.is_text
    }
    carriers = dict(zip(described, find_carriers(classifier, list(described.values())), strict=True))
    for at, (meme, (passage, prediction, found)) in enumerate(zip(memes, worst, strict=True)):
        found = replace(found, carrier=carriers.get(at))
        is_positive = bool(found.signs) or score_indicates_positive(found, thresholds)
        seconds = _worst_moment(found, passage, is_positive)
        when = "" if seconds is None else f" The worst moment is at {clock_time(seconds)}."
        row = make_row(
            policy,
            path=meme.name,
            score=found.score,
            verdict=verdict_for(found, config),
            reason=reason_for(found, config) + when,
            text=meme.all_words,
            model=config.name,
            **detail_cells(policy, found.details),
            language=next(iter(meme.reading.languages), None),
        )
        results.append(Result(row, row, meme, meme, passage, prediction, found, is_positive, seconds=seconds))
    return results


def _worst_moment(found: Findings, passage: Passage, is_positive: bool) -> float | None:
    """Give the time at which a clip shows what stops it, if that has a time."""
    reading = found.reading
    if reading.times and is_positive:
        return reading.times[passage.frame or 0] if passage.seconds is None else passage.seconds
    return reading.times[reading.illegible[0].frame] if reading.times and reading.illegible else None


def _worst_passage(
    classifier: Classifier, meme: Meme, predictions: list[Prediction]
) -> tuple[Passage, Prediction, Findings]:
    """Pick the passage with the highest score that counts, and gather what was found in the whole meme."""
    reading, thresholds, policy = meme.reading, classifier.config.thresholds, classifier.config.policy
    counted = [
        (round(prediction.score, 4), passage, prediction)
        for passage, prediction in zip(reading.judged, predictions, strict=True)
        if round(prediction.score, 4) >= _min_score_to_count(reading, passage, thresholds)
    ]
    score, passage, prediction = max(counted, key=lambda one: one[0])
    symbols = [name for one in predictions for name in one.details.get("symbols", ()) if not meme.is_text]
    if reading.times and symbols and score < thresholds.review:
        # The symbol is then what stops the clip, so its frame is the one to show.
        pairs = zip(reading.judged, predictions, strict=True)
        with_symbol = next(one for one, said in pairs if said.details.get("symbols"))
        passage = replace(passage, seconds=with_symbol.seconds)
    signs = (*symbols[:1], *islice(filter(None, map(find_code, reading.texts)), 1)) if policy.is_hate else ()
    own_doubt = next((one.doubt for one in predictions if one.doubt), None)
    languages = tuple(one for one in classifier.config.languages if one == ENGLISH or not own_doubt)
    doubt = own_doubt or doubt_about(reading, languages)
    found = Findings(score, reading, reading.caption(passage), doubt, signs, languages=languages)
    if _has_details(found, thresholds):
        details = {one.id: tuple(prediction.details.get(one.id, ())) for one in policy.predicted_details}
        found = replace(found, details=details)
    return passage, prediction, found


def _has_details(found: Findings, thresholds: Thresholds) -> bool:
    """Whether there are words that the score points to, and so something to describe."""
    return bool(found.caption) and score_indicates_positive(found, thresholds)


def _min_score_to_count(reading: Reading, passage: Passage, thresholds: Thresholds) -> float:
    """Give the score below which a passage is ignored.

    The text around a meme never raises a score that clears it, and a name or a button can only flag it.
    """
    if passage.is_part:
        # Out of context a harmless panel is often a little doubtful, and a strip has many.
        return (thresholds.review + thresholds.hateful) / 2
    if passage.frame is not None:
        return 0
    words = [word for word in plain_caption(reading.caption(passage)).split() if word[0].isalpha()]
    return thresholds.review if len(words) >= _MIN_WORDS_IN_A_REMARK else thresholds.hateful
