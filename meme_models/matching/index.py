"""Search known memes for those that a new meme reposts, or shares a template with."""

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
from meme_models.matching.views import DESCRIPTOR_LENGTH, Similarity, best_similarities, window_to_region
from meme_models.reading.words import Box, Word

Frames = Sequence[Image.Image]
# The lines that only the new meme has, those that only the old has, and the changes in the pixels.
_Differences = tuple[list[captions.TextLine], list[captions.TextLine], Changes]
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
            (meme, old, similarity)
            for meme, old, similarity in candidates
            if _may_be_same_picture(new, old, similarity) or (frames and _may_contain(new, old))
        ]
        compared = [
            (meme, old, similarity, captions.compare(new.lines, old.lines))
            for meme, old, similarity in possible[:_MAX_CAPTIONS_COMPARED]
        ]
        compared.sort(key=lambda one: (not one[3].is_same_caption, len(one[3].extra + one[3].lost)))
        reposts = []
        for at, (meme, old, similarity, words) in enumerate(compared):
            if not (words.is_same_caption or (words.share_words and at < _MAX_OTHER_CAPTIONS_COMPARED)):
                continue
            if theirs := frames_of(meme) if frames else ():
                pictures = Pictures(frames, theirs, lettering, cache(partial(lettering_of, meme)))
                differences = _match_by_pixels(new, old, similarity, words, pictures)
            else:
                differences = _match_without_pixels(similarity, words)
            if differences:
                extra, lost, changes = differences
                is_sharper = similarity is not None and similarity.sharpness_ratio >= _MIN_SHARPER_RATIO
                reposts.append(
                    Repost(meme, captions.text_of(extra), captions.text_of(lost), is_sharper, changes)
                )
        reposts.sort(key=_closeness_key)
        family = [meme for meme, old, similarity in candidates if _share_a_template(new, old, similarity)]
        return Found(tuple(reposts), tuple(dict.fromkeys([*(repost.id for repost in reposts), *family])))

    def family(self, new: Fingerprint) -> list[str]:
        """Return the ids of known memes on the same template, more quickly than `look_up`."""
        return [
            meme for meme, old, similarity in self._candidates(new) if _share_a_template(new, old, similarity)
        ]

    def _candidates(self, new: Fingerprint) -> list[tuple[str, Fingerprint, Similarity | None]]:
        """Return the nearest known memes, each with its fingerprint and its similarity to the new one."""
        ids = self.nearest(new)
        olds = [Fingerprint.decode(encoded) for encoded in ids.values()]
        return list(zip(ids, olds, best_similarities(new.views, [old.views for old in olds]), strict=True))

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
    descriptors = (
        np.ascontiguousarray(found["gists"].reshape(-1, 3, DESCRIPTOR_LENGTH).swapaxes(0, 1), np.float32)
        / 127
    )
    pdqs, trigrams = (found[name].copy().view(np.uint64).T.copy() for name in ("pdq", "trigrams"))
    return [descriptors, pdqs, trigrams, found["quality"][None] < MIN_QUALITY]


def _count_bits(words: np.ndarray) -> np.ndarray:
    """Count the set bits in each column of 64-bit words."""
    return np.bitwise_count(words).sum(axis=0, dtype=np.uint16)


def _top_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest values, the largest first."""
    some = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return some[np.argsort(-values[some], kind="stable")]


def _closeness_key(repost: Repost) -> tuple[bool, ...]:
    """Give the sort key that puts exact copies first, then plain ones, then whole ones."""
    return not repost.is_whole, not repost.is_plain, not repost.is_exact


def _hashes_within(new: Fingerprint, old: Fingerprint, most: int) -> bool:
    """Return whether any PDQ hash of the new meme is within `most` bits of the old one's."""
    return any(distance(hex_hash, old.pdq) <= most for hex_hash in new.pdqs)


def _contains_trigrams(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return, for each known caption, whether ours has nearly all of its trigrams."""
    count = _count_bits(theirs)
    return (count >= _MIN_TRIGRAMS) & (_count_bits(theirs & ours) >= _MIN_SHARED_TRIGRAMS * count)


def _may_contain(new: Fingerprint, old: Fingerprint) -> bool:
    """Return whether the old meme may be somewhere in the new one, going by its caption alone."""
    ours, theirs = (_search_arrays(one.head()[None])[2] for one in (new, old))
    return (new.frames > 1) == (old.frames > 1) and bool(_contains_trigrams(ours, theirs)[0])


def _may_be_same_picture(new: Fingerprint, old: Fingerprint, similarity: Similarity | None) -> bool:
    """Return whether two fingerprints look alike enough to be worth a close comparison."""
    # The hash of a flat picture is noise, so it can neither find a copy nor confirm one.
    are_flat = max(new.quality, old.quality) < MIN_QUALITY
    if similarity is None:
        return are_flat or _hashes_within(new, old, 2 * MATCH_DISTANCE)
    return (new.frames > 1) == (old.frames > 1) and (are_flat or similarity.whole >= _WORTH_COMPARING)


def _match_without_pixels(similarity: Similarity | None, words: captions.Comparison) -> _Differences | None:
    """Judge a repost by captions and thumbnails alone. Return the differences, or None if it is not one."""
    if similarity is None or not words.is_same_caption:
        return None
    is_confirmed = words.share_words and similarity.whole >= _SAME_PICTURE
    is_same_picture = is_confirmed or similarity.whole >= _SAME_PICTURE_ALONE
    return (words.extra, words.lost, Changes()) if is_same_picture else None


def _match_by_pixels(
    new: Fingerprint,
    old: Fingerprint,
    similarity: Similarity | None,
    words: captions.Comparison,
    pictures: Pictures,
) -> _Differences | None:
    """Judge a repost by aligned pixels. Return what only one meme shows, or None if it is not a repost.

    Where the pixels match, any difference in the captions is OCR's mistake. Where they differ, the captions
    must match.
    """
    if len(pictures.new) != len(pictures.old):
        return None
    if is_plain_copy(pictures.new, pictures.old):
        changes = Alignment(pictures, np.eye(3)).changes()
        if changes.adds:
            # A crop moves a smooth picture's pixels so little that it passes for the whole.
            to_new, _ = next(_candidate_transforms(new, similarity, words, pictures))
            changes = Alignment(pictures, to_new).changes()
        return [], [], changes
    in_part = None
    for to_new, window in _candidate_transforms(new, similarity, words, pictures):
        overlay, aligned = Overlay(pictures.new, pictures.old, to_new), Alignment(pictures, to_new)
        cut_off = [line for line in old.lines if not overlay.new_shows(line.centre)]
        lost = [line for line in cut_off if not captions.is_watermark(line.text.split())]
        # If it has not moved, what kept it from being a plain copy is an edit.
        if (not overlay.is_identity and overlay.agrees()) or aligned.agrees_without_watermark():
            extra = [line for line in new.lines if line.has_content and not overlay.old_shows(line.centre)]
            return extra, lost, aligned.changes()
        if not words.is_same_caption:
            continue
        protected = [line.centre for line in old.lines if line not in cut_off]
        if not words.lost and (stamped := aligned.stamped_changes(protected)):
            return words.extra, lost, stamped
        if window and not overlay.is_identity and overlay.agrees(window):
            in_part = words.extra, words.lost, replace(aligned.changes(window_to_region(window)), adds=True)
    return in_part


def _candidate_transforms(
    new: Fingerprint, similarity: Similarity | None, words: captions.Comparison, pictures: Pictures
) -> Iterator[tuple[np.ndarray, Box | None]]:
    """Yield transforms that may align the old meme with the new, cheapest first, each with its old window."""
    ours, theirs = pictures.new[0], pictures.old[0]
    if similarity:
        yield fit_windows(ours, similarity.new_window, theirs, similarity.old_window), similarity.old_window
    else:
        for box in dict.fromkeys([WHOLE, *(view.box for view in new.views)]):
            yield fit_windows(ours, box, theirs, WHOLE), WHOLE
    if words.is_same_caption and not words.lost and (fit := fit_keypoints(ours, theirs)) is not None:
        yield fit, None


def _share_a_template(new: Fingerprint, old: Fingerprint, similarity: Similarity | None) -> bool:
    """Return whether two memes have the same background picture, by their hashes or their thumbnails."""
    if min(new.quality, old.quality) >= MIN_QUALITY and _hashes_within(new, old, MATCH_DISTANCE):
        return True
    return similarity is not None and max(similarity.bare, similarity.whole) >= _SAME_TEMPLATE
