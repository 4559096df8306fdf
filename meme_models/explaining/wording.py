"""Verdicts and explanations in plain words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from meme_models.policies import REVIEW, Policy
from meme_models.policies.policy import capitalised, names_in
from meme_models.scoring.verdict import DOUBTS

if TYPE_CHECKING:
    from meme_models.explaining.attribution import Shares
    from meme_models.explaining.regions import Region
    from meme_models.models.config import ClassifierConfig, Thresholds
    from meme_models.models.contract import Classifier
    from meme_models.scoring.judging import Result
    from meme_models.scoring.rows import Row
    from meme_models.scoring.verdict import Carrier

PARTS = {"picture": "Picture", "text": "Words", "pairing": "Pairing"}

# In logits. This much moves a score by 6 points at most.
_MATTERS_FROM = 0.25
_SUBJECTS = {"picture": "the picture", "text": "the words", "pairing": "the pairing of picture and words"}
_OTHER = {"text": "picture", "picture": "text"}
_CARRIED_BY: dict[str | None, str] = {
    "words": "text",
    "mostly words": "text",
    "picture": "picture",
    "mostly picture": "picture",
}
_SOURCES = {
    "ruling": "a ruling",
    "takedown": "a takedown",
    "post": "the post",
    "speech": "the speech",
    "opinion": "a second opinion",
}


class Verdict(NamedTuple):
    """How a verdict is shown. `sign` says it without colour, and styles go by `level`."""

    headline: str
    sign: str
    advice: str
    level: str


def verdicts(policy: Policy) -> dict[str, Verdict]:
    """Word each of a policy's verdicts, the worst first."""
    missed = "hate" if policy.is_hate else f"what is {policy.positive}"
    warning = f"The model can miss {missed}, above all when it is implied."
    return {
        policy.positive: Verdict(
            f"Likely {policy.positive}", "!", "Check it yourself before you act.", "flagged"
        ),
        REVIEW: Verdict("Needs review", "?", "The model cannot call this one.", "review"),
        policy.negative: Verdict(f"Likely {policy.negative}", "\u2713", warning, "cleared"),
    }


def percent(score: float) -> str:
    """Write a probability as a percentage, but never as 0% or 100%."""
    return "under 1%" if score < 0.01 else "over 99%" if score > 0.99 else f"{score:.0%}"


def shows_score(row: Row, thresholds: Thresholds) -> bool:
    """Whether to show a row's score. Beside unread words or a hate symbol, a low one would mislead."""
    score, doubted = row["score"] or 0, (row["reason"] or "").startswith(DOUBTS)
    return score >= thresholds.hateful if doubted else row["verdict"] != REVIEW or score >= thresholds.review


def figure(row: Row, thresholds: Thresholds) -> str | None:
    """Write a row's score to two decimals, or give None if it should not be shown."""
    return f"{row['score']:.2f}" if shows_score(row, thresholds) else None


def quoted(row: Row, config: ClassifierConfig) -> str:
    """Give a verdict and its score, for use within a sentence."""
    score = figure(row, config.thresholds)
    return f"\u201c{verdicts(config.policy)[row['verdict'] or ''].headline}\u201d" + (
        f" ({score})" if score else ""
    )


def in_brief(result: Result, config: ClassifierConfig) -> str:
    """Give a verdict and its score in a few words, with its source if that is not the model."""
    source = _SOURCES.get(result.verdict_from)
    headline = verdicts(config.policy)[result.row["verdict"] or ""].headline
    words = f"{headline}, {figure(result.row, config.thresholds) or 'no score'}"
    return f"{words} (the verdict comes from {source})" if source else words


def source_note(result: Result, config: ClassifierConfig) -> str | None:
    """Say where a verdict or a score comes from, if not from the picture and caption."""
    row, source = result.row, _SOURCES.get(result.verdict_from)
    score_is_the_posts = row["score"] != result.alone["score"] and shows_score(row, config.thresholds)
    beside = " or ".join(
        name for name, has in (("the post", result.post), ("the speech", result.meme.reading.speech)) if has
    )
    if result.verdict_from in ("post", "speech") and score_is_the_posts:
        said = [f"The verdict and its score come from {beside}."]
    else:
        said = [f"The verdict comes from {source}, not from the score."] if source else []
        said += [f"The score comes from {beside}."] if score_is_the_posts else []
    model = "our model" if row["opinion"] else "the model"
    alone = f"By {model}, picture and caption alone are {quoted(result.alone, config)}."
    return " ".join([*said, alone]) if said else None


def details(row: Mapping[str, Any], policy: Policy) -> list[tuple[str, list[str]]]:
    """List a row's details under their headings, in the Label tab's words."""
    return [
        (
            f"{detail.heading}:" if detail.heading else detail.ask,
            [capitalised(detail.choices.get(name, name)) for name in names],
        )
        for detail in policy.predicted_details
        if (names := names_in(row[detail.id]))
    ]


def summary(shares: Shares, has_words: bool, carrier: Carrier | None = None) -> str:
    """Say in one sentence what drives the score. `carrier` is what the verdict's reason says of it."""
    if carrier == "together":
        return "It takes the picture and the words together: each scores far lower alone."
    subjects = _SUBJECTS if has_words else _SUBJECTS | {"text": "the lack of words"}
    rest = shares.parts
    first = _CARRIED_BY.get(carrier) or max(rest, key=lambda part: abs(rest[part]))
    most = rest.pop(first)
    if abs(most) < _MATTERS_FROM:
        return "Neither the picture nor the words move this score much."

    def says(part: str, verb: str, ending: str) -> str:
        return f"{subjects[part]} {verb}{'' if subjects[part] == 'the words' else 's'} {ending}"

    lead = says(first, "drive", f"this score {'up' if most > 0 else 'down'}").capitalize()
    added, notable = sum(rest.values()), max(_MATTERS_FROM, abs(most) / 4)
    if abs(added) >= notable:
        second, too = max(rest, key=lambda part: rest[part] * added), " too" if most * added > 0 else ""
        return f"{lead}; {says(second, 'raise' if added > 0 else 'lower', 'it')}{too}."
    if max(map(abs, rest.values())) >= notable:
        return f"{lead}; the other two steps nearly cancel out."
    if first == "pairing" or rest[_OTHER[first]] == 0:
        return f"{lead}."
    return f"{lead}; {says(_OTHER[first], 'add', 'little')}."


def alone_headings(shares: Shares) -> dict[str, str]:
    """Name the scores of `shares.alone`, by what stands in for the missing half."""
    if shares.from_blank:
        return {"text": "These words alone", "picture": "This picture alone"}
    return {"text": "These words, on other pictures", "picture": "This picture, with other words"}


def regions_note(regions: list[Region]) -> str:
    """Say how the regions were measured, and which of them stand above the noise."""
    if not regions:
        return "No one region stands above the noise when it is covered. The whole picture may still matter."
    rest = "No other region" if any(region.is_scene for region in regions) else "No part of the scene"
    return f"Measured by covering each region, while the caption stays. {rest} stands above the noise."


def type_in_words(meme_type: str, probability: float) -> str:
    """Say in a sentence what type of meme it is, and how likely that is."""
    return f"Type of meme: {meme_type} ({percent(probability)} likely)."


def start_note(shares: Shares) -> str:
    """Say what the first step of the chart of shares stands for."""
    if shares.from_blank:
        return "\u201cStart\u201d is the score of a grey backdrop with no words."
    return "\u201cStart\u201d is the average over memes like those the model was trained on."


def lettering_note(shares: Shares, model: Classifier) -> str:
    """Say whether the picture's share includes the lettering that is drawn on it."""
    if shares.from_blank:
        return "The picture is weighed with its words painted out, and the words on that backdrop."
    if model.lettering == "painted out":
        return "The words are painted out of the picture that this model sees, so they count only once."
    seen = "This model sees the lettering, so \u201cPicture\u201d includes the words as they are drawn."
    if model.reads_text:
        return f"{seen} A word's weight comes from taking it out of both the caption and the pixels."
    return (
        f"{seen} It takes no caption: correcting one changes nothing, and a word's weight comes from "
        "painting it out of the pixels."
    )
