"""Registry entries as Keras models."""

from pathlib import Path

from birds.backbones.framework import keras
from birds.backbones.kit import Kit
from birds.backbones.registry import FEATURES, ModelSpec
from birds.backbones.weights import Checkpoint, find_weights
from birds.core.errors import RequestError

# A flattened map grows with the picture, and the dense layer after it would outgrow memory.
MAX_HEAD_WEIGHTS = 200_000_000


def build_backbone(spec: ModelSpec, size: int, weights: Path | None = None) -> keras.Model:
    """A flat model of stock layers, from 0-255 RGB to a feature vector.

    `weights` is a file or folder to use in place of the hub's. Raises `BirdsError`.
    """
    path = find_weights(spec, weights)
    checkpoint = Checkpoint(path, spec) if path else None
    kit = Kit(checkpoint)
    pixels = keras.Input((size, size, 3), name="pixels")
    features = spec.architecture(kit, kit.standardise(pixels, *spec.colours))
    if checkpoint:
        checkpoint.check_all_read()
    if spec.head and features.shape[-1] * spec.head.hidden[0] > MAX_HEAD_WEIGHTS:
        raise RequestError(
            f"At {size} pixels the head of {spec.name} would pass the limit of "
            f"{MAX_HEAD_WEIGHTS // 10**6} million weights. Choose another model, or run "
            "'birds build-dataset' with a smaller --size."
        )
    # Features are float32 under a mixed-precision policy too.
    features = keras.layers.Activation("linear", name=FEATURES, dtype="float32")(features)
    return keras.Model(pixels, features, name=spec.name.replace("-", "_"))
