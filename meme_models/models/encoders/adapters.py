"""Low-rank adapters (LoRA, Hu et al. 2021): a fine-tune small enough to ship in the package."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

SCALE = 2.0


class Adapter(nn.Module):
    """A frozen linear layer plus a trained correction: `W x + SCALE * up(down(x))`."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.frozen(inputs) + (SCALE * (inputs @ self.down.T)) @ self.up.T


def attach(layers: nn.Module, rank: int) -> None:
    """Wrap each linear layer of these layers in a new adapter."""
    for name, module in list(layers.named_modules()):
        if isinstance(module, nn.Linear):
            layers.set_submodule(name, Adapter(module, rank))


def merge(network: nn.Module, trained: Mapping[str, Tensor]) -> None:
    """Fold trained adapters into a plain network's weights, so that scoring pays nothing for them."""
    for name, module in network.named_modules():
        if f"{name}.up" in trained and isinstance(module, nn.Linear):
            up, down = trained[f"{name}.up"].float(), trained[f"{name}.down"].float()
            if up.ndim != 2 or (len(up), *down.shape) != (
                module.out_features,
                up.shape[1],
                module.in_features,
            ):
                raise ValueError(f"the adapter of {name} has the wrong shape")
            module.weight.data += SCALE * up @ down
