"""Deciding from their pixels whether two pictures are copies, shots of one scene, or neither.

A verdict depends on the two pictures alone.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from birds.curate.copies.agreement import (
    Agreement,
    agreeing_box,
    coarse_share,
    compare,
    ink_correlation,
    scene_share,
    subject_differs,
)
from birds.curate.copies.alignment import by_frame
from birds.curate.copies.evidence import COPY, SCENE, Verdict, name_edits
from birds.curate.copies.overlay import CELL, Overlay, lay_over, realigned
from birds.curate.copies.sketch import Array, Sketch
from birds.curate.copies.tones import plain_parts, same_tones, to_grey

_SMALL_PART = 0.22
_LEAST_AGREEMENT = 0.6
_CONVINCING = 0.8
_LEAST_COARSE = 0.58
_LEAST_MARGIN = 0.08
_AMPLE_CELLS, _FEW_CELLS = 40, 17
_NEAR_IDENTICAL = 0.985
_WORTH_PURSUING = 8  # Agreeing cells.
_SCENE_SHARE, _SCENE_CELLS = 0.5, 48
_UNCHANGED_SETTING = 0.7
_FAINT = 0.3
_INK_CORRELATION = 0.8


@dataclass(frozen=True)
class _Look:
    """The closest agreement found under one alignment."""

    overlay: Overlay
    greys: tuple[Array, Array]
    agreement: Agreement
    is_copy: bool


def judge_by_frame(first: Sketch, second: Sketch) -> Verdict | None:
    """Whether the two are copies with the same framing."""
    transform = by_frame(first, second)
    look = _look(first, second, transform, margins=True)
    if look is None:
        return None
    score = look.agreement.share
    if not look.is_copy:
        fainter, richer = sorted((first.unclipped, second.unclipped))
        if fainter > min(_FAINT, richer / 2):
            return None
        greys = same_tones(*look.overlay.pictures)
        score, specks = ink_correlation(greys), compare(greys, look.overlay.both)
        if score < _INK_CORRELATION or specks.disagreeing.sum() > 0.15 * specks.cells + 1:
            return None
    return _verdict(COPY, score, first, second, look)


def judge_by_keypoints(
    first: Sketch, second: Sketch, transforms: Iterable[Array]
) -> Verdict | None:
    """Whether the two are copies or share a scene, under any of the maps that keypoints suggest."""
    scene = None
    for transform in transforms:
        look = _look(first, second, transform, margins=False)
        if look is None or look.agreement.cells < _WORTH_PURSUING:
            continue
        look = _look_harder(first, second, look)
        if look.is_copy:
            return _verdict(COPY, look.agreement.share, first, second, look)
        if scene is None and (share := _scene_score(look)) >= _SCENE_SHARE:
            scene = _verdict(SCENE, share, first, second, look)
    return scene


def _look(first: Sketch, second: Sketch, transform: Array, *, margins: bool) -> _Look | None:
    overlay = lay_over(first, second, transform, margins=margins)
    if overlay is None:
        return None
    # Matched tones rescue a harsh edit, but a caption's bar throws them off, so both are tried.
    matched = abs(first.unclipped - second.unclipped) > 0.25
    look = _compared(overlay, overlay.both, matched)
    if look.is_copy or look.agreement.cells < _WORTH_PURSUING / 8:
        return look
    return _better(look, _compared(overlay, overlay.both, not matched))


def _look_harder(first: Sketch, second: Sketch, look: _Look) -> _Look:
    closer = None if look.is_copy else realigned(look.overlay, look.greys, look.overlay.both)
    if closer is not None:
        look = _better(look, _look(first, second, closer, margins=False))
    if not look.is_copy and look.agreement.share > _LEAST_AGREEMENT:
        # A tilted copy's bars and corners may be upright in the other picture's frame.
        back = _look(second, first, np.linalg.inv(look.overlay.transform), margins=False)
        if back and back.is_copy:
            return replace(look, is_copy=True)
    return look if look.is_copy else _without_plain_parts(first, second, look)


def _without_plain_parts(first: Sketch, second: Sketch, look: _Look) -> _Look:
    """Try again without pure white and black: a background that was cut away, or a label."""
    rest = _not_plain(look.overlay)
    if not 0.1 < rest.sum() / look.overlay.both.sum() < 0.9:
        return look
    again = _compared(look.overlay, rest, matched=False)
    if again.agreement.share <= _CONVINCING:
        closer = realigned(look.overlay, again.greys, rest)
        overlay = None if closer is None else lay_over(first, second, closer, margins=False)
        again = _compared(overlay, _not_plain(overlay), matched=False) if overlay else again
    if again.is_copy and again.agreement.share > _CONVINCING and again.agreement.cells > _FEW_CELLS:
        return replace(again, agreement=again.agreement._replace(conflict=1))
    return _better(look, replace(again, is_copy=False))


def _not_plain(overlay: Overlay) -> Array:
    return overlay.both & ~np.logical_or(*map(plain_parts, overlay.pictures))


def _scene_score(look: _Look) -> float:
    both, cells = look.overlay.both, look.agreement.cells
    canvas_cells = float(both.sum()) / CELL**2
    if canvas_cells < _SCENE_CELLS:
        return 0
    # A fixed camera: most of a detailed setting has not changed at all.
    unchanged = min(cells / canvas_cells, float((cv2.absdiff(*look.greys)[both] < 6).mean()))
    if unchanged > _UNCHANGED_SETTING:
        return unchanged
    # Much fine agreement over different shading is a dense watermark's.
    if cells > _AMPLE_CELLS and coarse_share(look.greys, both) < _LEAST_COARSE:
        return 0
    return scene_share(look.overlay, look.greys)


def _better(look: _Look, other: _Look | None) -> _Look:
    return max(look, other or look, key=lambda one: (one.is_copy, one.agreement.share))


def _compared(overlay: Overlay, where: Array, matched: bool) -> _Look:
    one, other = overlay.pictures
    greys = same_tones(one, other, where) if matched else (to_grey(one), to_grey(other))
    agreement = compare(greys, where)
    is_copy = _agrees_enough(agreement, overlay.shares)
    if is_copy and agreement.correlation < _NEAR_IDENTICAL:
        is_copy = coarse_share(greys, where) > _LEAST_COARSE
    if is_copy and agreement.conflict > 0.1:
        is_copy = not subject_differs(same_tones(one, other, where), where, agreement)
    return _Look(overlay, greys, agreement, is_copy)


def _agrees_enough(agreement: Agreement, shares: tuple[float, float]) -> bool:
    if agreement.cells < _FEW_CELLS:
        return agreement.cells > 2 and min(agreement.correlation, *shares) > _NEAR_IDENTICAL
    # The weights are a logistic fit to generated edits of photos, product shots and drawings.
    margin = (
        agreement.share
        - 0.9 * agreement.conflict
        - 0.58 * (1 - max(shares))
        - 0.27 * math.log(max(1, _AMPLE_CELLS / agreement.cells))
    )
    least = _LEAST_AGREEMENT if min(shares) > _SMALL_PART else _CONVINCING
    return agreement.share >= least and margin >= _LEAST_MARGIN


def _verdict(kind: str, score: float, first: Sketch, second: Sketch, look: _Look) -> Verdict:
    regions = look.overlay.regions(first, second, agreeing_box(look.agreement))
    edits = name_edits(first, second, look.overlay, regions) if kind == COPY else []
    if kind == COPY and look.agreement.conflict > 0.2:
        edits.append("partly covered")
    return Verdict(kind, edits, round(score, 3), regions)
