"""What is kept of a meme that was taken down: enough to know a repost, too little to show anything.

Of the picture there are the signs of its coarsest waves. Of the caption there are ten bits for each word,
in no order, and each such mark fits a thousandth of all words.
"""

import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.matching.captions import CLEAR, SURE, Row, letters
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.hashes import MATCH_DISTANCE, MIN_QUALITY, distance

VERSION = 2
# Bits of PDQ's 256 and of a view's 120. The more words agree, the less the picture has to.
_SAME_PICTURE_ALONE = (12, 14)
_SAME_PICTURE = (MATCH_DISTANCE, 30)
_FAR = 256
_ENOUGH_WORDS = 3
_WORDS_BY_CHANCE = 1
_ENOUGH_WORDS_ALONE, _HELD_ALONE = 5, 0.8
_MOST_LOST = 0.45
_NEGATIONS = frozenset({"not", "no", "never", "dont", "cant", "isnt", "arent", "wont", "doesnt"})


def tombstone(meme: Fingerprint, spared: Iterable[str]) -> dict[str, Any]:
    """Plain JSON. `spared` are memes already in the pool that are other memes, whatever they look like."""
    if not meme.views:
        return legacy_tombstone(meme.pdq, meme.caption, spared)
    said = _said(meme.rows)
    return {
        "version": VERSION,
        "hash": meme.pdq if meme.quality >= MIN_QUALITY else None,
        "signs": [view.signs().hex() for view in meme.views],
        "animated": meme.frames > 1,
        "sure": sorted(_marks(_trusted(said, SURE))),
        "said": sorted(_marks(_trusted(said, CLEAR))),
        "seen": sorted(_marks(_words(meme.rows))),
        "spared": sorted(spared),
    }


def covers(stone: Mapping[str, Any], meme: str | None, new: Fingerprint) -> bool:
    """A repost is covered any way up and whatever words it adds, since it still shows the meme."""
    if "version" not in stone:
        return any(_legacy_covers(stone, meme, digits, new.caption) for digits in new.pdqs)
    if stone["version"] != VERSION:
        raise MemeModelsError("A takedown was made by a newer meme-models. Upgrade to read it.")
    if meme in stone["spared"] or (new.frames and stone["animated"] != (new.frames > 1)):
        return False
    apart = [view.distances(bytes.fromhex(signs)) for view in new.views for signs in stone["signs"]]
    upright, turned = map(min, zip((_FAR, _FAR), *apart, strict=True))
    hashes = min(distance(stone["hash"], digits) for digits in new.pdqs) if stone.get("hash") else _FAR

    def is_within(most_hash: int, most_signs: int) -> bool:
        return hashes <= most_hash or min(upright, turned) <= most_signs

    if not is_within(*_SAME_PICTURE):
        return False
    said, seen = set(stone["said"]), set(stone["seen"])
    lost = said - _marks([*_words(new.rows), *map("".join, _split_words(new.rows))])
    surely_lost = lost & set(stone["sure"])
    if turned <= _SAME_PICTURE_ALONE[1] and upright > _SAME_PICTURE[1]:
        # OCR left one of them askew and misread it, unless each has real words that the other lacks.
        gained = _marks(_trusted(_said(new.rows), SURE)) - seen
        if min(len(gained), len(surely_lost)) <= _WORDS_BY_CHANCE:
            return True
    if said and (lost == said or len(lost) > max(1, _MOST_LOST * len(said))):
        return False
    if _is_edited(new.rows, seen, surely_lost):
        return False
    return len(said - lost) >= _ENOUGH_WORDS or is_within(*_SAME_PICTURE_ALONE)


def has_its_caption(stone: Mapping[str, Any], meme: str | None, new: Fingerprint) -> bool:
    """Whether a meme has most of the caption in one stretch of its words, whatever its picture.

    That finds a copy that is misread, or beside another picture. It is enough to ask a person, and too
    little to refuse an import.
    """
    said = set(stone.get("said") or ())
    if len(said) < _ENOUGH_WORDS_ALONE or meme in stone["spared"]:
        return False
    words, length, least = _words(new.rows), 2 * len(stone["seen"]), _HELD_ALONE * len(said)
    if len(said & _marks(words)) < least:
        return False
    return any(len(said & _marks(words[at : at + length])) >= least for at in range(len(words)))


def _is_edited(rows: Sequence[Row], seen: set[int], lost: set[int]) -> bool:
    """A sure word has come where one has gone, or a negation has come or gone."""
    known = [row for row in _said(rows) if 2 * len(_marks(_words([row])) & seen) >= len(row.tokens) - 2]
    parts = {word for pair in _split_words(known) if _marks(["".join(pair)]) & seen for word in pair}
    gained = {word for word in _trusted(known, SURE) if not _marks([word]) & seen} - parts
    is_read_well = all(token.trust == SURE for row in known for token in row.tokens)
    return bool((gained and lost) or gained & _NEGATIONS or (is_read_well and lost & _marks(_NEGATIONS)))


def _said(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.speaks and not row.aside]


def _words(rows: Sequence[Row]) -> list[str]:
    return [letters(token.text) for row in rows for token in row.tokens]


def _split_words(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Neighbours that OCR may have made of one word."""
    pairs = (pair for row in rows for pair in pairwise(row.tokens))
    return [
        (letters(one.text), letters(other.text)) for one, other in pairs if min(one.trust, other.trust) < SURE
    ]


def _trusted(rows: Sequence[Row], least: int) -> list[str]:
    words = (letters(text) for row in rows for text, trust in row.tokens if trust >= least)
    return [word for word in words if len(word) > 1]


def _marks(words: Iterable[str]) -> set[int]:
    return {zlib.crc32(word.encode()) % 1024 for word in words}


# Pictures this close are refused whatever their captions, which OCR may have misread.
_LEGACY_SAME_PICTURE = 12
_LEGACY_SAME_CAPTION = 22


def sketch(caption: str) -> str:
    """A 64-bit SimHash (Charikar 2002) of the caption's trigrams: similar captions differ in few bits."""
    text = letters(caption)
    trigrams = {text[start : start + 3] for start in range(len(text))}
    hashes = [int(hashlib.sha256(trigram.encode()).hexdigest()[:16], 16) for trigram in trigrams]
    majority = (2 * sum(value >> bit & 1 for value in hashes) > len(hashes) for bit in range(64))
    return f"{sum(on << bit for bit, on in enumerate(majority)):016x}"


def legacy_tombstone(pdq: str, caption: str, siblings: Iterable[str]) -> dict[str, Any]:
    """`siblings` are the look-alikes already in the pool. They are other memes, and are spared."""
    return {"pdq": pdq, "sketch": sketch(caption), "spared": sorted(siblings)}


def _legacy_covers(stone: Mapping[str, Any], meme: str | None, pdq: str, caption: str) -> bool:
    if "pdq" not in stone:
        return False
    apart = distance(stone["pdq"], pdq)
    if apart > MATCH_DISTANCE or meme in stone["spared"]:
        return False
    return apart <= _LEGACY_SAME_PICTURE or distance(stone["sketch"], sketch(caption)) <= _LEGACY_SAME_CAPTION
