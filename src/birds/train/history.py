"""The record of a fit: each phase, epoch by epoch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from birds.train.calibration import calibrate, cross_entropy
from birds.train.samples import Floats, Task, group_count, labels_of


@dataclass(frozen=True)
class Epoch:
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float
    merit: float  # What early stopping watches. Higher is better.


@dataclass
class Phase:
    name: str
    to_beat: float | None = None  # The merit of the weights that the phase starts from.
    epochs: list[Epoch] = field(default_factory=list)
    search: dict[str, float] = field(default_factory=dict)  # Minus the merit of each one tried.

    @property
    def best(self) -> int | None:
        """The epoch whose weights are kept, or None if no epoch improved on the start."""
        start = -np.inf if self.to_beat is None else self.to_beat
        merits = [epoch.merit for epoch in self.epochs]
        return merits.index(max(merits)) if merits and max(merits) > start else None

    @property
    def merit(self) -> float:
        return max(epoch.merit for epoch in self.epochs)

    @property
    def epochs_since_best(self) -> int:
        return len(self.epochs) - (0 if self.best is None else self.best + 1)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Phase":
        epochs = [Epoch(**row) for row in plain["epochs"]]
        return cls(plain["name"], plain["to_beat"], epochs, plain.get("search", {}))


def judge(
    task: Task, val_logits: Floats, train_loss: float, train_accuracy: float, watch: str
) -> Epoch:
    """An epoch's scores. `watch` is "accuracy", or "loss" for the loss once calibrated."""
    labels = labels_of(task.val)
    accuracy = float((val_logits.argmax(axis=1) == labels).mean())
    if watch == "accuracy":
        merit = accuracy
    else:
        merit = -calibrate(val_logits, labels, group_count(task.val))[1]
        if accuracy == 1:
            # Calibration charges a flawless epoch for a mistake that it did not make. That may
            # rank such epochs among themselves, but not behind one that did make a mistake.
            merit /= len(labels)
    return Epoch(train_loss, train_accuracy, cross_entropy(val_logits, labels), accuracy, merit)
