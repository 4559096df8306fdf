"""SigLIP 2's picture tower. Its text tower is needed only in training, to turn prompts into weights."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipTextModel, SiglipVisionModel, logging

from meme_models.common.errors import UsageError
from meme_models.common.terminal import say
from meme_models.models.config import PictureSpec
from meme_models.models.encoders.base import PictureEncoder
from meme_models.models.encoders.download import tower_folder, transformers_folder
from meme_models.runtime.gpu import native_bfloat16
from meme_models.runtime.threads import BATCH_SIZE, batches

# The length that it was trained with, and needs.
_PROMPT_TOKENS = 64


class SiglipPicture(PictureEncoder):
    """SigLIP's picture tower. At a smaller side than its own it reads lettering nearly as well, faster."""

    def __init__(self, spec: PictureSpec) -> None:
        super().__init__()
        self.tower = SiglipVisionModel.from_pretrained(
            tower_folder(spec, "vision_model."), use_safetensors=True
        )
        patch = self.tower.config.patch_size
        if spec.side % patch:
            raise UsageError(f"{spec.name} needs a side that is a multiple of {patch}, not {spec.side}.")
        self.blocks = {"siglip-picture": self.tower.config.hidden_size}

    def forward(self, pixels: Tensor) -> Tensor:
        pooled = self.tower(pixel_values=2 * pixels - 1, interpolate_pos_encoding=True).pooler_output
        return normalize(pooled, dim=1)


@torch.no_grad()
def encode_prompts(spec: PictureSpec, prompts: Sequence[str]) -> Tensor:
    """Encode texts with SigLIP's text tower, as unit vectors."""
    say(f"Loading the text tower of {spec.name}")
    logging.set_verbosity_error()  # It would list each weight of the other tower as unused.
    folder = transformers_folder(spec)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    tower = SiglipTextModel.from_pretrained(folder, use_safetensors=True).eval()
    tower.to(torch.bfloat16 if native_bfloat16() else torch.float32)
    rows = []
    for batch in batches((prompt.lower() for prompt in prompts), BATCH_SIZE):
        tokens = tokenizer(batch, padding="max_length", max_length=_PROMPT_TOKENS, truncation=True)
        rows.append(tower(torch.tensor(tokens.input_ids)).pooler_output)
    return normalize(torch.cat(rows).float(), dim=1)
