"""MMBT-Grid (Kiela et al., 2019), sized for two cores: ResNet's grid as tokens of a fine-tuned BERT."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from meme_models.common.terminal import progress
from meme_models.models.config import EncoderSpec
from meme_models.models.encoders import build
from meme_models.models.encoders.base import padded
from meme_models.models.encoders.bert import BertText
from meme_models.models.encoders.features import text_network
from meme_models.models.encoders.imagenet import GRID_ROWS
from meme_models.training.fitting import Fitted, Task, best_epoch, epochs

SMALL_BERT = EncoderSpec(kind="bert-text", name="sentence-transformers/all-MiniLM-L6-v2")
_TOKENS = 40
_EPOCHS = 4
_BATCH_SIZE = 16
_LEARNING_RATE = 1e-4
_PAD = 0


class Mmbt(nn.Module):
    """A head whose text features are token ids. Every layer of the BERT is trained; the ResNet is frozen."""

    def __init__(self, picture_size: int) -> None:
        super().__init__()
        self.bert = build(SMALL_BERT).network.requires_grad_(True)
        self.bert.get_input_embeddings().requires_grad_(False)
        width, region_size = self.bert.config.hidden_size, picture_size // GRID_ROWS
        self.as_token = nn.Sequential(nn.LayerNorm(region_size), nn.Linear(region_size, width))
        self.output = nn.Linear(width, 1)

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        """Compute a logit for each meme from its picture grid and its caption's token ids."""
        words = self.bert.get_input_embeddings()(text)
        # Word vectors are about this much smaller than what a fresh layer gives.
        regions = 0.1 * self.as_token(picture.unflatten(1, (GRID_ROWS, -1)))
        mask = nn.functional.pad(text != _PAD, (GRID_ROWS, 0), value=True).long()
        segments = nn.functional.pad(torch.zeros_like(text), (GRID_ROWS, 0), value=1)
        inputs = torch.cat([regions, words], dim=1)
        states = self.bert(
            inputs_embeds=inputs, attention_mask=mask, token_type_ids=segments
        ).last_hidden_state
        return self.output((states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)).squeeze(-1)


def token_ids(captions: Sequence[str]) -> Tensor:
    """Tokenise captions for the small BERT, cut and padded to one length."""
    bert = cast(BertText, text_network(SMALL_BERT).fp32)
    start, end = bert.tokenizer.cls_token_id, bert.tokenizer.sep_token_id
    rows = [[start, *bert.tokens(caption)[:_TOKENS], end] for caption in captions]
    return padded(rows, _PAD, torch.device("cpu"))[0]


def fit(task: Task) -> Fitted:
    """Fine-tune MMBT on a task, and keep the epoch that does best on validation."""
    torch.manual_seed(task.seed)
    model = Mmbt(task.train.picture.shape[1])
    trainable = [one for one in model.parameters() if one.requires_grad]
    optimiser = torch.optim.AdamW(trainable, _LEARNING_RATE, fused=True)
    steps = _EPOCHS * int(np.ceil(len(task.train) / _BATCH_SIZE))
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    optimiser.register_step_post_hook(lambda *_: schedule.step())
    run = progress(epochs(model, optimiser, task.train, _BATCH_SIZE), "Fine-tuning MMBT", _EPOCHS, "epoch")
    return best_epoch(model, iter(run), task, _EPOCHS)
