"""Readings and features of labelled memes, through the cache. They are what scoring would compute."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from PIL import Image
from pydantic import TypeAdapter
from torch import Tensor

from meme_models.datasets.examples import Example
from meme_models.models.config import Architecture, EncoderSpec, PictureSpec
from meme_models.models.encoders import PICTURED_KIND, identity, picture_encoder, text_encoder
from meme_models.models.encoders.quick import quick_identity, quick_picture_encoder, quick_text_encoder
from meme_models.models.features import encode_captions, encode_pictures
from meme_models.models.views import encoder_view, passage_view
from meme_models.reading.editing.correction import retyped
from meme_models.reading.meme import Meme
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Passage, Reading
from meme_models.runtime.cache import cached
from meme_models.runtime.threads import batches, cores, parallel_map
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.caption import check_caption
from meme_models.scoring.close_calls import close_calls, is_rounded
from meme_models.scoring.cpu import fast_linear_layers
from meme_models.scoring.edits import edited

_READING = TypeAdapter(Reading)


@dataclass(frozen=True)
class Features:
    picture: Tensor
    text: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | np.ndarray | list[int] | slice) -> "Features":
        return Features(self.picture[rows], self.text[rows], self.labels[rows])

    @staticmethod
    def joined(parts: Sequence["Features"]) -> "Features":
        columns = zip(*((part.picture, part.text, part.labels) for part in parts), strict=True)
        return Features(*(torch.cat(column) for column in columns))


@dataclass(frozen=True)
class ReadExample:
    """An example with the reading that is judged. `meme` loads the frames that go with that reading.

    `lettering_key` names, for the cache, whatever besides the file decides their pixels once the lettering
    is painted out or redrawn. It is empty where they are the file's own.
    """

    example: Example
    reading: Reading
    meme: Callable[[], Meme]
    lettering_key: str = ""


def readings(examples: Sequence[Example], ocr: str = DEFAULT_ENGINE) -> list[Reading]:
    def compute(positions: list[int]) -> list[bytes]:
        return parallel_map(lambda at: _READING.dump_json(read(examples[at].picture(), ocr)), positions)

    keys = [f"reading {ocr} {example.digest}" for example in examples]
    return [_READING.validate_json(value) for value in cached("Reading captions", keys, compute)]


def captions_of(examples: Sequence[Example], ocr: str = DEFAULT_ENGINE, given: bool = False) -> list[str]:
    """With `given`, OCR supplies only the captions that the set lacks."""
    texts = [example.text if given else None for example in examples]
    by_ocr = iter(readings([one for one, text in zip(examples, texts, strict=True) if text is None], ocr))
    return [next(by_ocr).text if text is None else text for text in texts]


def picture_features(spec: PictureSpec, examples: Sequence[Example]) -> Tensor:
    """Of each file's whole first frame, as the papers take it."""
    views = {
        f"whole {one.digest}": partial(lambda one: encoder_view(one.picture().image, spec.side), one)
        for one in examples
    }
    return _encoded(spec, [f"whole {one.digest}" for one in examples], views)


def _encoded(
    spec: PictureSpec, names: list[str], views: Mapping[str, Callable[[], Image.Image]], quick: bool = True
) -> Tensor:
    def compute(positions: list[int]) -> list[bytes]:
        encoder = (quick_picture_encoder if quick else picture_encoder)(spec)
        return _a_core_each(
            lambda some: encode_pictures(encoder, [views[names[at]]() for at in some]), positions
        )

    named = (quick_identity if quick else identity)(spec)
    return _as_tensor(cached("Encoding pictures", [f"{named} {name}" for name in names], compute))


def _a_core_each(encode: Callable[[list[int]], Tensor], positions: list[int]) -> list[bytes]:
    def work(some: list[int]) -> Tensor:
        with fast_linear_layers():
            return encode(some)

    shares = batches(positions, math.ceil(len(positions) / cores()))
    return _as_bytes(torch.cat(parallel_map(work, shares, use_one_core)))


def text_features(
    specs: Sequence[EncoderSpec],
    captions: Sequence[str],
    tuned: Mapping[str, Tensor] | None = None,
    pictures: Tensor | None = None,
    quick: bool = True,
) -> Tensor:
    """`pictures` are the features of each caption's picture, for an encoder that is told of it."""
    beside = torch.empty(len(captions), 0) if pictures is None else pictures

    def one_encoder(spec: EncoderSpec) -> Tensor:
        def compute(positions: list[int]) -> list[bytes]:
            encoder = (quick_text_encoder if quick else text_encoder)(spec, tuned)
            return _a_core_each(
                lambda some: encode_captions(encoder, [captions[at] for at in some], beside[some]), positions
            )

        named = (quick_identity if quick else identity)(spec, tuned)
        told = beside if spec.kind == PICTURED_KIND else beside[:, :0]
        keys = [
            f"{named} {picture.hex()} {text}" for picture, text in zip(_as_bytes(told), captions, strict=True)
        ]
        return _as_tensor(cached("Encoding captions", keys, compute, 256))

    return torch.cat([torch.empty(len(captions), 0), *map(one_encoder, specs)], dim=1)


def prompt_features(spec: PictureSpec, prompts: Sequence[str]) -> Tensor:
    """Descriptions of pictures, in the space of SigLIP's picture features."""
    from meme_models.models.encoders.siglip import encode_prompts

    def compute(positions: list[int]) -> list[bytes]:
        return _as_bytes(encode_prompts(spec, [prompts[at] for at in positions]))

    keys = [f"{identity(spec)} prompt {prompt}" for prompt in prompts]
    return _as_tensor(cached("Encoding prompts", keys, compute, len(prompts)))


def features(
    architecture: Architecture,
    examples: Sequence[Example],
    tuned: Mapping[str, Tensor] | None = None,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
) -> Features:
    """Of each meme's main passage."""
    memes = read_examples(architecture, examples, ocr, given_captions)
    mains = [replace(one, reading=replace(one.reading, passages=one.reading.passages[:1])) for one in memes]
    return passage_features(architecture, mains, tuned)


def read_examples(
    architecture: Architecture, examples: Sequence[Example], ocr: str, given_captions: bool
) -> list[ReadExample]:
    """Read each meme by OCR. With `given_captions`, then apply its caption as `score --text` does."""

    def with_caption(example: Example, by_ocr: Reading) -> ReadExample:
        text = check_caption(example.text) if given_captions else None
        is_redrawn = text is not None and architecture.lettering == "redrawn"
        key = (
            repr((architecture.lettering, ocr, text)) if is_redrawn or architecture.words_painted_out else ""
        )
        return ReadExample(
            example, by_ocr, lambda: edited(Meme.of(example.picture(), by_ocr), architecture, text), key
        )

    memes = [with_caption(*pair) for pair in zip(examples, readings(examples, ocr), strict=True)]
    if not given_captions:
        return memes

    def compute(positions: list[int]) -> list[bytes]:
        return parallel_map(lambda at: _READING.dump_json(memes[at].meme().reading), positions)

    keys = [f"edited {architecture.lettering} {ocr} {one.digest} {one.text!r}" for one in examples]
    return [
        replace(meme, reading=_READING.validate_json(value))
        for meme, value in zip(memes, cached("Applying captions", keys, compute), strict=True)
    ]


def without_ocr(example: Example) -> ReadExample:
    """Pair a picture that we drew, as it is, with its caption. Nothing is read or redrawn."""
    reading = retyped(Reading(()), example.text or "")
    return ReadExample(example, reading, lambda: Meme.of(example.picture(), reading))


def passage_features(
    architecture: Architecture, memes: Sequence[ReadExample], tuned: Mapping[str, Tensor] | None
) -> Features:
    """A row for each judged passage of each meme."""
    rows = [(one, passage) for one in memes for passage in one.reading.judged]

    def view(one: ReadExample, passage: Passage) -> Image.Image:
        return passage_view(one.meme(), passage, architecture)

    def name(one: ReadExample, passage: Passage) -> str:
        where = (one.reading.turn, passage.frame, passage.region)
        if passage.frame is None:
            return "blank"
        return f"{'whole' if where == (None, 0, None) else where} {one.example.digest}{one.lettering_key}"

    names = [name(*row) for row in rows]
    views = {named: partial(view, *row) for named, row in zip(names, rows, strict=True)}
    captions = [one.reading.caption(passage) for one, passage in rows]

    def encode(places: Sequence[int], quick: bool) -> tuple[Tensor, Tensor]:
        seen = _encoded(architecture.picture_encoder, [names[at] for at in places], views, quick)
        return seen, text_features(
            architecture.text_encoders, [captions[at] for at in places], tuned, seen, quick
        )

    pictures, texts = encode(range(len(rows)), quick=True)
    if is_rounded(architecture, tuned) and (close := close_calls(pictures, texts)):
        pictures[close], texts[close] = encode(close, quick=False)
    return Features(pictures, texts, torch.tensor([float(one.example.label) for one, _ in rows]))


def _as_bytes(rows: Tensor) -> list[bytes]:
    return [row.tobytes() for row in rows.numpy()]


def _as_tensor(rows: Sequence[bytes]) -> Tensor:
    return torch.from_numpy(np.stack([np.frombuffer(row, np.float32) for row in rows]))
