"""Do two readings say the same thing?

OCR's slips make words that do not exist, or that it doubts. A person's edit puts one sure word for another.
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein
from wordfreq import zipf_frequency

from meme_models.reading.language.handles import HANDLE, is_handle
from meme_models.reading.words import Point, Reading, Word, bounds

TRIGRAM_BYTES = 32
DOUBTED, CLEAR, SURE = range(3)
_CLEAR_FROM = 0.9
_EDGE = 0.004
_SAME_LINE_FROM = 66
_TYPED_LINE = 6
_FEWEST_LETTERS = 3
_SMALL_PRINT = 0.5
# What apps and meme sites write. A line of nothing else, or of counts and handles, says nothing.
_APP_WORDS = frozenset((
    "a", "add", "ago", "all", "am", "at", "by", "comment", "comments", "explore", "follow", "following",
    "group", "home", "ifunny", "imgflip", "in", "like", "liked", "likes", "made", "members", "mematic",
    "meme", "memes", "message", "others", "people", "pm", "post", "posted", "posts", "reddit", "replies",
    "reply", "repost", "reposts", "retweet", "retweets", "search", "share", "shares", "via", "view",
    "views", "with", "your", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov",
    "dec",
))  # fmt: skip
_COUNT = re.compile(r"\W*\d[\d\W]*[a-z]{0,2}\W*")
# With "@" in place of each handle, and no spaces. It names at least one site or person.
_CREDIT = re.compile(
    r"(?:(?:by|follow|from|in|made|memes?|on|posted|via|with)*(?:@|9gag|ifunny|imgflip|instagram|mematic|reddit|tiktok))+"
)


class Token(NamedTuple):
    """`CLEAR` was read with confidence. `SURE` is an English word too."""

    text: str
    trust: int


class Row(NamedTuple):
    """A line of words. One that is `aside` is small print, or lies around a screenshot's post."""

    tokens: tuple[Token, ...]
    aside: bool = False
    middle: Point = (0.5, 0.5)

    @property
    def text(self) -> str:
        return " ".join(token.text for token in self.tokens)

    @property
    def speaks(self) -> bool:
        own = [
            letters(text)
            for text, trust in self.tokens
            if trust
            and not (letters(text) in _APP_WORDS or _COUNT.fullmatch(text.casefold()) or is_handle(text))
        ]
        return len("".join(own)) >= (_FEWEST_LETTERS if self.aside else 2)


@dataclass(frozen=True)
class Comparison:
    is_one_caption: bool
    share_words: bool
    extra: list[Row]
    lost: list[Row]


def is_watermark(words: Iterable[str]) -> bool:
    """Whether these are handles, addresses or credits such as "made with mematic", and nothing else."""
    bare = (word.strip(".,:|\u00a9\u00b7\u2022").casefold() for word in words)
    return bool(_CREDIT.fullmatch("".join("@" if HANDLE.fullmatch(word) else word for word in bare)))


def text_of(rows: Iterable[Row]) -> str:
    return " ".join(row.text for row in rows)


def letters(caption: str) -> str:
    """A caption without the case, spaces and punctuation that OCR reads differently each time."""
    return re.sub(r"[\W_]+", "", caption.casefold())


def rows_read(reading: Reading, width: int, height: int) -> tuple[Row, ...]:
    def middle(line: Sequence[Word]) -> Point:
        left, top, right, bottom = bounds(line)
        return round((left + right) / 2 / width, 3), round((top + bottom) / 2 / height, 3)

    def token(word: Word) -> Token:
        is_cut = word.box[0] < _EDGE * width or word.box[2] > (1 - _EDGE) * width
        return Token(word.text, _trust(word.text, word.confidence >= _CLEAR_FROM, is_cut))

    post = reading.passages[0].lines
    tallest = max((reading.lines[at][0].height for at in post), default=0)
    return tuple(
        Row(tuple(map(token, line)), at not in post or line[0].height < _SMALL_PRINT * tallest, middle(line))
        for at, line in enumerate(reading.lines)
    )


def rows_typed(caption: str) -> tuple[Row, ...]:
    tokens = [Token(text, _trust(text)) for text in caption.split()]
    return tuple(Row(tuple(tokens[at : at + _TYPED_LINE])) for at in range(0, len(tokens), _TYPED_LINE))


def trigram_bits(rows: Sequence[Row]) -> bytes:
    text, bits = letters(text_of([row for row in rows if not row.aside] or rows)), 0
    for at in range(len(text) - 2):
        bits |= 1 << zlib.crc32(text[at : at + 3].encode()) % (8 * TRIGRAM_BYTES)
    return bits.to_bytes(TRIGRAM_BYTES, "big")


def compare(new: Sequence[Row], old: Sequence[Row]) -> Comparison:
    (extra, edited), (lost, edited_back) = _sought(new, old), _sought(old, new)
    replaced = all(any(not row.aside for row in rows) for rows in (extra, lost))
    share_words = sum(row.speaks for row in old) > len(lost)
    return Comparison(not (edited or edited_back or replaced), share_words, extra, lost)


def _trust(text: str, is_clear: bool = True, is_cut: bool = False) -> int:
    if not is_clear:
        return DOUBTED
    word = letters(text)
    # Nearly any few letters are somebody's abbreviation, so a short word has to be a common one.
    is_word = zipf_frequency(word, "en", "small") >= (3.2 if len(word) > 3 else 4.2)
    return SURE if is_word and not is_cut else CLEAR


def _spelled(rows: Sequence[Row]) -> tuple[str, list[int]]:
    """The letters, and the trust in each."""
    words = [(letters(text), trust) for row in rows for text, trust in row.tokens]
    return "".join(text for text, _ in words), [trust for text, trust in words for _ in text]


def _sought(rows: Sequence[Row], others: Sequence[Row]) -> tuple[list[Row], bool]:
    """The rows that say something that `others` do not, and whether one is there with a word changed."""
    theirs, their_trust = _spelled(others)
    absent, edited = [], False
    for row in rows:
        ours, our_trust = _spelled([row])
        if ours in theirs or not row.speaks:
            continue
        # Padding lets a row hang over either end.
        pad = len(ours)
        padded, trust = f"{' ' * pad}{theirs}{' ' * pad}", [SURE] * pad + their_trust + [SURE] * pad
        place = fuzz.partial_ratio_alignment(ours, padded, score_cutoff=_SAME_LINE_FROM)
        if not place:
            absent.append(row)
            continue
        start, end = min(
            (
                (start, end)
                for start in _near(place.dest_start)
                for end in _near(place.dest_end)
                if start < end
            ),
            key=lambda span: (Levenshtein.distance(ours, padded[span[0] : span[1]]), span[0] - span[1]),
        )
        if _is_edited(ours, our_trust, padded[start:end], trust[start:end]):
            if row.aside:
                absent.append(row)
            else:
                edited = True
    return absent, edited


def _near(place: int) -> range:
    return range(max(0, place - 3), place + 4)


def _is_edited(ours: str, our_trust: list[int], theirs: str, their_trust: list[int]) -> bool:
    """One sure letter for another, or three clear ones close together."""
    clear = []
    for edit in Levenshtein.editops(ours, theirs):
        at, their_at = edit.src_pos, edit.dest_pos
        trust = min(our_trust[min(at, len(ours) - 1)], their_trust[min(their_at, len(theirs) - 1)])
        if trust == SURE and 0 < at < len(ours) - 1:
            return True
        if trust:
            clear += [at] * trust
    return any(third - first <= 4 for first, third in zip(clear, clear[2:], strict=False))
