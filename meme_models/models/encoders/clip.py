"""CLIP's two towers, through open_clip. A name is `architecture/weights`."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from functools import cache

import open_clip
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.transforms import Normalize

from meme_models.common.errors import UsageError
from meme_models.models.config import EncoderSpec, PictureSpec
from meme_models.models.encoders.base import PictureEncoder, TextEncoder, padded
from meme_models.models.encoders.origins import CLIP_WEIGHTS
from meme_models.runtime.gpu import native_bfloat16


@cache
def _load_clip(name: str, revision: str | None) -> open_clip.CLIP:
    """Load CLIP once for both towers. It is built empty and pointed at the mapped file, to save a copy."""
    architecture, weights = name.split("/", 1)
    source = open_clip.get_pretrained_cfg(architecture, weights)
    if revision:
        checkpoint = hf_hub_download(
            source["hf_hub"].strip("/"), CLIP_WEIGHTS, revision=revision, token=False
        )
    else:
        checkpoint = open_clip.download_pretrained(source)
    logging.getLogger("open_clip.factory").setLevel(logging.ERROR)  # It warns that the model is empty.
    # Given `pretrained`, it would also fetch the newest commit, with the token.
    with torch.device("meta"):
        clip = open_clip.create_model(
            architecture, device="meta", force_preprocess_cfg=source, pretrained_text=False
        )
    clip.load_state_dict(open_clip.factory.load_state_dict(checkpoint), assign=True)
    if hasattr(clip, "attn_mask"):
        clip.attn_mask = torch.full(clip.attn_mask.shape, -torch.inf).triu(1)
    return clip.float()


class ClipPicture(PictureEncoder):
    def __init__(self, spec: PictureSpec) -> None:
        super().__init__()
        clip = _load_clip(spec.name, spec.revision)
        self.tower = clip.visual
        if spec.side != self.tower.image_size[0]:
            raise UsageError(f"{spec.name} needs a side of {self.tower.image_size[0]}, not {spec.side}.")
        self.blocks = {"clip-picture": self.tower.output_dim}
        preprocessing = open_clip.get_model_preprocess_cfg(clip)
        self.standardise = Normalize(preprocessing["mean"], preprocessing["std"])

    def forward(self, pixels: Tensor) -> Tensor:
        return normalize(self.tower(self.standardise(pixels)), dim=1)


class LargeClipPicture(ClipPicture):
    """A large CLIP picture tower, in bfloat16 where the CPU has it, since fp32 is too slow to train on."""

    def __init__(self, spec: PictureSpec) -> None:
        super().__init__(spec)
        if native_bfloat16():
            self.tower = deepcopy(self.tower).bfloat16()

    def forward(self, pixels: Tensor) -> Tensor:
        standard = self.standardise(pixels.float()).to(next(self.parameters()))
        return normalize(self.tower(standard).float(), dim=1)


class ClipText(TextEncoder):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.clip = _load_clip(spec.name, spec.revision)
        self.tokenizer = open_clip.get_tokenizer(spec.name.split("/")[0])
        self.blocks = {"clip-text": self.clip.text_projection.shape[1]}

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text)

    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        """`encode_text` without its padding to 77 tokens, which costs four times the work."""
        clip, start, end = self.clip, self.tokenizer.sot_token_id, self.tokenizer.eot_token_id
        rows = [[start, *tokens[: clip.context_length - 2], end] for tokens in captions]
        ids, mask = padded(rows, 0, clip.positional_embedding.device)
        length = ids.shape[1]
        states = clip.token_embedding(ids) + clip.positional_embedding[:length]
        states = clip.transformer(states, attn_mask=clip.attn_mask[:length, :length])
        at_end = states[torch.arange(len(rows)), mask.sum(dim=1) - 1]
        return normalize(clip.ln_final(at_end) @ clip.text_projection, dim=1)
