"""A meme's fingerprint: the hashes, caption and thumbnails that are stored to recognise its reposts."""

import base64
import io
import json
import zlib
from dataclasses import dataclass, replace
from itertools import starmap

import cv2
import numpy as np
from PIL import Image

from meme_models.common.errors import MemeModelsError
from meme_models.matching import captions
from meme_models.matching.captions import TRIGRAM_BYTES, TextLine, Token
from meme_models.matching.hashes import distance, picture_hash
from meme_models.matching.views import (
    DESCRIPTOR_LENGTH,
    SIDE,
    View,
    box_mask,
    crop_box,
    find_regions,
    is_same_region,
)
from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Box, Reading, bounds

VERSION = 1
# An index reads only this start of each fingerprint. Its 138 bytes end where a base64 character does.
HEAD = np.dtype(
    [
        ("version", "u1"),
        ("quality", "u1"),
        ("pdq", "u1", 32),
        ("trigrams", "u1", TRIGRAM_BYTES),
        ("gists", "i1", (3, DESCRIPTOR_LENGTH)),
    ]
)
HEAD_LENGTH = HEAD.itemsize * 4 // 3
_WORKING_PIXELS = 130_000
_MAX_LINES = 120
_MAX_WORD_HEIGHT = 0.4


@dataclass(frozen=True)
class Fingerprint:
    """What is stored of a meme to recognise its reposts.

    `pdq` and `quality` are the first frame's, as 0.1.0 took them. `inner_pdq` leaves out any border. `frames`
    is 0, and there are no `views`, for a meme that 0.1.0 stored.
    """

    pdq: str
    quality: int
    lines: tuple[TextLine, ...]
    inner_pdq: str | None = None
    frames: int = 0
    views: tuple[View, ...] = ()

    @classmethod
    def of(cls, picture: Picture, reading: Reading | None = None) -> "Fingerprint":
        """Compute a picture's fingerprint. Without a reading, it cannot tell captions apart."""
        reading = reading or Reading(())
        frames = picture.turned(reading.turn)
        full_size = np.asarray(frames[0].convert("L"))
        if len(frames) > 1:
            total = sum(np.asarray(frame.convert("L").resize(frames[0].size), np.float32) for frame in frames)
            full_size = np.asarray(total / len(frames), np.uint8)
        scale = min(1, (_WORKING_PIXELS / full_size.size) ** 0.5)
        size = [max(1, round(side * scale)) for side in frames[0].size]
        grey = cv2.resize(full_size, size, interpolation=cv2.INTER_AREA)

        def scaled(box: Box) -> Box:
            return box[0] * scale, box[1] * scale, box[2] * scale, box[3] * scale

        post = reading.passages[0]
        lines = captions.lines_from_reading(reading, *frames[0].size)
        caption = [word for at in post.lines if lines[at].has_content for word in reading.lines[at]]
        # OCR sometimes takes a whole picture for one letter.
        words = [word for word in reading.lettering if word.height < _MAX_WORD_HEIGHT * frames[0].height]
        text_mask = box_mask(grey.shape, [scaled(word.box) for word in words])
        content_words = {
            word for line, read in zip(lines, reading.lines, strict=True) if line.has_content for word in read
        }
        watermarks = text_mask & ~box_mask(grey.shape, [scaled(word.box) for word in content_words])
        post_box = scaled(post.region) if post.region else None
        caption_box = scaled(bounds(caption)) if caption else None
        found = find_regions(grey, text_mask, watermarks, post_box, caption_box)
        inner = next((one for one in found[1::-1] if not is_same_region(one, (0, 0, size[0], size[1]))), None)
        inner_pdq = None
        if inner:
            left, top, right, bottom = (edge / scale for edge in inner)
            inner_pdq, _ = picture_hash(frames[0].crop((left, top, right, bottom)))
        views = tuple(View.of(grey, text_mask, region, full_size) for region in found)
        return cls(*picture_hash(picture.image), lines[:_MAX_LINES], inner_pdq, len(frames), views)

    @classmethod
    def of_hash(cls, pdq: str, quality: int, caption: str) -> "Fingerprint":
        """Build a partial fingerprint from the hash and caption that 0.1.0 stored."""
        return cls(pdq, quality, captions.lines_from_text(caption))

    def captioned(self, caption: str) -> "Fingerprint":
        """Return a copy with its caption replaced by this text."""
        return replace(self, lines=captions.lines_from_text(caption))

    def turned(self, turn: Image.Transpose | None) -> "Fingerprint":
        """Return a copy with its views rotated or mirrored, and no caption, which OCR would misread."""
        turned = self.views if turn is None else tuple(one.turned(turn) for one in self.views)
        return replace(self, lines=(), views=turned)

    def turn_from(self, frame: Image.Image) -> Image.Transpose | None:
        """Find the rotation or mirroring of `frame` that best matches this fingerprint, if it needs any."""
        grey = frame.convert("L")
        grey.thumbnail((10 * SIDE, 10 * SIDE))

        def difference(turn: Image.Transpose | None) -> int:
            region = crop_box(np.asarray(grey if turn is None else grey.transpose(turn)), self.views[0].box)
            shades = cv2.resize(region, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(int).ravel()
            return int(abs(shades - np.frombuffer(self.views[0].cells, np.uint8)).sum())

        return min((None, *Image.Transpose), key=difference) if self.views else None

    @property
    def caption(self) -> str:
        return captions.text_of(self.lines)

    @property
    def pdqs(self) -> list[str]:
        """The hash of the whole picture, and any hash of it without its border."""
        return [self.pdq, *filter(None, [self.inner_pdq])]

    @property
    def is_animated(self) -> bool:
        return self.frames > 1

    def distance_to(self, pdq: str) -> int:
        """Count the bits between a PDQ hash and the nearer of this meme's."""
        return min(distance(pdq, ours) for ours in self.pdqs)

    def head(self) -> np.ndarray:
        """Build the fixed-size header that an index searches: hash, caption trigrams and descriptors."""
        head = np.zeros((), HEAD)
        head["version"], head["quality"] = VERSION, self.quality
        head["pdq"], head["trigrams"] = list(bytes.fromhex(self.pdq)), list(captions.trigram_bits(self.lines))
        for at, view in enumerate(self.views):
            head["gists"][at] = view.descriptor()
        return head

    def encode(self) -> str:
        """Serialise to base64: the header, then the rest, compressed."""
        boxes = [(view.box, view.detail) for view in self.views]
        rest = json.dumps([self.lines, self.inner_pdq, self.frames, boxes])
        body = b"".join([rest.encode(), b"\n", *(view.cells for view in self.views)])
        return base64.b64encode(self.head().tobytes() + zlib.compress(body)).decode()

    @classmethod
    def decode(cls, encoded: str) -> "Fingerprint":
        """Parse what `encode` wrote."""
        (head,) = heads([encoded])
        rest, _, cells = zlib.decompress(base64.b64decode(encoded[HEAD_LENGTH:])).partition(b"\n")
        rows, inner_pdq, frames, boxes = json.loads(rest)
        lines = (TextLine(tuple(starmap(Token, words)), aside, tuple(at)) for words, aside, at in rows)
        grids = io.BytesIO(cells)
        views = (View(tuple(box), grids.read(SIDE**2), detail) for box, detail in boxes)
        pdq, quality = head["pdq"].tobytes().hex(), int(head["quality"])
        return cls(pdq, quality, tuple(lines), inner_pdq, frames, tuple(views))


def heads(encoded: list[str]) -> np.ndarray:
    """Decode only the fixed-size headers of encoded fingerprints, as one array. Refuse a newer version."""
    found = np.frombuffer(base64.b64decode("".join(one[:HEAD_LENGTH] for one in encoded)), HEAD)
    if (found["version"] != VERSION).any():
        raise MemeModelsError("A meme's fingerprint was made by a newer meme-models. Upgrade to read it.")
    return found
