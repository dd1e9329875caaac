"""Two pictures laid over each other on one small canvas."""

from dataclasses import dataclass

import cv2
import numpy as np

from birds.curate.copies.alignment import fit_affine
from birds.curate.copies.sketch import Array, Box, Sketch, resized
from birds.curate.copies.tones import detail

CELL = 8
_FEWEST_CELLS, _MOST_CELLS = 4, 13
# The part that both show, as a share of the picture that it fills more, and of the other.
_LEAST_SHARES = (0.55, 0.1)
_TO_CENTRES = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
_FROM_CENTRES = np.linalg.inv(_TO_CENTRES)


@dataclass(frozen=True)
class Overlay:
    pictures: tuple[Array, Array]
    both: Array  # Where each has content.
    shares: tuple[float, float]  # Of each picture's content, the part that the other shows too.
    to_sketches: tuple[Array, Array]  # Affine maps from the canvas.
    transform: Array  # From the first sketch to the second.

    def regions(self, first: Sketch, second: Sketch, box: Box) -> list[list[float]]:
        """Where a box on the canvas lies in each picture, in shares of its width and height."""
        boxes = []
        for sketch, to_sketch in zip((first, second), self.to_sketches, strict=True):
            xs, ys = (_corners(box, to_sketch) / sketch.size).T.tolist()
            boxes.append([round(edge, 2) for edge in (min(xs), min(ys), max(xs), max(ys))])
        return boxes


def lay_over(first: Sketch, second: Sketch, transform: Array, *, margins: bool) -> Overlay | None:
    """The part that both show, no finer than the coarser shows it. None if that is too little."""
    boxes = [(0, 0, *sketch.size) if margins else sketch.content for sketch in (first, second)]
    back = np.linalg.inv(transform)
    ours, theirs = _corners(boxes[0], np.eye(3)), _corners(boxes[1], back)
    area, outline = cv2.intersectConvexConvex(ours, theirs)
    shares = (area / cv2.contourArea(ours), area / cv2.contourArea(theirs))
    if max(shares) < _LEAST_SHARES[0] or min(shares) < _LEAST_SHARES[1]:
        return None
    outline = outline.reshape(-1, 2)
    corner, extent = outline.min(axis=0), np.ptp(outline, axis=0)
    fineness = min(_fineness(first), _fineness(second) * abs(np.linalg.det(transform)) ** 0.5)
    fineness = min(fineness, _MOST_CELLS * CELL / extent.prod() ** 0.5)
    size = np.rint(extent * fineness / CELL).clip(_FEWEST_CELLS).astype(int) * CELL
    across, down = extent / size
    to_first = np.array([[across, 0, corner[0]], [0, down, corner[1]], [0, 0, 1]])
    maps = (to_first, transform @ to_first)
    both = np.zeros(size[::-1], np.uint8)
    cv2.fillConvexPoly(both, np.rint((outline - corner) / (across, down) - 0.5).astype(np.int32), 1)
    return Overlay(
        (_on_canvas(first.pixels, maps[0], size), _on_canvas(second.pixels, maps[1], size)),
        both.view(bool),
        shares,
        maps,
        transform,
    )


def realigned(overlay: Overlay, greys: tuple[Array, Array], where: Array) -> Array | None:
    """A closer map between the sketches, from how a grid of points has moved on the canvas."""
    one, other = (cv2.convertScaleAbs(detail(grey) * where, alpha=40, beta=128) for grey in greys)
    step = max(CELL, round(where.sum() ** 0.5 / 7))
    rows, columns = np.nonzero(where[step // 2 :: step, step // 2 :: step])
    starts = (np.column_stack((columns, rows)) * step + step // 2).astype(np.float32)
    if len(starts) < 6:
        return None
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        one, other, starts, starts.copy(), winSize=(16, 16), maxLevel=1, criteria=stop
    )
    tracked = tracked.ravel() == 1
    drift = (
        fit_affine(starts[tracked] + 0.5, ends[tracked] + 0.5, 0.7) if tracked.sum() > 5 else None
    )
    to_first, to_second = overlay.to_sketches
    return None if drift is None else to_second @ drift @ np.linalg.inv(to_first)


def _corners(box: Box, transform: Array) -> Array:
    left, top, right, bottom = box
    corners = np.array([(left, top, 1), (right, top, 1), (right, bottom, 1), (left, bottom, 1)])
    return (corners @ transform[:2].T).astype(np.float32)


def _fineness(sketch: Sketch) -> float:
    """Less than 1 where the file has fewer pixels than its sketch."""
    return min(1, sketch.file_size[0] / sketch.size[0])


def _on_canvas(pixels: Array, to_picture: Array, size: Array) -> Array:
    shrink = abs(np.linalg.det(to_picture)) ** 0.5
    if shrink > 1.5:
        height, width = pixels.shape[:2]
        pixels = resized(pixels, max(1, round(width / shrink)), max(1, round(height / shrink)))
        to_picture = np.diag((pixels.shape[1] / width, pixels.shape[0] / height, 1)) @ to_picture
    return cv2.warpAffine(
        pixels,
        (_TO_CENTRES @ to_picture @ _FROM_CENTRES)[:2],
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
