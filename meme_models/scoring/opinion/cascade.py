"""Which memes get a second opinion, and what it may do to our verdict."""

from dataclasses import dataclass
from typing import cast

from meme_models.models.config import ClassifierConfig
from meme_models.models.contract import NO_ENCODER
from meme_models.models.untrained import UNTRAINED
from meme_models.policies import REVIEW, Policy
from meme_models.reading.pixels import data_url
from meme_models.scoring.judging import Result
from meme_models.scoring.opinion.question import Answer, NoAnswer, Question
from meme_models.scoring.rows import NO_OPINION, Row, detail_cells
from meme_models.scoring.verdict import FOREIGN, NOT_LEARNT, always_needs_review

FLAGGED_FROM, REVIEW_FROM = 50, 30
# For the words, and for the post. With the policy and the picture, this fits a context of 8,000 tokens.
MAX_TEXT_LENGTH = 4_000
# Most servers shrink a larger picture themselves, and some refuse one of over 4 MB.
_PIXELS = 1024 * 1024
_DOUBTS_THAT_IT_MAY_SETTLE = (None, FOREIGN, NOT_LEARNT, NO_ENCODER, UNTRAINED)


@dataclass(frozen=True)
class Referral:
    """A meme that goes to the large model. `is_clearable` says that a low chance could end its review."""

    question: Question
    is_clearable: bool


def needs_opinion(result: Result, config: ClassifierConfig) -> bool:
    """Whether a meme is neither flagged nor known, and scores high enough or could not be judged."""
    if result.row["verdict"] == config.policy.positive or result.is_known:
        return False
    found = (result.findings, *result.post_findings)
    return any(one.score >= config.asks_from or always_needs_review(one) for one in found)


def referral_of(result: Result, config: ClassifierConfig) -> Referral | None:
    """Refer a meme if it needs an opinion."""
    return refer(result, config.policy) if needs_opinion(result, config) else None


def refer(result: Result, policy: Policy) -> Referral:
    """Gather what is sent of a meme: the frame that decided its score, re-encoded, its words and its post."""
    meme, words, post = result.meme, result.edited.all_words, result.post or ""
    frame = meme.image if result.passage.frame is None else meme.frames.get(result.passage.frame, meme.image)
    question = Question(
        policy, data_url(frame, _PIXELS), words[:MAX_TEXT_LENGTH], post[:MAX_TEXT_LENGTH] or None
    )
    is_still = len(meme.frames) == 1 and not meme.reading.times
    is_sent_whole = is_still and max(len(words), len(post)) <= MAX_TEXT_LENGTH
    has_other_cause = any(
        one.signs
        or one.reading.illegible
        or one.reading.unfinished
        or one.doubt not in _DOUBTS_THAT_IT_MAY_SETTLE
        for one in (result.findings, *result.post_findings)
    )
    return Referral(question, is_sent_whole and not has_other_cause)


def verdict_at(chance: int, policy: Policy) -> str:
    """Give the verdict that a chance alone implies."""
    return policy.verdicts[(chance >= REVIEW_FROM) + (chance >= FLAGGED_FROM)]


def with_answer(row: Row, answer: Answer | NoAnswer, policy: Policy, may_clear: bool = False) -> Row:
    """Join our row and a second opinion. The score stays ours, and the model's words stay in `opinion`."""
    if isinstance(answer, NoAnswer):
        return {**row, "reason": f"{row['reason']} {NO_OPINION}: {answer.cause}."}
    ours, chance = str(row["verdict"]), answer.opinion["chance"]
    theirs = verdict_at(chance, policy)
    row = {**row, "opinion": answer.opinion}
    said = f"A second opinion puts the chance that it is {policy.positive} at {chance}%"
    if may_clear and (ours, theirs) == (REVIEW, policy.negative):
        cleared = {"verdict": theirs, "reason": f"{row['reason']} {said}, which clears it."}
        return cast(Row, {**row, **cleared, **detail_cells(policy, {})})
    if policy.verdicts.index(theirs) <= policy.verdicts.index(ours):
        return row
    reason = f"{said}." if ours == policy.negative else f"{row['reason']} {said}."
    details = {id_: cell for id_, cell in detail_cells(policy, answer.details).items() if cell}
    return cast(Row, {**row, "verdict": theirs, "reason": reason, **details})
