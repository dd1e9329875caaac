"""Fitting a classifier once for each request, and remembering only what it answered."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from birds.backbones.features import compute_features
from birds.backbones.storage import file_identity
from birds.backbones.weights import find_weights
from birds.core.cache import Cache, open_cache
from birds.core.errors import BadImageError, UnfinishedError
from birds.core.files import digest, write_atomically
from birds.train.fitting import Classifier, fit_classifier
from birds.train.options import TrainOptions
from birds.train.samples import Sample, Task, Workspace, labels_of, sources

FORMAT_VERSION = 1
_PICTURES_AT_ONCE = 1024


@dataclass(frozen=True)
class Answers:
    right: list[bool]  # For each picture asked about.
    epochs: list[int]  # Of each phase.


@dataclass(frozen=True)
class Fit:
    """A task to learn, and the pictures to ask about afterwards."""

    task: Task
    options: TrainOptions
    asked: Sequence[Sample]
    cache_folder: Path

    def stored(self) -> Answers | None:
        return _read(self._folder())

    def answers(self) -> Answers:
        """What is stored; else fit, going on from any checkpoint, and store."""
        folder = self._folder()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            answers = _read(folder)
            if answers is None:
                answers = self._fit(folder)
                write_atomically(folder.with_suffix(".json"), json.dumps(asdict(answers)))
            shutil.rmtree(folder, ignore_errors=True)
        return answers

    def _fit(self, folder: Path) -> Answers:
        try:
            with open_cache(self.cache_folder / "features.sqlite") as cache:
                classifier = fit_classifier(self.task, self.options, Workspace(cache, folder))
                # The features of a network that has learnt are of no use to any other fit.
                right = _right(classifier, self.asked, None if classifier.model_file else cache)
        except BadImageError as error:
            raise UnfinishedError(f"{error}. It has changed; run the command again.") from error
        return Answers(right, [len(phase.epochs) for phase in classifier.history])

    def _folder(self) -> Path:
        """Named by all that the answers depend on, and by no path."""
        task, options = self.task, self.options
        weights = options.weights_path and find_weights(options.spec, options.weights_path)
        settings = options.plain() | {"weights": weights and file_identity(weights)}
        parts = [[(s.key, s.label) for s in part] for part in (task.train, task.val, self.asked)]
        request = digest([FORMAT_VERSION, settings, task.classes, task.size, parts])
        return self.cache_folder / "fits" / request


def _read(folder: Path) -> Answers | None:
    path = folder.with_suffix(".json")
    return Answers(**json.loads(path.read_bytes())) if path.exists() else None


def _right(classifier: Classifier, samples: Sequence[Sample], cache: Cache | None) -> list[bool]:
    said = []
    for start in range(0, len(samples), _PICTURES_AT_ONCE):
        part = sources(samples[start : start + _PICTURES_AT_ONCE])
        features = compute_features(classifier.network, part, cache, "Scoring")
        said.append(classifier.head.logits(features).argmax(axis=1))
    return (np.concatenate(said) == labels_of(samples)).tolist()
