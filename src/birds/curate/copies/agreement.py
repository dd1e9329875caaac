"""How well two aligned grey pictures agree, cell by cell.

They are compared on the mixed derivative, which upright frames, bars and plain backgrounds do
not excite. Two photos that share a watermark agree in a thin strip and differ in the middle; a
watermarked copy does the opposite.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from birds.curate.copies.overlay import CELL, Overlay
from birds.curate.copies.sketch import Array, Box, resized

Greys = tuple[Array, Array]

_SMOOTH = cv2.getGaussianKernel(5, 1.0).ravel()
_SLOPE = (np.convolve(_SMOOTH, (-1, 0, 1)) / 2**0.5).astype(np.float32)
_NOISE = 0.8**4
_SHIFTS = (-2, 0, 2)
_SAME_TINT = 20
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Agreement(NamedTuple):
    share: float  # Of the cells with detail, those that agree. The middle counts most.
    cells: float  # How many agree.
    conflict: float  # The share that disagrees in the worst ninth of the canvas.
    correlation: float  # Over the whole canvas.
    disagreeing: Array  # For each cell, from 0 to 1.


def compare(greys: Greys, both: Array) -> Agreement:
    one, other = _derivatives(greys, both)
    ours, theirs, joint = _per_cell(one * one), _per_cell(other * other), _per_cell(one * other)
    correlations = joint / np.sqrt(ours * theirs + 1e-6)
    energy = np.square(np.maximum(ours, theirs))
    detailed = energy / (energy + _NOISE)
    agreeing = detailed * _ramp(correlations, 0.5, 0.8)
    disagreeing = detailed * _ramp(correlations, 0.6, 0.3)
    middle = _middle_weights(*detailed.shape)
    ninth = [max(3, round(cells / 3)) for cells in detailed.shape[::-1]]
    return Agreement(
        share=float(np.vdot(agreeing, middle) / (np.vdot(detailed, middle) + 1)),
        cells=float(agreeing.sum()),
        conflict=float(cv2.blur(disagreeing, ninth, borderType=cv2.BORDER_CONSTANT).max()),
        correlation=float(joint.sum() / np.sqrt(ours.sum() * theirs.sum() + 1e-6)),
        disagreeing=disagreeing,
    )


def agreeing_box(agreement: Agreement) -> Box:
    """The canvas without the sides that disagree, such as the next picture of a collage."""
    columns, rows = (agreement.disagreeing.mean(axis) < 0.45 for axis in (0, 1))
    left, top = int(columns.argmax()), int(rows.argmax())
    right, bottom = (len(line) - int(line[::-1].argmax()) for line in (columns, rows))
    return CELL * left, CELL * top, CELL * right, CELL * bottom


def subject_differs(greys: Greys, both: Array, agreement: Agreement) -> bool:
    """Whether a solid patch away from the edges has changed, as when another bird has landed.

    Letters are too thin to count, and bars and filled corners reach an edge.
    """
    height, width = both.shape
    changed = (cv2.absdiff(*greys) > 22).view(np.uint8)
    solid = cv2.morphologyEx(changed & both, cv2.MORPH_OPEN, np.ones((6, 6), np.uint8))
    in_doubt = cv2.resize(cv2.dilate(agreement.disagreeing, _NEIGHBOURS), (width, height)) > 0.6
    _, patch_at, patches, _ = cv2.connectedComponentsWithStats(cv2.dilate(solid, _NEIGHBOURS))
    corners, extents, size = patches[:, :2], patches[:, 2:4], np.array((width, height))
    inner = ((corners > 0.08 * size) & (corners + extents < 0.92 * size)).all(axis=1)
    compact = extents.max(axis=1) < 3 * extents.min(axis=1)
    counted = (inner & compact)[patch_at] & in_doubt & (solid > 0)
    return bool(counted.mean() > 0.012)


def scene_share(overlay: Overlay, greys: Greys) -> float:
    """The share of the middle that agrees if each cell may shift a little, as after a step aside.

    Flat colour does not count, since simple drawings are all alike within a cell.
    """
    derivatives = _derivatives(greys, overlay.both)
    ranges = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _NEIGHBOURS) for grey in greys)
    textured = _per_patch((np.minimum(*ranges) > 3).astype(np.float32)) > 0.75
    textured &= np.minimum(*(_per_patch(part * part) for part in derivatives)) > 0.3
    one, other = (part / (cv2.blur(np.abs(part), (5, 5)) + 0.3) for part in derivatives)
    shifted = (np.roll(other, (down, across), (0, 1)) for down in _SHIFTS for across in _SHIFTS)
    joint = np.max([_per_patch(one * moved) for moved in shifted], axis=0)
    correlations = textured * joint / np.sqrt(_per_patch(one**2) * _per_patch(other**2) + 1e-6)
    rows, columns = (slice(cells // 4, -(cells // 4)) for cells in correlations.shape)
    # Large letters agree closely too, but the colours between them do not.
    red, green, blue = cv2.split(cv2.blur(np.subtract(*overlay.pictures, dtype=np.float32), (5, 5)))
    same_tint = _per_patch(np.abs(red - green) + np.abs(blue - green)) < _SAME_TINT
    return float(((correlations > 0.55) & same_tint)[rows, columns].mean())


def coarse_share(greys: Greys, where: Array) -> float:
    """The share of the broad shading that slopes the same way in both.

    A watermark that covers every cell hides different photos from `compare`, but not from this.
    """
    stack = np.dstack((*greys, where.view(np.uint8) * np.uint8(255)))
    small = resized(stack, 16, 16).astype(np.float32)
    smooth = cv2.GaussianBlur(small, (5, 5), 0.7)
    slopes = (cv2.Sobel(smooth, -1, 1, 0) + 1j * cv2.Sobel(smooth, -1, 0, 1)) / 8
    one, other = slopes[..., 0], slopes[..., 1]
    steepness = np.minimum(np.abs(one), np.abs(other)) ** 2
    weights = steepness / (steepness + 1) * (small[..., 2] > 250) * _middle_weights(16, 16)
    alike = np.abs(np.angle(one * other.conj())) < 0.65
    return float((np.vdot(weights, alike) + 1) / (weights.sum() + 1))


def ink_correlation(greys: Greys) -> float:
    """For a washed-out picture, whose few specks are too sparse for cells."""
    one, other = (cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.8) for grey in greys)
    one, other = (part - cv2.blur(part, (9, 9)) for part in (one, other))
    return float(np.vdot(one, other) / np.sqrt(np.vdot(one, one) * np.vdot(other, other) + 1))


def _derivatives(greys: Greys, both: Array) -> list[Array]:
    derivatives = [cv2.sepFilter2D(grey, cv2.CV_32F, _SLOPE, _SLOPE) for grey in greys]
    if both.all():
        return derivatives
    inner = cv2.erode(both.view(np.uint8), _NEIGHBOURS)
    return [part * inner for part in derivatives]


def _per_cell(values: Array) -> Array:
    return cv2.resize(values, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)


def _per_patch(values: Array) -> Array:
    return cv2.blur(_per_cell(values), (2, 2))


def _ramp(values: Array, start: float, end: float) -> Array:
    return np.minimum(np.maximum((values - start) / (end - start), 0), 1)


@lru_cache(maxsize=256)
def _middle_weights(rows: int, columns: int) -> Array:
    arches = (np.sin(np.pi * (np.arange(cells) + 0.5) / cells) for cells in (rows, columns))
    return np.outer(*arches).astype(np.float32)
