"""Run an OCR network's graph in torch, on images of many sizes at once, with the result of each alone.

Padding would leak into an image through convolutions, pooling and attention, so those are masked.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from onnx import GraphProto
from onnx.helper import get_attribute_value
from onnx.numpy_helper import to_array
from torch import Tensor, nn
from torch.nn import functional

_PIXELS_PER_BATCH = 2**21
_COUNT_STEP = 8

# By ONNX's names. Each takes a node's inputs, and its attributes by name.
_UNMASKED: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Div": torch.div,
    "MatMul": torch.matmul,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Gelu": functional.gelu,
    "HardSigmoid": lambda x, alpha, beta: (alpha * x + beta).clamp_(0, 1),
    "AveragePool": lambda x, kernel_shape, strides, **_: functional.avg_pool2d(x, kernel_shape, strides),
    "ConvTranspose": lambda x, weight, strides, **_: functional.conv_transpose2d(x, weight, stride=strides),
    "Resize": lambda x, _roi, scales, **_: functional.interpolate(x, scale_factor=scales[2:].tolist()),
    "BatchNormalization": lambda x, scale, bias, mean, variance, epsilon, **_: functional.batch_norm(
        x, mean, variance, scale, bias, eps=epsilon
    ),
    "LayerNormalization": lambda x, scale, bias, epsilon: functional.layer_norm(
        x, scale.shape, scale, bias, epsilon
    ),
    "Transpose": lambda x, perm: x.permute(perm),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Squeeze": lambda x, axes: x.squeeze(axes),
    "Unsqueeze": lambda x, axes: x.unsqueeze(*axes),
    "Shape": lambda x: torch.tensor(x.shape),
    "Reshape": lambda x, shape: x.reshape([size or x.shape[at] for at, size in enumerate(shape.tolist())]),
    "Slice": lambda x, start, end, axis, *_: x.narrow(int(axis), int(start), int(end - start)),
}


class PaddedNetwork(nn.Module):
    """A graph of `load_graph` as a torch module."""

    def __init__(self, graph: GraphProto) -> None:
        super().__init__()
        self._nodes = [
            (node, {one.name: get_attribute_value(one) for one in node.attribute}) for node in graph.node
        ]
        self._last_uses = {name: node.output[0] for node in graph.node for name in node.input}
        constants = {tensor.name: torch.tensor(to_array(tensor)) for tensor in graph.initializer}
        scales = {node.input[2] for node in graph.node if node.op_type == "Resize"}
        self._weight_names = [key for key in constants.keys() - scales if constants[key].is_floating_point()]
        self.weights = nn.ParameterList(map(constants.pop, self._weight_names)).requires_grad_(False)
        # These stay on the CPU, where reading them does not wait for the GPU.
        self._shapes = constants
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor, sizes: Tensor) -> Tensor:
        """Give the probabilities, in fp32, for a batch of `padded_batches`."""
        like = self.weights[0]
        padding = _Padding(sizes.to(like.device), pixels.shape[1], pixels.shape[2])
        operators: dict[str, Callable[..., Tensor]] = _UNMASKED | {
            "Cast": lambda x, **_: x.to(like.dtype),
            "Conv": padding.convolve,
            "MaxPool": padding.max_pool,
            "GlobalAveragePool": padding.mean,
            "ReduceMean": padding.mean,
            "Softmax": padding.softmax,
        }
        values = self._shapes | dict(zip(self._weight_names, self.weights, strict=True))
        values["pixels"] = pixels.to(like.device)
        *hidden, (last, _) = self._nodes
        for node, attributes in hidden:
            output = node.output[0]
            values[output] = operators[node.op_type](*(values[name] for name in node.input), **attributes)
            for name in node.input:
                if self._last_uses[name] == output:
                    values.pop(name, None)
        logits = values[last.input[0]].float()
        return logits.sigmoid() if last.op_type == "Sigmoid" else logits.softmax(dim=-1)


class _Padding:
    """The operators that must not see the padding of one batch, whose images have these `sizes`."""

    def __init__(self, sizes: Tensor, height: int, width: int) -> None:
        self._sizes, self._height, self._width = sizes, height, width
        self._padded_per_pixel = (height * width / sizes.prod(dim=1))[:, None, None, None]
        self._masks: dict[tuple[int, int], Tensor] = {}

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, **layer: Any) -> Tensor:
        if max(weight.shape[2:]) > 1:
            x = self._zeroed(x)
        if layer.get("auto_pad") == b"SAME_UPPER":
            x = functional.pad(x, (0, 1, 0, 1))
        margins = layer.get("pads", (0, 0))[:2]
        return functional.conv2d(x, weight, bias, layer["strides"], margins, groups=layer["group"])

    def max_pool(self, x: Tensor, **_: Any) -> Tensor:
        """Pool 2 by 2, keeping the size. Zero is the least value, since this follows a ReLU."""
        return functional.max_pool2d(functional.pad(self._zeroed(x), (0, 1, 0, 1)), 2, 1)

    def mean(self, x: Tensor, **_: Any) -> Tensor:
        return (self._zeroed(x).mean(dim=(2, 3), keepdim=True) * self._padded_per_pixel).to(x.dtype)

    def softmax(self, x: Tensor, **_: Any) -> Tensor:
        return x.masked_fill(self._mask(1, x.shape[-1]), -torch.inf).softmax(dim=-1)

    def _zeroed(self, x: Tensor) -> Tensor:
        return torch.where(self._mask(x.shape[2], x.shape[3]), 0, x)

    def _mask(self, height: int, width: int) -> Tensor:
        """Mark the padding of a layer that has this height and width."""
        if (height, width) not in self._masks:
            rows, columns = (torch.arange(side, device=self._sizes.device) for side in (height, width))
            is_below = rows * self._height >= self._sizes[:, :1] * height
            is_right = columns * self._width >= self._sizes[:, 1:] * width
            self._masks[height, width] = is_below[:, None, :, None] | is_right[:, None, None, :]
        return self._masks[height, width]


def padded_batches(
    images: Sequence[np.ndarray], grid: tuple[int, int]
) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Yield batches of similar images: their indices, their padded pixels, and their own heights and widths.

    Sides and counts are rounded up, because cuDNN makes a new plan for each shape that it meets.
    """
    canvases = [-(-np.array(image.shape[:2]) // grid) * grid for image in images]
    left = sorted(range(len(images)), key=lambda at: images[at].size)
    while left:
        indices = [left.pop()]
        canvas = canvases[indices[0]]
        while (
            left and (len(indices) + 1) * np.maximum(canvas, canvases[left[-1]]).prod() <= _PIXELS_PER_BATCH
        ):
            indices.append(left.pop())
            canvas = np.maximum(canvas, canvases[indices[-1]])
        count = min(1 << (len(indices) - 1).bit_length(), -(-len(indices) // _COUNT_STEP) * _COUNT_STEP)
        pixels, sizes = np.zeros((count, *canvas, 3), np.uint8), np.tile(canvas, (count, 1))
        for row, at in enumerate(indices):
            height, width = sizes[row] = images[at].shape[:2]
            pixels[row, :height, :width] = images[at]
        yield indices, torch.from_numpy(pixels), torch.from_numpy(sizes)
