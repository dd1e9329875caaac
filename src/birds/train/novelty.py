"""Telling that a picture is unlike the training data, by its nearest training features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from birds.train.samples import Floats, Integers

MAX_VALUES = 8_000_000  # What a run stores of its training features.
MIN_PER_CLASS = 10
REJECTED_SHARE = 0.02
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Novelty:
    examples: Floats  # Training features of length 1.
    threshold: float

    def familiarity(self, features: Floats) -> Floats:
        """The cosine between each picture and the nearest example."""
        starts = range(0, len(features), _ROWS_AT_ONCE)
        cosines = (unit(features[i : i + _ROWS_AT_ONCE]) @ self.examples.T for i in starts)
        return np.concatenate([chunk.max(axis=1) for chunk in cosines])

    def save(self, path: Path) -> None:
        np.savez(path, examples=self.examples.astype(np.float16), threshold=self.threshold)

    @classmethod
    def load(cls, path: Path) -> "Novelty":
        with np.load(path) as arrays:
            return cls(arrays["examples"].astype(np.float32), float(arrays["threshold"]))


def unit(features: Floats) -> Floats:
    return features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)


def fit_novelty(train: Floats, labels: Integers, val: Floats) -> Novelty:
    """Set the threshold on validation features alone, so that few true subjects are refused."""
    classes = np.unique(labels)
    per_class = max(MAX_VALUES // (train.shape[1] * len(classes)), MIN_PER_CLASS)
    rows = [_spread(np.flatnonzero(labels == label), per_class) for label in classes]
    examples = unit(train[np.concatenate(rows)])
    return Novelty(examples, _threshold(Novelty(examples, 0.0).familiarity(val)))


def _threshold(scores: Floats) -> float:
    """The score below which `REJECTED_SHARE` of new pictures fall, on average."""
    from scipy.special import stdtrit

    count = len(scores)
    if count < 2:
        return -1.0
    quantile = float(np.quantile(scores, REJECTED_SHARE, method="weibull"))
    if (count + 1) * REJECTED_SHARE >= 1:
        return quantile
    # Even the lowest of so few scores may be too high, so Student's t reaches below it.
    reach = stdtrit(count - 1, REJECTED_SHARE) * scores.std(ddof=1) * (1 + 1 / count) ** 0.5
    return min(quantile, float(scores.mean() + reach))


def _spread(rows: Integers, most: int) -> Integers:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
