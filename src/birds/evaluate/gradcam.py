"""Grad-CAM for every model, from the backbone's last map and the head's gradient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from birds.backbones.features import stream_maps
from birds.core.errors import BadImageError
from birds.core.images import Pixels
from birds.train.head import Head
from birds.train.runs import Run
from birds.train.samples import Floats

_MOST_OPACITY = 0.65


@dataclass(frozen=True)
class Attention:
    crop: Pixels
    probabilities: Floats
    label: int  # The class that `heat` speaks for.
    heat: Floats  # From 0 to 1, at the size of the backbone's map.

    def overlay(self) -> Pixels:
        heat = cv2.resize(self.heat, self.crop.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        heat = heat.clip(0, 1)
        colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
        opacity = _MOST_OPACITY * np.sqrt(heat)[..., None]
        return cast(Pixels, (self.crop * (1 - opacity) + colours * opacity).astype(np.uint8))


def attend(
    run: Run, paths: Sequence[Path], label: int | None = None
) -> Iterator[Attention | BadImageError]:
    """Where in each picture the run finds `label`, by default the class that it predicts."""
    loaders = [partial(run.record.crop.load, path) for path in paths]
    results = stream_maps(run.network, [("", load) for load in loaders], "Explaining")
    for load, result in zip(loaders, results, strict=True):
        if isinstance(result, BadImageError):
            yield result
            continue
        features, feature_map = result
        probabilities = run.head.probabilities(features[None])[0]
        chosen = int(probabilities.argmax()) if label is None else label
        heat = grad_cam(run.head, features, feature_map, chosen)
        yield Attention(load(), probabilities, chosen, heat)


def grad_cam(head: Head, features: Floats, feature_map: Floats, label: int) -> Floats:
    """Nothing is learnt between the map and the features, so the head gives the gradient."""
    gradient, channels = head.gradient(features, label), feature_map.shape[-1]
    if len(features) in (channels, feature_map.size):  # The map averaged, or flattened.
        heat = feature_map @ gradient.reshape(-1, channels).mean(axis=0)
    else:
        # A transformer decides mostly by its class token, which comes first and lies in the same
        # space as its patches. Every patch knows of the whole picture, so the mean is taken out.
        heat = (feature_map - feature_map.mean(axis=(0, 1))) @ gradient[:channels]
    heat = np.maximum(heat, 0)
    return (heat / max(heat.max(), 1e-12)).astype(np.float32)
