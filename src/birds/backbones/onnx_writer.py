"""A translated graph as an ONNX file. The two have nearly the same operations."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from birds.backbones.quiet_openvino import ov

OPSET = 18


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name


def to_onnx(source: ov.Model, output: str, metadata: Mapping[str, str]) -> bytes:
    """A model from `pixels`, a float32 batch of any length, to the output of this name."""
    graph = _Graph()
    names = {source.input().node.name: "pixels"}
    for node in source.get_ordered_ops():
        if node.get_type_name() not in ("Parameter", "Constant"):
            inputs = [_name_of(graph, names, value.node) for value in node.input_values()]
            names[node.name] = _RULES[node.get_type_name()](graph, node, *inputs)
    graph.nodes[-1].output[0] = output
    # Rules that rewrite a constant leave its first form unused.
    used = {name for node in graph.nodes for name in node.input}
    constants = [constant for constant in graph.constants if constant.name in used]
    ends = [_batch("pixels", source.input())], [_batch(output, source.output())]
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "classifier", *ends, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="birds",
    )
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def _name_of(graph: _Graph, names: dict[str, str], node: ov.Node) -> str:
    return names.get(node.name) or graph.constant(node.data, node.data.dtype)


def _batch(name: str, port: ov.Output) -> onnx.ValueInfoProto:
    shape = ["batch", *list(port.shape)[1:]]
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _data(node: ov.Node, index: int) -> Any:
    return node.input_value(index).node.data


def _same(kind: str, graph: _Graph, node: ov.Node, *inputs: str) -> str:
    return graph.add(kind, *inputs)


def _along_axis(kind: str, graph: _Graph, node: ov.Node, *inputs: str) -> str:
    return graph.add(kind, *inputs, axis=node.get_attributes()["axis"])


def _convolution(graph: _Graph, node: ov.Node, x: str, filters: str) -> str:
    settings, kernel, groups = node.get_attributes(), _data(node, 1), 1
    if kernel.ndim == 5:
        groups, filters = len(kernel), graph.constant(kernel.reshape(-1, *kernel.shape[2:]))
    geometry = {name: settings[name] for name in ("strides", "dilations")}
    pads = [*settings["pads_begin"], *settings["pads_end"]]
    return graph.add("Conv", x, filters, group=groups, pads=pads, **geometry)


def _pool(kind: str, graph: _Graph, node: ov.Node, x: str) -> str:
    settings = node.get_attributes()
    return graph.add(kind, x, kernel_shape=settings["kernel"], strides=settings["strides"])


def _attention(graph: _Graph, node: ov.Node, query: str, key: str, value: str) -> str:
    query = graph.add("Mul", query, graph.constant(node.input_value(0).shape[3] ** -0.5))
    scores = graph.add("MatMul", query, graph.add("Transpose", key, perm=(0, 1, 3, 2)))
    return graph.add("MatMul", graph.add("Softmax", scores, axis=-1), value)


def _gelu(graph: _Graph, node: ov.Node, x: str) -> str:
    curve = graph.add("Erf", graph.add("Div", x, graph.constant(2**0.5)))
    gated = graph.add("Mul", x, graph.add("Add", curve, graph.constant(1)))
    return graph.add("Mul", gated, graph.constant(0.5))


def _layer_norm(graph: _Graph, node: ov.Node, x: str, axes: str) -> str:
    ones = graph.constant(np.ones(list(node.shape)[-1]))
    return graph.add("LayerNormalization", x, ones, epsilon=node.get_attributes()["eps"])


def _pad(graph: _Graph, node: ov.Node, x: str, *_: str) -> str:
    return graph.add("Pad", x, graph.constant([*_data(node, 1), *_data(node, 2)], np.int64))


def _resize(graph: _Graph, node: ov.Node, x: str, size: str, axes: str) -> str:
    sizes = graph.add("Concat", graph.add("Shape", x, end=2), size, axis=0)
    return graph.add("Resize", x, "", "", sizes, mode="linear")


_RULES: dict[str, Callable[..., str]] = {
    "Add": partial(_same, "Add"),
    "AvgPool": partial(_pool, "AveragePool"),
    "Concat": partial(_along_axis, "Concat"),
    "Convert": lambda graph, node, x: x,
    "Convolution": _convolution,
    "Gelu": _gelu,
    "GroupConvolution": _convolution,
    "Interpolate": _resize,
    "MatMul": lambda graph, node, x, _: graph.add("MatMul", x, graph.constant(_data(node, 1).T)),
    "MaxPool": partial(_pool, "MaxPool"),
    "Multiply": partial(_same, "Mul"),
    "MVN": _layer_norm,
    "Pad": _pad,
    "ReduceMean": lambda graph, node, x, axes: graph.add(
        "ReduceMean", x, axes, keepdims=node.get_attributes()["keep_dims"]
    ),
    "Relu": partial(_same, "Relu"),
    "Reshape": partial(_same, "Reshape"),
    "Result": partial(_same, "Identity"),
    "ScaledDotProductAttention": _attention,
    "Sigmoid": partial(_same, "Sigmoid"),
    "Slice": lambda graph, node, x, start, stop, _, axis: graph.add("Slice", x, start, stop, axis),
    "Softmax": partial(_along_axis, "Softmax"),
    "Swish": lambda graph, node, x, *_: graph.add("Mul", x, graph.add("Sigmoid", x)),
    "Transpose": lambda graph, node, x, _: graph.add("Transpose", x, perm=_data(node, 1).tolist()),
}
