"""Wrong labels and pictures of something else, judged from features. Pure functions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from birds.curate.flags import LABEL, OUTLIER, Flag, doubt
from birds.split.splitter import group_folds

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

MIN_GROUPS = 5  # With fewer, a class says too little about its own members.

_FOLDS = 10
_PENALTY = 1.0
_CALIBRATION_ROWS = 5000
_SHARPNESSES, _NOISE_SHARES = np.geomspace(0.2, 20, 40), np.geomspace(0.02, 0.5, 15)
_FAINT_DOUBT, _CLEAR_DOUBT = 0.1, 0.3
_LEAST_LIKENESS = 0.25
_CORE_LIKENESS = 0.7
_LEAST_KINSHIP = 0.3
_LEAST_KIND = 0.25  # A smaller share of a class cannot move its core.


@dataclass(frozen=True)
class Suspects:
    """Both by row."""

    flags: dict[int, Flag]
    likeness: dict[int, float]  # To its own class; 1 is usual.


def judged_classes(labels: Sequence[str], groups: Sequence[str]) -> list[str]:
    sizes = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    return sorted(name for name, size in sizes.items() if size >= MIN_GROUPS)


def find_suspects(features: Floats, labels: Sequence[str], groups: Sequence[str]) -> Suspects:
    """Judge the rows of the `judged_classes`."""
    names = judged_classes(labels, groups)
    if not names:
        return Suspects({}, {})
    number = {name: at for at, name in enumerate(names)}
    rows = [row for row, label in enumerate(labels) if label in number]
    x, y = features[rows], np.array([number[labels[row]] for row in rows])
    x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
    likeness = _likeness(x, y, len(names))
    own = dict(zip(rows, likeness[np.arange(len(y)), y].tolist(), strict=True))
    nearest = likeness.max(axis=1).clip(0)
    flags = {
        row: doubt(OUTLIER, 1 - value, f"its likeness to the nearest class is {value:.0%} of usual")
        for row, value in zip(rows, nearest, strict=True)
        if value < _LEAST_LIKENESS
    }
    if len(names) > 1:
        sound = nearest >= _LEAST_LIKENESS
        rows, x, y = list(compress(rows, sound)), x[sound], y[sound]
        scores = _out_of_fold_scores(x, y, [groups[row] for row in rows], len(names))
        reason = "a model that never saw it chooses another class"
        chances = _chance_wrong(scores, y)
        # Few flags cost little time, so a clean collection also shows its lesser doubts.
        least = np.quantile(chances, 0.99).clip(_FAINT_DOUBT, _CLEAR_DOUBT)
        for row, wrong, best in zip(rows, chances, scores.argmax(axis=1), strict=True):
            if wrong > least and names[best] != labels[row]:
                flags[row] = doubt(LABEL, wrong, reason, names[best])
    return Suspects(flags, own)


def _likeness(x: Floats, y: Integers, classes: int) -> Floats:
    """Each row's cosine to each class's centre, as a share of what is usual there.

    Junk comes in kinds, so it is near its neighbours. It is not near the core of a class.
    """
    centres = np.empty((classes, x.shape[1]), x.dtype)
    total = x.sum(axis=0)
    for label in range(classes):
        members = x[y == label]
        if classes > 1:
            members = _true_kind(members, total - members.sum(axis=0))
        core = members
        for _ in range(3):
            centre = core.mean(axis=0)
            cosines = members @ centre
            usual = max(np.median(cosines), 1e-6)
            core = members[cosines >= min(_CORE_LIKENESS * usual, cosines.max())]
        centres[label] = centre / usual
    return x @ centres.T


def _true_kind(members: Floats, others: Floats) -> Floats:
    """The members, less a large part that is unrelated both to the rest and to the `others`.

    A search for "star" can bring as many singers as starlings.
    """
    centred = members - members.mean(axis=0)
    axis = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(8):  # Turns it towards the direction of greatest spread.
        axis = centred @ axis @ centred / max(float(axis @ axis) ** 0.5, 1e-12)
    halves = members[centred @ axis > 0], members[centred @ axis <= 0]
    if min(map(len, halves)) < max(_LEAST_KIND * len(members), MIN_GROUPS):
        return members
    first, second = (half.mean(axis=0) for half in halves)
    kinship = [float(centre @ others / np.linalg.norm(centre)) for centre in (first, second)]
    unlike = first @ second < _LEAST_LIKENESS * max(first @ first, second @ second)
    if unlike and min(kinship) < _LEAST_KINSHIP * max(kinship):
        return halves[int(np.argmax(kinship))]
    return members


def _out_of_fold_scores(x: Floats, y: Integers, groups: Sequence[str], classes: int) -> Floats:
    """Each row's class scores from a ridge classifier that saw nothing of its group.

    Ridge needs only sums over the rows, so each fold costs a subtraction and one small solve.
    """
    folds = np.array(group_folds(y.tolist(), groups, min(_FOLDS, len(set(groups)))).folds)
    weights = (len(y) / classes / np.bincount(y)[y]).astype(np.float32)
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

    def with_bias(rows: Integers) -> Floats:
        return np.pad(x[rows], ((0, 0), (0, 1)), constant_values=1)

    def sums(rows: Integers) -> Floats:
        inputs = with_bias(rows)
        targets = y[rows, None] == np.arange(classes)
        return ((inputs.T * weights[rows]) @ np.hstack([inputs, targets])).astype(np.float64)

    held = list(map(sums, parts))
    total, width = sum(held), x.shape[1] + 1
    scores = np.empty((len(y), classes), np.float32)
    for rows, own in zip(parts, held, strict=True):
        gram, products = np.split(total - own, [width], axis=1)
        scores[rows] = with_bias(rows) @ np.linalg.solve(gram + _PENALTY * np.eye(width), products)
    return scores


def _chance_wrong(scores: Floats, y: Integers) -> Floats:
    """The chance that each label is wrong, if some share of labels was drawn at random.

    That share and the scores' sharpness are fitted here, so that one threshold serves easy and
    hard collections, large and small.
    """
    classes = scores.shape[1]
    scores = scores / max(scores.std(axis=1).mean(), 1e-6)

    def own_chance(sharpness: float, rows: slice) -> Floats:
        predicted = softmax(scores[rows] * sharpness, axis=1)
        return np.take_along_axis(predicted, y[rows, None], axis=1)[:, 0]

    sample = slice(None, None, 1 + len(y) // _CALIBRATION_ROWS)
    tried = np.stack([own_chance(sharpness, sample) for sharpness in _SHARPNESSES.tolist()])
    fits = np.array([np.log((1 - e) * tried + e / classes).sum(axis=1) for e in _NOISE_SHARES])
    # Where classes lie far apart, soft scores explain wrong labels as well as noise does.
    # So of the fits that are about as likely as the best, the sharpest is taken.
    column = np.flatnonzero(fits.max(axis=0) > fits.max() - 1)[-1]
    row = fits[:, column].argmax()
    noise, own = _NOISE_SHARES[row], own_chance(float(_SHARPNESSES[column]), slice(None))
    return (1 - own) * noise / classes / ((1 - noise) * own + noise / classes)
