"""A linear layer in 8-bit integers, as torch exports it to ONNX Runtime.

A transformer has a few channels far larger than the rest, and plain rounding would keep only those. So inputs
and weights are both turned by a Hadamard matrix, which spreads each channel over its neighbours and leaves
the product as it was (QuaRot, Ashkboos et al. 2024). Each token is rounded on a scale of its own.
"""

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

_BLOCK = 32
_TURN = torch.tensor(hadamard(_BLOCK) / _BLOCK**0.5).float()


def _turned(rows: Tensor) -> Tensor:
    return (rows.reshape(-1, _BLOCK) @ _TURN).reshape(-1, rows.shape[-1])


class Int8Linear(nn.Module):
    """Only an input's difference from the median of the `typical` ones is rounded.

    `even_out` also scales the channels, as in SmoothQuant (Xiao et al. 2023). That would harm SigLIP.
    """

    def __init__(self, layer: nn.Linear, typical: Tensor, even_out: bool) -> None:
        super().__init__()
        self.even_out = even_out
        usual = typical.median(dim=0).values
        sizes = nn.functional.normalize(typical - usual).norm(dim=0) / layer.weight.norm(dim=0)
        spread = sizes.clamp(min=sizes.median() / 10).sqrt() if even_out else torch.ones_like(sizes)
        weight = _turned(layer.weight * spread)
        # AVX2 adds neighbouring products in 16 bits, so it is each pair of weights that must fit in 127.
        pairs = weight.unflatten(1, (-1, 2))
        step = torch.maximum(pairs.clamp(min=0).sum(2), -pairs.clamp(max=0).sum(2)).amax(1) / 127
        self.weight: Tensor = nn.Buffer((weight / step[:, None]).round().to(torch.int8).T.contiguous())
        self.step: Tensor = nn.Buffer(step / 127)
        self.usual: Tensor = nn.Buffer(usual)
        self.spread: Tensor = nn.Buffer(spread)
        self.bias: Tensor = nn.Buffer(layer(usual))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = _turned((inputs - self.usual) / self.spread if self.even_out else inputs - self.usual)
        largest = rows.abs().amax(1, keepdim=True) + 1e-9
        one, middle = torch.tensor(1.0), torch.tensor(128, dtype=torch.uint8)
        rounded = torch.onnx.ops.symbolic(
            "QuantizeLinear",
            (rows / largest, torch.tensor(1 / 127), middle),
            dtype=torch.uint8,
            shape=rows.shape,
        )
        product = torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (rounded, self.weight, one, self.step, middle),
            dtype=torch.float32,
            shape=(rows.shape[0], len(self.step)),
            version=1,
        )
        return (product * largest).reshape(*inputs.shape[:-1], -1) + self.bias
