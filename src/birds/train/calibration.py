"""Probabilities from logits, and the temperature that makes them honest."""

import numpy as np

from birds.train.samples import Floats, Integers

_LOG_TEMPERATURES = (-4.0, 6.0)


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def softmax(logits: Floats) -> Floats:
    return np.exp(log_softmax(logits.astype(np.float64)))


def cross_entropy(logits: Floats, labels: Integers) -> float:
    return float(-log_softmax(logits)[np.arange(len(labels)), labels].mean())


def calibrate(logits: Floats, labels: Integers, groups: int) -> tuple[float, float]:
    """The temperature with the least loss on held-out logits, and that loss.

    A flawless validation set would drive the temperature to zero and every confidence to 1.
    So, as in Laplace's rule of succession, one more group is taken to have gone wrong.
    """
    from scipy.optimize import minimize_scalar

    logits = logits.astype(np.float64)
    flawless = (logits.argmax(axis=1) == labels).all()
    doubt = 1 / (groups + 2) if flawless else 0.0
    rivals = logits.copy()
    rivals[np.arange(len(labels)), labels] = -np.inf
    runners_up = rivals.argmax(axis=1)

    def loss(log_temperature: float) -> float:
        scaled = logits / np.exp(log_temperature)
        right, wrong = cross_entropy(scaled, labels), cross_entropy(scaled, runners_up)
        return (1 - doubt) * right + doubt * wrong

    best = minimize_scalar(loss, bounds=_LOG_TEMPERATURES, method="bounded")
    return float(np.exp(best.x)), float(best.fun)
