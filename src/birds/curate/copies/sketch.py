"""The small picture that stands in for a file, so that each file is decoded only once."""

import struct
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from birds.core.images import CROP_SIDE, ImageInfo, Pixels, is_large, load_with_info

Array = NDArray  # OpenCV's annotations do not keep track of element types.
Box = tuple[int, int, int, int]  # Left, top, right, bottom.

SIDE = 112
BLACK, WHITE = 4, 248
_LARGEST_AREA = 144**2
_SHORTEST, _LONGEST = 16, 448
_PLAIN_RANGE = 14
_HEADER = struct.Struct("<4H2If")


@dataclass(frozen=True)
class Sketch:
    pixels: Array  # RGB
    content: Box  # What is left without plain margins.
    file_size: tuple[int, int]  # The width and height of the picture in the file.
    unclipped: float  # The share of the content that is neither pure white nor pure black.

    @cached_property
    def grey(self) -> Array:
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def file_pixels(self) -> Array:
        """How many of the file's pixels make one of the sketch's, across and down."""
        return np.divide(self.file_size, self.size)

    @property
    def content_share(self) -> float:
        return inside(self.pixels, self.content).size / self.pixels.size

    def pack(self) -> bytes:
        _, jpeg = cv2.imencode(".jpg", self.pixels[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 90))
        return _HEADER.pack(*self.content, *self.file_size, self.unclipped) + jpeg.tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> "Sketch":
        left, top, right, bottom, width, height, unclipped = _HEADER.unpack_from(packed)
        jpeg = np.frombuffer(packed, np.uint8, offset=_HEADER.size)
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
        return cls(pixels, (left, top, right, bottom), (width, height), unclipped)


def decode_for_sketch(data: bytes) -> tuple[Pixels, ImageInfo]:
    """A large file gives the pixels that its default crop is cut from. Raises `BadImageError`."""
    return load_with_info(data, min_side=CROP_SIDE if is_large(data) else SIDE)


def draw_sketch(pixels: Array, info: ImageInfo) -> Sketch:
    height, width = pixels.shape[:2]
    scale = min(1, (_LARGEST_AREA / (width * height)) ** 0.5)
    sides = [min(max(round(side * scale), _SHORTEST), _LONGEST) for side in (width, height)]
    pixels = resized(pixels, *sides)
    content = _content(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    unclipped = 1 - clipped_share(cumulative_shares(inside(pixels, content)))
    return Sketch(pixels, content, (info.width, info.height), unclipped)


def resized(image: Array, width: int, height: int) -> Array:
    """Free of aliasing, and much quicker than OpenCV's area filter at uneven ratios."""
    while (image.shape[1], image.shape[0]) != (width, height):
        step = (max(width, image.shape[1] // 2), max(height, image.shape[0] // 2))
        image = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
    return image


def inside(image: Array, box: Box) -> Array:
    return image[box[1] : box[3], box[0] : box[2]]


def _content(grey: Array) -> Box:
    box = (0, 0, grey.shape[1], grey.shape[0])
    for _ in range(3):  # A bar at one side hides the plain rows of the next.
        part = inside(grey, box)
        columns, rows = (np.flatnonzero(np.ptp(part, axis) > _PLAIN_RANGE) for axis in (0, 1))
        if min(len(columns), len(rows)) < _SHORTEST:
            break
        left, top = box[0] + int(columns[0]), box[1] + int(rows[0])
        smaller = (left, top, box[0] + int(columns[-1]) + 1, box[1] + int(rows[-1]) + 1)
        if smaller == box:
            break
        box = smaller
    return box


def cumulative_shares(image: Array) -> Array:
    """For each of the 256 levels, the share of values, in all channels, at or below it."""
    counts = cv2.calcHist([image.reshape(1, -1)], [0], None, [256], [0, 256])
    return counts.ravel().cumsum() / image.size


def clipped_share(shares: Array) -> float:
    """The share of pure black and pure white, from `cumulative_shares`."""
    return float(shares[BLACK] + 1 - shares[WHITE])


def quality(sketch: Sketch, file_bytes: int) -> float:
    """Greater for the better of two copies: the pixels that hold picture, less what harms them."""
    content = inside(sketch.pixels, sketch.content)
    pixels = sketch.file_size[0] * sketch.file_size[1]
    shares = cumulative_shares(content)
    # White, and black or any other one level, such as fills the corners of a tilted picture.
    plateau = max(shares[BLACK], (shares[3:WHITE] - shares[: WHITE - 3]).max())
    intact = max(shares[WHITE] - plateau, 0.01)
    darkest, lightest = shares.searchsorted((0.02, 0.98))
    tones = (min(lightest - darkest, 160) + 1) / (darkest + 128)
    colour = 1 if has_colour(content) else 0.4
    compression = (file_bytes / pixels) ** 0.05
    area = pixels * sketch.content_share**1.3  # Of two with the same content, the less padded.
    return float(area * intact**3 * tones**0.5 * colour * compression)


def has_colour(pixels: Array) -> bool:
    red, green, blue = cv2.split(cv2.resize(pixels, (24, 24), interpolation=cv2.INTER_NEAREST))
    return cv2.norm(red, green, cv2.NORM_L1) + cv2.norm(green, blue, cv2.NORM_L1) > red.size
