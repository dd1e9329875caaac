"""Codes of the small spots in a picture, which survive crops, tilts, borders and captions.

The picture is laid out at several scales on one sheet, so that each filter runs once. Each blob
on the sheet is described by the circular harmonics around it. Turning a picture only shifts
their phases, which is undone, and a mirror only flips every second bit of the code.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from birds.curate.copies.index import BITS, UNCERTAIN_BITS, least_certain, to_codes
from birds.curate.copies.sketch import SIDE, Array, Sketch, cumulative_shares, inside, resized

KEYPOINT = np.dtype(
    [
        ("code", "<u4", 4),
        ("uncertain", "u1", UNCERTAIN_BITS),
        ("place", "<f2", 2),  # In the sketch.
        ("angle", "u1"),  # In 256ths of a turn.
        ("scale", "u1"),  # The size of its tile's pixels in the sketch's, in 32nds.
    ]
)
MIRROR = np.uint32(0xAAAAAAAA)

# Each tile's level, whether it shows the shadows alone, and how many keypoints it gives.
# A washed-out copy has lost all but its source's shadows.
_SHELVES = (
    ((0, False, 48), (1, False, 34), (1, True, 26)),
    ((2, False, 24), (2, True, 17), (3, False, 16), (3, True, 11), (4, False, 10)),
)
_LEVELS, _IN_SHADOW, _QUOTAS = np.array([tile for shelf in _SHELVES for tile in shelf]).T
_LEVEL_STEP = 1.26
_SHADOW_SHARE = 0.2
_RADIUS = 10
_GUTTER = 5
_FAINTEST_BLOB = 1.0


@dataclass(frozen=True)
class _Sheet:
    corners: Array  # Of each tile.
    sizes: Array
    tile_at: Array  # For each pixel; -1 too near an edge for a keypoint.


def keypoints(sketch: Sketch) -> Array:
    """Records of `KEYPOINT`."""
    content = inside(sketch.grey, sketch.content)
    records = _keypoints(content, sketch.content[:2])
    # A cut-out is laid on black by one program and on white by the next.
    black = cv2.morphologyEx(cv2.inRange(content, 0, 3), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    if cv2.countNonZero(black) > 0.15 * black.size:
        return np.concatenate((records, _keypoints(content | black, sketch.content[:2])))
    return records


def _keypoints(content: Array, corner: tuple[int, int]) -> Array:
    extent = np.array(content.shape[::-1])
    # Partway to a square, so that neither a stretched nor a cropped copy is far from its source.
    aspect = np.clip(extent[0] / extent[1], 1 / 8, 8)
    lean = (aspect / np.clip(aspect**0.5, 0.8, 1.25)) ** 0.5
    side = min(SIDE, max(1.6 * extent.prod() ** 0.5, 64))
    sheet = _plan_sheet(round(side * lean / 2) * 2, round(side / lean / 2) * 2)
    smooth = cv2.GaussianBlur(_fill_sheet(sheet, content), (7, 7), 1.2)
    detail = smooth - cv2.blur(cv2.blur(smooth, (7, 7)), (7, 7))
    contrast = cv2.blur(np.abs(detail), (13, 13)) + 1
    places, tiles = _blobs(smooth, contrast, sheet.tile_at)
    records = np.empty(len(places), KEYPOINT)
    if len(places):
        values, angles = _describe(smooth, detail / contrast, places)
        records["code"] = to_codes(values)
        records["uncertain"] = least_certain(values)
        within = (places - sheet.corners[tiles] + 0.5) / sheet.sizes[tiles]
        records["place"] = within * extent + corner
        records["angle"] = np.rint(angles * (128 / np.pi)).astype(int) % 256
        scales = 32 * np.sqrt(extent.prod() / sheet.sizes.prod(axis=1))
        records["scale"] = scales.clip(1, 255)[tiles]
    return records


@lru_cache(maxsize=256)
def _plan_sheet(width: int, height: int) -> _Sheet:
    sizes = np.rint(np.outer(_LEVEL_STEP**-_LEVELS, (width, height))).astype(int)
    corners, top = [], _GUTTER
    for shelf in np.split(sizes + 2 * _GUTTER, [len(_SHELVES[0])]):
        corners += [(left + _GUTTER, top) for left in shelf[:, 0].cumsum() - shelf[:, 0]]
        top += shelf[:, 1].max()
    tile_at = np.full((corners + sizes).max(axis=0)[::-1] + _GUTTER, -1, np.int8)
    edge = _RADIUS - _GUTTER
    for tile, ((x, y), (across, down)) in enumerate(zip(corners, sizes, strict=True)):
        tile_at[y + edge : y + down - edge, x + edge : x + across - edge] = tile
    return _Sheet(np.array(corners), sizes, tile_at)


def _fill_sheet(sheet: _Sheet, grey: Array) -> Array:
    grey = resized(grey, *sheet.sizes[0].tolist())
    black, limit = cumulative_shares(grey).searchsorted((0.002, _SHADOW_SHARE)).tolist()
    gain = 150 / (limit - black) if black + 3 < limit < 245 else 0
    whole = grey.astype(np.float32)
    views = [whole, np.minimum(whole, limit) * gain]
    canvas = np.zeros(sheet.tile_at.shape, np.float32)
    tiles = zip(_IN_SHADOW, sheet.corners.tolist(), sheet.sizes.tolist(), strict=True)
    for view, (x, y), (across, down) in tiles:
        views[view] = cv2.resize(views[view], (across, down))
        padded = cv2.copyMakeBorder(
            views[view], _GUTTER, _GUTTER, _GUTTER, _GUTTER, cv2.BORDER_REPLICATE
        )
        canvas[y - _GUTTER : y + down + _GUTTER, x - _GUTTER : x + across + _GUTTER] = padded
    return canvas


def _blobs(smooth: Array, contrast: Array, tile_at: Array) -> tuple[Array, Array]:
    """The places of each tile's strongest peaks of the Hessian's determinant, and their tiles."""
    smooth = cv2.GaussianBlur(smooth, (5, 5), 0.9)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    response = xx * yy - xy * xy
    highest = cv2.dilate(response, np.ones((5, 5), np.uint8))
    peaks = np.flatnonzero((response == highest) & (response > _FAINTEST_BLOB) & (tile_at >= 0))
    # Relative to the contrast nearby, or a watermark's letters would take every place.
    strength = response.take(peaks) / contrast.take(peaks) ** 1.5
    peaks = peaks[np.lexsort((-strength, tile_at.take(peaks)))]
    tiles = tile_at.take(peaks)
    kept = np.arange(len(tiles)) - tiles.searchsorted(tiles) < _QUOTAS[tiles]
    peaks, steps = peaks[kept, None], (1, response.shape[1])
    before, top, after = (response.take(at) for at in (peaks - steps, peaks, peaks + steps))
    between_pixels = (after - before) / (2 * (2 * top - before - after) + 1e-6)
    return np.hstack(np.divmod(peaks, steps[1])[::-1]) + between_pixels, tiles[kept]


def _describe(smooth: Array, detail: Array, places: Array) -> tuple[Array, Array]:
    """For each place, `BITS` values and the direction in which the picture grows lighter."""
    disc = _disc()
    xs, ys = places.T.astype(np.float32)[..., None] + disc.offsets[:, None]
    slopes = cv2.remap(smooth, xs, ys, cv2.INTER_LINEAR) @ disc.offsets_weighted
    angles = np.arctan2(slopes[:, 1], slopes[:, 0])
    harmonics = (cv2.remap(detail, xs, ys, cv2.INTER_LINEAR) @ disc.harmonics).view(np.complex64)
    phases = angles[:, None] * disc.orders
    upright = harmonics * (np.cos(phases) + 1j * np.sin(phases))
    return upright.view(np.float32) @ disc.projection, angles


@dataclass(frozen=True)
class _Disc:
    offsets: Array
    offsets_weighted: Array
    harmonics: Array  # Real and imaginary parts in turn.
    orders: Array
    projection: Array


@lru_cache(maxsize=1)
def _disc() -> _Disc:
    steps = np.arange(-5, 6) * 0.18
    points = (steps + 1j * steps[:, None]).ravel()
    points = points[np.abs(points) <= 1]
    radii = np.abs(points)
    # The 30 slowest modes of a round drum, by McMahon's estimate of the Bessel zeros.
    betas = {(m, n): (n + m / 2 - 0.25) * np.pi for m in range(10) for n in range(1, 6)}
    modes = sorted((beta - (4 * m * m - 1) / (8 * beta), m) for (m, _), beta in betas.items())[:30]
    turn = (np.arange(64)[:, None] + 0.5) * np.pi / 64
    columns = []
    for zero, order in modes:
        bessel = np.cos(order * turn - zero * radii**0.75 * np.sin(turn)).mean(axis=0)
        wave = bessel * np.exp(-1j * order * np.angle(points)) * (radii + 0.1) ** -0.25
        columns.append(wave / np.linalg.norm(wave) * (zero * (2 if order else 1)) ** 0.5)
    orders = np.array([order for _, order in modes], np.float32)
    offsets = np.array([points.real, points.imag])
    return _Disc(
        (offsets * _RADIUS).astype(np.float32),
        (offsets * np.exp(-(radii**2) / 0.32)).T.astype(np.float32),
        np.stack(columns, axis=1).astype(np.complex64).view(np.float32),
        orders,
        _projection(orders),
    )


def _projection(orders: Array) -> Array:
    """From harmonics to bits: real parts feed the even bits, imaginary parts the odd ones."""
    random = np.random.RandomState(0)  # Unlike default_rng's, its stream is frozen.
    projection = np.zeros((2 * len(orders), BITS), np.float32)
    # The slowest harmonics are much alike in all blobs, so they would crowd a few words.
    for part, used, alike in ((0, orders >= 0, 4), (1, orders > 0, 1)):
        count = int(used.sum())
        mixtures = [np.linalg.qr(random.randn(count, count))[0] for _ in range(2)]
        directions = np.hstack([np.eye(count)[:, alike:], *mixtures])[:, : BITS // 2]
        bits = np.arange(BITS) % 2 == part
        projection[np.ix_(2 * np.flatnonzero(used) + part, bits)] = directions
    return projection
