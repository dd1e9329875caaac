"""Square crops, cut the same way for training and for prediction."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2

from birds.core.errors import RequestError, unknown_name
from birds.core.images import Pixels, load_image

MIN_SIZE, MAX_SIZE = 32, 1024
CROP_MODES = ("center", "pad")
_PADDING = (128, 128, 128)


@dataclass(frozen=True)
class Crop:
    """`center` cuts the largest square from the middle; `pad` fits the whole picture on grey."""

    size: int = 224
    mode: str = "center"

    def __post_init__(self) -> None:
        if not MIN_SIZE <= self.size <= MAX_SIZE:
            raise RequestError(f"--size must be from {MIN_SIZE} to {MAX_SIZE}, not {self.size}.")
        if self.mode not in CROP_MODES:
            raise unknown_name("crop", self.mode, CROP_MODES)

    def key(self, file_hash: str) -> str:
        """The name of this crop of a file in a cache of features."""
        return f"{file_hash}-{self.mode}"

    def load(self, source: Path | bytes) -> Pixels:
        """Decode a picture no larger than needed, and cut it. Raises `BadImageError`."""
        return self.cut(load_image(source, min_side=self.size))

    def cut(self, pixels: Pixels) -> Pixels:
        return self._pad(pixels) if self.mode == "pad" else self._center(pixels)

    def _center(self, pixels: Pixels) -> Pixels:
        height, width = pixels.shape[:2]
        side = min(height, width)
        top, left = (height - side) // 2, (width - side) // 2
        return _resize(pixels[top : top + side, left : left + side], self.size, self.size)

    def _pad(self, pixels: Pixels) -> Pixels:
        height, width = (
            max(1, round(side * self.size / max(pixels.shape[:2]))) for side in pixels.shape[:2]
        )
        top, left = (self.size - height) // 2, (self.size - width) // 2
        borders = (top, self.size - height - top, left, self.size - width - left)
        small = _resize(pixels, width, height)
        return cast(
            Pixels, cv2.copyMakeBorder(small, *borders, cv2.BORDER_CONSTANT, value=_PADDING)
        )


def _resize(pixels: Pixels, width: int, height: int) -> Pixels:
    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_CUBIC
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=method))
