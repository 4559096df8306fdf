"""Judge a passage's words and its picture apart, to tell which of them carries its score.

A verdict's reason and an explanation's shares both come from these inputs.
"""

from collections.abc import Callable, Sequence

from PIL import Image, ImageOps

from meme_models.models.contract import Classifier, PassageInput, Prediction
from meme_models.reading.draw import draw_caption
from meme_models.reading.editing.relettering import picture_without_text
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage
from meme_models.runtime.threads import parallel_map
from meme_models.scoring.verdict import Carrier, verdict_of

# Not flat: with no words, `fusion` puts flat grey 1.5 logits above a usual picture, which would show up in
# every meme as pairing.
BACKDROP = ImageOps.colorize(Image.linear_gradient("L").resize((600, 600)), "#606060", "#a0a0a0")
# No caption is drawn on this picture, so it need be no larger than an encoder's view.
_PAINTED_WIDTH = 224
# In logits. One half carries most of a score if the other adds less than this.
_ADDS_MUCH_FROM = 1.0

Judged = tuple[Meme, Passage, Prediction]


def words_alone(meme: Meme, passage: Passage) -> PassageInput:
    """Give a passage's words drawn on a plain backdrop. Undrawn, they score lower than they do on a meme."""
    caption = meme.reading.caption(passage)
    image = None if passage.frame is None else draw_caption(BACKDROP, caption)
    return PassageInput(caption, image, languages=meme.reading.languages_of(passage))


def picture_alone(meme: Meme, passage: Passage) -> PassageInput:
    """Give a passage's picture with its words painted out, and no caption."""
    image = (
        BACKDROP
        if passage.frame is None
        else picture_without_text(*meme.before_redrawing(passage), _PAINTED_WIDTH)
    )
    return PassageInput("", image, languages=meme.reading.languages_of(passage))


def find_carriers(classifier: Classifier, judged: Sequence[Judged]) -> list[Carrier]:
    """Say what carries each passage's score. A picture is judged alone only where the words fall short."""
    by_words = _carried(classifier, judged, words_alone, "words", "mostly words")
    rest = [one for one, carrier in zip(judged, by_words, strict=True) if not carrier]
    by_picture = iter(_carried(classifier, rest, picture_alone, "picture", "mostly picture"))
    return [carrier or next(by_picture) or "together" for carrier in by_words]


def _carried(
    classifier: Classifier,
    judged: Sequence[Judged],
    half: Callable[[Meme, Passage], PassageInput],
    wholly: Carrier,
    mostly: Carrier,
) -> list[Carrier | None]:
    """Say whether this half carries each score: `mostly`, if alone it would get a milder verdict."""
    config = classifier.config

    def carrier(alone: Prediction, whole: Prediction) -> Carrier | None:
        if alone.score < config.thresholds.hateful and whole.logit - alone.logit >= _ADDS_MUCH_FROM:
            return None
        verdicts = {verdict_of(round(one.score, 4), config) for one in (alone, whole)}
        return mostly if alone.score < whole.score and len(verdicts) > 1 else wholly

    halves = classifier.classify(parallel_map(lambda one: half(*one[:2]), judged)) if judged else []
    return [carrier(alone, whole) for alone, (_, _, whole) in zip(halves, judged, strict=True)]
