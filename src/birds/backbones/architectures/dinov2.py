"""The DINOv2 vision transformer. Its features are the class token and the mean patch."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from birds.backbones.kit import Kit, Tensor

_PATCH = 14
_PUBLISHED_GRID = 37
_DEPTH = 12
_EPSILON = 1e-6
_PROJECTIONS = ("attention.query", "attention.key", "attention.value", "output.dense")


def dinov2(kit: Kit, x: Tensor, *, width: int) -> Tensor:
    grid = round(x.shape[1] / _PATCH)
    x = _embed(kit, x, grid, width)
    for block in range(_DEPTH):
        key = f"encoder.layer.{block}"
        gains = [kit.read(f"{key}.layer_scale{n}.lambda1", width) for n in (1, 2)]
        y = kit.layer_norm(x, f"{key}.norm1", _EPSILON)
        y = kit.attention([y] * 3, f"{key}.attention", _PROJECTIONS, width // 64, gains[0])
        x = kit.add(x, y)
        y = kit.layer_norm(x, f"{key}.norm2", _EPSILON)
        y = kit.dense(y, f"{key}.mlp.fc1", 4 * width, "gelu")
        x = kit.add(x, kit.dense(y, f"{key}.mlp.fc2", width, gain=gains[1]))
    x = kit.layer_norm(x, "layernorm", _EPSILON)
    token = kit.layers.Flatten()(kit.layers.Cropping1D((0, grid * grid))(x))
    patches = kit.layers.Reshape((grid, grid, width))(kit.layers.Cropping1D((1, 0))(x))
    return kit.layers.Concatenate()([token, kit.average(kit.feature_map(patches))])


def _embed(kit: Kit, x: Tensor, grid: int, width: int) -> Tensor:
    """Patches to tokens. The class token is an empty first patch, so one bias can hold it and
    every position, and no custom layer is needed."""
    if x.shape[1] != grid * _PATCH:
        x = kit.layers.Resizing(grid * _PATCH, grid * _PATCH)(x)
    x = kit.layers.Reshape((grid, _PATCH, grid, _PATCH * 3))(x)
    x = kit.layers.Reshape((grid * grid, _PATCH * _PATCH * 3))(kit.layers.Permute((1, 3, 2, 4))(x))
    x = kit.layers.ZeroPadding1D((1, 0))(x)
    key = "embeddings.patch_embeddings.projection"
    kernel = kit.read(f"{key}.weight", width, 3, _PATCH, _PATCH).transpose(2, 3, 1, 0)
    bias = _positions(kit, grid, width)
    bias[0] += kit.read("embeddings.cls_token", 1, 1, width)[0, 0]
    bias[1:] += kit.read(f"{key}.bias", width)
    layer = kit.layers.EinsumDense(
        "bnp,pw->bnw", bias.shape, bias_axes="nw", kernel_initializer="zeros", name="embeddings"
    )
    return kit.loaded(layer, [kernel.reshape(-1, width), bias], x)


def _positions(kit: Kit, grid: int, width: int) -> Tensor:
    import cv2
    import numpy as np

    table = kit.read("embeddings.position_embeddings", 1, _PUBLISHED_GRID**2 + 1, width)[0]
    planes = table[1:].T.reshape(width, _PUBLISHED_GRID, _PUBLISHED_GRID)
    # OpenCV's cubic filter is the one that PyTorch uses.
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.concatenate([table[:1], np.reshape(resized, (width, -1)).T])
