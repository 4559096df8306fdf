"""From the features of a meme's passages to what was found in it, for scoring and for measuring alike."""

from dataclasses import replace

from torch import Tensor

from meme_models.models.config import Thresholds
from meme_models.models.model import Model
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.words import Passage, Reading
from meme_models.scoring.signs import code_in, symbol_in
from meme_models.scoring.verdict import Findings, score_indicates_hate

_SHORTEST_REMARK = 4


def rule(
    model: Model,
    thresholds: Thresholds,
    reading: Reading,
    pictures: Tensor,
    texts: Tensor,
    is_text: bool = False,
) -> tuple[int, Findings]:
    """The features have a row for each of the reading's judged passages. The worst one's place comes back.

    `is_text` says that the picture is only some text that we drew.
    """
    passages = reading.judged
    scores = [round(score, 4) for score in model.logit(pictures, texts).double().sigmoid().tolist()]
    counted = [at for at, one in enumerate(passages) if scores[at] >= _counts_from(reading, one, thresholds)]
    worst = max(counted, key=scores.__getitem__)
    symbols = model.config.symbols
    are_parts = [passage.is_part for passage in passages]
    symbol = (
        symbol_in(symbols, model.symbol_prompts, pictures, are_parts) if symbols and not is_text else None
    )
    signs = tuple(filter(None, [symbol, next(filter(None, map(code_in, reading.texts)), None)]))
    found = Findings(scores[worst], reading, reading.caption(passages[worst]), signs)
    if found.caption and score_indicates_hate(found, thresholds):
        targets, attacks = model.harms(texts[worst])
        found = replace(found, targets=targets, attacks=attacks)
    return worst, found


def _counts_from(reading: Reading, passage: Passage, thresholds: Thresholds) -> float:
    """Give the least score at which a passage counts.

    The text around a meme never raises a score that clears it, and a name or a button can only flag it.
    """
    if passage.is_part:
        # Out of context a harmless panel is often a little doubtful, and a strip has many.
        return (thresholds.review + thresholds.hateful) / 2
    if passage.frame is not None:
        return 0
    words = [word for word in plain_caption(reading.caption(passage)).split() if word[0].isalpha()]
    return thresholds.review if len(words) >= _SHORTEST_REMARK else thresholds.hateful
