"""Deciding from their pixels whether two pictures are copies, shots of one scene, or neither.

A verdict depends on the two pictures alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from birds.curate.copies.agreement import (
    Agreement,
    compare,
    ink_correlation,
    scene_share,
    subject_differs,
)
from birds.curate.copies.alignment import by_frame, by_matches
from birds.curate.copies.evidence import COPY, SCENE, Verdict, name_edits
from birds.curate.copies.overlay import CELL, Overlay, lay_over, realigned
from birds.curate.copies.sketch import Array, Sketch
from birds.curate.copies.tones import plain_parts, same_tones, to_grey

# The part that both show, as a share of the picture that it fills more, and of the other.
_LEAST_SHARES = (0.55, 0.1)
_LEAST_AGREEMENT = 0.6
_CONVINCING = 0.8
_LEAST_MARGIN = 0.08
_AMPLE_CELLS, _FEW_CELLS = 40, 14
_NEAR_IDENTICAL = 0.96
_WORTH_PURSUING = 0.12
_SCENE_SHARE, _SCENE_CELLS = 0.5, 48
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


def judge_by_keypoints(first: Sketch, second: Sketch, ours: Array, theirs: Array) -> Verdict | None:
    scene = None
    for transform in by_matches(ours, theirs):
        look = _look(first, second, transform, margins=False)
        if look is None or look.agreement.share < _WORTH_PURSUING:
            continue
        if not look.is_copy and (closer := realigned(look.overlay, look.greys)) is not None:
            look = _look(first, second, closer, margins=False) or look
        if not look.is_copy:
            look = _without_plain_parts(look)
        if look.is_copy:
            return _verdict(COPY, look.agreement.share, first, second, look)
        if scene is None and look.overlay.both.sum() >= _SCENE_CELLS * CELL**2:
            share = scene_share(look.greys, look.overlay.both)
            scene = _verdict(SCENE, share, first, second, look) if share >= _SCENE_SHARE else None
    return scene


def _look(first: Sketch, second: Sketch, transform: Array, *, margins: bool) -> _Look | None:
    overlay = lay_over(first, second, transform, margins=margins)
    if overlay is None:
        return None
    if max(overlay.shares) < _LEAST_SHARES[0] or min(overlay.shares) < _LEAST_SHARES[1]:
        return None
    # Matched tones rescue a harsh edit, but a caption's bar throws them off, so both are tried.
    matched_first = abs(first.unclipped - second.unclipped) > 0.25
    looks = []
    for matched in (matched_first, not matched_first):
        one, other = overlay.pictures
        greys = same_tones(one, other, overlay.both) if matched else (to_grey(one), to_grey(other))
        agreement = compare(greys, overlay.both)
        looks.append(_Look(overlay, greys, agreement, _is_copy(overlay, agreement)))
        if looks[-1].is_copy or agreement.share < _WORTH_PURSUING / 3:
            break
    return max(looks, key=lambda look: (look.is_copy, look.agreement.share))


def _without_plain_parts(look: _Look) -> _Look:
    """Try again without pure white and black: a background that was cut away, or a label."""
    plain = np.logical_or(*map(plain_parts, look.overlay.pictures))
    if plain.mean() < 0.1:
        return look
    one, other = look.overlay.pictures
    greys = (to_grey(one), to_grey(other))
    agreement = compare(greys, look.overlay.both & ~plain)
    convincing = agreement.share > _CONVINCING and agreement.cells > _FEW_CELLS
    if convincing and _is_copy(look.overlay, agreement):
        return _Look(look.overlay, greys, agreement._replace(conflict=1), is_copy=True)
    return look


def _is_copy(overlay: Overlay, agreement: Agreement) -> bool:
    if agreement.cells < _FEW_CELLS:
        return agreement.cells > 2 and min(agreement.correlation, *overlay.shares) > _NEAR_IDENTICAL
    # The weights are a logistic fit to generated edits of photos, product shots and drawings.
    margin = (
        agreement.share
        - 0.9 * agreement.conflict
        - 0.58 * (1 - max(overlay.shares))
        - 0.27 * math.log(max(1, _AMPLE_CELLS / agreement.cells))
    )
    least = _LEAST_AGREEMENT if min(overlay.shares) > 0.22 else _CONVINCING
    if agreement.share < least or margin < _LEAST_MARGIN:
        return False
    return agreement.conflict < 0.1 or not subject_differs(
        same_tones(*overlay.pictures, overlay.both), agreement
    )


def _verdict(kind: str, score: float, first: Sketch, second: Sketch, look: _Look) -> Verdict:
    edits = name_edits(first, second, look.overlay, look.agreement) if kind == COPY else []
    return Verdict(kind, edits, round(score, 3), look.overlay.regions(first, second))
