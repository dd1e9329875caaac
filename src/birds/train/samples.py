"""What fitting works on: labelled crops that load on demand. Nothing here knows a project."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from birds.backbones.features import Source
from birds.core.cache import Cache
from birds.core.files import content_hash
from birds.core.images import Pixels, read_image_bytes
from birds.datasets.crops import Crop

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]


@dataclass(frozen=True, slots=True)
class Sample:
    key: str  # Names the pixels, for the feature cache.
    load: Callable[[], Pixels]
    label: int = -1
    group: str = ""
    variant: str = ""  # Empty for a photo itself.


@dataclass(frozen=True)
class Task:
    """Labels run from 0 to `classes` - 1, and every crop is `size` pixels square."""

    train: Sequence[Sample]
    val: Sequence[Sample]
    classes: int
    size: int


@dataclass(frozen=True)
class Workspace:
    """`folder` belongs to one fit, which resumes from the checkpoints that it finds there."""

    cache: Cache
    folder: Path
    eight_bit: bool = False  # Whether training pictures may pass a frozen backbone in 8 bits.


def file_sample(path: Path, crop: Crop, label: int = -1, group: str = "") -> Sample:
    """A file's crop, named by its content. Raises `BadImageError` if it cannot be read."""
    key = crop.key(content_hash(read_image_bytes(path)))
    return Sample(key, partial(crop.load, path), label, group)


def sources(samples: Sequence[Sample]) -> list[Source]:
    return [(sample.key, sample.load) for sample in samples]


def labels_of(samples: Sequence[Sample]) -> Integers:
    return np.array([sample.label for sample in samples], dtype=np.int64)


def group_count(samples: Sequence[Sample]) -> int:
    return len({sample.group or sample.key for sample in samples})
