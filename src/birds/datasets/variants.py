"""Augmented versions of a training crop."""

from collections.abc import Callable
from typing import cast

import cv2
import numpy as np

from birds.core.errors import unknown_name
from birds.core.images import Pixels
from birds.split.splitter import seeded_rank

Edit = Callable[[Pixels, np.random.Generator], Pixels]


def _flip(pixels: Pixels, _: np.random.Generator) -> Pixels:
    return cast(Pixels, cv2.flip(pixels, 1))


def _brightness(pixels: Pixels, random: np.random.Generator) -> Pixels:
    return _retone(pixels, 1.0, random.choice((-1, 1)) * random.uniform(10, 30))


def _contrast(pixels: Pixels, random: np.random.Generator) -> Pixels:
    gain = random.uniform(1.1, 1.25) ** random.choice((-1, 1))
    mean = sum(cv2.mean(pixels)[:3]) / 3
    return _retone(pixels, gain, mean * (1 - gain))


def _harsh_tone(pixels: Pixels, random: np.random.Generator) -> Pixels:
    return _retone(pixels, random.uniform(0.7, 3.0), random.uniform(0, 100))


def _retone(pixels: Pixels, gain: float, offset: float) -> Pixels:
    table = np.clip(np.rint(np.arange(256) * gain + offset), 0, 255).astype(np.uint8)
    return cast(Pixels, cv2.LUT(pixels, table))


_EDITS: dict[str, Edit] = {
    "flip": _flip,
    "brightness": _brightness,
    "contrast": _contrast,
    "tone": _harsh_tone,
}
# A variant's name lists its edits, joined by "+".
PRESETS = {
    "mild": ("flip", "brightness", "contrast"),
    "study": ("flip", "tone", "flip+tone"),
    "none": (),
}
DEFAULT_PRESET = "mild"


def variant_names(preset: str) -> tuple[str, ...]:
    if preset not in PRESETS:
        raise unknown_name("preset of variants", preset, PRESETS)
    return PRESETS[preset]


def make_variant(pixels: Pixels, variant: str, photo: str, seed: int) -> Pixels:
    """The same `photo` (any name for it) and seed always give the same variant."""
    random = np.random.default_rng(int.from_bytes(seeded_rank(f"{photo}/{variant}", seed)))
    for edit in variant.split("+"):
        pixels = _EDITS[edit](pixels, random)
    return pixels
