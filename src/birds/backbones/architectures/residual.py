"""ResNet and DenseNet, laid out as in torchvision and timm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from birds.backbones.kit import Kit, Tensor


def resnet(kit: Kit, x: Tensor, *, depths: Sequence[int], bottleneck: bool) -> Tensor:
    return kit.average(kit.feature_map(resnet_map(kit, x, depths, bottleneck)))


def resnet_map(
    kit: Kit, x: Tensor, depths: Sequence[int], bottleneck: bool, prefix: str = ""
) -> Tensor:
    x = _stem(kit, x, f"{prefix}conv1", f"{prefix}bn1")
    for stage, depth in enumerate(depths):
        width = 64 * 2**stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            if bottleneck:
                convolutions = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            else:
                convolutions = [(width, 3, stride), (width, 3, 1)]
            x = _residual_block(kit, x, f"{prefix}layer{stage + 1}.{block}", convolutions, stride)
    return x


def _residual_block(
    kit: Kit, x: Tensor, key: str, convolutions: Sequence[tuple[int, int, int]], stride: int
) -> Tensor:
    y = x
    for number, shape in enumerate(convolutions, 1):
        y = kit.conv(y if number == 1 else kit.activate(y), f"{key}.conv{number}", *shape)
        y = kit.batch_norm(y, f"{key}.bn{number}")
    if x.shape[-1] != y.shape[-1]:
        x = kit.conv(x, f"{key}.downsample.0", y.shape[-1], 1, stride)
        x = kit.batch_norm(x, f"{key}.downsample.1")
    return kit.activate(kit.add(x, y))


def densenet(kit: Kit, x: Tensor, *, depths: Sequence[int], growth: int) -> Tensor:
    def step(x: Tensor, key: str, suffix: str, filters: int, kernel: int) -> Tensor:
        x = kit.activate(kit.batch_norm(x, f"features.{key}.norm{suffix}"))
        return kit.conv(x, f"features.{key}.conv{suffix}", filters, kernel)

    x = _stem(kit, x, "features.conv0", "features.norm0")
    for stage, depth in enumerate(depths, 1):
        for layer in range(1, depth + 1):
            key = f"denseblock{stage}.denselayer{layer}"
            new = step(step(x, key, "1", 4 * growth, 1), key, "2", growth, 3)
            x = kit.layers.Concatenate()([x, new])
        if stage < len(depths):
            x = step(x, f"transition{stage}", "", x.shape[-1] // 2, 1)
            x = kit.layers.AveragePooling2D(2)(x)
    return kit.average(kit.feature_map(kit.activate(kit.batch_norm(x, "features.norm5"))))


def _stem(kit: Kit, x: Tensor, conv: str, norm: str) -> Tensor:
    x = kit.activate(kit.batch_norm(kit.conv(x, conv, 64, 7, 2), norm))
    # After a ReLU nothing is below zero, so padding with zeros changes no maximum.
    return kit.layers.MaxPooling2D(3, 2)(kit.layers.ZeroPadding2D(1)(x))
