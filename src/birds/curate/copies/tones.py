"""Taking brightness and contrast out of a comparison."""

import cv2
import numpy as np

from birds.curate.copies.sketch import Array, clipped_share, cumulative_shares, has_colour


def detail(grey: Array) -> Array:
    """What is left without local brightness and contrast."""
    values = grey.astype(np.float32)
    values -= cv2.blur(values, (7, 7))
    return values / (cv2.blur(np.abs(values), (11, 11)) + 1.5)


def to_grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def plain_parts(pixels: Array) -> Array:
    """The areas of pure white or black, with their rims."""
    white, black = (cv2.inRange(pixels, (low,) * 3, (low + 10,) * 3) for low in (245, 0))
    pure = cv2.erode(cv2.bitwise_or(white, black), np.ones((3, 3), np.uint8))
    return cv2.dilate(pure, np.ones((7, 7), np.uint8)) > 0


def same_tones(first: Array, second: Array, mask: Array | None = None) -> tuple[Array, Array]:
    """Two RGB pictures in grey, the one that has kept more tones given those of the other."""
    pair = [first, second]
    if not (has_colour(first) and has_colour(second)):
        pair = [to_grey(first), to_grey(second)]
    counted = pair
    if mask is not None and not mask.all():
        counted = [pixels.reshape(mask.size, -1).compress(mask.ravel(), 0) for pixels in pair]
    shares = [cumulative_shares(pixels) for pixels in counted]
    richer = int(clipped_share(shares[1]) < clipped_share(shares[0]))
    middles = shares[richer] - np.diff(shares[richer], prepend=0) / 2
    curve = shares[1 - richer].searchsorted(middles).clip(max=255).astype(np.uint8)
    pair[richer] = cv2.LUT(pair[richer], curve)
    return to_grey(pair[0]), to_grey(pair[1])
