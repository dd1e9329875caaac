"""The DETR object detector. Its output has a row for each of 100 guesses: class scores, box."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from birds.backbones.architectures.residual import resnet_map

if TYPE_CHECKING:
    from birds.backbones.kit import Kit, Tensor

GUESSES, CLASSES = 100, 92  # The classes are COCO's, and last "nothing".
_WIDTH, _DEPTH, _HEADS, _EPSILON = 256, 6, 8, 1e-5
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "out_proj")


def detr(kit: Kit, x: Tensor) -> Tensor:
    x = resnet_map(kit, x, (3, 4, 6, 3), True, "model.backbone.conv_encoder.model.")
    x = kit.conv(x, "model.input_projection", _WIDTH, bias=True)
    grid = x.shape[1]
    memory = kit.layers.Reshape((grid * grid, _WIDTH))(x)
    place = kit.layers.Rescaling(1, _positions(grid))
    for block in range(_DEPTH):
        key = f"model.encoder.layers.{block}"
        memory = _attend(kit, f"{key}.self_attn", memory, [*[place(memory)] * 2, memory])
        memory = _feed_forward(kit, key, memory)
    queries = kit.read("model.query_position_embeddings.weight", GUESSES, _WIDTH)
    ask = kit.layers.Rescaling(1, queries)
    # The guesses start as zeros, which stock layers can only make out of another tensor.
    x = kit.layers.Rescaling(0)(kit.layers.Cropping1D((0, grid * grid - GUESSES))(memory))
    for block in range(_DEPTH):
        key = f"model.decoder.layers.{block}"
        x = _attend(kit, f"{key}.self_attn", x, [*[ask(x)] * 2, x])
        x = _attend(kit, f"{key}.encoder_attn", x, [ask(x), place(memory), memory])
        x = _feed_forward(kit, key, x)
    boxes = x = kit.layer_norm(x, "model.decoder.layernorm", _EPSILON)
    for number, shape in enumerate([(_WIDTH, "relu"), (_WIDTH, "relu"), (4, "sigmoid")]):
        boxes = kit.dense(boxes, f"bbox_predictor.layers.{number}", *shape)
    scores = kit.dense(x, "class_labels_classifier", CLASSES, "softmax")
    return kit.layers.Concatenate()([scores, boxes])


def _attend(kit: Kit, key: str, x: Tensor, inputs: list[Tensor]) -> Tensor:
    x = kit.add(x, kit.attention(inputs, key, _PROJECTIONS, _HEADS))
    return kit.layer_norm(x, f"{key}_layer_norm", _EPSILON)


def _feed_forward(kit: Kit, key: str, x: Tensor) -> Tensor:
    y = kit.dense(kit.dense(x, f"{key}.fc1", 2048, "relu"), f"{key}.fc2", _WIDTH)
    return kit.layer_norm(kit.add(x, y), f"{key}.final_layer_norm", _EPSILON)


def _positions(grid: int) -> Tensor:
    """For each cell, the sines and cosines of its row and then of its column."""
    turns = 2 * np.pi * np.arange(1, grid + 1) / grid
    angles = turns[:, None] / 10_000 ** np.linspace(0, 1, _WIDTH // 4, endpoint=False)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(grid, -1)
    return np.hstack([np.repeat(waves, grid, axis=0), np.tile(waves, (grid, 1))])
