"""The settings of each phase of training, for each recipe."""

from dataclasses import dataclass

import numpy as np

from birds.train.options import TrainOptions
from birds.train.samples import Floats, Task, labels_of

UNBALANCED = 3  # The largest class over the smallest, from which classes are weighted.


@dataclass(frozen=True)
class Schedule:
    """How one phase is optimised and stopped."""

    name: str
    optimizer: str
    learning_rate: float
    watch: str
    patience: int
    epochs: int
    augment: tuple[str, ...] = ()
    anneal: bool = False  # Warm the rate up, then let it fall to zero over `epochs`.


@dataclass(frozen=True)
class Shape:
    """A head's hidden ReLU layers, each followed by dropout."""

    hidden: tuple[int, ...] = ()
    dropout: float = 0.0


def head_shape(options: TrainOptions) -> Shape:
    if own := options.spec.head:
        return Shape(own.hidden, own.dropout)
    return Shape((1024,) if options.recipe == "study" else ())


def first_schedule(options: TrainOptions) -> Schedule:
    """For a head with hidden layers on a frozen backbone, or a whole network from scratch."""
    own = options.spec.head
    optimizer, rate = (own.optimizer, own.learning_rate) if own else ("rmsprop", 1e-3)
    if not options.tunes:
        rate = options.learning_rate or rate
    name = "head" if options.spec.source else "from scratch"
    if options.recipe == "study":
        return Schedule(name, optimizer, rate, "accuracy", 2, options.epochs or 50, _views(options))
    views = _views(options, ("flip", "crop"))
    return Schedule(name, optimizer, rate, "loss", 6, options.epochs or 50, views)


def tuning_schedule(options: TrainOptions) -> Schedule:
    name = "fine-tuning"
    if options.recipe == "study":
        rate = options.learning_rate or 1e-4
        return Schedule(name, "sgd", rate, "accuracy", 2, options.epochs or 50, _views(options))
    views = _views(options, ("flip", "crop"))
    # Adam moves every weight by about its rate, so a larger network needs a smaller one.
    rate = options.learning_rate or 1.5e-4 / options.spec.megaparameters**0.5
    return Schedule(name, "adam", rate, "loss", 4, options.epochs or 10, views, anneal=True)


def sample_weights(task: Task, options: TrainOptions) -> Floats:
    """A weight for each training sample, with a mean of 1."""
    labels = labels_of(task.train)
    counts = np.bincount(labels)[labels]
    wanted = options.class_weights
    if wanted is None:
        wanted = options.recipe != "study" and counts.max() >= UNBALANCED * counts.min()
    weights = 1 / counts if wanted else np.ones(len(labels))
    return (weights / weights.mean()).astype(np.float32)


def _views(options: TrainOptions, default: tuple[str, ...] = ()) -> tuple[str, ...]:
    return default if options.augment is None else options.augment
