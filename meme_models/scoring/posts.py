"""Text that comes with a meme. It is judged as a meme of its own, so that it can never excuse the picture."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from PIL import Image

from meme_models.policies import Policy
from meme_models.reading.draw import draw_caption
from meme_models.reading.editing.correction import retype_reading
from meme_models.reading.language.detection import spelling_language
from meme_models.reading.language.plain_text import plain_caption
from meme_models.reading.language.respelling import plain_spelling
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage, Reading
from meme_models.scoring.options import MAX_POST_SIZE
from meme_models.scoring.rows import Row, severity

_CARD = Image.new("RGB", (600, 500), "white")
_MAX_LETTERS_DRAWN = 300
# In characters. The first is about what the text encoder takes in at once.
_MAX_UNSPLIT_LENGTH, _HALF_WINDOW = 240, 45
_MIN_SENTENCE_LENGTH = 8
# Enough for the longest post as one run-on sentence. However short a part is, it costs this many bytes.
_MAX_PARTS, _PART_SIZE = 1_200, 80
# Sizes are in bytes of UTF-8, since a tokenizer makes at most about one token of each.
# This much English takes about as long to judge as a meme with much text.
MEME_SIZE = 2_000
# No character takes more in UTF-8, so only a text that swells as it is normalised can pass this.
_MAX_BYTES_A_CHARACTER = 4
_CHARACTERS_AT_ONCE = 25
_SENTENCE_END = re.compile(r"""[.!?\u2026]["')\u2019\u201d]*\s|[\n\r\u2028\u2029]""")
_WORD_AND_GAP = re.compile(r"\S+\s*")


def text_as_meme(text: str) -> Meme:
    """Make a meme of a text. Its start is drawn, since the models have learnt from lettered pictures.

    A long text is judged whole and then a sentence at a time, because harmless words around an attack lower
    its score. A text that is too long to judge is cut, and its reading is `unfinished`.
    """
    judged = truncate(text).text
    words = retype_reading(Reading(()), judged).words
    parts = _distinct_parts(judged)
    reading = Reading(tuple((word,) for word in words), unfinished=judged != text or len(parts) > _MAX_PARTS)
    alone = (Passage(tuple(part), frame=None) for part in parts[:_MAX_PARTS])
    passages = Passage(tuple(range(len(words)))), *alone
    card = draw_caption(_CARD, plain_spelling(judged, spelling_language(judged))[:_MAX_LETTERS_DRAWN], "card")
    return Meme(None, {0: card}, replace(reading, passages=passages), text, is_text=True)


def post_size(post: str) -> int:
    """Give the size of the plain text that would take as long to judge. Many short sentences take longer."""
    judged = truncate(post)
    return max(judged.size, _PART_SIZE * min(len(_distinct_parts(judged.text)), _MAX_PARTS))


def as_caption(post: str) -> str:
    """Give as much of a post as can be drawn on a picture."""
    return truncate(post[:_MAX_LETTERS_DRAWN], MEME_SIZE).text


def _distinct_parts(text: str) -> list[Sequence[int]]:
    """Give the word indices of each distinct sentence of a long text. A short text is not split."""
    words = list(_WORD_AND_GAP.finditer(text)) if len(text) > _MAX_UNSPLIT_LENGTH else []
    return list({tuple(words[at][0].rstrip() for at in part): part for part in _parts(words)}.values())


def _parts(words: Sequence[re.Match[str]]) -> Iterator[Sequence[int]]:
    """Give the indices of each sentence's words. A run-on sentence gives windows that overlap by half."""
    ends = {at for at, word in enumerate(words, 1) if _SENTENCE_END.search(word[0])}
    for start, stop in pairwise(sorted({0, *ends, len(words)})):
        length = sum(len(word[0].rstrip()) + 1 for word in words[start:stop])
        if length > _MAX_UNSPLIT_LENGTH:
            halves = groupby(range(start, stop), lambda at: words[at].start() // _HALF_WINDOW)
            yield from (first + second for first, second in pairwise(list(half) for _, half in halves))
        elif length >= _MIN_SENTENCE_LENGTH and stop - start > 1:
            yield range(start, stop)


def with_context_text(row: Row, context: Row, where: str, policy: Policy) -> Row:
    """Join a meme's row with that of the words beside it. Words that are cleared change nothing."""
    if context["verdict"] == policy.negative:
        return row
    score = max(row["score"] or 0, context["score"] or 0)
    reason = f"{where}: {context['reason']}"
    if severity(context, policy) <= severity(row, policy):
        return {**row, "score": score, "reason": f"{row['reason']} {reason}"}
    if row["verdict"] != policy.negative:
        reason += f" In the picture: {row['reason']}"
    return {
        **context,
        "path": row["path"],
        "text": row["text"],
        "known": row["known"],
        "language": row["language"],
        "score": score,
        "reason": reason,
    }


class Truncated(NamedTuple):
    text: str
    size: int


def truncate(text: str, limit: int = MAX_POST_SIZE) -> Truncated:
    """Cut a text to a size limit as the encoder gets it, since normalising can make it 18 times as long."""
    limit, size = min(limit, MEME_SIZE + _MAX_BYTES_A_CHARACTER * len(text)), 0
    for start in range(0, len(text), _CHARACTERS_AT_ONCE):
        piece = text[start : start + _CHARACTERS_AT_ONCE]
        # What normalising deletes must still be read.
        grown = size + max(len(piece), len(plain_caption(piece).encode()))
        if grown > limit:
            return Truncated(text[:start], size)
        size = grown
    return Truncated(text, size)
