"""Ridge logistic regression with an offset, which scikit-learn's lacks, on columns of unequal freedom."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


def logistic(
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
