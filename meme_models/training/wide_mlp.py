"""Fit the wide MLP: heavy dropout and few epochs, since the labels of real memes are noisy."""

import math
from itertools import islice

import torch
from torch import nn

from meme_models.models.heads import WideMlp
from meme_models.training.features import Features
from meme_models.training.fitting import Fitted, Task, cross_validated, epochs
from meme_models.training.logistic import block_freedom

# The total variance of the picture's and the text's features, as the first layer gets them.
_VARIANCES = [400.0, 144.0]
_BATCH_SIZE = 64
_STEPS = 220


def fit(task: Task) -> Fitted:
    def fit_on(memes: Features) -> nn.Module:
        torch.manual_seed(task.seed)
        widths = [memes.picture.shape[1], memes.text.shape[1]]
        head, columns = WideMlp(*widths), torch.cat([memes.picture, memes.text], dim=1)
        head.centre, head.scale = columns.mean(dim=0), block_freedom(columns, widths, _VARIANCES)
        optimiser = torch.optim.AdamW(head.parameters(), 1.5e-4, fused=True)
        count = math.ceil(_STEPS / math.ceil(len(memes) / _BATCH_SIZE))
        list(islice(epochs(head, optimiser, memes, _BATCH_SIZE), count))
        return head

    return cross_validated(fit_on, task)
