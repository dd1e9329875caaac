"""A run's answers on a test set, with the leaked images told apart."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from birds.core.cache import Cache
from birds.evaluate.holdout import HeldImage, Holdout, no_shared_class
from birds.evaluate.metrics import accuracy_interval
from birds.evaluate.pictures import nothing_usable
from birds.train.runs import Run
from birds.train.samples import Floats, Integers


@dataclass(frozen=True)
class Answer:
    image: HeldImage
    group: str
    label: int
    probabilities: Floats

    @property
    def predicted(self) -> int:
        return int(self.probabilities.argmax())


@dataclass(frozen=True)
class Answers:
    rows: list[Answer]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def probabilities(self) -> Floats:
        return np.stack([row.probabilities for row in self.rows])

    @property
    def labels(self) -> Integers:
        return np.array([row.label for row in self.rows])

    @property
    def correct(self) -> NDArray[np.bool_]:
        return np.array([row.predicted == row.label for row in self.rows])

    @property
    def groups(self) -> list[str]:
        return [row.group for row in self.rows]

    @property
    def accuracy(self) -> float | None:
        return float(self.correct.mean()) if self.rows else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return accuracy_interval(self.correct, self.groups) if self.rows else None


@dataclass(frozen=True)
class Scoring:
    classes: list[str]
    unseen: Answers
    leaked: Answers  # In a group with an image that the run trained, stopped or calibrated on.
    unknown_classes: dict[str, int]  # Test images of classes that the run never learnt.

    @property
    def with_leaks(self) -> Answers:
        return Answers([*self.unseen.rows, *self.leaked.rows])


def score_run(run: Run, holdout: Holdout, cache: Cache) -> Scoring:
    classes = holdout.classes(run)
    number = {name: number for number, name in enumerate(classes)}
    known = [image for image in holdout.images if image.label in number]
    if holdout.images and not known:
        raise no_shared_class(holdout, run)
    answers = holdout.answers(run, known, cache)
    if not answers:
        raise nothing_usable(holdout.skipped)
    rows = [
        Answer(image, holdout.group[image.hash], number[image.label], answers[image])
        for image in known
        if image in answers
    ]
    seen = holdout.seen_groups([run])
    return Scoring(
        classes,
        Answers([row for row in rows if row.group not in seen]),
        Answers([row for row in rows if row.group in seen]),
        dict(Counter(image.label for image in holdout.images if image.label not in number)),
    )
