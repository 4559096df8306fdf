"""What is stored of a meme so that its reposts can be known."""

import base64
import json
import zlib
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from meme_models.common.errors import MemeModelsError
from meme_models.matching.captions import (
    TRIGRAM_BYTES,
    Row,
    Token,
    rows_read,
    rows_typed,
    text_of,
    trigram_bits,
)
from meme_models.matching.hashes import picture_hash
from meme_models.matching.views import GIST_LENGTH, SIDE, TURNS, View, are_one, cut, lettered, regions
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
        ("gists", "i1", (3, GIST_LENGTH)),
    ]
)
HEAD_LENGTH = HEAD.itemsize * 4 // 3
_WORKING_PIXELS = 130_000
_MOST_ROWS = 120
_TALLEST_WORD = 0.4


@dataclass(frozen=True)
class Fingerprint:
    """`pdq` and `quality` are the first frame's, as 0.1.0 took them. `inner_pdq` is without what frames it.

    `frames` is 0, and there are no `views`, where only 0.1.0's facts are known.
    """

    pdq: str
    quality: int
    rows: tuple[Row, ...]
    inner_pdq: str | None = None
    frames: int = 0
    views: tuple[View, ...] = ()

    @classmethod
    def of(cls, picture: Picture, reading: Reading | None = None) -> "Fingerprint":
        """With no reading it finds look-alikes, and cannot tell captions apart."""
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
        rows = rows_read(reading, *frames[0].size)
        caption = [word for at in post.lines if rows[at].speaks for word in reading.lines[at]]
        # OCR sometimes takes a whole picture for one letter.
        words = [word for word in reading.lettering if word.height < _TALLEST_WORD * frames[0].height]
        letters = lettered(grey.shape, [scaled(word.box) for word in words])
        said = {word for row, line in zip(rows, reading.lines, strict=True) if row.speaks for word in line}
        found = regions(
            grey,
            letters,
            letters & ~lettered(grey.shape, [scaled(word.box) for word in said]),
            scaled(post.region) if post.region else None,
            scaled(bounds(caption)) if caption else None,
        )
        inner = next((one for one in found[1::-1] if not are_one(one, (0, 0, size[0], size[1]))), None)
        if inner:
            left, top, right, bottom = (edge / scale for edge in inner)
        return cls(
            *picture_hash(picture.image),
            rows[:_MOST_ROWS],
            picture_hash(frames[0].crop((left, top, right, bottom)))[0] if inner else None,
            len(frames),
            tuple(View.of(grey, letters, region, full_size) for region in found),
        )

    @classmethod
    def of_hash(cls, pdq: str, quality: int, caption: str) -> "Fingerprint":
        """For a meme that 0.1.0 stored, until its picture has been read again."""
        return cls(pdq, quality, rows_typed(caption))

    def captioned(self, caption: str) -> "Fingerprint":
        return replace(self, rows=rows_typed(caption))

    def turned(self, turn: Image.Transpose | None) -> "Fingerprint":
        """Give its views, turned, and no words: OCR misreads a picture that it has not set upright."""
        return replace(
            self, rows=(), views=tuple(one if turn is None else one.turned(turn) for one in self.views)
        )

    def turn_from(self, frame: Image.Image) -> Image.Transpose | None:
        """Find how the meme's own picture was turned to make these views, which is not stored."""
        grey = frame.convert("L")
        grey.thumbnail((10 * SIDE, 10 * SIDE))

        def misfit(turn: Image.Transpose | None) -> int:
            region = cut(np.asarray(grey if turn is None else grey.transpose(turn)), self.views[0].box)
            shades = cv2.resize(region, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(int).ravel()
            return int(abs(shades - np.frombuffer(self.views[0].cells, np.uint8)).sum())

        return min((None, *TURNS), key=misfit) if self.views else None

    @property
    def caption(self) -> str:
        return text_of(self.rows)

    @property
    def pdqs(self) -> list[str]:
        return [self.pdq, *filter(None, [self.inner_pdq])]

    def head(self) -> np.ndarray:
        head = np.zeros((), HEAD)
        head["version"], head["quality"] = VERSION, self.quality
        head["pdq"], head["trigrams"] = list(bytes.fromhex(self.pdq)), list(trigram_bits(self.rows))
        for at, view in enumerate(self.views):
            head["gists"][at] = view.gist()
        return head

    def encode(self) -> str:
        rest = json.dumps(
            [self.rows, self.inner_pdq, self.frames, [(view.box, view.detail) for view in self.views]]
        )
        body = b"".join([rest.encode(), b"\n", *(view.cells for view in self.views)])
        return base64.b64encode(self.head().tobytes() + zlib.compress(body)).decode()

    @classmethod
    def decode(cls, encoded: str) -> "Fingerprint":
        (head,) = heads([encoded])
        rest, _, cells = zlib.decompress(base64.b64decode(encoded[HEAD_LENGTH:])).partition(b"\n")
        rows, inner_pdq, frames, views = json.loads(rest)
        return cls(
            head["pdq"].tobytes().hex(),
            int(head["quality"]),
            tuple(
                Row(tuple(Token(*token) for token in tokens), aside, tuple(middle))
                for tokens, aside, middle in rows
            ),
            inner_pdq,
            frames,
            tuple(
                View(tuple(box), cells[at * SIDE**2 : (at + 1) * SIDE**2], detail)
                for at, (box, detail) in enumerate(views)
            ),
        )


def heads(encoded: list[str]) -> np.ndarray:
    found = np.frombuffer(base64.b64decode("".join(one[:HEAD_LENGTH] for one in encoded)), HEAD)
    if (found["version"] != VERSION).any():
        raise MemeModelsError("A meme's fingerprint was made by a newer meme-models. Upgrade to read it.")
    return found
