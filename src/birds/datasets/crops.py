"""Square crops, cut the same way for training and for prediction."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from birds.core.errors import RequestError, unknown_name
from birds.core.images import CROP_SIDE, Pixels, load_image

MIN_SIZE, MAX_SIZE = 32, 1024
CROP_MODES = ("center", "pad", "subject")
_PADDING = (128, 128, 128)
_MARGIN = 0.08  # Of the subject's longer side, at each edge.
_MOST_ZOOM = 3


@dataclass(frozen=True)
class Crop:
    """`center` cuts the largest square from the middle; `pad` fits the whole picture on grey.

    `subject` cuts a square that holds the whole animal, and pads where it finds none.
    """

    size: int = CROP_SIDE
    mode: str = "center"

    def __post_init__(self) -> None:
        if not MIN_SIZE <= self.size <= MAX_SIZE:
            raise RequestError(f"--size must be from {MIN_SIZE} to {MAX_SIZE}, not {self.size}.")
        if self.mode not in CROP_MODES:
            raise unknown_name("crop", self.mode, CROP_MODES)

    @property
    def least_side(self) -> int:
        """The shorter side at which a picture is decoded before it is cut."""
        return self.size * (_MOST_ZOOM if self.mode == "subject" else 1)

    def key(self, file_hash: str) -> str:
        """The name of this crop of a file in a cache of features."""
        return f"{file_hash}-{self.mode}"

    def load(self, source: Path | bytes) -> Pixels:
        """Decode a picture no larger than needed, and cut it. Raises `BadImageError`."""
        return self.cut(load_image(source, min_side=self.least_side))

    def cut(self, pixels: Pixels) -> Pixels:
        # A finished crop stays as it is, so a model sees a dataset's file as it sees the original.
        if self.mode == "center" or pixels.shape[:2] == (self.size, self.size):
            return self._center(pixels)
        if self.mode == "pad":
            return self._pad(pixels)
        from birds.datasets.subjects import find_subject  # Loads a network's runtime.

        return self.around(pixels, find_subject(pixels) or (0, 0, 1, 1))

    def around(self, pixels: Pixels, box: tuple[float, float, float, float]) -> Pixels:
        """The square around a box (left, top, right, bottom, in shares), padded only if need be."""
        whole = np.array(pixels.shape[1::-1])
        start, end = whole * box[:2], whole * box[2:]
        subject, short = (end - start).max(), whole.min()
        side = max(subject * (1 + 2 * _MARGIN), short / _MOST_ZOOM, self.size)
        # The margin gives way before the picture is padded, but for a little that a box may miss.
        side = min(side, max(short, subject * (1 + _MARGIN)))
        width, height = sides = np.minimum(round(side), whole)
        left, top = np.rint((start + end - sides) / 2).clip(0, whole - sides).astype(int)
        return self._pad(pixels[top : top + height, left : left + width])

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
