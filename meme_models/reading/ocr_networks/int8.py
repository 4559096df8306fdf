"""Quantise the recogniser's pointwise layers and its output layer, which hold nearly all of its work.

Inputs are rounded on a scale that is found at each call, so it needs no calibration and no time to convert.
"""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto, NodeProto
from onnx.helper import make_node
from onnx.numpy_helper import to_array

from meme_models.reading.ocr_networks.graph import CONTRIB, add_constant, rewrite
from meme_models.runtime.onnx_session import int8_weights


def quantised(model: ModelProto) -> ModelProto:
    """Rewrite a model of `load_graph` in place, and give it."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def linear(source: str, weights: np.ndarray, bias: str, target: str, axes: int) -> list[NodeProto]:
        rounded, steps = int8_weights(weights)
        lost = add_constant(graph, weights.T - rounded * steps)
        mean, shift, offset = (f"{target} {step}" for step in ("mean", "shift", "offset"))
        inputs = source, add_constant(graph, rounded), add_constant(graph, steps), "", offset
        return [
            # Rounded weights shift the mean of the output, and putting it back halves the error.
            make_node("ReduceMean", [source], [mean], axes=range(axes), keepdims=0),
            make_node("MatMul", [mean, lost], [shift]),
            make_node("Add", [shift, bias], [offset]),
            make_node("DynamicQuantizeMatMul", inputs, [target], domain=CONTRIB),
        ]

    def pointwise(source: str, convolution: NodeProto, target: str) -> list[NodeProto]:
        _, weights, bias = convolution.input
        return linear(source, to_array(constants[weights])[:, :, 0, 0], bias, target, axes=3)

    def mixer(nodes: Sequence[NodeProto]) -> list[NodeProto]:
        widen, _, narrow = nodes
        rows, wide, active, mixed = (f"{narrow.output[0]} {step}" for step in range(4))
        return [
            make_node("Transpose", widen.input[:1], [rows], perm=[0, 2, 3, 1]),
            *pointwise(rows, widen, wide),
            make_node("Gelu", [wide], [active], domain=CONTRIB),
            *pointwise(active, narrow, mixed),
            make_node("Transpose", [mixed], narrow.output, perm=[0, 3, 1, 2]),
        ]

    def characters(nodes: Sequence[NodeProto]) -> list[NodeProto]:
        product, add, softmax = nodes
        weights = to_array(constants[product.input[1]]).T
        return [*linear(product.input[0], weights, add.input[1], add.output[0], axes=2), softmax]

    rewrite(graph, ("Conv", "Gelu", "Conv"), mixer)
    rewrite(graph, ("MatMul", "Add", "Softmax"), characters)
    return model
