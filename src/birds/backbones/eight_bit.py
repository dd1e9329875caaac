"""A graph's convolutions and dense layers in 8-bit integers.

The ranges come from drawn pictures, so a picture's features depend on no dataset.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from birds.backbones.quiet_openvino import ops, ov
from birds.backbones.runtime import Graph, ProcessorRunner
from birds.core.images import Pixels

Node = Any
Floats = NDArray[np.float32]

_PICTURES, _CHECKS = 24, 8
_LEAST_COSINE = 0.98
_EXACT_INPUTS = 5  # Rounding in the first block would do half of all the harm.
_SMOOTHING = 0.3  # How much of the channels' unevenness the weights take over.
_HEADROOM = 1.2
_LARGEST_WEIGHT = 127


def in_eight_bits(graph: Graph) -> Graph:
    """The quicker graph; or `graph` itself, if the features of the two would differ too much."""
    side = graph.model.input().shape[1]
    pictures = [_drawn(seed, side) for seed in range(_PICTURES + _CHECKS)]
    rounded = Graph(graph.model.clone(), graph.precision)
    sites = _layers_by_input(rounded.model)[_EXACT_INPUTS:]
    ranges = _ranges(rounded, [layers[0].input_value(0) for layers in sites], pictures[_CHECKS:])
    for layers, (low, high) in zip(sites, ranges, strict=True):
        _round(layers, low, high)
    exact, rough = (_outputs(one, pictures[:_CHECKS], 1)[0] for one in (graph, rounded))
    cosines = (exact * rough).sum(1) / np.sqrt((exact**2).sum(1) * (rough**2).sum(1) + 1e-12)
    return rounded if cosines.mean() >= _LEAST_COSINE else graph


def _layers_by_input(model: ov.Model) -> list[list[Node]]:
    """In the order in which they run. The channels of their weights are on the second axis."""
    layers = defaultdict(list)
    for node in model.get_ordered_ops():
        if node.get_type_name() in ("Convolution", "MatMul"):
            layers[node.input_value(0).get_node().get_name()].append(node)
    return list(layers.values())


def _outputs(graph: Graph, pictures: Sequence[Pixels], count: int) -> list[Floats]:
    results = ProcessorRunner.compile(graph).run(pictures, count)
    return [np.stack(output) for output in zip(*results, strict=True)]


def _ranges(
    graph: Graph, tensors: Sequence[Node], pictures: Sequence[Pixels]
) -> list[tuple[Floats, Floats]]:
    """The least and greatest value of each tensor's channels, shaped to broadcast over it."""
    ends = [
        end(tensor, ops.constant(np.array((2, 3) if len(tensor.shape) == 4 else (1,))), True)
        for tensor in tensors
        for end in (ops.reduce_min, ops.reduce_max)
    ]
    probe = Graph(ov.Model(ends, graph.model.get_parameters()).clone(), graph.precision)
    found = _outputs(probe, pictures, len(ends))
    return [
        (lows.min(axis=0, keepdims=True), highs.max(axis=0, keepdims=True))
        for lows, highs in zip(found[::2], found[1::2], strict=True)
    ]


def _round(layers: Sequence[Node], low: Floats, high: Floats) -> None:
    """Round the one input of these layers, and their weights."""
    tensor = layers[0].input_value(0)
    readers = list(tensor.get_target_inputs())
    kernels = [layer.input_value(1).get_node().get_data() for layer in layers]
    scale = np.ones_like(high)
    if len(readers) == len(layers):  # A shortcut that also reads the tensor needs it unscaled.
        scale = _channel_scale(np.maximum(-low, high), kernels)
        tensor = ops.multiply(tensor, _constant(1 / scale))
    ends = [_constant(end) for end in _grid((low / scale).min(), (high / scale).max())]
    rounded = ops.fake_quantize(tensor, *ends, *ends, 256)
    for reader in readers:
        reader.replace_source_output(rounded.output(0))
    for layer, kernel in zip(layers, kernels, strict=True):
        scaled = kernel * scale.reshape(-1, *[1] * (kernel.ndim - 2))
        step = _largest_per_output(scaled) / _LARGEST_WEIGHT
        whole = ops.convert(ops.constant(np.rint(scaled / step).astype(np.int8)), np.float32)
        layer.input(1).replace_source_output(ops.multiply(whole, _constant(step)).output(0))


def _channel_scale(reach: Floats, kernels: Sequence[Floats]) -> Floats:
    """A few channels reach far beyond the others, and would leave those only a few levels."""
    shares = [np.abs(kernel) / _largest_per_output(kernel) for kernel in kernels]
    use = np.max([share.max(axis=(0, *range(2, share.ndim))) for share in shares], axis=0)
    reach = np.maximum(reach, max(0.02 * reach.max(), 1e-6))
    return reach**_SMOOTHING / np.maximum(use.reshape(reach.shape), 0.02) ** (1 - _SMOOTHING)


def _largest_per_output(kernel: Floats) -> Floats:
    return np.abs(kernel).max(axis=tuple(range(1, kernel.ndim)), keepdims=True).clip(1e-9)


def _grid(low: float, high: float) -> tuple[float, float]:
    """The ends of 256 levels that cover the range, with one of them at zero."""
    low, high = min(low, 0) * _HEADROOM, max(high, 1e-6) * _HEADROOM
    step = (high - low) / 255
    low = round(low / step) * step
    return low, low + 255 * step


def _constant(values: Any) -> Node:
    return ops.constant(np.asarray(values, np.float32))


def _drawn(seed: int, side: int) -> Pixels:
    """Overlapping leaves of all sizes, which have a photo's statistics, on one of five grounds."""
    random = np.random.RandomState(seed)  # Unlike default_rng's, its stream is frozen.
    leaves = np.zeros((448, 448, 3), np.uint8)
    palette, saturation = random.uniform(0, 255, (5, 3)), random.uniform(0.2, 1)
    radii = 3 / random.uniform(1e-4, 1, random.choice((60, 400, 3000))) ** 0.5
    for radius in np.sort(radii * random.choice((1, 2, 4)))[::-1]:
        hue = palette[random.randint(len(palette))]
        colour = (hue.mean() + (hue - hue.mean()) * saturation) * random.uniform(0.4, 1.5)
        centre = random.randint(448, size=2).tolist()
        axes = int(radius), int(radius * random.uniform(0.1, 1))
        cv2.ellipse(leaves, centre, axes, random.uniform(0, 180), 0, 360, colour.tolist(), -1)

    def noise(cells: int) -> Any:
        values = 0.4 * random.randn(cells, cells, 3) + random.randn(cells, cells, 1)
        return cv2.resize(values, (side, side), interpolation=cv2.INTER_CUBIC)

    grain = sum(noise(2**octave) for octave in range(2, 9)) * random.choice((1, 4, 12))
    subject = cv2.resize(leaves, (side, side), interpolation=cv2.INTER_AREA) + grain
    grounds = (subject, cv2.GaussianBlur(subject, (0, 0), 5), 255, random.uniform(0, 255, 3), 0)
    whole = np.where(noise(4)[..., :1] > 0, subject, grounds[seed % len(grounds)])
    return whole.clip(0, 255).astype(np.uint8)
