"""Plain stacks of convolutions: VGG16 and the small networks that are trained from scratch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from birds.backbones.kit import Kit, Tensor


def vgg16(kit: Kit, x: Tensor, *, flatten: bool) -> Tensor:
    position = 0  # The checkpoint numbers convolutions, ReLUs and pools in one sequence.
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            x = kit.activate(kit.conv(x, f"features.{position}", width, 3, bias=True))
            position += 2
        x = kit.layers.MaxPooling2D()(x)
        position += 1
    x = kit.feature_map(x)
    return kit.layers.Flatten()(x) if flatten else kit.average(x)


def small_cnn(
    kit: Kit,
    x: Tensor,
    *,
    widths: Sequence[int],
    batch_norm: bool = False,
    dropout: float = 0,
    pool_last: bool = True,
    flatten: bool = True,
) -> Tensor:
    """A convolution and a pool for each width. Dropout follows each pool, or the average."""
    for number, width in enumerate(widths, 1):
        x = kit.conv(x, f"conv{number}", width, 3, bias=not batch_norm)
        x = kit.activate(kit.batch_norm(x, f"norm{number}") if batch_norm else x)
        if pool_last or number < len(widths):
            x = kit.layers.MaxPooling2D()(x)
        if dropout and flatten:
            x = kit.layers.Dropout(dropout)(x)
    x = kit.feature_map(x)
    return kit.layers.Flatten()(x) if flatten else kit.layers.Dropout(dropout)(kit.average(x))
