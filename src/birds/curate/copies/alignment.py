"""Guesses at how one picture lies on another, as 3x3 affine maps between their sketches.

Coordinates run from the pictures' corners, so the first pixel's centre is at (0.5, 0.5).
"""

from collections.abc import Iterator

import cv2
import numpy as np

from birds.curate.copies.index import nearest
from birds.curate.copies.keypoints import MIRROR
from birds.curate.copies.sketch import Array, Sketch, resized
from birds.curate.copies.tones import detail, same_tones

_MATCH_DISTANCE = 38
_MOST_MATCHES = 72
_FEWEST_MATCHES = 5
_MOST_STRETCH = 2.0
_MOST_ZOOM = 4.0

_SIDE = 40
_PIXELS = np.arange(_SIDE**2).reshape(_SIDE, _SIDE)
_TURNED = np.array(
    [np.rot90(view, turns).ravel() for view in (_PIXELS, _PIXELS[:, ::-1]) for turns in range(4)]
)
_QUARTER_TURN = np.array([[0, 1, 0], [-1, 0, 1], [0, 0, 1]])
_FLIP = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]])
_TURNS = [
    np.linalg.matrix_power(_QUARTER_TURN, turns) @ view
    for view in (np.eye(3), _FLIP)
    for turns in range(4)
]


def by_frame(first: Sketch, second: Sketch) -> Array:
    """The best of the eight ways to lay the whole of one picture on the whole of the other."""
    small = [resized(sketch.pixels, _SIDE, _SIDE) for sketch in (first, second)]
    one, other = (detail(grey).ravel() for grey in same_tones(*small))
    turn = _TURNS[(one[_TURNED] @ other).argmax()]
    return np.diag((*second.size, 1)) @ turn / (*first.size, 1)


def by_matches(first: Array, second: Array) -> Iterator[Array]:
    """Maps on which several keypoints agree. The first may be no more than a shared watermark's."""
    if min(len(first), len(second)) < _FEWEST_MATCHES:
        return
    distances, found = nearest(np.vstack((first["code"], first["code"] ^ MIRROR)), second["code"])
    best = distances.argsort(kind="stable")[:_MOST_MATCHES]
    best = best[distances[best] <= _MATCH_DISTANCE]
    if len(best) < _FEWEST_MATCHES:
        return
    ours, theirs = first[best % len(first)], second[found[best]]
    starts, ends = ours["place"].astype(np.float32), theirs["place"].astype(np.float32)
    agree = _agreeing(ours, theirs, best >= len(first))
    for _ in range(2):
        members = agree[agree.sum(axis=1).argmax()].copy()
        if members.sum() < _FEWEST_MATCHES:
            return
        transform = fit_affine(starts[members], ends[members], tolerance=2.5)
        if transform is not None:
            yield transform
            members |= np.hypot(*(starts @ transform[:2, :2].T + transform[:2, 2] - ends).T) < 4
        agree[members] = agree[:, members] = False


def _agreeing(ours: Array, theirs: Array, mirrored: Array) -> Array:
    """Whether each match, taken as a turn and a zoom, roughly foretells each other match."""
    starts, ends = (side["place"].astype(np.float32).view(np.complex64) for side in (ours, theirs))
    starts = np.where(mirrored[:, None], starts.conj(), starts)
    angles = (theirs["angle"] - np.where(mirrored, -1, 1) * ours["angle"]) * (np.pi / 128)
    motion = (theirs["scale"] / ours["scale"] * np.exp(1j * angles)).astype(np.complex64)[:, None]
    foretold = (starts.T - starts) * motion
    near = np.abs(ends.T - ends - foretold) < 0.33 * np.abs(foretold) + 2
    return (
        near & (np.abs(motion.T - motion) < 0.55 * np.abs(motion)) & (mirrored == mirrored[:, None])
    )


def fit_affine(starts: Array, ends: Array, tolerance: float) -> Array | None:
    """The map that takes most starts to their ends, unless no edit could have made it."""
    fitted, _ = cv2.estimateAffine2D(
        starts, ends, ransacReprojThreshold=tolerance, maxIters=100, refineIters=3
    )
    if fitted is None or not np.isfinite(fitted).all():
        return None
    longer, shorter = np.linalg.svd(fitted[:, :2], compute_uv=False)
    if not 1 / _MOST_ZOOM < shorter <= longer < min(_MOST_ZOOM, _MOST_STRETCH * shorter):
        return None
    return np.vstack((fitted, (0, 0, 1)))
