"""Fit the heads of every model but `fusion`."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from meme_models.datasets.features import Features, text_features
from meme_models.models.config import EncoderSpec
from meme_models.models.heads import ConcatMlp, HateClipper, PictureLinear, WideMlp
from meme_models.training.fitting import (
    Fitted,
    Task,
    best_epoch,
    best_of,
    block_scales,
    cross_validated,
    epochs,
    predict_logits,
)

PAPER_PROMPTS = (["a meme"], ["a hatespeech meme"])
_CLIP_TEMPERATURE = 100
_PROBE_STRENGTHS = (1, 3, 10, 30)
PIXELS_BATCH_SIZE = 25
# The paper's rate of 0.1 kills most of the ReLUs in the first steps; `study` shows both.
PIXELS_LEARNING_RATE = 1e-4
PIXELS_EPOCHS = 20
# The total variance of the picture's and the text's features, as the first layer gets them.
_WIDE_VARIANCES = [400.0, 144.0]
_WIDE_BATCH_SIZE = 64
_WIDE_STEPS = 220


def fit_zero_shot(
    task: Task, clip: EncoderSpec, prompts: tuple[Sequence[str], Sequence[str]] = PAPER_PROMPTS
) -> Fitted:
    """Build CLIP's zero-shot head from harmless and hateful `prompts`. Labels serve only to calibrate it."""
    text_tower = [EncoderSpec(kind="clip-text", name=clip.name, revision=clip.revision)]
    harmless, hateful = (
        nn.functional.normalize(text_features(text_tower, side).mean(dim=0), dim=0) for side in prompts
    )
    head = _linear_head(_CLIP_TEMPERATURE * (hateful - harmless), 0.0)
    memes = Features.joined([task.train, task.validation])
    return Fitted(head, predict_logits(head, memes), memes.labels.numpy())


def fit_probe(task: Task) -> Fitted:
    """Fit a logistic regression on the picture's features, with its penalty chosen by cross-validation."""

    def fit(strength: float, memes: Features) -> nn.Module:
        # This equals `C=strength`, a name that scikit-learn drops in 1.14.
        weights = [strength] * len(memes)
        probe = LogisticRegression(max_iter=1000).fit(memes.picture.numpy(), memes.labels.numpy(), weights)
        return _linear_head(probe.coef_[0], probe.intercept_[0])

    return best_of(cross_validated(partial(fit, strength), task) for strength in _PROBE_STRENGTHS)


def fit_concat_mlp(task: Task) -> Fitted:
    """Fit the MLP of "Hate Speech in Pixels" on picture and text features, and keep its best epoch."""
    torch.manual_seed(task.seed)
    head = ConcatMlp(task.train.picture.shape[1], task.train.text.shape[1])
    optimiser = torch.optim.Adam(head.parameters(), PIXELS_LEARNING_RATE, fused=True)
    return best_epoch(head, epochs(head, optimiser, task.train, PIXELS_BATCH_SIZE), task, PIXELS_EPOCHS)


def _linear_head(weights: Tensor | np.ndarray, bias: float) -> nn.Module:
    """Build a linear head on the picture's features, from its weights and bias."""
    head = PictureLinear(len(weights), 0)
    head.linear.load_state_dict({"weight": torch.as_tensor(weights)[None], "bias": torch.tensor([bias])})
    return head


def fit_hate_clipper(task: Task) -> Fitted:
    """Fit Hate-CLIPper's head as its authors do: AdamW at 1e-4, batches of 64, 20 epochs."""
    torch.manual_seed(task.seed)
    head = HateClipper(task.train.picture.shape[1], task.train.text.shape[1])
    optimiser = torch.optim.AdamW(head.parameters(), 1e-4, weight_decay=1e-4, fused=True)
    return best_epoch(head, epochs(head, optimiser, task.train, 64), task, 20)


def fit_wide_mlp(task: Task) -> Fitted:
    """Fit the wide MLP, with heavy dropout and few steps, since the labels of real memes are noisy."""

    def train_mlp(memes: Features) -> nn.Module:
        torch.manual_seed(task.seed)
        widths = [memes.picture.shape[1], memes.text.shape[1]]
        head, columns = WideMlp(*widths), memes.columns
        head.centre, head.scale = columns.mean(dim=0), block_scales(columns, widths, _WIDE_VARIANCES)
        optimiser = torch.optim.AdamW(head.parameters(), 1.5e-4, fused=True)
        count = math.ceil(_WIDE_STEPS / math.ceil(len(memes) / _WIDE_BATCH_SIZE))
        list(islice(epochs(head, optimiser, memes, _WIDE_BATCH_SIZE), count))
        return head

    return cross_validated(train_mlp, task)
