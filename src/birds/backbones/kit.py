"""Stock Keras layers that take their weights from a PyTorch-style checkpoint as they are built.

A layer's `key` is its prefix in the checkpoint, so an architecture and its loader are one text.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birds.backbones.framework import keras
from birds.backbones.registry import FEATURE_MAP
from birds.backbones.weights import Checkpoint

Tensor = Any  # A symbolic Keras tensor.
Weights = Sequence[NDArray[np.float32]]


class Kit:
    """Without a checkpoint only `conv` and `batch_norm` have weights, and they are fresh."""

    layers = keras.layers

    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self._checkpoint = checkpoint
        # Drawing random numbers only to overwrite them would take most of the time to build.
        self._initializer = "zeros" if checkpoint else "he_normal"

    def read(self, name: str, *shape: int) -> NDArray[np.float32]:
        assert self._checkpoint
        return self._checkpoint.read(name, *shape)

    def loaded(self, layer: Any, weights: Weights, *inputs: Tensor, **others: Tensor) -> Tensor:
        """Apply a layer, and give it these weights."""
        output = layer(*inputs, **others)
        if weights:
            layer.set_weights(weights)
        return output

    def standardise(self, x: Tensor, mean: Sequence[float], spread: Sequence[float]) -> Tensor:
        """From 0-255 to what the network was trained on. `mean` and `spread` are out of 1."""
        scale = [1 / (255 * value) for value in spread]
        offset = [-centre / value for centre, value in zip(mean, spread, strict=True)]
        return self.layers.Rescaling(scale, offset, name="standardise")(x)

    def conv(
        self,
        x: Tensor,
        key: str,
        filters: int | None,
        kernel: int = 1,
        stride: int = 1,
        *,
        bias: bool = False,
        torch_padding: bool = True,
    ) -> Tensor:
        """A convolution, or with `filters` None a depthwise one."""
        channels, padding = x.shape[-1], "same"
        # With a stride, TensorFlow pads more after than before; PyTorch pads evenly.
        if torch_padding and stride > 1 and kernel > 1:
            x, padding = self.layers.ZeroPadding2D(kernel // 2)(x), "valid"
        options = {"strides": stride, "padding": padding, "use_bias": bias, "name": _name(key)}
        if filters:
            layer = self.layers.Conv2D(
                filters, kernel, kernel_initializer=self._initializer, **options
            )
            shape, order = (filters, channels), (2, 3, 1, 0)
        else:
            layer = self.layers.DepthwiseConv2D(
                kernel, depthwise_initializer=self._initializer, **options
            )
            shape, order = (channels, 1), (2, 3, 0, 1)
        if not self._checkpoint:
            return layer(x)
        weights = [self.read(f"{key}.weight", *shape, kernel, kernel).transpose(order)]
        biases = [self.read(f"{key}.bias", shape[0])] if bias else []
        return self.loaded(layer, weights + biases, x)

    def batch_norm(self, x: Tensor, key: str, epsilon: float = 1e-5) -> Tensor:
        layer = self.layers.BatchNormalization(epsilon=epsilon, momentum=0.9, name=_name(key))
        parts = ("weight", "bias", "running_mean", "running_var") if self._checkpoint else ()
        return self.loaded(layer, [self.read(f"{key}.{part}", x.shape[-1]) for part in parts], x)

    def layer_norm(self, x: Tensor, key: str, epsilon: float) -> Tensor:
        layer = self.layers.LayerNormalization(epsilon=epsilon, name=_name(key))
        weights = [self.read(f"{key}.{part}", x.shape[-1]) for part in ("weight", "bias")]
        return self.loaded(layer, weights, x)

    def dense(
        self, x: Tensor, key: str, units: int, activation: str | None = None, gain: Any = 1
    ) -> Tensor:
        """`gain` scales each output, and is folded into the weights."""
        layer = self.layers.Dense(units, activation, kernel_initializer="zeros", name=_name(key))
        return self.loaded(
            layer, [part * gain for part in self._linear(key, x.shape[-1], units)], x
        )

    def attention(
        self, inputs: Sequence[Tensor], key: str, parts: Sequence[str], heads: int, gain: Any = 1
    ) -> Tensor:
        """`inputs` are query, key and value; `parts` name their projections and the output's."""
        width = inputs[0].shape[-1]
        *projections, output = (self._linear(f"{key}.{part}", width, width) for part in parts)
        weights = []
        for kernel, bias in projections:
            weights += [kernel.reshape(width, heads, -1), bias.reshape(heads, -1)]
        weights += [(output[0] * gain).reshape(heads, -1, width), output[1] * gain]
        layer = self.layers.MultiHeadAttention(
            heads, width // heads, kernel_initializer="zeros", name=_name(key)
        )
        return self.loaded(layer, weights, query=inputs[0], key=inputs[1], value=inputs[2])

    def activate(self, x: Tensor, function: str = "relu") -> Tensor:
        return self.layers.Activation(function)(x)

    def add(self, *terms: Tensor) -> Tensor:
        return self.layers.Add()(list(terms))

    def feature_map(self, x: Tensor) -> Tensor:
        """Mark the map that Grad-CAM explains."""
        return self.layers.Identity(name=FEATURE_MAP)(x)

    def average(self, x: Tensor) -> Tensor:
        return self.layers.GlobalAveragePooling2D()(x)

    def _linear(self, key: str, inputs: int, units: int) -> Weights:
        return self.read(f"{key}.weight", units, inputs).T, self.read(f"{key}.bias", units)


def _name(key: str) -> str:
    return key.replace(".", "_")  # PyTorch, as a back end, allows no dots in names.
