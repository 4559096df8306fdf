"""Search known memes for those that a new meme reposts, or shares a template with."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from PIL import Image

from meme_models.matching import captions
from meme_models.matching.captions import TextLine, text_of
from meme_models.matching.changes import Changes, Pictures
from meme_models.matching.fingerprint import Fingerprint, heads
from meme_models.matching.hashes import MATCH_DISTANCE, MIN_QUALITY
from meme_models.matching.pixels import WHOLE, Overlay, fit_keypoints, fit_windows, is_plain_copy, maps_inside
from meme_models.matching.views import Similarity, best_similarities, window_to_region
from meme_models.reading.words import Box, Word

Frames = Sequence[Image.Image]
_MIN_DESCRIPTOR_MATCH = 0.5
CANDIDATES = 8
_MAX_CAPTIONS_COMPARED = 8
_MAX_OTHER_CAPTIONS_COMPARED = 2
_WORTH_COMPARING = 0.8
_SAME_PICTURE = 0.9
_SAME_PICTURE_ALONE = 0.97
_SAME_TEMPLATE = 0.94
_MIN_SHARPER_RATIO = 1.2
_MIN_TRIGRAMS = 8
_MIN_SHARED_TRIGRAMS = 0.85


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
        """Whether it shows all of the known meme, and adds nothing but a border or a watermark."""
        return self.is_whole and not self.changes.adds

    @property
    def is_exact(self) -> bool:
        """Whether it is plain, and has not even gained or lost a watermark."""
        return self.is_plain and not self.changes.watermarks


@dataclass(frozen=True)
class Found:
    """The result of a look-up.

    `reposts` has each known meme that the new one shows, the closest first. `family` has the ids of the
    nearest memes on the same template, the original first.
    """

    reposts: tuple[Repost, ...]
    family: tuple[str, ...]

    @property
    def repost(self) -> Repost | None:
        """The closest repost, or None."""
        return self.reposts[0] if self.reposts else None


class Index:
    """An in-memory search index of encoded fingerprints, by meme id. It is not thread-safe."""

    def __init__(self, memes: Iterable[tuple[str, str]] = ()) -> None:
        self._encoded = dict(memes)
        self._ids = list(self._encoded)
        self._positions = {meme: at for at, meme in enumerate(self._ids)}
        self._columns = _search_arrays(heads(list(self._encoded.values())))

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, meme: str, encoded: str) -> None:
        """Add a meme's encoded fingerprint, replacing any that the id had."""
        row = _search_arrays(heads([encoded]))
        at = self._positions.setdefault(meme, len(self._ids))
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
        if (at := self._positions.pop(meme, None)) is None:
            return
        del self._encoded[meme]
        if (last := self._ids.pop()) != meme:
            self._ids[at], self._positions[last] = last, at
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
            one for one in candidates if one.may_be_same_picture() or (frames and one.may_be_inside())
        ]
        compared = sorted(
            possible[:_MAX_CAPTIONS_COMPARED],
            key=lambda one: (not one.words.is_same_caption, len(one.words.extra + one.words.lost)),
        )
        reposts = []
        for at, one in enumerate(compared):
            if one.words.is_same_caption or (one.words.share_words and at < _MAX_OTHER_CAPTIONS_COMPARED):
                theirs = frames_of(one.id) if frames else ()
                pictures = Pictures(frames, theirs, lettering, cache(partial(lettering_of, one.id)))
                if repost := one.match_by_pixels(pictures) if theirs else one.match_without_pixels():
                    reposts.append(repost)
        reposts.sort(key=lambda one: (not one.is_whole, not one.is_plain, not one.is_exact))
        family = [one.id for one in candidates if one.shares_template()]
        return Found(tuple(reposts), tuple(dict.fromkeys([*(repost.id for repost in reposts), *family])))

    def family(self, new: Fingerprint) -> list[str]:
        """Return the ids of known memes on the same template, more quickly than `look_up`."""
        return [one.id for one in self._candidates(new) if one.shares_template()]

    def _candidates(self, new: Fingerprint) -> list["_Candidate"]:
        """Return the nearest known memes, each with its similarity to the new one."""
        ids = self.nearest(new)
        olds = [Fingerprint.decode(encoded) for encoded in ids.values()]
        similarities = best_similarities(new.views, [old.views for old in olds])
        return [_Candidate(new, *known) for known in zip(ids, olds, similarities, strict=True)]

    def nearest(self, new: Fingerprint, each_way: int = CANDIDATES) -> dict[str, str]:
        """Shortlist known memes that look alike or share a caption, as encoded fingerprints by id.

        It takes the best `each_way` by picture, and as many by picture and caption together.
        """
        descriptors, pdqs, trigrams, flat = (column[:, : len(self)] for column in self._columns)
        our_descriptors, _, our_trigrams, _ = _search_arrays(new.head()[None])
        picture = np.zeros(len(self), np.float32)
        for theirs in descriptors:
            picture = np.maximum(picture, (our_descriptors[:, 0] @ theirs.T).max(axis=0))
        for hex_hash in new.pdqs:
            distances = _count_bits(pdqs ^ np.frombuffer(bytes.fromhex(hex_hash), np.uint64)[:, None])
            close = np.flatnonzero(distances <= 2 * MATCH_DISTANCE)
            picture[close] = np.maximum(picture[close], 1 - distances[close] / 256)
        looks_alike = (picture >= _MIN_DESCRIPTOR_MATCH) | (flat[0] & (new.quality < MIN_QUALITY))
        near = np.flatnonzero(looks_alike | _contains_trigrams(our_trigrams, trigrams))
        theirs = trigrams[:, near]
        words = (_count_bits(theirs & our_trigrams) + 1) / (_count_bits(theirs | our_trigrams) + 1)
        best = [*_top_indices(words + picture[near], each_way), *_top_indices(picture[near], each_way)]
        return {self._ids[at]: self._encoded[self._ids[at]] for at in near[best].tolist()}


def _search_arrays(found: np.ndarray) -> list[np.ndarray]:
    """Split fingerprint headers into descriptors, hashes, trigrams and flatness, with memes on axis 1."""
    descriptors = np.ascontiguousarray(found["gists"].swapaxes(0, 1), np.float32) / 127
    pdqs, trigrams = (found[name].copy().view(np.uint64).T.copy() for name in ("pdq", "trigrams"))
    return [descriptors, pdqs, trigrams, found["quality"][None] < MIN_QUALITY]


def _count_bits(words: np.ndarray) -> np.ndarray:
    """Count the set bits in each column of 64-bit words."""
    return np.bitwise_count(words).sum(axis=0, dtype=np.uint16)


def _top_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest values, the largest first."""
    some = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return some[np.argsort(-values[some], kind="stable")]


def _contains_trigrams(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return, for each known caption, whether ours has nearly all of its trigrams."""
    count = _count_bits(theirs)
    return (count >= _MIN_TRIGRAMS) & (_count_bits(theirs & ours) >= _MIN_SHARED_TRIGRAMS * count)


@dataclass(frozen=True)
class _Candidate:
    """A new meme beside the shortlisted known meme `id`, with the similarity of their thumbnails."""

    new: Fingerprint
    id: str
    old: Fingerprint
    similarity: Similarity | None

    @cached_property
    def words(self) -> captions.Comparison:
        """How the two captions differ."""
        return captions.compare(self.new.lines, self.old.lines)

    def may_be_inside(self) -> bool:
        """Return whether the old meme may be somewhere in the new one, going by its caption alone."""
        ours, theirs = (_search_arrays(one.head()[None])[2] for one in (self.new, self.old))
        return self.new.is_animated == self.old.is_animated and bool(_contains_trigrams(ours, theirs)[0])

    def may_be_same_picture(self) -> bool:
        """Return whether the two look alike enough to be worth a close comparison."""
        # The hash of a flat picture is noise, so it can neither find a copy nor confirm one.
        are_flat = max(self.new.quality, self.old.quality) < MIN_QUALITY
        if self.similarity is None:
            return are_flat or self.new.distance_to(self.old.pdq) <= 2 * MATCH_DISTANCE
        look_alike = are_flat or self.similarity.whole >= _WORTH_COMPARING
        return look_alike and self.new.is_animated == self.old.is_animated

    def shares_template(self) -> bool:
        """Return whether the two have the same background picture, by their hashes or their thumbnails."""
        new, old, similarity = self.new, self.old, self.similarity
        if min(new.quality, old.quality) >= MIN_QUALITY and new.distance_to(old.pdq) <= MATCH_DISTANCE:
            return True
        return similarity is not None and max(similarity.bare, similarity.whole) >= _SAME_TEMPLATE

    def match_without_pixels(self) -> Repost | None:
        """Judge by captions and thumbnails alone whether the new meme is a repost. Return None if not."""
        least = _SAME_PICTURE if self.words.share_words else _SAME_PICTURE_ALONE
        if self.similarity and self.words.is_same_caption and self.similarity.whole >= least:
            return self._repost(self.words.extra, self.words.lost, Changes())
        return None

    def match_by_pixels(self, pictures: Pictures) -> Repost | None:
        """Judge by aligned pixels whether the new meme is a repost. Return None if not.

        Where the pixels match, any difference in the captions is OCR's mistake. Where they differ, the
        captions must match.
        """
        if len(pictures.new) != len(pictures.old):
            return None
        if is_plain_copy(pictures.new, pictures.old):
            changes = pictures.changes(np.eye(3))
            if changes.adds:
                # A crop moves a smooth picture's pixels so little that it passes for the whole.
                changes = pictures.changes(next(self._transforms(pictures))[0])
            return self._repost([], [], changes)
        new, old, words, in_part = self.new, self.old, self.words, None
        for to_new, window in self._transforms(pictures):
            overlay = Overlay(pictures.new, pictures.old, to_new)
            cut_off = [line for line in old.lines if not maps_inside(to_new, line.centre)]
            lost = [line for line in cut_off if not captions.is_watermark(line.text.split())]
            # If it has not moved, what kept it from being a plain copy is an edit.
            if (not overlay.is_identity and overlay.agrees()) or pictures.agree_without_watermark(to_new):
                outside = (line for line in new.lines if not maps_inside(np.linalg.inv(to_new), line.centre))
                extra = [line for line in outside if line.has_content]
                return self._repost(extra, lost, pictures.changes(to_new))
            if not words.is_same_caption:
                continue
            protected = [line.centre for line in old.lines if line not in cut_off]
            if not words.lost and (stamped := pictures.stamped_changes(to_new, protected)):
                return self._repost(words.extra, lost, stamped)
            if window and not overlay.is_identity and overlay.agrees(window):
                changes = pictures.changes(to_new, window_to_region(window))
                in_part = self._repost(words.extra, words.lost, replace(changes, adds=True))
        return in_part

    def _transforms(self, pictures: Pictures) -> Iterator[tuple[np.ndarray, Box | None]]:
        """Yield transforms that may align the old meme with the new, cheapest first, with the old window."""
        ours, theirs, words = pictures.new[0], pictures.old[0], self.words
        if best := self.similarity:
            yield fit_windows(ours, best.new_window, theirs, best.old_window), best.old_window
        else:
            for box in dict.fromkeys([WHOLE, *(view.box for view in self.new.views)]):
                yield fit_windows(ours, box, theirs, WHOLE), WHOLE
        if words.is_same_caption and not words.lost and (fit := fit_keypoints(ours, theirs)) is not None:
            yield fit, None

    def _repost(self, extra: list[TextLine], lost: list[TextLine], changes: Changes) -> Repost:
        """Describe the match, given the lines that only the new meme has and those that only the old has."""
        is_sharper = self.similarity is not None and self.similarity.sharpness_ratio >= _MIN_SHARPER_RATIO
        return Repost(self.id, text_of(extra), text_of(lost), is_sharper, changes)
