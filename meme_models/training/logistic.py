"""Ridge logistic regression with an offset, which scikit-learn's lacks, on columns of unequal freedom."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


def logistic(
    columns: Tensor,
    labels: Tensor,
    freedom: Tensor,
    row_weights: Tensor | None = None,
    offset: Tensor | float = 0.0,
) -> nn.Linear:
    """The likeliest layer when each column's weight has a normal prior whose deviation is its `freedom`."""
    centre = columns.mean(dim=0)
    standard = (columns - centre) * freedom
    weights, bias = torch.zeros(len(freedom), requires_grad=True), torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weights, bias], max_iter=200, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = standard @ weights + bias + offset
        error = binary_cross_entropy_with_logits(logits, labels, row_weights, reduction="sum")
        (total := error + weights.square().sum() / 2).backward()
        return total

    optimiser.step(loss)
    layer = nn.Linear(len(freedom), 1).requires_grad_(False)
    layer.weight[0] = weights.detach() * freedom
    layer.bias[0] = bias.item() - centre @ layer.weight[0]
    return layer


def block_freedom(columns: Tensor, widths: list[int], shares: list[float]) -> Tensor:
    """Lets each block of columns move the logit by a variance of its share, whatever its scale and width."""
    variances = [float(block.var(dim=0).sum()) for block in columns.split(widths, dim=1)]
    scales = [
        (share / variance) ** 0.5 if variance > 1e-9 else 0.0
        for share, variance in zip(shares, variances, strict=True)
    ]
    return torch.tensor(scales).repeat_interleave(torch.tensor(widths))
