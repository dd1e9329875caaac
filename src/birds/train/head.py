"""The dense layers on top of a backbone, in NumPy, so that using a run needs no TensorFlow."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from birds.train.calibration import softmax
from birds.train.samples import Floats

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Head:
    """A kernel and a bias for each layer, in Keras's order, with ReLU between the layers."""

    weights: list[Floats]

    def logits(self, features: Floats) -> Floats:
        starts = range(0, max(len(features), 1), _ROWS_AT_ONCE)
        return np.concatenate([self._forward(features[i : i + _ROWS_AT_ONCE])[-1] for i in starts])

    def probabilities(self, features: Floats) -> Floats:
        return softmax(self.logits(features))

    def gradient(self, features: Floats, label: int) -> Floats:
        """How one picture's features raise the logit of `label` above the mean logit."""
        *hidden, logits = self._forward(features)
        slope = np.full_like(logits, -1 / len(logits))
        slope[label] += 1
        kernels = self.weights[::2]
        for kernel, values in zip(kernels[:0:-1], hidden[::-1], strict=True):
            slope = (kernel @ slope) * (values > 0)
        return kernels[0] @ slope

    def cooled(self, temperature: float) -> "Head":
        return Head([*self.weights[:-2], *(part / temperature for part in self.weights[-2:])])

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(len(bias) for bias in self.weights[1:-2:2])

    def _forward(self, values: Floats) -> list[Floats]:
        outputs: list[Floats] = []
        for kernel, bias in zip(self.weights[::2], self.weights[1::2], strict=True):
            outputs.append(values @ kernel + bias)
            values = np.maximum(outputs[-1], 0)
        return outputs

    def save(self, path: Path) -> None:
        np.savez(path, *self.weights)

    @classmethod
    def load(cls, path: Path) -> "Head":
        with np.load(path) as arrays:
            return cls(list(arrays.values()))
