"""Judge a meme with its speech, which counts as a post does: it can stop a clip, and never excuse it."""

from collections.abc import Sequence
from dataclasses import replace

from meme_models.models.contract import Classifier
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage, Reading
from meme_models.scoring.edits import apply_edits
from meme_models.scoring.judging import Result, judge
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.posts import as_caption, text_as_meme, with_context_text
from meme_models.scoring.rows import severity
from meme_models.scoring.verdict import clock_time


def judge_with_speech(classifier: Classifier, memes: Sequence[Meme]) -> list[Result]:
    """Judge each meme's picture and caption, and then its speech."""
    return [with_speech(classifier, result) for result in judge(classifier, memes)]


def with_speech(classifier: Classifier, result: Result) -> Result:
    """Join the result of a picture and caption with that of any speech, alone and as its caption."""
    meme, policy = result.edited, classifier.config.policy
    if not (transcript := meme.reading.transcript):
        return result
    memes = {"In the speech": text_as_meme(transcript)}
    if not meme.reading.words and classifier.lettering == "redrawn":
        frame = meme.reading.frame
        still = Meme(None, {frame: meme.image}, Reading((), frame=frame, passages=(Passage((), frame),)))
        captioned = apply_edits(still, ScoreOptions.of(as_caption(transcript)), classifier.lettering)
        memes["With the speech as the picture's caption"] = captioned
    judged = list(zip(memes, judge(classifier, list(memes.values())), strict=True))
    _, alone = judged[0]
    where, heard = max(judged, key=lambda one: policy.verdicts.index(str(one[1].row["verdict"])))
    # Each word of a text is a line of its own.
    seconds = meme.reading.speech[min(alone.passage.lines, default=0)].seconds
    row = with_context_text(result.row, heard.row, f"{where}, at {clock_time(seconds)}", policy)
    is_worst = row != result.row and severity(heard.row, policy) > severity(result.row, policy)
    return replace(
        result,
        row={**row, "language": row["language"] or alone.row["language"]},
        is_positive=result.is_positive or heard.is_positive,
        verdict_from="speech" if row["verdict"] != result.row["verdict"] else "model",
        post_findings=tuple(one.findings for _, one in judged),
        seconds=seconds if is_worst else result.seconds,
    )
