"""Tools for fitting a head: cross-validation, a training loop, and ridge logistic regression."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from meme_models.datasets.features import Features
from meme_models.evaluation.metrics import auroc

FOLDS = 5

Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Task:
    """The features that a head is fitted and validated on. Duplicate rows of `train` share a `groups` id.

    `scored` marks the rows of `train` whose out-of-fold logits count as held out. None stands for all.
    """

    train: Features
    validation: Features
    groups: np.ndarray
    seed: int = 0
    scored: np.ndarray | None = None


@dataclass(frozen=True)
class Fitted:
    """A fitted head, with held-out `logits` and their `labels`."""

    head: nn.Module
    logits: np.ndarray
    labels: np.ndarray


@torch.no_grad()
def predict_logits(head: nn.Module, memes: Features) -> np.ndarray:
    """Run the head in eval mode on the features."""
    return head.eval()(memes.picture, memes.text).double().numpy()


def _validated(head: nn.Module, task: Task) -> Fitted:
    """Pair the head with its logits on the validation split."""
    return Fitted(head, predict_logits(head, task.validation), task.validation.labels.numpy())


def cross_validated(fit: Callable[[Features], nn.Module], task: Task) -> Fitted:
    """Fit a head on the train split, and collect held-out logits from validation and from five folds.

    Validation alone has too few memes to place a threshold. The folds are skipped if a class is too small.
    """
    full, labels = _validated(fit(task.train), task), task.train.labels.numpy()
    scored = np.full(len(labels), True) if task.scored is None else task.scored
    if not scored.any() or min(len(set(task.groups[labels == label])) for label in (0, 1)) < FOLDS:
        return full
    logits = np.empty(len(labels))
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=task.seed)
    for fit_rows, held_rows in folds.split(labels, labels, task.groups):
        logits[held_rows] = predict_logits(fit(task.train[fit_rows]), task.train[held_rows])
    logits, labels = logits[scored], labels[scored]
    return Fitted(full.head, np.concatenate([logits, full.logits]), np.concatenate([labels, full.labels]))


def best_of(fits: Iterable[Fitted]) -> Fitted:
    """Return the fit with the best held-out AUROC. The first wins a tie."""
    return max(fits, key=lambda fitted: auroc(fitted.labels, fitted.logits))


def epochs(
    head: nn.Module,
    optimiser: torch.optim.Optimizer,
    train: Features,
    batch_size: int,
    loss: Loss = binary_cross_entropy_with_logits,
) -> Iterator[float]:
    """Train the head for one epoch at each iteration, without end, and yield that epoch's mean loss."""
    while True:
        head.train()
        total = 0.0
        for rows in torch.randperm(len(train)).split(batch_size):
            batch = train[rows]
            batch_loss = loss(head(batch.picture, batch.text), batch.labels)
            optimiser.zero_grad()
            batch_loss.backward()
            optimiser.step()
            total += batch_loss.item() * len(rows)
        yield total / len(train)


def best_epoch(head: nn.Module, run: Iterator[float], task: Task, count: int) -> Fitted:
    """Train for `count` epochs of `run`, and return the checkpoint with the best validation AUROC."""
    return best_of(_validated(deepcopy(head), task) for _ in islice(run, count))


def fit_logistic(
    columns: Tensor,
    labels: Tensor,
    scales: Tensor,
    row_weights: Tensor | None = None,
    offset: Tensor | float = 0.0,
    zero_at: Tensor | None = None,
) -> nn.Linear:
    """Fit a ridge logistic regression, in which `scales` is the standard deviation of each weight's prior.

    `offset` is added to each logit, which scikit-learn cannot do. With `zero_at`, the layer is constrained to
    give zero for those rows.
    """
    centre = columns.mean(dim=0) if zero_at is None else zero_at[0]
    scaled = (columns - centre) * scales
    if zero_at is not None:
        pinned = torch.linalg.qr(((zero_at[1:] - centre) * scales).T).Q
        scaled = scaled - scaled @ pinned @ pinned.T
    weights, bias = torch.zeros(len(scales), requires_grad=True), torch.zeros(1, requires_grad=True)

    def penalised_loss() -> Tensor:
        logits = scaled @ weights + bias + offset
        data_loss = binary_cross_entropy_with_logits(logits, labels, row_weights, reduction="sum")
        return data_loss + weights.square().sum() / 2

    minimise(penalised_loss, [weights, bias] if zero_at is None else [weights])
    layer = nn.Linear(len(scales), 1).requires_grad_(False)
    layer.weight[0] = weights.detach() * scales
    layer.bias[0] = bias.item() - centre @ layer.weight[0]
    return layer


@torch.enable_grad()
def minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    """Minimise the loss over the parameters in place, by L-BFGS."""
    optimiser = torch.optim.LBFGS(parameters, max_iter=200, history_size=20, line_search_fn="strong_wolfe")

    def loss_and_gradient() -> Tensor:
        optimiser.zero_grad()
        (total := loss()).backward()
        return total

    optimiser.step(loss_and_gradient)


def block_scales(columns: Tensor, widths: list[int], shares: list[float]) -> Tensor:
    """Compute a scale for each column, so that each block of columns has the total variance in `shares`."""
    variances = [float(block.sum()) for block in columns.var(dim=0).split(widths)]
    scales = [
        (share / variance) ** 0.5 if variance > 1e-9 else 0.0
        for share, variance in zip(shares, variances, strict=True)
    ]
    return torch.tensor(scales).repeat_interleave(torch.tensor(widths))
