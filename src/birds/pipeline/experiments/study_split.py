"""A dataset divided as the Swiss study divided its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from birds.core.errors import RequestError
from birds.datasets.crops import Crop
from birds.pipeline.audit_findings import AuditedFile
from birds.pipeline.experiments.photos import class_numbers
from birds.split.rules import TEST, TRAIN, VAL
from birds.train.samples import Sample, Task

VAL_SHARE = 0.2
VAL_SEED = 42


@dataclass(frozen=True)
class StudySplit:
    task: Task
    test: list[Sample]
    unseen: list[bool]  # For each test file, whether its group is in neither of the others.


def study_split(files: Sequence[AuditedFile], crop: Crop) -> StudySplit:
    """The given training and test files; validation is drawn from training unless given too."""
    labelled = [file for file in files if file.label and file.split in (TRAIN, VAL, TEST)]
    numbers = class_numbers(file.label for file in labelled)
    samples: dict[str, list[Sample]] = {TRAIN: [], VAL: [], TEST: []}
    for file in sorted(labelled, key=lambda file: (numbers[file.label], file.source)):
        key, load = f"{file.hash}-{crop.mode}", partial(crop.load, file.path)
        samples[file.split].append(Sample(key, load, numbers[file.label], file.scene))
    train, val, test = samples.values()
    if train and not val:
        train, val = _keras_validation_split(train)
    classes = len(set(numbers.values()))
    if not (train and val and test and classes > 1):
        raise RequestError(
            "The study needs train and test folders that each hold a folder for every class, "
            "with two classes and five training files or more. "
            "For a dataset with no split, use 'birds experiment leakage'."
        )
    seen = {sample.group for sample in (*train, *val)}
    unseen = [sample.group not in seen for sample in test]
    return StudySplit(Task(train, val, classes, crop.size), test, unseen)


def _keras_validation_split(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The very files that `image_dataset_from_directory` picks from a sorted listing."""
    shuffled = [samples[at] for at in np.random.RandomState(VAL_SEED).permutation(len(samples))]
    cut = len(samples) - int(VAL_SHARE * len(samples))
    return shuffled[:cut], shuffled[cut:]
