"""The default head: logistic regression on frozen features, with a small search."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from birds.train.calibration import log_softmax
from birds.train.head import Head
from birds.train.history import Phase, judge
from birds.train.samples import Floats, Task, labels_of

PENALTIES = (1e-1, 1e-2, 1e-3)
PATIENCE = 8
MAX_EPOCHS = 100
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class FeatureTask:
    """A task with the features of its samples, and a weight for each training sample."""

    task: Task
    train: Floats
    val: Floats
    weights: Floats


def fit_linear(data: FeatureTask) -> tuple[Head, Phase]:
    """The head, among all penalties and epochs, whose calibrated validation loss is least."""
    objective = _Objective(data)
    fits = [_descend(objective, penalty) for penalty in PENALTIES]
    head, phase = max(fits, key=lambda fit: fit[1].merit)
    return head, replace(phase, search={tried.name: -tried.merit for _, tried in fits})


class _Objective:
    """Penalised cross-entropy over standardised features, which are never copied whole."""

    def __init__(self, data: FeatureTask) -> None:
        self.data = data
        self.labels = labels_of(data.task.train)
        self.chunks = [
            slice(i, i + _ROWS_AT_ONCE) for i in range(0, len(data.train), _ROWS_AT_ONCE)
        ]
        self.mean = data.train.mean(axis=0, dtype=np.float64).astype(np.float32)
        squares = sum(np.square(data.train[rows] - self.mean).sum(axis=0) for rows in self.chunks)
        variance = squares / len(data.train)
        # The floor keeps rounding noise in nearly constant features from being magnified.
        floor = 0.1 * np.mean(variance) + 1e-4 * np.mean(np.square(self.mean)) + 1e-12
        self.scale = np.sqrt(variance + floor)[:, None]
        self.shape = (len(self.mean) + 1, data.task.classes)
        self.loss = self.accuracy = 0.0

    def head(self, parameters: Floats) -> Head:
        matrix = parameters.reshape(self.shape).astype(np.float32)
        kernel = matrix[:-1] / self.scale
        return Head([kernel, matrix[-1] - self.mean @ kernel])

    def __call__(self, parameters: Floats, penalty: float) -> tuple[float, Floats]:
        head, gradient = self.head(parameters), np.zeros(self.shape)
        loss = right = 0.0
        for rows in self.chunks:
            features, weights = self.data.train[rows], self.data.weights[rows]
            log_chances = log_softmax(head.logits(features))
            truth = np.arange(len(features)), self.labels[rows]
            loss -= float(weights @ log_chances[truth])
            right += float((log_chances.argmax(axis=1) == self.labels[rows]).sum())
            errors = np.exp(log_chances)
            errors[truth] -= 1
            errors *= weights[:, None]
            gradient[:-1] += (errors.T @ features).T
            gradient[-1] += errors.sum(axis=0)
        gradient /= len(self.labels)
        self.loss, self.accuracy = loss / len(self.labels), right / len(self.labels)
        kernel = parameters.reshape(self.shape)[:-1]
        gradient[:-1] = (gradient[:-1] - np.outer(self.mean, gradient[-1])) / self.scale
        gradient[:-1] += penalty * kernel
        return self.loss + penalty / 2 * float(np.square(kernel).sum()), gradient.ravel()


def _descend(objective: _Objective, penalty: float) -> tuple[Head, Phase]:
    """L-BFGS, each step of which sees all the data and so counts as an epoch."""
    data, phase = objective.data, Phase(f"head with L2 penalty {penalty:g}")
    start: Floats = np.zeros(objective.shape).ravel()
    best = start

    def after_epoch(parameters: Floats) -> None:
        nonlocal best
        logits = objective.head(parameters).logits(data.val)
        phase.epochs.append(judge(data.task, logits, objective.loss, objective.accuracy, "loss"))
        if phase.epochs_since_best == 0:
            best = parameters.copy()
        elif phase.epochs_since_best >= PATIENCE:
            raise StopIteration

    limits = {"maxiter": MAX_EPOCHS, "ftol": 1e-5}
    minimize(objective, start, (penalty,), "L-BFGS-B", True, callback=after_epoch, options=limits)
    if not phase.epochs:  # The features say nothing about the labels, so no step was taken.
        after_epoch(start)
    return objective.head(best), phase
