"""Quantise a transformer's linear layers to 8-bit integers, and export it to ONNX Runtime.

A transformer has a few channels far larger than the rest, and plain rounding would keep only those. So inputs
and weights are both rotated by a Hadamard matrix, which spreads each channel over its neighbours and leaves
the product as it was (QuaRot, Ashkboos et al. 2024). Each token is rounded on a scale of its own.
"""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from meme_models.runtime.int8_cache import NETWORK, WEIGHTS
from meme_models.runtime.onnx_session import int8_weights

_BLOCK, _OUTLIERS = 32, 16
_ROTATION = torch.tensor(hadamard(_BLOCK) / _BLOCK**0.5).float()


def _rotate(rows: Tensor) -> Tensor:
    """Multiply each block of channels by the Hadamard matrix."""
    return (rows.reshape(-1, _BLOCK) @ _ROTATION).reshape(-1, rows.shape[-1])


class Int8Linear(nn.Module):
    """An int8 linear layer, which quantises an input's difference from the median of the `typical` ones.

    `smooth` also scales the channels, as in SmoothQuant (Xiao et al. 2023). That would harm SigLIP.
    """

    def __init__(self, layer: nn.Linear, typical: Tensor, smooth: bool) -> None:
        super().__init__()
        self.smooth = smooth
        usual = typical.median(dim=0).values
        sizes = nn.functional.normalize(typical - usual).norm(dim=0) / layer.weight.norm(dim=0)
        spread = sizes.clamp(min=sizes.median() / 10).sqrt() if smooth else torch.ones_like(sizes)
        weight = _rotate(layer.weight * spread)
        rounded, steps = int8_weights(weight.numpy())
        self.weight: Tensor = nn.Buffer(torch.from_numpy(rounded))
        self.step: Tensor = nn.Buffer(torch.from_numpy(steps) / 127)
        self.usual: Tensor = nn.Buffer(usual)
        self.spread: Tensor = nn.Buffer(spread)
        self.bias: Tensor = nn.Buffer(layer(usual))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = _rotate((inputs - self.usual) / self.spread if self.smooth else inputs - self.usual)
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


class Int8LinearWithOutliers(nn.Module):
    """An int8 linear layer that keeps its input's largest channels in fp32 (Dettmers et al. 2022)."""

    def __init__(self, layer: nn.Linear, typical: Tensor) -> None:
        super().__init__()
        outliers = typical.abs().amax(dim=0).topk(_OUTLIERS).indices
        self.outliers: Tensor = nn.Buffer(outliers)
        self.weight: Tensor = nn.Buffer(layer.weight[:, outliers].T.contiguous())
        self.others: Tensor = nn.Buffer(torch.ones(layer.in_features).index_fill(0, outliers, 0))
        self.rounded = Int8Linear(layer, typical * self.others, smooth=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.rounded(inputs * self.others) + inputs.index_select(-1, self.outliers) @ self.weight


def record_layer_inputs(
    encoder: nn.Module, run: Callable[[], object]
) -> dict[str, tuple[nn.Linear, list[Tensor]]]:
    """Call `run`, and give each linear layer of the transformer's blocks with the inputs that it got."""
    layers: dict[str, tuple[nn.Linear, list[Tensor]]] = {}
    with ExitStack() as hooks:
        for name, layer in encoder.named_modules():
            if isinstance(layer, nn.Linear) and ".encoder.layer" in name:
                layers[name] = layer, []
                hooks.enter_context(layer.register_forward_pre_hook(partial(_record_input, layers[name][1])))
        run()
    return layers


def _record_input(seen: list[Tensor], _: nn.Module, given: tuple[Tensor]) -> None:
    seen.append(given[0].flatten(0, -2))


def export_to_onnx(network: nn.Module, inputs: dict[str, Tensor], shapes: tuple | None, folder: Path) -> None:
    """Write the network for ONNX Runtime, with constants folded in ways that hold on any processor."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / NETWORK)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", WEIGHTS)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, NETWORK)
        examples = tuple(inputs.values())
        torch.onnx.export(
            network.eval(), examples, draft, input_names=[*inputs], dynamic_shapes=shapes,
            dynamo=True, external_data=True, optimize=False, verbose=False,
        )  # fmt: skip
        onnxruntime.InferenceSession(draft, options, providers=["CPUExecutionProvider"])
