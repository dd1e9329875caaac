"""Random flips, rotation, crops and noise for training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from birds.core.files import digest
from birds.core.images import Pixels
from birds.train.samples import Sample

MAX_DEGREES = 15
MAX_ZOOM = 1.35
MAX_NOISE = 10  # A standard deviation, of 255.


def augmented(sample: Sample, kinds: Sequence[str], seed: int, epoch: int) -> Sample:
    """Another view of a sample. The same arguments give the same pixels and the same key."""
    if not kinds:
        return sample
    key = digest([sample.key, sorted(kinds), seed, epoch])

    def load() -> Pixels:
        return _distort(sample.load(), kinds, np.random.default_rng(int(key, 16)))

    return replace(sample, key=key, load=load)


def _distort(pixels: Pixels, kinds: Sequence[str], random: np.random.Generator) -> Pixels:
    if "flip" in kinds and random.random() < 0.5:
        pixels = cast(Pixels, cv2.flip(pixels, 1))
    if "rotate" in kinds or "crop" in kinds:
        degrees = random.uniform(-MAX_DEGREES, MAX_DEGREES) if "rotate" in kinds else 0.0
        zoom = random.uniform(1, MAX_ZOOM) if "crop" in kinds else 1.0
        side = len(pixels)
        matrix = cv2.getRotationMatrix2D(((side - 1) / 2, (side - 1) / 2), degrees, zoom)
        matrix[:, 2] = matrix[:, 2] + random.uniform(-1, 1, 2) * (zoom - 1) * side / 2
        warped = cv2.warpAffine(pixels, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
        pixels = cast(Pixels, warped)
    if "noise" in kinds:
        noise = random.standard_normal(pixels.shape, np.float32) * random.uniform(0, MAX_NOISE)
        pixels = np.rint(pixels + noise).clip(0, 255).astype(np.uint8)
    return pixels
