"""Tombstones: what is kept of a meme that was taken down, enough to know a repost and too little to show.

Of the picture there are the signs of its lowest DCT frequencies. Of the caption there is a 10-bit hash of
each word, in no order, and each hash fits a thousandth of all words.
"""

import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.matching.captions import CLEAR, SURE, TextLine, letters
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.hashes import MATCH_DISTANCE, MIN_QUALITY, distance

VERSION = 2
# Bits of PDQ's 256 and of a view's 120. The more words agree, the less the picture has to.
_SAME_PICTURE_ALONE = (12, 14)
_SAME_PICTURE = (MATCH_DISTANCE, 30)
_NO_MATCH = 256
_ENOUGH_WORDS = 3
_WORDS_BY_CHANCE = 1
_ENOUGH_WORDS_ALONE, _MIN_SHARE_ALONE = 5, 0.8
_MAX_LOST_SHARE = 0.45
# Pictures this close are refused whatever their captions, which OCR may have misread.
_LEGACY_SAME_PICTURE = 12
_LEGACY_SAME_CAPTION = 22
_NEGATIONS = frozenset({"not", "no", "never", "dont", "cant", "isnt", "arent", "wont", "doesnt"})


def tombstone(meme: Fingerprint, spared: Iterable[str]) -> dict[str, Any]:
    """Build the JSON record by which reposts of a meme that was taken down are recognised.

    `spared` are the ids of look-alikes in the pool that are other memes.
    """
    if not meme.views:  # 0.1.0 stored only its hash and caption, so the record has that release's format.
        return {"pdq": meme.pdq, "sketch": sketch(meme.caption), "spared": sorted(spared)}
    said = _caption_lines(meme.lines)
    return {
        "version": VERSION,
        "hash": meme.pdq if meme.quality >= MIN_QUALITY else None,
        "signs": [view.signs().hex() for view in meme.views],
        "animated": meme.is_animated,
        "sure": sorted(_word_hashes(_trusted_words(said, SURE))),
        "said": sorted(_word_hashes(_trusted_words(said, CLEAR))),
        "seen": sorted(_word_hashes(_normalised_words(meme.lines))),
        "spared": sorted(spared),
    }


def covers(stored: Mapping[str, Any], meme: str | None, new: Fingerprint) -> bool:
    """Return whether a meme is a repost of a tombstone's meme, any way up and whatever words it adds."""
    if "version" not in stored:
        return _legacy_covers(stored, meme, new)
    if stored["version"] != VERSION:
        raise MemeModelsError("A takedown was made by a newer meme-models. Upgrade to read it.")
    if meme in stored["spared"] or (new.frames and stored["animated"] != new.is_animated):
        return False
    distances = [view.distances(bytes.fromhex(signs)) for view in new.views for signs in stored["signs"]]
    upright, turned = map(min, zip((_NO_MATCH, _NO_MATCH), *distances, strict=True))
    hashes = new.distance_to(stored["hash"]) if stored.get("hash") else _NO_MATCH

    def is_within(most_hash: int, most_signs: int) -> bool:
        return hashes <= most_hash or min(upright, turned) <= most_signs

    if not is_within(*_SAME_PICTURE):
        return False
    said, seen = set(stored["said"]), set(stored["seen"])
    lost = said - _word_hashes([*_normalised_words(new.lines), *map("".join, _split_word_pairs(new.lines))])
    surely_lost = lost & set(stored["sure"])
    if turned <= _SAME_PICTURE_ALONE[1] and upright > _SAME_PICTURE[1]:
        # OCR left one of them askew and misread it, unless each has real words that the other lacks.
        gained = _word_hashes(_trusted_words(_caption_lines(new.lines), SURE)) - seen
        if min(len(gained), len(surely_lost)) <= _WORDS_BY_CHANCE:
            return True
    if said and (lost == said or len(lost) > max(1, _MAX_LOST_SHARE * len(said))):
        return False
    if _is_edited(new.lines, seen, surely_lost):
        return False
    return len(said - lost) >= _ENOUGH_WORDS or is_within(*_SAME_PICTURE_ALONE)


def has_its_caption(stored: Mapping[str, Any], meme: str | None, new: Fingerprint) -> bool:
    """Return whether one stretch of a meme's words has most of a tombstone's caption, whatever its picture.

    That finds a copy that is misread, or beside another picture. It is enough to ask a person, and too little
    to refuse an import.
    """
    said = set(stored.get("said") or ())
    if len(said) < _ENOUGH_WORDS_ALONE or meme in stored["spared"]:
        return False
    words, length, least = _normalised_words(new.lines), 2 * len(stored["seen"]), _MIN_SHARE_ALONE * len(said)
    if len(said & _word_hashes(words)) < least:
        return False
    return any(len(said & _word_hashes(words[at : at + length])) >= least for at in range(len(words)))


def _is_edited(lines: Sequence[TextLine], seen: set[int], lost: set[int]) -> bool:
    """Return whether a caption was edited: a sure word replaces another, or a negation has come or gone."""
    known = [
        line
        for line in _caption_lines(lines)
        if 2 * len(_word_hashes(_normalised_words([line])) & seen) >= len(line.tokens) - 2
    ]
    parts = {
        word for pair in _split_word_pairs(known) if _word_hashes(["".join(pair)]) & seen for word in pair
    }
    gained = {word for word in _trusted_words(known, SURE) if not _word_hashes([word]) & seen} - parts
    is_read_well = all(token.trust == SURE for line in known for token in line.tokens)
    lost_a_negation = is_read_well and lost & _word_hashes(_NEGATIONS)
    return bool((gained and lost) or gained & _NEGATIONS or lost_a_negation)


def _caption_lines(lines: Sequence[TextLine]) -> list[TextLine]:
    """Keep the lines of the caption proper, dropping small print and an app's labels."""
    return [line for line in lines if line.has_content and not line.is_aside]


def _normalised_words(lines: Sequence[TextLine]) -> list[str]:
    """List the lines' words without case or punctuation."""
    return [letters(token.text) for line in lines for token in line.tokens]


def _split_word_pairs(lines: Sequence[TextLine]) -> list[tuple[str, str]]:
    """List the pairs of adjacent words that may be one word that OCR split."""
    pairs = (pair for line in lines for pair in pairwise(line.tokens))
    return [
        (letters(one.text), letters(other.text)) for one, other in pairs if min(one.trust, other.trust) < SURE
    ]


def _trusted_words(lines: Sequence[TextLine], least: int) -> list[str]:
    """List the words of two or more letters whose trust level is at least `least`."""
    words = (letters(text) for line in lines for text, trust in line.tokens if trust >= least)
    return [word for word in words if len(word) > 1]


def _word_hashes(words: Iterable[str]) -> set[int]:
    """Hash each word to ten bits."""
    return {zlib.crc32(word.encode()) % 1024 for word in words}


def sketch(caption: str) -> str:
    """Compute a 64-bit SimHash (Charikar 2002) of a caption. Similar captions differ in few bits."""
    text = letters(caption)
    trigrams = {text[start : start + 3] for start in range(len(text))}
    hashes = [int(hashlib.sha256(trigram.encode()).hexdigest()[:16], 16) for trigram in trigrams]
    majority = (2 * sum(value >> bit & 1 for value in hashes) > len(hashes) for bit in range(64))
    return f"{sum(on << bit for bit, on in enumerate(majority)):016x}"


def _legacy_covers(stored: Mapping[str, Any], meme: str | None, new: Fingerprint) -> bool:
    """Return whether a meme's hash and caption match a tombstone in 0.1.0's format."""
    if "pdq" not in stored:
        return False
    bits = new.distance_to(stored["pdq"])
    if bits > MATCH_DISTANCE or meme in stored["spared"]:
        return False
    if bits <= _LEGACY_SAME_PICTURE:
        return True
    return distance(stored["sketch"], sketch(new.caption)) <= _LEGACY_SAME_CAPTION
