"""What every way of fitting a head shares: its result, cross-validation, and the loop for small networks."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from meme_models.datasets.features import Features
from meme_models.evaluation.metrics import auroc

FOLDS = 5

Setting = TypeVar("Setting")
Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Task:
    """Copies of one meme share a number in `groups`, which has one for each row of `train`.

    `scored` marks the rows of `train` whose out-of-fold logits count as held out. None stands for all.
    """

    train: Features
    validation: Features
    groups: np.ndarray
    seed: int = 0
    scored: np.ndarray | None = None


@dataclass(frozen=True)
class Fitted:
    """`logits` and `labels` are for memes that the head giving each logit was not fitted to."""

    head: nn.Module
    logits: np.ndarray
    labels: np.ndarray


@torch.no_grad()
def predict_logits(head: nn.Module, memes: Features) -> np.ndarray:
    return head.eval()(memes.picture, memes.text).double().numpy()


def validated(head: nn.Module, task: Task) -> Fitted:
    return Fitted(head, predict_logits(head, task.validation), task.validation.labels.numpy())


def cross_validated(fit: Callable[[Features], nn.Module], task: Task) -> Fitted:
    """Adds out-of-fold logits for train to validation's, which alone are too few to place a threshold."""
    whole, labels = validated(fit(task.train), task), task.train.labels.numpy()
    scored = np.full(len(labels), True) if task.scored is None else task.scored
    if not scored.any() or min(len(set(task.groups[labels == label])) for label in (0, 1)) < FOLDS:
        return whole
    logits = np.empty(len(labels))
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=task.seed)
    for inside, outside in folds.split(labels, labels, task.groups):
        logits[outside] = predict_logits(fit(task.train[inside]), task.train[outside])
    logits, labels = logits[scored], labels[scored]
    return Fitted(whole.head, np.concatenate([logits, whole.logits]), np.concatenate([labels, whole.labels]))


def best_of(settings: Sequence[Setting], fit: Callable[[Setting], Fitted]) -> Fitted:
    """By held-out AUROC. A tie goes to the earlier setting."""
    return max(map(fit, settings), key=lambda fitted: auroc(fitted.labels, fitted.logits))


def epochs(
    head: nn.Module,
    optimiser: torch.optim.Optimizer,
    train: Features,
    batch_size: int,
    loss: Loss = binary_cross_entropy_with_logits,
) -> Iterator[float]:
    """Trains for as long as it is iterated, giving each epoch's mean loss."""
    while True:
        head.train()
        total = 0.0
        for rows in torch.randperm(len(train)).split(batch_size):
            batch = train[rows]
            error = loss(head(batch.picture, batch.text), batch.labels)
            optimiser.zero_grad()
            error.backward()
            optimiser.step()
            total += error.item() * len(rows)
        yield total / len(train)


def best_epoch(head: nn.Module, run: Iterator[float], task: Task, count: int) -> Fitted:
    """The head as it was after whichever of `count` epochs of `run` ranked validation best."""

    def after_one_more(_: int) -> Fitted:
        next(run)
        return validated(deepcopy(head), task)

    return best_of(range(count), after_one_more)


def fit_logistic(
    columns: Tensor,
    labels: Tensor,
    freedom: Tensor,
    row_weights: Tensor | None = None,
    offset: Tensor | float = 0.0,
    zero_at: Tensor | None = None,
) -> nn.Linear:
    """The likeliest layer when each column's weight has a normal prior whose deviation is its `freedom`.

    With `zero_at` it has no bias of its own, and gives those rows nothing.
    """
    centre = columns.mean(dim=0) if zero_at is None else zero_at[0]
    standard = (columns - centre) * freedom
    if zero_at is not None:
        pinned = torch.linalg.qr(((zero_at[1:] - centre) * freedom).T).Q
        standard = standard - standard @ pinned @ pinned.T
    weights, bias = torch.zeros(len(freedom), requires_grad=True), torch.zeros(1, requires_grad=True)

    def loss() -> Tensor:
        logits = standard @ weights + bias + offset
        error = binary_cross_entropy_with_logits(logits, labels, row_weights, reduction="sum")
        return error + weights.square().sum() / 2

    minimise(loss, [weights, bias] if zero_at is None else [weights])
    layer = nn.Linear(len(freedom), 1).requires_grad_(False)
    layer.weight[0] = weights.detach() * freedom
    layer.bias[0] = bias.item() - centre @ layer.weight[0]
    return layer


@torch.enable_grad()
def minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=200, history_size=20, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        (total := loss()).backward()
        return total

    optimiser.step(step)


def block_freedom(columns: Tensor, widths: list[int], shares: list[float]) -> Tensor:
    """Lets each block of columns move the logit by a variance of its share, whatever its scale and width."""
    variances = [float(block.var(dim=0).sum()) for block in columns.split(widths, dim=1)]
    scales = [
        (share / variance) ** 0.5 if variance > 1e-9 else 0.0
        for share, variance in zip(shares, variances, strict=True)
    ]
    return torch.tensor(scales).repeat_interleave(torch.tensor(widths))
