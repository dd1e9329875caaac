"""What is wrong with a picture as a picture: blank, badly exposed, blurred or tiny."""

import json
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from birds.core.cache import Cache
from birds.core.catalog import Original
from birds.core.workers import Workers
from birds.curate.copies.sketch import BLACK, WHITE, Array, Sketch, cumulative_shares, inside
from birds.curate.copies.store import METHOD, Store, batches
from birds.curate.flags import BLANK, BLURRED, BRIGHT, CERTAIN, DARK, SMALL, Flag, doubt

_METHOD = f"{METHOD}/measures-3"
_VISIBLE, _FAINT = 10, 24  # Levels between a pixel and the picture's main colour.
_SPECKS, _NEARLY_BLANK = 0.002, 0.01
_DARKEST_HIGHLIGHT, _LIGHTEST_SHADOW = 50, 175
_LEAST_SHARPNESS = 0.56
_SHORTEST_SIDE = 96


class Measures(NamedTuple):
    marked: float  # The share of pixels that differ visibly from the main colour.
    unbarred: float  # The same, without plain bars such as a stock photo's footer.
    contrast: int  # The most that any pixel differs from it.
    ground: int  # Its grey level.
    shadows: int
    highlights: int
    sharpness: float


def judge_pictures(images: Sequence[Original], cache: Cache) -> dict[str, list[Flag]]:
    """Flags by hash. `cache` is the copy search's, whose sketches save decoding each file again."""
    known = cache.keys(_METHOD)
    with Workers() as workers:
        store = Store(cache, workers, lasting=True)
        for batch in batches([image.hash for image in images if image.hash not in known]):
            sketches = [store.packed_sketch(key) for key in batch]
            cache.put(_METHOD, zip(batch, workers.map(_measured, sketches), strict=True))
    usual_side = median([min(image.width, image.height) for image in images] or [0])
    return {
        image.hash: _flags(Measures(*json.loads(stored)), image, usual_side)
        for image in images
        if (stored := cache.get(_METHOD, image.hash))
    }


def _measured(packed: bytes) -> bytes:
    sketch = Sketch.unpack(packed)
    channels = cv2.split(sketch.pixels)
    colour = [_level(channel, 0.5) for channel in channels]
    distance = np.maximum.reduce(
        [cv2.absdiff(x, np.full_like(x, c)) for x, c in zip(channels, colour, strict=True)]
    )
    row_levels = np.sort(sketch.grey, kind="stable")[:, [sketch.size[0] // 2]].astype(np.int16)
    unbarred = (np.abs(sketch.grey - row_levels) > _VISIBLE) & (distance > _VISIBLE)
    measures = Measures(
        marked=float(np.mean(distance > _VISIBLE)),
        unbarred=float(unbarred.mean()),
        contrast=int(distance.max()),
        ground=_level(sketch.grey, 0.5),
        shadows=_level(np.minimum.reduce(channels), 0.005),
        highlights=_level(np.maximum.reduce(channels), 0.995),
        sharpness=_sharpness(inside(sketch.grey, sketch.content)),
    )
    return json.dumps(measures).encode()


def _level(channel: Array, share: float) -> int:
    return int(cumulative_shares(channel).searchsorted(share))


def _sharpness(grey: Array) -> float:
    """Fine detail against coarse at the strongest edges, so that a soft background is no blur."""
    plain = grey.astype(np.float32)
    soft, softer = (cv2.GaussianBlur(plain, (0, 0), sigma) for sigma in (1, 2.5))
    place = int(0.995 * plain.size)
    fine, coarse = (
        np.partition(cv2.absdiff(*pair), place, axis=None)[place]
        for pair in ((plain, soft), (soft, softer))
    )
    return float(fine / (coarse + 0.5))


def _flags(measures: Measures, image: Original, usual_side: float) -> list[Flag]:
    flags = [flag] if (flag := _worst_fault(measures)) else []
    side = min(image.width, image.height)
    # In a collection of thumbnails, being one is no fault.
    if side < min(_SHORTEST_SIDE, usual_side / 2):
        reason = f"only {image.width} x {image.height} pixels"
        flags.append(doubt(SMALL, 0.8 - 0.5 * side / _SHORTEST_SIDE, reason))
    return flags


def _worst_fault(measures: Measures) -> Flag | None:
    marked, unbarred, contrast, ground, shadows, highlights, sharpness = measures
    # A speck on blue or grey may be a bird in the sky, so that case is left to a person.
    if marked < _SPECKS and (contrast <= _FAINT or not BLACK < ground < WHITE):
        return Flag(BLANK, CERTAIN, "one colour all over")
    if highlights < _DARKEST_HIGHLIGHT:
        score = 0.9 - 0.5 * highlights / _DARKEST_HIGHLIGHT
        return doubt(DARK, score, f"its highlights reach only {highlights} of 255")
    if unbarred < _NEARLY_BLANK:
        return doubt(BLANK, 0.9, f"{1 - unbarred:.1%} of it is plain")
    if shadows > _LIGHTEST_SHADOW:
        score = 0.9 - 0.5 * (255 - shadows) / (255 - _LIGHTEST_SHADOW)
        return doubt(BRIGHT, score, f"its shadows are as light as {shadows} of 255")
    if sharpness < _LEAST_SHARPNESS:
        return doubt(BLURRED, 0.3 + _LEAST_SHARPNESS - sharpness, "it has no sharp edge")
    return None
