"""A Keras model as an OpenVINO graph for one picture, built layer by layer.

This takes a fraction of the time of a general converter, and gives a faster graph: maps stay
channels-first throughout, and attention is the one fused operation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from birds.backbones.framework import keras
from birds.backbones.quiet_openvino import ops, ov

Layer = Any
Node = Any


class UntranslatableError(Exception):
    """The model has a layer, or a setting of one, that only Keras can run."""


@dataclass(frozen=True)
class Value:
    """A tensor, and whether its channels have been moved from Keras's last axis to the second."""

    node: Node
    planar: bool = False

    @property
    def channels_first(self) -> Node:
        return self.node if self.planar else _transpose(self.node, (0, 3, 1, 2))

    @property
    def channels_last(self) -> Node:
        return _transpose(self.node, (0, 2, 3, 1)) if self.planar else self.node

    def map(self, function: Callable[[Node], Node]) -> "Value":
        return Value(function(self.node), self.planar)


def translate(model: keras.Model) -> ov.Model:
    """The graph from one uint8 picture to the model's outputs, as at inference."""
    pixels = ops.parameter([1, *model.inputs[0].shape[1:]], np.uint8)
    outputs = keras.tree.flatten(_apply(model, Value(ops.convert(pixels, np.float32))))
    return ov.Model([output.channels_last for output in outputs], [pixels])


def _apply(layer: Layer, *inputs: Any, training: Any = None, mask: Any = None, **more: Any) -> Any:
    if isinstance(layer, keras.Sequential):
        return reduce(lambda x, inner: _apply(inner, x), layer.layers, inputs[0])
    if isinstance(layer, keras.Function):
        return layer._run_through_graph(inputs, lambda inner: partial(_apply, inner))
    kind = type(layer).__name__
    _require(kind in _RULES, layer)
    return _RULES[kind](layer, *inputs, **more)


def _require(condition: object, layer: Layer) -> None:
    if not condition:
        raise UntranslatableError(f"{layer.name} ({type(layer).__name__})")


def _array(variable: Any) -> Any:
    return np.asarray(keras.ops.convert_to_numpy(variable), np.float32)


def _constant(values: Any) -> Node:
    return ops.constant(np.ascontiguousarray(values, np.float32))


def _integers(values: Any) -> Node:
    return ops.constant(np.array(values, np.int64))


def _transpose(node: Node, order: Sequence[int]) -> Node:
    return ops.transpose(node, _integers(order))


def _reshape(node: Node, shape: Sequence[int]) -> Node:
    return ops.reshape(node, _integers([0, *shape]), True)  # 0 keeps the batch as it is.


def _affine(x: Value, scale: Any, offset: Any) -> Value:
    """Scale and shift each channel. OpenVINO folds this into a convolution or product before it."""
    shape = (1, -1, 1, 1) if x.planar else None
    scale, offset = (_constant(np.reshape(v, shape) if shape else v) for v in (scale, offset))
    return x.map(lambda node: ops.add(ops.multiply(node, scale), offset))


_ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "linear": lambda node: node,
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "silu": ops.swish,
    "gelu": lambda node: ops.gelu(node, "erf"),
}


def _activate(layer: Layer, x: Value) -> Value:
    name = getattr(layer.activation, "__name__", "")
    if name == "softmax":
        return Value(ops.softmax(x.channels_last, -1))
    _require(name in _ACTIVATIONS, layer)
    return x.map(_ACTIVATIONS[name])


def _convolve(layer: Layer, x: Value) -> Value:
    _require(getattr(layer, "groups", 1) == 1, layer)
    padding = "same_upper" if layer.padding == "same" else "valid"
    geometry = (layer.strides, (0, 0), (0, 0), layer.dilation_rate, padding)
    kernel = _array(layer.kernel)
    if isinstance(layer, keras.layers.DepthwiseConv2D):
        filters = _constant(kernel.transpose(2, 3, 0, 1)[:, :, None])
        node = ops.group_convolution(x.channels_first, filters, *geometry)
    else:
        node = ops.convolution(x.channels_first, _constant(kernel.transpose(3, 2, 0, 1)), *geometry)
    if layer.use_bias:
        node = ops.add(node, _constant(_array(layer.bias).reshape(1, -1, 1, 1)))
    return _activate(layer, Value(node, planar=True))


def _project(node: Node, kernel: Any, bias: Any) -> Node:
    node = ops.matmul(node, _constant(kernel.T), False, True)
    return node if bias is None else ops.add(node, _constant(bias))


def _dense(layer: Layer, x: Value) -> Value:
    _require(getattr(layer, "equation", "") in ("", "bnp,pw->bnw"), layer)
    bias = None if layer.bias is None else _array(layer.bias)
    return _activate(layer, Value(_project(x.channels_last, _array(layer.kernel), bias)))


def _attend(layer: Layer, query: Value, value: Value, key: Value | None = None, **more: Any) -> Any:
    _require(layer.use_bias and not any(more.values()), layer)
    heads = []
    for x, dense in (
        (query, layer.query_dense),
        (key or value, layer.key_dense),
        (value, layer.value_dense),
    ):
        kernel, bias = _array(dense.kernel), _array(dense.bias)
        node = _project(x.channels_last, kernel.reshape(len(kernel), -1), bias.ravel())
        heads.append(_transpose(_reshape(node, (-1, *bias.shape)), (0, 2, 1, 3)))
    node = _transpose(ops.scaled_dot_product_attention(*heads), (0, 2, 1, 3))
    kernel = _array(layer.output_dense.kernel)
    kernel = kernel.reshape(-1, kernel.shape[-1])
    node = _reshape(node, (-1, len(kernel)))
    return Value(_project(node, kernel, _array(layer.output_dense.bias)))


def _gain_and_shift(layer: Layer) -> tuple[Any, Any]:
    _require(np.ravel(layer.axis).tolist() in ([-1], [len(layer.input.shape) - 1]), layer)
    return _array(layer.gamma) if layer.scale else 1, _array(layer.beta) if layer.center else 0


def _batch_norm(layer: Layer, x: Value) -> Value:
    gain, shift = _gain_and_shift(layer)
    scale = gain / np.sqrt(_array(layer.moving_variance) + layer.epsilon)
    return _affine(x, scale, shift - _array(layer.moving_mean) * scale)


def _layer_norm(layer: Layer, x: Value) -> Value:
    node = ops.mvn(x.channels_last, _integers([-1]), True, layer.epsilon, "inside_sqrt")
    return _affine(Value(node), *_gain_and_shift(layer))


def _pool(layer: Layer, x: Value) -> Value:
    window = (x.channels_first, layer.strides)
    _require(layer.padding == "valid", layer)
    if isinstance(layer, keras.layers.MaxPooling2D):
        node = ov.opset1.max_pool(*window, (0, 0), (0, 0), layer.pool_size)
    else:
        node = ops.avg_pool(*window, (0, 0), (0, 0), layer.pool_size, True)
    return Value(node, planar=True)


def _average(layer: Layer, x: Value) -> Value:
    node = ops.reduce_mean(x.node, _integers((2, 3) if x.planar else (1, 2)), layer.keepdims)
    return Value(node, x.planar and layer.keepdims)


def _pad(node: Node, before: Sequence[int], after: Sequence[int]) -> Node:
    return ops.pad(node, _integers(before), _integers(after), "constant")


def _pad_map(layer: Layer, x: Value) -> Value:
    before, after = zip((0, 0), (0, 0), *layer.padding, strict=True)
    return Value(_pad(x.channels_first, before, after), planar=True)


def _crop_sequence(layer: Layer, x: Value) -> Value:
    start, stop = layer.cropping[0], x.node.shape[1] - layer.cropping[1]
    return Value(ops.slice(x.node, *(_integers([value]) for value in (start, stop, 1, 1))))


def _resize(layer: Layer, x: Value) -> Value:
    plain = not (layer.crop_to_aspect_ratio or layer.pad_to_aspect_ratio or layer.antialias)
    _require(plain and layer.interpolation == "bilinear", layer)
    size, axes = _integers((layer.height, layer.width)), _integers((2, 3))
    return Value(ops.interpolate(x.channels_first, size, "linear_onnx", "sizes", axes=axes), True)


def _combine(operation: Callable[[Node, Node], Node], layer: Layer, xs: Sequence[Value]) -> Value:
    planar = any(x.planar for x in xs)
    return Value(reduce(operation, [x.channels_first if planar else x.node for x in xs]), planar)


def _concatenate(layer: Layer, xs: Sequence[Value]) -> Value:
    if layer.axis == -1 and all(x.planar for x in xs):
        return Value(ops.concat([x.node for x in xs], 1), planar=True)
    return Value(ops.concat([x.channels_last for x in xs], layer.axis))


_RULES: dict[str, Callable[..., Value]] = {
    "Activation": _activate,
    "Add": partial(_combine, ops.add),
    "AveragePooling2D": _pool,
    "BatchNormalization": _batch_norm,
    "Concatenate": _concatenate,
    "Conv2D": _convolve,
    "Cropping1D": _crop_sequence,
    "Dense": _dense,
    "DepthwiseConv2D": _convolve,
    "Dropout": lambda layer, x: x,
    "EinsumDense": _dense,
    "Flatten": lambda layer, x: Value(_reshape(x.channels_last, [-1])),
    "GlobalAveragePooling2D": _average,
    "Identity": lambda layer, x: x,
    "LayerNormalization": _layer_norm,
    "MaxPooling2D": _pool,
    "MultiHeadAttention": _attend,
    "Multiply": partial(_combine, ops.multiply),
    "Permute": lambda layer, x: Value(_transpose(x.channels_last, (0, *layer.dims))),
    "Rescaling": lambda layer, x: _affine(Value(x.channels_last), layer.scale, layer.offset),
    "Reshape": lambda layer, x: Value(_reshape(x.channels_last, layer.target_shape)),
    "Resizing": _resize,
    "Softmax": lambda layer, x: Value(ops.softmax(x.channels_last, layer.axis)),
    "ZeroPadding1D": lambda layer, x: Value(_pad(x.node, *[(0, n, 0) for n in layer.padding])),
    "ZeroPadding2D": _pad_map,
}
