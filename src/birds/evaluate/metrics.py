"""Scores from probabilities and true labels. Pure functions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from birds.train.samples import Floats, Integers

_Z = 1.959964
_LEAST_PROBABILITY = 1e-15
_BINS = 10


@dataclass(frozen=True)
class ClassScore:
    """Precision is None for a class never predicted, recall for one with no test image."""

    name: str
    images: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class ConfidenceBin:
    images: int
    confidence: float
    accuracy: float


def accuracy_interval(correct: ArrayLike, groups: Sequence[Hashable]) -> tuple[float, float]:
    """Wilson's 95% interval, for as many independent images as these groups are worth."""
    right = np.asarray(correct, dtype=float)
    count, share = len(right) / _design_effect(right, groups), float(right.mean())
    centre = share + _Z**2 / (2 * count)
    reach = _Z * sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    low, high = ((centre + side * reach) / (1 + _Z**2 / count) for side in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def _design_effect(right: Floats, groups: Sequence[Hashable]) -> float:
    """Kish's 1 + (size - 1) x correlation, the factor by which groups inflate the variance.

    Few mistakes say little about their correlation, so it is estimated as if one more group had
    gone wholly wrong. With no mistakes, each group then counts once.
    """
    numbers: dict[Hashable, int] = {}
    group = np.array([numbers.setdefault(name, len(numbers)) for name in groups])
    sizes = np.bincount(group)
    size = float(np.square(sizes).sum() / len(right))
    if size == 1:
        return 1.0
    residuals = right - right.mean()
    squares = np.bincount(group, np.square(residuals))
    together = np.square(np.bincount(group, residuals)).sum() - squares.sum()
    prior = size * (size - 1)
    correlation = (together + prior) / (squares @ (sizes - 1) + prior)
    return 1 + (size - 1) * float(np.clip(correlation, 0, 1))


def log_loss(probabilities: Floats, labels: Integers) -> float:
    chances = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(chances.clip(_LEAST_PROBABILITY, 1)).mean())


def top_accuracy(probabilities: Floats, labels: Integers, k: int) -> float:
    ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :k]
    return float((ranked == labels[:, None]).any(axis=1).mean())


def confusion_matrix(probabilities: Floats, labels: Integers) -> Integers:
    """Rows are true classes and columns predicted ones."""
    matrix = np.zeros((probabilities.shape[1],) * 2, dtype=np.int64)
    np.add.at(matrix, (labels, probabilities.argmax(axis=1)), 1)
    return matrix


def class_scores(confusion: Integers, names: Sequence[str]) -> list[ClassScore]:
    counts = (confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0))
    return [
        ClassScore(name, true, _share(hit, said), _share(hit, true), _share(2 * hit, true + said))
        for name, hit, true, said in zip(names, *(part.tolist() for part in counts), strict=True)
    ]


def balanced_accuracy(scores: Sequence[ClassScore]) -> float:
    """The mean recall of the classes that have test images."""
    return float(np.mean([score.recall for score in scores if score.recall is not None]))


def confidence_bins(probabilities: Floats, labels: Integers) -> list[ConfidenceBin]:
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return [
        ConfidenceBin(int(rows.sum()), float(confidence[rows].mean()), float(right[rows].mean()))
        for rows in (bins == number for number in np.unique(bins))
    ]


def calibration_error(bins: Sequence[ConfidenceBin]) -> float:
    """The mean gap between confidence and accuracy."""
    gaps = [abs(one.confidence - one.accuracy) for one in bins]
    return float(np.average(gaps, weights=[one.images for one in bins]))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
