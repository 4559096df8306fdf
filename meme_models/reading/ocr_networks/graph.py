"""Load one of RapidOCR's ONNX files as a shorter graph, which takes 8-bit pixels as OpenCV lays them out."""

from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto
from onnx.helper import make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array, to_array

# The operators that ONNX Runtime adds to the standard's.
CONTRIB = "com.microsoft"
_GELU = ("Div", "Erf", "Add", "Mul", "Mul")
_LAYER_NORM = ("ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add")


def load_graph(file: str) -> ModelProto:
    """Load a network whose input is `pixels`, with each biased convolution, GELU and layer norm as a node."""
    model = onnx.load_from_string((files("rapidocr") / "models" / file).read_bytes())
    model.opset_import.append(make_opsetid(CONTRIB, 1))
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def biased(nodes: Sequence[NodeProto]) -> Sequence[NodeProto]:
        convolution, add = nodes
        if bias := constants.get(add.input[1]):
            bias.dims[:] = bias.dims[1:2]
            convolution.input.append(bias.name)
            convolution.output[:] = add.output
            return [convolution]
        return nodes

    def gelu(nodes: Sequence[NodeProto]) -> list[NodeProto]:
        return [make_node("Gelu", nodes[0].input[:1], nodes[-1].output, domain=CONTRIB)]

    def layer_norm(nodes: Sequence[NodeProto]) -> list[NodeProto]:
        inputs = nodes[0].input[0], nodes[7].input[1], nodes[8].input[1]
        epsilon = to_array(constants[nodes[4].input[1]]).item()
        return [make_node("LayerNormalization", inputs, nodes[-1].output, epsilon=epsilon)]

    _set_nodes(graph, [*_take_pixels(graph), *_without_identities(graph)])
    rewrite(graph, ("Conv", "Add"), biased)
    rewrite(graph, _GELU, gelu)
    rewrite(graph, _LAYER_NORM, layer_norm)
    return model


def rewrite(
    graph: GraphProto, pattern: tuple[str, ...], replace: Callable[[Sequence[NodeProto]], Sequence[NodeProto]]
) -> None:
    """Replace each run of nodes whose operators are those of `pattern`."""
    nodes, rewritten, at = list(graph.node), list[NodeProto](), 0
    operators = tuple(node.op_type for node in nodes)
    while at < len(nodes):
        matches = operators[at : at + len(pattern)] == pattern
        rewritten += replace(nodes[at : at + len(pattern)]) if matches else [nodes[at]]
        at += len(pattern) if matches else 1
    _set_nodes(graph, rewritten)


def add_constant(graph: GraphProto, values: np.ndarray) -> str:
    """Add a constant to a graph, and give its name."""
    graph.initializer.append(from_array(values, name := f"constant {len(graph.initializer)}"))
    return name


def _take_pixels(graph: GraphProto) -> list[NodeProto]:
    """Make the graph's input N x H x W x 3 bytes, and give the nodes that scale those to its old input."""
    scaled = graph.input.pop().name
    graph.input.append(make_tensor_value_info("pixels", TensorProto.UINT8, [None, None, None, 3]))
    half = add_constant(graph, np.array(127.5, np.float32))
    return [
        make_node("Transpose", ["pixels"], ["planes"], perm=[0, 3, 1, 2]),
        make_node("Cast", ["planes"], ["levels"], to=TensorProto.FLOAT),
        make_node("Sub", ["levels", half], ["centred"]),
        make_node("Div", ["centred", half], [scaled]),
    ]


def _without_identities(graph: GraphProto) -> Iterator[NodeProto]:
    """Yield the nodes that compute something, each joined to the true sources of its inputs."""
    sources: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]
        if node.op_type == "Identity":
            sources[node.output[0]] = node.input[0]
        else:
            yield node
    graph.output[0].name = sources.get(graph.output[0].name, graph.output[0].name)


def _set_nodes(graph: GraphProto, nodes: Sequence[NodeProto]) -> None:
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)
