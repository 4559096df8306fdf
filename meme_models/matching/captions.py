"""Compare two captions as OCR read them, and tell its mistakes from a person's edits.

OCR's mistakes make words that do not exist, or that it doubts. An edit puts one real word for another.
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein
from wordfreq import zipf_frequency

from meme_models.reading.language.handles import HANDLE, is_handle
from meme_models.reading.words import Point, Reading, Word, bounds
from meme_models.runtime.threads import batches

TRIGRAM_BYTES = 32
UNSURE, CLEAR, SURE = range(3)
_MIN_CLEAR_CONFIDENCE = 0.9
_EDGE_MARGIN = 0.004
_MIN_LINE_SIMILARITY = 66
_WORDS_PER_TYPED_LINE = 6
_MIN_ASIDE_LETTERS = 3
_SMALL_PRINT_RATIO = 0.5
# What apps and meme sites write. A line of nothing else, or of counts and handles, has no content.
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
    """A word and its trust level: `CLEAR` if OCR was confident, and `SURE` if it is also an English word."""

    text: str
    trust: int


class TextLine(NamedTuple):
    """A line of a caption. It `is_aside` if it is small print, or lies around a screenshot's post."""

    tokens: tuple[Token, ...]
    is_aside: bool = False
    centre: Point = (0.5, 0.5)

    @property
    def text(self) -> str:
        return " ".join(token.text for token in self.tokens)

    @property
    def has_content(self) -> bool:
        """Whether the line has confidently read words other than an app's labels, counts and handles."""
        clear = (text for text, trust in self.tokens if trust and letters(text) not in _APP_WORDS)
        own = (text for text in clear if not (_COUNT.fullmatch(text.casefold()) or is_handle(text)))
        return len("".join(map(letters, own))) >= (_MIN_ASIDE_LETTERS if self.is_aside else 2)


@dataclass(frozen=True)
class Comparison:
    """How two captions differ: `extra` lines are only in the new one, and `lost` lines only in the old."""

    is_same_caption: bool
    share_words: bool
    extra: list[TextLine]
    lost: list[TextLine]


def is_watermark(words: Iterable[str]) -> bool:
    """Return whether the words are only handles, addresses or credits such as "made with mematic"."""
    bare = (word.strip(".,:|\u00a9\u00b7\u2022").casefold() for word in words)
    return bool(_CREDIT.fullmatch("".join("@" if HANDLE.fullmatch(word) else word for word in bare)))


def text_of(lines: Iterable[TextLine]) -> str:
    """Join the lines' words into one string."""
    return " ".join(line.text for line in lines)


def letters(caption: str) -> str:
    """Normalise a caption by removing its case, spaces and punctuation, which OCR reads inconsistently."""
    return re.sub(r"[\W_]+", "", caption.casefold())


def lines_from_reading(reading: Reading, width: int, height: int) -> tuple[TextLine, ...]:
    """Convert an OCR reading to lines, with each word's trust and each line's relative position."""

    def centre(words: Sequence[Word]) -> Point:
        left, top, right, bottom = bounds(words)
        return round((left + right) / 2 / width, 3), round((top + bottom) / 2 / height, 3)

    def token(word: Word) -> Token:
        is_cut = word.box[0] < _EDGE_MARGIN * width or word.box[2] > (1 - _EDGE_MARGIN) * width
        return Token(word.text, _trust_level(word.text, word.confidence >= _MIN_CLEAR_CONFIDENCE, is_cut))

    post = reading.passages[0].lines
    tallest = max((reading.lines[at][0].height for at in post), default=0)
    return tuple(
        TextLine(
            tuple(map(token, words)),
            at not in post or words[0].height < _SMALL_PRINT_RATIO * tallest,
            centre(words),
        )
        for at, words in enumerate(reading.lines)
    )


def lines_from_text(caption: str) -> tuple[TextLine, ...]:
    """Split a plain caption into lines of six words, as if OCR had read it with confidence."""
    tokens = [Token(text, _trust_level(text)) for text in caption.split()]
    return tuple(TextLine(tuple(line)) for line in batches(tokens, _WORDS_PER_TYPED_LINE))


def trigram_bits(lines: Sequence[TextLine]) -> bytes:
    """Hash a caption's character trigrams into a 256-bit set, for quick search by caption."""
    text, bits = letters(text_of([line for line in lines if not line.is_aside] or lines)), 0
    for at in range(len(text) - 2):
        bits |= 1 << zlib.crc32(text[at : at + 3].encode()) % (8 * TRIGRAM_BYTES)
    return bits.to_bytes(TRIGRAM_BYTES, "big")


def compare(new: Sequence[TextLine], old: Sequence[TextLine]) -> Comparison:
    """Compare two captions, allowing for OCR's mistakes, and find the lines that only one has."""
    (extra, edited), (lost, edited_back) = _find_missing_lines(new, old), _find_missing_lines(old, new)
    replaced = all(any(not line.is_aside for line in lines) for lines in (extra, lost))
    share_words = sum(line.has_content for line in old) > len(lost)
    return Comparison(not (edited or edited_back or replaced), share_words, extra, lost)


def _trust_level(text: str, is_clear: bool = True, is_cut: bool = False) -> int:
    """Rate a word as `UNSURE`, `CLEAR` or `SURE`. One that the picture's edge cuts is never `SURE`."""
    if not is_clear:
        return UNSURE
    word = letters(text)
    # Nearly any few letters are somebody's abbreviation, so a short word has to be a common one.
    is_word = zipf_frequency(word, "en", "small") >= (3.2 if len(word) > 3 else 4.2)
    return SURE if is_word and not is_cut else CLEAR


def _letters_with_trust(lines: Sequence[TextLine]) -> tuple[str, list[int]]:
    """Return the lines' letters as one string, and the trust level of each letter."""
    words = [(letters(text), trust) for line in lines for text, trust in line.tokens]
    return "".join(text for text, _ in words), [trust for text, trust in words for _ in text]


def _find_missing_lines(lines: Sequence[TextLine], others: Sequence[TextLine]) -> tuple[list[TextLine], bool]:
    """Return the lines that `others` lack, and whether any line is there with a word edited."""
    theirs, their_trust = _letters_with_trust(others)
    absent, edited = [], False
    for line in lines:
        ours, our_trust = _letters_with_trust([line])
        if ours in theirs or not line.has_content:
            continue
        # Padding lets a row hang over either end.
        pad = len(ours)
        padded, trust = f"{' ' * pad}{theirs}{' ' * pad}", [SURE] * pad + their_trust + [SURE] * pad
        match = fuzz.partial_ratio_alignment(ours, padded, score_cutoff=_MIN_LINE_SIMILARITY)
        if not match:
            absent.append(line)
            continue
        starts, ends = (range(max(0, at - 3), at + 4) for at in (match.dest_start, match.dest_end))
        start, end = min(
            ((start, end) for start, end in product(starts, ends) if start < end),
            key=lambda span: (Levenshtein.distance(ours, padded[span[0] : span[1]]), span[0] - span[1]),
        )
        if _is_edited(ours, our_trust, padded[start:end], trust[start:end]):
            if line.is_aside:
                absent.append(line)
            else:
                edited = True
    return absent, edited


def _is_edited(ours: str, our_trust: list[int], theirs: str, their_trust: list[int]) -> bool:
    """Return whether two strings differ by an edit: a sure letter, or three clear ones close together."""
    clear = []
    for edit in Levenshtein.editops(ours, theirs):
        at, their_at = edit.src_pos, edit.dest_pos
        trust = min(our_trust[min(at, len(ours) - 1)], their_trust[min(their_at, len(theirs) - 1)])
        if trust == SURE and 0 < at < len(ours) - 1:
            return True
        clear += [at] * trust
    return any(third - first <= 4 for first, third in zip(clear, clear[2:], strict=False))
