"""Readings and features of labelled memes, through the cache. They are what scoring would compute."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from pydantic import TypeAdapter
from torch import Tensor

from meme_models.parallel import side_by_side
from meme_models.reading.engines import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Reading
from meme_models.scoring.config import Architecture, EncoderSpec
from meme_models.scoring.cpu import fast_linear_layers
from meme_models.scoring.encoders import identity, picture_encoder, text_encoder
from meme_models.scoring.features import encode_captions, encode_pictures, encoder_view
from meme_models.training.cache import cached
from meme_models.training.examples import Example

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


def readings(examples: Sequence[Example], ocr: str = DEFAULT_ENGINE) -> list[Reading]:
    def compute(positions: list[int]) -> list[bytes]:
        return side_by_side(lambda at: _READING.dump_json(read(examples[at].picture(), ocr)), positions)

    keys = [f"reading {ocr} {example.digest}" for example in examples]
    return [_READING.validate_json(value) for value in cached("Reading captions", keys, compute)]


def captions_of(examples: Sequence[Example], ocr: str = DEFAULT_ENGINE, given: bool = False) -> list[str]:
    """With `given`, OCR supplies only the captions that the set lacks."""
    texts = [example.text if given else None for example in examples]
    by_ocr = iter(readings([one for one, text in zip(examples, texts, strict=True) if text is None], ocr))
    return [next(by_ocr).text if text is None else text for text in texts]


def picture_features(
    spec: EncoderSpec, examples: Sequence[Example], painted_out: bool = False, ocr: str = DEFAULT_ENGINE
) -> Tensor:
    seen = readings(examples, ocr) if painted_out else None

    def view(at: int) -> Image.Image:
        frames = examples[at].picture().frames
        if seen:
            return encoder_view(frames[seen[at].frame], seen[at].lettering)
        return encoder_view(frames[readings([examples[at]], ocr)[0].frame if len(frames) > 1 else 0])

    def compute(positions: list[int]) -> list[bytes]:
        encoder, views = picture_encoder(spec), side_by_side(view, positions)
        with fast_linear_layers():
            return _as_bytes(encode_pictures(encoder, views))

    shown = f"painted by {ocr}" if painted_out else "whole"
    keys = [f"{identity(spec)} {shown} {example.digest}" for example in examples]
    return _as_tensor(cached("Encoding pictures", keys, compute))


def text_features(
    specs: Sequence[EncoderSpec], captions: Sequence[str], tuned: Mapping[str, Tensor] | None = None
) -> Tensor:
    def one_encoder(spec: EncoderSpec) -> Tensor:
        def compute(positions: list[int]) -> list[bytes]:
            encoder = text_encoder(spec, tuned)
            with fast_linear_layers():
                return _as_bytes(encode_captions(encoder, [captions[at] for at in positions]))

        named = identity(spec, tuned)
        return _as_tensor(cached("Encoding captions", [f"{named} {text}" for text in captions], compute, 256))

    return torch.cat([torch.empty(len(captions), 0), *map(one_encoder, specs)], dim=1)


def features(
    architecture: Architecture,
    examples: Sequence[Example],
    tuned: Mapping[str, Tensor] | None = None,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
) -> Features:
    captions = (
        captions_of(examples, ocr, given_captions) if architecture.text_encoders else [""] * len(examples)
    )
    return Features(
        picture_features(architecture.picture_encoder, examples, architecture.words_painted_out, ocr),
        text_features(architecture.text_encoders, captions, tuned),
        torch.tensor([float(example.label) for example in examples]),
    )


def _as_bytes(rows: Tensor) -> list[bytes]:
    return [row.tobytes() for row in rows.numpy()]


def _as_tensor(rows: Sequence[bytes]) -> Tensor:
    return torch.from_numpy(np.stack([np.frombuffer(row, np.float32) for row in rows]))
