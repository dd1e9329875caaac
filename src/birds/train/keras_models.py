"""Heads and whole classifiers as Keras models of stock layers, and the phases that train them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birds.backbones.framework import keras
from birds.backbones.networks import build_backbone
from birds.train.augment import augmented
from birds.train.head import Head
from birds.train.history import Phase
from birds.train.linear import FeatureTask
from birds.train.loop import Feed, train_phase
from birds.train.options import TrainOptions
from birds.train.recipes import (
    Schedule,
    Shape,
    first_schedule,
    head_shape,
    sample_weights,
    tuning_schedule,
)
from birds.train.samples import Floats, Integers, Task

_HEAD = "head_dense"


def fit_dense_head(data: FeatureTask, options: TrainOptions, folder: Path) -> tuple[Head, Phase]:
    """Train a head with hidden layers on frozen features."""
    keras.utils.set_random_seed(options.seed)
    features = keras.Input(data.train.shape[1:])
    model = keras.Model(features, _logits(features, head_shape(options), data.task.classes))
    feed = Feed(
        data.task,
        lambda rows, _: data.train[rows],
        lambda rows: data.val[rows],
        data.weights,
        options.batch_size,
        options.seed,
    )
    phase = train_phase(model, feed, first_schedule(options), folder)
    return Head(model.get_weights()), phase


class WholeModel:
    """A backbone and a head that learn together."""

    def __init__(self, task: Task, options: TrainOptions) -> None:
        keras.utils.set_random_seed(options.seed)
        self._task, self._options = task, options
        self.backbone = build_backbone(options.spec, task.size, options.weights_path)
        logits = _logits(self.backbone.output, head_shape(options), task.classes)
        self._model = keras.Model(self.backbone.input, logits)

    def train_from_scratch(self, folder: Path) -> Phase:
        schedule = first_schedule(self._options)
        return train_phase(self._model, self._feed(schedule), schedule, folder)

    def fine_tune(self, head: Head, to_beat: float, folder: Path) -> Phase:
        """Go on from a fitted head, with batch normalisation frozen."""
        _put_head(self._model, head)
        layers = [layer for layer in self.backbone.layers if layer.weights]
        tunable = [one for one in layers if not isinstance(one, keras.layers.BatchNormalization)]
        tuned = tunable[-(self._options.fine_tune_layers or len(tunable)) :]
        for layer in layers:
            layer.trainable = layer in tuned
        schedule = tuning_schedule(self._options)
        return train_phase(self._model, self._feed(schedule), schedule, folder, to_beat)

    def head(self) -> Head:
        return Head([part for layer in _head_layers(self._model) for part in layer.get_weights()])

    def val_logits(self) -> Floats:
        return self._feed(first_schedule(self._options)).val_logits(self._model)

    def _feed(self, schedule: Schedule) -> Feed:
        task, options = self._task, self._options

        def train(rows: Integers, epoch: int) -> NDArray[Any]:
            views = (augmented(task.train[i], schedule.augment, options.seed, epoch) for i in rows)
            return np.stack([view.load() for view in views])

        def val(rows: Integers) -> NDArray[Any]:
            return np.stack([task.val[i].load() for i in rows])

        weights = sample_weights(task, options)
        return Feed(task, train, val, weights, options.batch_size, options.seed)


def frozen_backbone(options: TrainOptions, size: int) -> keras.Model:
    return build_backbone(options.spec, size, options.weights_path)


def save_classifier(backbone: keras.Model, head: Head, path: Path) -> keras.Model:
    """Write one flat model from 0-255 RGB to probabilities."""
    logits = _logits(backbone.output, Shape(head.hidden), len(head.weights[-1]))
    probabilities = keras.layers.Softmax(name="probabilities")(logits)
    model = keras.Model(backbone.input, probabilities, name="classifier")
    _put_head(model, head)
    model.save(path)
    return model


def _logits(values: keras.KerasTensor, shape: Shape, classes: int) -> keras.KerasTensor:
    for number, width in enumerate(shape.hidden, start=1):
        values = keras.layers.Dense(width, "relu", name=f"{_HEAD}_{number}")(values)
        if shape.dropout:
            values = keras.layers.Dropout(shape.dropout, name=f"head_dropout_{number}")(values)
    return keras.layers.Dense(classes, name=f"{_HEAD}_logits")(values)


def _head_layers(model: keras.Model) -> list[keras.Layer]:
    return [layer for layer in model.layers if layer.name.startswith(_HEAD)]


def _put_head(model: keras.Model, head: Head) -> None:
    for number, layer in enumerate(_head_layers(model)):
        layer.set_weights(head.weights[2 * number : 2 * number + 2])
