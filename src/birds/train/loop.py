"""One phase of Keras training: streamed batches, early stopping, and checkpoints to resume from."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birds.backbones import framework
from birds.backbones.framework import keras
from birds.backbones.registry import FEATURES
from birds.backbones.runtime import precision
from birds.core.errors import UnfinishedError
from birds.core.files import atomic_file
from birds.core.parallel import parallel_map, progress
from birds.train.estimates import LONG_SECONDS, Estimate, duration
from birds.train.history import Phase, judge
from birds.train.recipes import Schedule
from birds.train.samples import Floats, Integers, Task, labels_of

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
_OPTIMIZERS = {
    "adam": keras.optimizers.Adam,
    "rmsprop": keras.optimizers.RMSprop,
    "sgd": partial(keras.optimizers.SGD, momentum=0.9),
}


@dataclass(frozen=True)
class Feed:
    """A model's inputs, which are pictures or features, for rows of a task."""

    task: Task
    train: Callable[[Integers, int], NDArray[Any]]  # Takes the epoch too, for augmentation.
    val: Callable[[Integers], NDArray[Any]]
    weights: Floats
    batch_size: int
    seed: int

    @property
    def steps(self) -> int:
        """The batches in an epoch."""
        return -(-len(self.task.train) // self.batch_size)

    def batches(self, rows: Integers) -> list[Integers]:
        return [rows[i : i + self.batch_size] for i in range(0, len(rows), self.batch_size)]

    def val_logits(self, model: keras.Model) -> Floats:
        inputs = parallel_map(self.val, self.batches(np.arange(len(self.task.val))), chunk=1)
        return np.concatenate([model.predict_on_batch(batch) for batch in inputs], dtype=np.float32)


@dataclass
class _Position:
    """How far into an epoch training is, with the sums for that epoch's scores."""

    step: int = 0
    loss: float = 0.0
    right: float = 0.0


@dataclass
class _Training:
    model: keras.Model
    feed: Feed
    schedule: Schedule
    checkpoint: Path
    phase: Phase
    best: list[NDArray[Any]]
    position: _Position = field(default_factory=_Position)
    save_at: float = field(default_factory=lambda: time.monotonic() + CHECKPOINT_SECONDS)

    def run(self) -> None:
        if self.checkpoint.exists():
            self._restore()
        estimate = Estimate(self.feed.steps * self.schedule.epochs, self._forecast)
        while (
            len(self.phase.epochs) < self.schedule.epochs
            and self.phase.epochs_since_best < self.schedule.patience
        ):
            started = time.monotonic()
            self._learn(estimate)
            logits = self.feed.val_logits(self.model)
            if not np.isfinite(logits).all():
                logger.warning(f"{self.schedule.name.capitalize()}: the weights have diverged.")
                break
            self._record(logits, aloud=time.monotonic() - started > LONG_SECONDS)
            self._save_if_due()
        self.model.set_weights(self.best)

    def _learn(self, estimate: Estimate) -> None:
        feed, epoch, position = self.feed, len(self.phase.epochs), self.position
        labels = labels_of(feed.task.train)
        order = np.random.default_rng([feed.seed, epoch]).permutation(len(labels))
        batches = feed.batches(order)[position.step :]
        inputs = parallel_map(lambda rows: feed.train(rows, epoch), batches, chunk=1)
        title = f"{self.schedule.name.capitalize()}, epoch {epoch + 1}"
        for rows, batch in zip(progress(batches, title), inputs, strict=True):
            self.model.reset_metrics()
            loss, accuracy = self.model.train_on_batch(batch, labels[rows], feed.weights[rows])
            position.step += 1
            position.loss += float(loss) * len(rows)
            position.right += float(accuracy) * len(rows)
            estimate.step()
            self._save_if_due()

    def _record(self, logits: Floats, aloud: bool) -> None:
        task, position = self.feed.task, self.position
        scores = position.loss / len(task.train), position.right / len(task.train)
        epoch = judge(task, logits, *scores, self.schedule.watch)
        self.phase.epochs.append(epoch)
        self.position = _Position()
        if self.phase.epochs_since_best == 0:
            self.best = self.model.get_weights()
        if aloud:
            number, accuracy = len(self.phase.epochs), epoch.val_accuracy
            logger.info(f"Epoch {number}: {accuracy:.1%} of the validation images are right.")

    def _forecast(self, seconds: float) -> str:
        epoch = duration(seconds / self.schedule.epochs)
        return (
            f"{self.schedule.name.capitalize()}: about {epoch} an epoch, so at most "
            f"{duration(seconds)}, and less if it stops early. "
            "If you interrupt it, the same command resumes."
        )

    def _variables(self) -> list[keras.Variable]:
        """All that the next step depends on, the state of dropout's generator included."""
        return [*self.model.variables, *self.model.optimizer.variables]

    def _save_if_due(self) -> None:
        if (started := time.monotonic()) < self.save_at:
            return
        state = json.dumps([asdict(self.phase), asdict(self.position)])
        values = map(keras.ops.convert_to_numpy, self._variables())
        with atomic_file(self.checkpoint) as draft:
            np.savez(draft, state, *values, *self.best)
        # A model that takes long to save is saved less often.
        self.save_at = time.monotonic() + CHECKPOINT_SECONDS * max(1, time.monotonic() - started)

    def _restore(self) -> None:
        with np.load(self.checkpoint) as arrays:
            stored = iter(arrays.values())
            phase, position = json.loads(str(next(stored)))
            for variable in self._variables():
                variable.assign(next(stored))
            self.best = list(stored)
        self.phase, self.position = Phase.from_plain(phase), _Position(**position)
        logger.info(f"Resuming in epoch {len(self.phase.epochs) + 1} ({self.schedule.name}).")


def train_phase(
    model: keras.Model, feed: Feed, schedule: Schedule, folder: Path, to_beat: float | None = None
) -> Phase:
    """Train a model that gives logits, and leave it with its best weights."""
    with _mixed_precision(model) as policy:
        optimizer = _optimizer(schedule, feed.steps * schedule.epochs)
        if policy == "mixed_float16":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        model.compile(
            optimizer,
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=[keras.metrics.SparseCategoricalAccuracy()],
        )
        model.optimizer.build(model.trainable_variables)
        checkpoint, phase = folder / f"{schedule.name}.npz", Phase(schedule.name, to_beat)
        training = _Training(model, feed, schedule, checkpoint, phase, model.get_weights())
        training.run()
    if to_beat is None and not training.phase.epochs:
        raise UnfinishedError("No epoch gave a usable model. Try a lower --learning-rate.")
    return training.phase


def _optimizer(schedule: Schedule, steps: int) -> keras.optimizers.Optimizer:
    rate, warm_up = schedule.learning_rate, 1 + steps // 20
    if schedule.anneal:
        rate = keras.optimizers.schedules.CosineDecay(
            rate / warm_up, steps, warmup_target=rate, warmup_steps=warm_up
        )
    return _OPTIMIZERS[schedule.optimizer](rate)


@contextmanager
def _mixed_precision(model: keras.Model) -> Iterator[str]:
    """Compute all but the features and logits in 16 bits where that is faster; save float32."""
    policy = _fastest_policy(model)
    layers = [layer for layer in model.layers[1:-1] if layer.name != FEATURES]
    for layer in layers:
        layer.dtype_policy = policy
    try:
        yield policy
    finally:
        for layer in layers:
            layer.dtype_policy = "float32"


def _fastest_policy(model: keras.Model) -> str:
    """A processor's bfloat16 speeds ordinary convolutions up, and slows depthwise ones down."""
    if framework.has_gpu():
        return "mixed_float16"
    kinds = {type(layer) for layer in model.layers}
    gains = keras.layers.Conv2D in kinds and keras.layers.DepthwiseConv2D not in kinds
    return "mixed_bfloat16" if gains and precision() == "bfloat16" else "float32"
