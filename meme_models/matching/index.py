"""Which known memes is this one a repost of, or built on the same template as?"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from PIL import Image

from meme_models.matching import captions
from meme_models.matching.changes import Alignment, Changes, Pictures
from meme_models.matching.fingerprint import Fingerprint, heads
from meme_models.matching.hashes import MATCH_DISTANCE, MIN_QUALITY, distance
from meme_models.matching.pixels import WHOLE, Overlay, fit_keypoints, fit_windows, is_plain_copy
from meme_models.matching.views import GIST_LENGTH, Likeness, likenesses, widened
from meme_models.reading.words import Box, Word

Frames = Sequence[Image.Image]
# The rows that only the new meme has, those that only the old has, and the changes in the pixels.
_Unshared = tuple[list[captions.Row], list[captions.Row], Changes]
_NEAR_GIST = 0.5
CANDIDATES = 8
_MOST_CAPTIONS_COMPARED = 8
_MOST_OTHER_CAPTIONS_COMPARED = 2
_WORTH_COMPARING = 0.8
_SAME_PICTURE = 0.9
_SAME_PICTURE_ALONE = 0.97
_SAME_TEMPLATE = 0.94
_SHARPER_FROM = 1.2
_FEWEST_TRIGRAMS = 8
_HELD_FROM = 0.85


@dataclass(frozen=True)
class Repost:
    """The new meme shows the known meme `id`.

    `extra_words` are only in the new one, `lost_words` only in the known one. Either can turn its meaning.
    """

    id: str
    extra_words: str
    lost_words: str
    is_sharper: bool
    changes: Changes

    @property
    def is_whole(self) -> bool:
        """Whether it shows all of the known meme, whatever it adds."""
        return not self.lost_words and not self.changes.lacks

    @property
    def is_plain(self) -> bool:
        """Whether it shows all of the known meme, and adds nothing but a frame or a watermark."""
        return self.is_whole and not self.changes.adds

    @property
    def is_exact(self) -> bool:
        """Whether it is plain, and has not even gained or lost a watermark."""
        return self.is_plain and not self.changes.watermarks


@dataclass(frozen=True)
class Found:
    """`reposts` are of each known meme that this one shows, the closest first.

    `family` are the nearest memes on the same template, the original first. All others are unrelated.
    """

    reposts: tuple[Repost, ...]
    family: tuple[str, ...]

    @property
    def repost(self) -> Repost | None:
        return self.reposts[0] if self.reposts else None


class Index:
    """Holds encoded fingerprints by id. Threads that share one must take turns."""

    def __init__(self, memes: Iterable[tuple[str, str]] = ()) -> None:
        self._encoded = dict(memes)
        self._ids = list(self._encoded)
        self._places = {meme: at for at, meme in enumerate(self._ids)}
        self._columns = _columns(heads(list(self._encoded.values())))

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, meme: str, encoded: str) -> None:
        """It replaces any that the id had."""
        row = _columns(heads([encoded]))
        at = self._places.setdefault(meme, len(self._ids))
        if at == len(self._ids):
            self._ids.append(meme)
        if at == self._columns[0].shape[1]:
            self._columns = [
                np.concatenate([old, old, new], 1) for old, new in zip(self._columns, row, strict=True)
            ]
        for column, value in zip(self._columns, row, strict=True):
            column[:, at] = value[:, 0]
        self._encoded[meme] = encoded

    def remove(self, meme: str) -> None:
        if (at := self._places.pop(meme, None)) is None:
            return
        del self._encoded[meme]
        if (last := self._ids.pop()) != meme:
            self._ids[at], self._places[last] = last, at
            for column in self._columns:
                column[:, at] = column[:, len(self._ids)]

    def look_up(
        self,
        new: Fingerprint,
        frames: Frames = (),
        frames_of: Callable[[str], Frames] = lambda _: (),
        lettering: Sequence[Word] = (),
        lettering_of: Callable[[str], Sequence[Word]] = lambda _: (),
    ) -> Found:
        """Find the known memes that a new one repeats. Pixels catch the edits that OCR cannot read.

        `frames_of` gives a known meme's frames, or none. `lettering` is every word that OCR saw on `frames`.
        `lettering_of` gives a known meme's, and is called only where the pixels leave a doubt.
        """
        candidates = self._candidates(new)
        possible = [
            (meme, old, like)
            for meme, old, like in candidates
            if _may_be_one_picture(new, old, like) or (frames and _may_show(new, old))
        ]
        compared = [
            (meme, old, like, captions.compare(new.rows, old.rows))
            for meme, old, like in possible[:_MOST_CAPTIONS_COMPARED]
        ]
        compared.sort(key=lambda one: (not one[3].is_one_caption, len(one[3].extra + one[3].lost)))
        reposts = []
        for at, (meme, old, like, words) in enumerate(compared):
            if not (words.is_one_caption or (words.share_words and at < _MOST_OTHER_CAPTIONS_COMPARED)):
                continue
            if theirs := frames_of(meme) if frames else ():
                pictures = Pictures(frames, theirs, lettering, cache(partial(lettering_of, meme)))
                unshared = _by_pixels(new, old, like, words, pictures)
            else:
                unshared = _by_words(like, words)
            if unshared:
                extra, lost, changes = unshared
                is_sharper = like is not None and like.sharpening >= _SHARPER_FROM
                reposts.append(
                    Repost(meme, captions.text_of(extra), captions.text_of(lost), is_sharper, changes)
                )
        reposts.sort(key=_distance)
        family = [meme for meme, old, like in candidates if _share_a_template(new, old, like)]
        return Found(tuple(reposts), tuple(dict.fromkeys([*(repost.id for repost in reposts), *family])))

    def family(self, new: Fingerprint) -> list[str]:
        """Quicker than a look-up, which compares captions too."""
        return [meme for meme, old, like in self._candidates(new) if _share_a_template(new, old, like)]

    def _candidates(self, new: Fingerprint) -> list[tuple[str, Fingerprint, Likeness | None]]:
        ids = self.nearest(new)
        olds = [Fingerprint.decode(encoded) for encoded in ids.values()]
        return list(zip(ids, olds, likenesses(new.views, [old.views for old in olds]), strict=True))

    def nearest(self, new: Fingerprint, each_way: int = CANDIDATES) -> dict[str, str]:
        """The nearest by caption and by picture, encoded, of those that look alike or share a caption."""
        gists, pdqs, trigrams, flat = (column[:, : len(self)] for column in self._columns)
        our_gists, _, our_trigrams, _ = _columns(new.head()[None])
        picture = np.zeros(len(self), np.float32)
        for theirs in gists:
            picture = np.maximum(picture, (our_gists[:, 0] @ theirs.T).max(axis=0))
        for digits in new.pdqs:
            apart = _bits(pdqs ^ np.frombuffer(bytes.fromhex(digits), np.uint64)[:, None])
            close = np.flatnonzero(apart <= 2 * MATCH_DISTANCE)
            picture[close] = np.maximum(picture[close], 1 - apart[close] / 256)
        looks_alike = (picture >= _NEAR_GIST) | (flat[0] & (new.quality < MIN_QUALITY))
        near = np.flatnonzero(looks_alike | _holds_caption(our_trigrams, trigrams))
        theirs = trigrams[:, near]
        words = (_bits(theirs & our_trigrams) + 1) / (_bits(theirs | our_trigrams) + 1)
        best = [*_largest(words + picture[near], each_way), *_largest(picture[near], each_way)]
        return {self._ids[at]: self._encoded[self._ids[at]] for at in near[best].tolist()}


def _columns(found: np.ndarray) -> list[np.ndarray]:
    """The second axis of each runs over memes."""
    gists = np.ascontiguousarray(found["gists"].reshape(-1, 3, GIST_LENGTH).swapaxes(0, 1), np.float32) / 127
    pdqs, trigrams = (found[name].copy().view(np.uint64).T.copy() for name in ("pdq", "trigrams"))
    return [gists, pdqs, trigrams, found["quality"][None] < MIN_QUALITY]


def _bits(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=0, dtype=np.uint16)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    some = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return some[np.argsort(-values[some], kind="stable")]


def _distance(repost: Repost) -> tuple[bool, ...]:
    return not repost.is_whole, not repost.is_plain, not repost.is_exact


def _hashes_within(new: Fingerprint, old: Fingerprint, most: int) -> bool:
    return any(distance(digits, old.pdq) <= most for digits in new.pdqs)


def _holds_caption(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Whether our trigrams include nearly all of each of theirs."""
    count = _bits(theirs)
    return (count >= _FEWEST_TRIGRAMS) & (_bits(theirs & ours) >= _HELD_FROM * count)


def _may_show(new: Fingerprint, old: Fingerprint) -> bool:
    """Whether the old meme may be somewhere in the new one, by its caption alone."""
    ours, theirs = (_columns(one.head()[None])[2] for one in (new, old))
    return (new.frames > 1) == (old.frames > 1) and bool(_holds_caption(ours, theirs)[0])


def _may_be_one_picture(new: Fingerprint, old: Fingerprint, like: Likeness | None) -> bool:
    # The hash of a flat picture is noise, so it can neither find a copy nor vouch for one.
    are_flat = max(new.quality, old.quality) < MIN_QUALITY
    if like is None:
        return are_flat or _hashes_within(new, old, 2 * MATCH_DISTANCE)
    return (new.frames > 1) == (old.frames > 1) and (are_flat or like.whole >= _WORTH_COMPARING)


def _by_words(like: Likeness | None, words: captions.Comparison) -> _Unshared | None:
    if like is None or not words.is_one_caption:
        return None
    is_vouched_for = words.share_words and like.whole >= _SAME_PICTURE
    is_one_picture = is_vouched_for or like.whole >= _SAME_PICTURE_ALONE
    return (words.extra, words.lost, Changes()) if is_one_picture else None


def _by_pixels(
    new: Fingerprint, old: Fingerprint, like: Likeness | None, words: captions.Comparison, pictures: Pictures
) -> _Unshared | None:
    """Give what only one of two memes shows, or None if the new one does not repeat the old.

    Where all that both show agrees, OCR has only slipped. Where their pixels differ, words must agree.
    """
    if len(pictures.new) != len(pictures.old):
        return None
    if is_plain_copy(pictures.new, pictures.old):
        changes = Alignment(pictures, np.eye(3)).changes()
        if changes.adds:
            # A crop moves a smooth picture's shades so little that it passes for the whole.
            to_new, _ = next(_fits(new, like, words, pictures))
            changes = Alignment(pictures, to_new).changes()
        return [], [], changes
    in_part = None
    for to_new, window in _fits(new, like, words, pictures):
        overlay, aligned = Overlay(pictures.new, pictures.old, to_new), Alignment(pictures, to_new)
        cut_off = [row for row in old.rows if not overlay.new_shows(row.middle)]
        lost = [row for row in cut_off if not captions.is_watermark(row.text.split())]
        # If it has not moved, what kept it from being a plain copy is an edit.
        if (not overlay.is_unmoved and overlay.agrees()) or aligned.agrees_but_for_a_watermark():
            extra = [row for row in new.rows if row.speaks and not overlay.old_shows(row.middle)]
            return extra, lost, aligned.changes()
        if not words.is_one_caption:
            continue
        spared = [row.middle for row in old.rows if row not in cut_off]
        if not words.lost and (stamped := aligned.stamps(spared)):
            return words.extra, lost, stamped
        if window and not overlay.is_unmoved and overlay.agrees(window):
            in_part = words.extra, words.lost, replace(aligned.changes(widened(window)), adds=True)
    return in_part


def _fits(
    new: Fingerprint, like: Likeness | None, words: captions.Comparison, pictures: Pictures
) -> Iterator[tuple[np.ndarray, Box | None]]:
    """Ways to lay the old meme on the new, the cheapest first, each with any window of the old one."""
    ours, theirs = pictures.new[0], pictures.old[0]
    if like:
        yield fit_windows(ours, like.new_window, theirs, like.old_window), like.old_window
    else:
        for box in dict.fromkeys([WHOLE, *(view.box for view in new.views)]):
            yield fit_windows(ours, box, theirs, WHOLE), WHOLE
    if words.is_one_caption and not words.lost and (fit := fit_keypoints(ours, theirs)) is not None:
        yield fit, None


def _share_a_template(new: Fingerprint, old: Fingerprint, like: Likeness | None) -> bool:
    if min(new.quality, old.quality) >= MIN_QUALITY and _hashes_within(new, old, MATCH_DISTANCE):
        return True
    return like is not None and max(like.bare, like.whole) >= _SAME_TEMPLATE
