"""Turn pictures and captions into features. Each encoder is loaded once, and shared between models."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from safetensors.torch import save
from torch import Tensor
from torch.nn.functional import interpolate

from meme_models.models.config import Architecture, Blocks, EncoderSpec, PictureSpec
from meme_models.models.contract import PassageInput
from meme_models.models.encoders import PICTURED_KIND, build, identity
from meme_models.models.encoders.base import PictureEncoder, TextEncoder, to_pixels
from meme_models.models.encoders.int8 import Int8Picture, Int8Text
from meme_models.reading.draw import paint_out
from meme_models.reading.language.detection import languages_in
from meme_models.reading.meme import NO_PICTURE
from meme_models.reading.pixels import rgbx_pixels
from meme_models.reading.words import Word
from meme_models.runtime.cache import get_or_compute
from meme_models.runtime.int8_cache import Int8Cache
from meme_models.runtime.networks import Network
from meme_models.runtime.threads import BATCH_SIZE, batches, parallel_map, raise_if_cancelled

_VIEWS_PER_GPU_BATCH = 64
_CONVERTER = "meme_models.models.encoders.convert:write_encoder"

_networks: dict[tuple[str, str | None], Network] = {}


class Encoders:
    """An architecture's encoders. `tuned` is the trained part of its text encoders, if they have one."""

    def __init__(self, architecture: Architecture, tuned: Mapping[str, Tensor] | None = None) -> None:
        self.architecture, self._tuned = architecture, tuned
        self.picture = picture_network(architecture.picture_encoder)
        self.texts = [
            text_network(spec, tuned_part(tuned or {}, index), architecture.picture_encoder)
            for index, spec in enumerate(architecture.text_encoders)
        ]
        self.networks: list[Network] = [self.picture, *self.texts]
        self._blanks: dict[str, Tensor] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        """Another process loads the networks for itself."""
        return Encoders, (self.architecture, self._tuned)

    @property
    def blocks(self) -> Blocks:
        """The names and widths of the features. A name that two text encoders share gets a number."""
        picture, *texts = ((network.int8 or network.fp32).blocks for network in self.networks)
        text: dict[str, int] = {}
        for number, blocks in enumerate(texts, 1):
            text |= {f"{name}-{number}" if name in text else name: size for name, size in blocks.items()}
        return Blocks(picture=picture, text=text)

    def view(self, passage: PassageInput) -> Image.Image:
        """Give the square picture that the picture encoder is shown for a passage."""
        painted_out = passage.lettering if self.architecture.words_painted_out else ()
        return encoder_view(passage.image or NO_PICTURE, self.architecture.picture_encoder.side, painted_out)

    def picture_features(self, passages: Sequence[PassageInput]) -> Tensor:
        """Encode each passage's picture. The features of having no picture are kept between calls."""
        if (form := self.picture.cache_key) not in self._blanks:
            self._blanks[form] = encode_views(self.picture, [self.view(PassageInput(""))])[0]
        # Passages often share one large picture, which need be resized only once.
        distinct = {id(passage.image): passage for passage in passages if passage.image}
        views = parallel_map(self.view, distinct.values())
        rows = dict(zip(distinct, encode_views(self.picture, views), strict=True)) if views else {}
        return torch.stack([rows.get(id(passage.image), self._blanks[form]) for passage in passages])

    def readers(self, passage: PassageInput) -> list[bool]:
        """Say which text encoders get a passage: those for its languages, and the first if any is left.

        A later one that names no languages gets every passage.
        """
        specs = self.architecture.text_encoders
        if not (listed := {language for spec in specs for language in spec.languages}):
            return [True] * len(specs)
        found = set(passage.languages or languages_in(passage.text))
        return [
            bool(found - listed),
            *(not one.languages or bool(found & set(one.languages)) for one in specs[1:]),
        ]

    def text_features(self, passages: Sequence[PassageInput], pictures: Tensor) -> Tensor:
        """Encode each passage's text, given its picture's features.

        The text encoders' columns are side by side, and are zero for one that does not get the passage.
        """
        readers, parts = [self.readers(passage) for passage in passages], {}
        for index, spec in enumerate(self.architecture.text_encoders):
            if rows := [at for at, reads in enumerate(readers) if reads[index]]:
                beside = pictures[rows] if spec.kind == PICTURED_KIND else None
                encoded = encode_texts(self.texts[index], [passages[at].text for at in rows], beside)
                parts[index] = torch.zeros(len(passages), encoded.shape[1])
                parts[index][rows] = encoded
        unread = torch.zeros_like(next(iter(parts.values()), torch.empty(len(passages), 0)))
        return torch.cat([unread[:, :0], *(parts.get(at, unread) for at in range(len(self.texts)))], dim=1)

    def features(self, passages: Sequence[PassageInput]) -> tuple[Tensor, Tensor]:
        """Give the picture features and the text features, with a row for each passage."""
        pictures = self.picture_features(passages)
        return pictures, self.text_features(passages, pictures)


def tuned_part(tuned: Mapping[str, Tensor], index: int) -> dict[str, Tensor]:
    """Select one text encoder's tuned weights. Those of any but the first start with its index, as `1.`."""
    if not index:
        return {name: tensor for name, tensor in tuned.items() if not name[0].isdigit()}
    prefix = f"{index}."
    return {name.removeprefix(prefix): tensor for name, tensor in tuned.items() if name.startswith(prefix)}


def picture_network(spec: PictureSpec) -> Network[PictureEncoder]:
    """Give the shared picture encoder for a spec."""
    return _shared_network(spec, None, spec, "picture", Int8Picture)


def text_network(
    spec: EncoderSpec, tuned: Mapping[str, Tensor] | None = None, picture: PictureSpec | None = None
) -> Network[TextEncoder]:
    """Give the shared text encoder for a spec. One in int8 needs the spec of its `picture` encoder."""
    return _shared_network(spec, tuned, picture, "text", Int8Text)


def _shared_network(
    spec: EncoderSpec,
    tuned: Mapping[str, Tensor] | None,
    picture: PictureSpec | None,
    part: str,
    open_folder: Callable[[Path], Any],
) -> Network:
    name = identity(spec, tuned)

    def source() -> bytes:
        specs = [picture and picture.model_dump(), spec.model_dump() if part == "text" else None]
        return json.dumps(specs).encode() + b"\n" + save(dict(tuned or {}))

    int8_cache = Int8Cache(name, part, open_folder, _CONVERTER, source) if spec.quantisation else None
    network = Network(name, partial(build, spec, tuned), int8_cache)
    return _networks.setdefault((name, spec.quantisation), network)


def encoder_view(image: Image.Image, side: int, painted_out: Sequence[Word] = ()) -> Image.Image:
    """Squeeze a picture to a square, less any words to paint out. A centre crop would cut off captions."""
    if painted_out:
        return paint_out(image, painted_out, (side, side))
    # This is Pillow's bicubic filter to within a level, and three times as fast.
    pixels = torch.from_numpy(cv2.cvtColor(rgbx_pixels(image), cv2.COLOR_RGBA2RGB))
    view = interpolate(pixels[None].permute(0, 3, 1, 2), (side, side), mode="bicubic", antialias=True)
    return Image.fromarray(view[0].permute(1, 2, 0).numpy())


def encode_views(network: Network[PictureEncoder], views: Sequence[Image.Image]) -> Tensor:
    """Give a row of features for each `encoder_view`, through the active cache."""
    keys = [f"{network.cache_key} {hashlib.sha256(view.tobytes()).hexdigest()}" for view in views]
    return from_bytes(
        get_or_compute(
            keys, lambda indices: to_bytes(network.run(run_on_views, [views[at] for at in indices]))
        )
    )


def encode_texts(
    network: Network[TextEncoder], captions: Sequence[str], pictures: Tensor | None = None
) -> Tensor:
    """Give a row of features for each caption, through the active cache. `pictures` has a row for each."""
    pictures = torch.empty(len(captions), 0) if pictures is None else pictures
    pairs = list(zip(captions, pictures, strict=True))
    keys = [f"{network.cache_key} {picture.numpy().tobytes().hex()} {caption}" for caption, picture in pairs]
    return from_bytes(
        get_or_compute(
            keys, lambda indices: to_bytes(network.run(run_on_captions, [pairs[at] for at in indices]))
        )
    )


@torch.no_grad()
def run_on_views(encoder: PictureEncoder, views: Sequence[Image.Image]) -> Tensor:
    """Run a picture encoder in batches, on its own device, and give its rows on the CPU."""
    rows, like = [], _first_parameter(encoder)
    for batch in batches(views, BATCH_SIZE if like.is_cpu else _VIEWS_PER_GPU_BATCH):
        raise_if_cancelled()
        rows.append(encoder(to_pixels(batch, like)))
    return torch.cat(rows).float().cpu()


@torch.no_grad()
def run_on_captions(encoder: TextEncoder, pairs: Sequence[tuple[str, Tensor]]) -> Tensor:
    """Run a text encoder on pairs of caption and picture features, batched by length to save padding."""
    tokens = [encoder.tokens(caption) for caption, _ in pairs]
    pictures = torch.stack([picture for _, picture in pairs])
    if len(tokens) == 1:
        return encoder(tokens, pictures).float().cpu()
    order = sorted(range(len(tokens)), key=lambda at: len(tokens[at]))
    # On a GPU, a pass costs more than its padding.
    max_tokens, max_padding = (1024, 1.3) if _first_parameter(encoder).is_cpu else (16_384, math.inf)
    groups: list[list[int]] = []
    for at in order:
        group, length = groups[-1] if groups else [], len(tokens[at])
        fits = (len(group) + 1) * (length + 2) <= max_tokens
        if group and fits and length - 6 <= max_padding * max(1, len(tokens[group[0]])):
            group.append(at)
        else:
            groups.append([at])
    rows = []
    for group in groups:
        raise_if_cancelled()
        rows.append(encoder([tokens[at] for at in group], pictures[group]))
    return torch.cat(rows).float().cpu()[torch.tensor(order).argsort()]


def _first_parameter(encoder: torch.nn.Module) -> Tensor:
    """Give a tensor with the encoder's device and type. An int8 one has no parameters."""
    return next(encoder.parameters(), torch.empty(0))


def to_bytes(rows: Tensor) -> list[bytes]:
    """Serialise each row of fp32 features for a cache."""
    return [row.tobytes() for row in rows.numpy()]


def from_bytes(rows: Sequence[bytes]) -> Tensor:
    """Stack the rows that `to_bytes` made."""
    return torch.from_numpy(np.stack([np.frombuffer(row, np.float32) for row in rows]))
