"""Fit Hate-CLIPper's head as its authors do: AdamW at 1e-4, batches of 64, 20 epochs."""

import torch

from meme_models.models.heads import HateClipper
from meme_models.training.fitting import Fitted, Task, best_epoch, epochs


def fit(task: Task) -> Fitted:
    torch.manual_seed(task.seed)
    head = HateClipper(task.train.picture.shape[1], task.train.text.shape[1])
    optimiser = torch.optim.AdamW(head.parameters(), 1e-4, weight_decay=1e-4, fused=True)
    return best_epoch(head, epochs(head, optimiser, task.train, 64), task, 20)
