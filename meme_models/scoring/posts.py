"""Text that comes with a meme. It is judged as a meme of its own, so that it can never excuse the picture."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from PIL import Image

from meme_models.reading.draw import draw_caption
from meme_models.reading.editing.correction import retyped
from meme_models.reading.language.respelling import plain_spelling
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage, Reading
from meme_models.scoring.rows import Row, severity
from meme_models.scoring.text_size import MEME_SIZE, judged_part

_CARD = Image.new("RGB", (600, 500), "white")
_MOST_LETTERS_DRAWN = 300
# In characters. The first is about what the text encoder takes in at once.
_LONGEST_UNSPLIT, _HALF_A_STRETCH = 240, 45
_SHORTEST_SENTENCE = 8
# Enough for the longest post as one run-on sentence. However short a part is, it costs this many bytes.
_MOST_PARTS, _PART_SIZE = 1_200, 80
_SENTENCE_END = re.compile(r"""[.!?\u2026]["')\u2019\u201d]*\s|[\n\r\u2028\u2029]""")
_WORD_AND_GAP = re.compile(r"\S+\s*")


def as_card(text: str) -> Meme:
    """Make a meme of a text. Its start is drawn, since the models have learnt from lettered pictures.

    A long text is judged whole and then a sentence at a time, because harmless words around an attack lower
    its score. A text that is too long to judge is cut, and its reading is `unfinished`.
    """
    judged = judged_part(text).text
    words = retyped(Reading(()), judged).words
    parts = _distinct_parts(judged)
    reading = Reading(tuple((word,) for word in words), unfinished=judged != text or len(parts) > _MOST_PARTS)
    alone = (Passage(tuple(part), frame=None) for part in parts[:_MOST_PARTS])
    passages = Passage(tuple(range(len(words)))), *alone
    card = draw_caption(_CARD, plain_spelling(judged)[:_MOST_LETTERS_DRAWN], "card")
    return Meme(None, {0: card}, replace(reading, passages=passages), text)


def post_size(post: str) -> int:
    """Give the size of the plain text that would take as long to judge. Many short sentences take longer."""
    judged = judged_part(post)
    return max(judged.size, _PART_SIZE * min(len(_distinct_parts(judged.text)), _MOST_PARTS))


def as_caption(post: str) -> str:
    """Give as much of a post as can be drawn on a picture."""
    return judged_part(post[:_MOST_LETTERS_DRAWN], MEME_SIZE).text


def _distinct_parts(text: str) -> list[Sequence[int]]:
    words = list(_WORD_AND_GAP.finditer(text)) if len(text) > _LONGEST_UNSPLIT else []
    return list({tuple(words[at][0].rstrip() for at in part): part for part in _parts(words)}.values())


def _parts(words: Sequence[re.Match[str]]) -> Iterator[Sequence[int]]:
    """Give the indices of each sentence's words. A run-on sentence gives stretches that overlap by half."""
    ends = {at for at, word in enumerate(words, 1) if _SENTENCE_END.search(word[0])}
    for start, stop in pairwise(sorted({0, *ends, len(words)})):
        length = sum(len(word[0].rstrip()) + 1 for word in words[start:stop])
        if length > _LONGEST_UNSPLIT:
            halves = groupby(range(start, stop), lambda at: words[at].start() // _HALF_A_STRETCH)
            yield from (first + second for first, second in pairwise(list(half) for _, half in halves))
        elif length >= _SHORTEST_SENTENCE and stop - start > 1:
            yield range(start, stop)


def with_words_beside(row: Row, beside: Row, where: str) -> Row:
    """Join a meme's row with that of the words beside it. Words that are cleared change nothing."""
    if beside["verdict"] == "not hateful":
        return row
    score = max(row["score"] or 0, beside["score"] or 0)
    reason = f"{where}: {beside['reason']}"
    if severity(beside) <= severity(row):
        return {**row, "score": score, "reason": f"{row['reason']} {reason}"}
    if row["verdict"] != "not hateful":
        reason += f" In the picture: {row['reason']}"
    return {
        **beside,
        "path": row["path"],
        "text": row["text"],
        "known": row["known"],
        "score": score,
        "reason": reason,
    }
