"""Networks of depthwise convolutions, laid out as in timm's ports of the TensorFlow originals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from birds.backbones.kit import Kit, Tensor

_EPSILON = 1e-3
# Stride and expansion of EfficientNetV2's stages; the first three have fused convolutions.
_EFFICIENT_STAGES = ((1, 1), (2, 4), (2, 4), (2, 4), (1, 6), (2, 6), (1, 6))
# Expanded width, output width and stride of each block.
_MOBILE_STAGES = (
    ((72, 24, 2), (88, 24, 1)),
    ((96, 40, 2), (240, 40, 1), (240, 40, 1)),
    ((120, 48, 1), (144, 48, 1)),
    ((288, 96, 2), (576, 96, 1), (576, 96, 1)),
)


def efficientnetv2(kit: Kit, x: Tensor, *, widths: Sequence[int], depths: Sequence[int]) -> Tensor:
    x = _unit(kit, x, "", "conv_stem", 1, (widths[0], 3, 2), "silu")
    for stage, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        first_stride, expansion = _EFFICIENT_STAGES[stage]
        for block in range(depth):
            key, stride = f"blocks.{stage}.{block}.", 1 if block else first_stride
            wide = expansion * x.shape[-1]
            if stage == 0:
                y = _unit(kit, x, key, "conv", 1, (width, 3, 1), "silu")
            elif stage < 3:
                y = _unit(kit, x, key, "conv_exp", 1, (wide, 3, stride), "silu")
                y = _unit(kit, y, key, "conv_pwl", 2, (width, 1, 1))
            else:
                y = _excite(kit, _expand(kit, x, key, wide, stride, "silu"), key, x.shape[-1] // 4)
                y = _unit(kit, y, key, "conv_pwl", 3, (width, 1, 1))
            x = _with_shortcut(kit, x, y, stride)
    return kit.average(kit.feature_map(_unit(kit, x, "", "conv_head", 2, (1280, 1, 1), "silu")))


def mobilenetv3_minimal(kit: Kit, x: Tensor) -> Tensor:
    x = _unit(kit, x, "", "conv_stem", 1, (16, 3, 2), "relu")
    x = _unit(kit, x, "blocks.0.0.", "conv_dw", 1, (None, 3, 2), "relu")
    x = _unit(kit, x, "blocks.0.0.", "conv_pw", 2, (16, 1, 1))
    for stage, blocks in enumerate(_MOBILE_STAGES, 1):
        for block, (wide, width, stride) in enumerate(blocks):
            key = f"blocks.{stage}.{block}."
            y = _expand(kit, x, key, wide, stride, "relu")
            x = _with_shortcut(kit, x, _unit(kit, y, key, "conv_pwl", 3, (width, 1, 1)), stride)
    x = _unit(kit, x, "blocks.5.0.", "conv", 1, (576, 1, 1), "relu")
    return kit.average(kit.feature_map(x))


def _unit(
    kit: Kit,
    x: Tensor,
    key: str,
    conv: str,
    norm: int,
    shape: tuple[int | None, int, int],
    activation: str | None = None,
) -> Tensor:
    """Convolution (`shape` is filters, kernel and stride), batch norm and activation."""
    x = kit.conv(x, key + conv, *shape, torch_padding=False)
    x = kit.batch_norm(x, f"{key}bn{norm}", _EPSILON)
    return kit.activate(x, activation) if activation else x


def _expand(kit: Kit, x: Tensor, key: str, wide: int, stride: int, activation: str) -> Tensor:
    x = _unit(kit, x, key, "conv_pw", 1, (wide, 1, 1), activation)
    return _unit(kit, x, key, "conv_dw", 2, (None, 3, stride), activation)


def _excite(kit: Kit, x: Tensor, key: str, narrow: int) -> Tensor:
    gate = kit.layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = kit.activate(kit.conv(gate, f"{key}se.conv_reduce", narrow, bias=True), "silu")
    gate = kit.activate(kit.conv(gate, f"{key}se.conv_expand", x.shape[-1], bias=True), "sigmoid")
    return kit.layers.Multiply()([x, gate])


def _with_shortcut(kit: Kit, x: Tensor, y: Tensor, stride: int) -> Tensor:
    return kit.add(x, y) if stride == 1 and x.shape[-1] == y.shape[-1] else y


def xception(kit: Kit, x: Tensor) -> Tensor:
    """The aligned Xception of 41 layers, which strides where the first one pooled."""
    for number, (width, stride) in enumerate([(32, 2), (64, 1)]):
        x = kit.conv(x, f"stem.{number}.conv", width, 3, stride)
        x = kit.activate(kit.batch_norm(x, f"stem.{number}.bn", _EPSILON))
    blocks = [([width] * 3, 2) for width in (128, 256, 728)]
    blocks += [([728] * 3, 1)] * 8 + [([728, 1024, 1024], 2)]
    for block, (widths, stride) in enumerate(blocks):
        y = x
        for number, width in enumerate(widths, 1):
            key = f"blocks.{block}.stack.conv{number}"
            y = _separable(kit, kit.activate(y), key, width, stride if number == 3 else 1)
        if stride > 1:
            x = kit.conv(x, f"blocks.{block}.shortcut.conv", widths[-1], 1, stride)
            x = kit.batch_norm(x, f"blocks.{block}.shortcut.bn", _EPSILON)
        x = kit.add(x, y)
    for number, width in enumerate((1536, 1536, 2048), 1):
        x = _separable(kit, x, f"blocks.{len(blocks)}.stack.conv{number}", width, 1, relu=True)
    return kit.average(kit.feature_map(x))


def _separable(
    kit: Kit, x: Tensor, key: str, width: int, stride: int, relu: bool = False
) -> Tensor:
    for part, shape in (("dw", (None, 3, stride)), ("pw", (width, 1, 1))):
        x = kit.batch_norm(kit.conv(x, f"{key}.conv_{part}", *shape), f"{key}.bn_{part}", _EPSILON)
        x = kit.activate(x) if relu else x
    return x
