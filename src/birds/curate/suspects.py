"""Wrong labels and pictures of something else, judged from features. Pure functions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, softmax

from birds.curate.flags import LABEL, OUTLIER, Flag, doubt
from birds.split.splitter import group_folds

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

MIN_GROUPS = 5  # With fewer, a class says too little about its own members.

_FOLDS = 10
_PENALTY = 1.0
_CALIBRATION_ROWS = 5000
_LEAST_CHANCE_WRONG = 0.4
_LEAST_LIKENESS = 0.33
_CORE_LIKENESS = 0.7


def judged_classes(labels: Sequence[str], groups: Sequence[str]) -> list[str]:
    sizes = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    return sorted(name for name, size in sizes.items() if size >= MIN_GROUPS)


def find_suspects(
    features: Floats, labels: Sequence[str], groups: Sequence[str]
) -> dict[int, Flag]:
    """A flag for each doubtful row of the `judged_classes`."""
    names = judged_classes(labels, groups)
    number = {name: at for at, name in enumerate(names)}
    rows = np.flatnonzero([label in number for label in labels])
    if not names:
        return {}
    x, y = features[rows], np.array([number[labels[row]] for row in rows])
    x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
    likeness = _likeness(x, y, len(names))
    strange = likeness < _LEAST_LIKENESS
    flags = {
        int(row): doubt(OUTLIER, 1 - max(value, 0), f"unlike every class ({value:.0%} alike)")
        for row, value in zip(rows[strange], likeness[strange], strict=True)
    }
    if len(names) > 1:
        rows, x, y = rows[~strange], x[~strange], y[~strange]
        scores = out_of_fold_scores(x, y, [groups[row] for row in rows], len(names))
        wrong, likeliest = _chance_wrong(scores, y), scores.argmax(axis=1)
        for at in np.flatnonzero((wrong > _LEAST_CHANCE_WRONG) & (likeliest != y)):
            reason = "a model that never saw it chooses another class"
            flags[int(rows[at])] = doubt(LABEL, wrong[at], reason, names[likeliest[at]])
    return flags


def _likeness(x: Floats, y: Integers, classes: int) -> Floats:
    """Each row's cosine to the nearest class's centre, as a share of what is usual there.

    Junk comes in kinds, so it is near its neighbours. It is not near the core of a class.
    """
    centres = np.empty((classes, x.shape[1]), x.dtype)
    for label in range(classes):
        core = members = x[y == label]
        for _ in range(3):
            centre = core.mean(axis=0)
            cosines = members @ centre
            usual = max(np.median(cosines), 1e-6)
            core = members[cosines >= min(_CORE_LIKENESS * usual, cosines.max())]
        centres[label] = centre / usual
    return (x @ centres.T).max(axis=1)


def out_of_fold_scores(x: Floats, y: Integers, groups: Sequence[str], classes: int) -> Floats:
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

    def chances(fit: Floats, rows: slice) -> tuple[Floats, Floats, float]:
        predicted = softmax(scores[rows] * np.exp(fit[0]), axis=1)
        own, noise = np.take_along_axis(predicted, y[rows, None], 1)[:, 0], expit(fit[1])
        return own, (1 - noise) * own + noise / classes, noise

    sample = slice(None, None, 1 + len(y) // _CALIBRATION_ROWS)
    fit = minimize(
        lambda fit: -np.log(chances(fit, sample)[1]).mean(dtype=np.float64),
        [1.0, -3.0],
        bounds=[(-3, 3), (-4, 0)],
    )
    own, observed, noise = chances(fit.x, slice(None))
    return (1 - own) * noise / classes / observed
