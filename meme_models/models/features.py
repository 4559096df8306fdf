"""An architecture's encoders, turning pictures and captions into the features that its head takes."""

from collections.abc import Mapping, Sequence

import torch
from PIL import Image
from torch import Tensor

from meme_models.models.config import Architecture, Blocks
from meme_models.models.encoders import picture_encoder, text_encoder
from meme_models.models.encoders.contract import PictureEncoder, TextEncoder, to_pixels
from meme_models.models.encoders.quick import quick_picture_encoder, quick_text_encoder
from meme_models.runtime.cancellation import raise_if_cancelled
from meme_models.runtime.threads import BATCH_SIZE, batches

_TOKENS_AT_ONCE = 1024
_MOST_PADDING = 1.3


@torch.no_grad()
def encode_pictures(encoder: PictureEncoder, views: Sequence[Image.Image]) -> Tensor:
    """Passages often share a view, which is then encoded once."""
    keys = [view.tobytes() for view in views]
    distinct = dict(zip(keys, views, strict=True))
    rows = []
    for batch in batches(distinct.values(), BATCH_SIZE):
        raise_if_cancelled()
        rows += encoder(to_pixels(batch).to(next(encoder.parameters(), torch.empty(0)))).float().cpu()
    features = dict(zip(distinct, rows, strict=True))
    return torch.stack([features[key] for key in keys])


@torch.no_grad()
def encode_captions(encoder: TextEncoder, captions: Sequence[str], pictures: Tensor) -> Tensor:
    """Captions of like length go together, so that little is spent on padding."""
    tokens = [encoder.tokens(caption) for caption in captions]
    order = sorted(range(len(tokens)), key=lambda at: len(tokens[at]))
    groups: list[list[int]] = []
    for at in order:
        group, length = groups[-1] if groups else [], len(tokens[at])
        fits = (len(group) + 1) * (length + 2) <= _TOKENS_AT_ONCE
        if group and fits and length <= _MOST_PADDING * len(tokens[group[0]]) + 6:
            group.append(at)
        else:
            groups.append([at])
    rows = []
    for group in groups:
        raise_if_cancelled()
        rows.append(encoder([tokens[at] for at in group], pictures[group]))
    return torch.cat(rows).float().cpu()[torch.tensor(order).argsort()]


class Encoders:
    """`tuned` is the trained part of the fine-tuned text encoder, where the architecture has one.

    `quick` ones are in int8 where that form exists. They stay on the CPU, and pass no gradients.
    """

    def __init__(
        self, architecture: Architecture, tuned: Mapping[str, Tensor] | None, quick: bool = False
    ) -> None:
        picture, text = (
            (quick_picture_encoder, quick_text_encoder) if quick else (picture_encoder, text_encoder)
        )
        self.side = architecture.picture_encoder.side
        self.picture = picture(architecture.picture_encoder)
        self.texts = [text(spec, tuned) for spec in architecture.text_encoders]

    @property
    def blocks(self) -> Blocks:
        """Where two text encoders name a block alike, the later one's gets its place as a suffix."""
        text: dict[str, int] = {}
        for place, encoder in enumerate(self.texts, 1):
            text |= {
                f"{name}-{place}" if name in text else name: size for name, size in encoder.blocks.items()
            }
        return Blocks(picture=self.picture.blocks, text=text)

    def picture_features(self, views: Sequence[Image.Image]) -> Tensor:
        return encode_pictures(self.picture, views)

    def text_features(self, captions: Sequence[str], pictures: Tensor) -> Tensor:
        """Each text encoder's features, side by side; no columns where there is none."""
        parts = [encode_captions(encoder, captions, pictures) for encoder in self.texts]
        return torch.cat([torch.empty(len(captions), 0), *parts], dim=1)

    def features(self, views: Sequence[Image.Image], captions: Sequence[str]) -> tuple[Tensor, Tensor]:
        pictures = self.picture_features(views)
        return pictures, self.text_features(captions, pictures)
