"""Small drawn collections, and one trained project that the tests of two stages share."""

import shutil
from functools import cache

import numpy as np

from birds.datasets.crops import Crop
from birds.pipeline.build import BuildOptions, build_dataset
from birds.pipeline.importing import import_images
from birds.train.options import TrainOptions
from birds.train.samples import Sample, Task
from birds.train.training import train_model
from tests.support import picture, save

SIZE = 64
QUICK = "mobilenetv3-mini"
TINTS = {"amsel": (1, 0.3, 0.3), "elster": (0.3, 1, 0.3), "star": (0.3, 0.3, 1)}


def drawn(label, seed):
    """A texture of its own, in the colour of its class."""
    return (picture(1000 * list(TINTS).index(label) + seed) * TINTS[label]).astype(np.uint8)


def draw_classes(folder, seeds, names=None):
    for label, name in (names or {label: label for label in TINTS}).items():
        for seed in seeds:
            save(folder / name / f"{seed}.jpg", drawn(label, seed))
    return folder


def drawn_task(train=8, val=4, size=32):
    def samples(seeds):
        crops = [(n, Crop(size).cut(drawn(name, i))) for n, name in enumerate(TINTS) for i in seeds]
        return [Sample(str(hash(x.tobytes())), x.copy, label) for label, x in crops]

    return Task(samples(range(train)), samples(range(train, train + val)), len(TINTS), size)


def build(project, photos=None, **options):
    if photos:
        import_images(project, photos)
    build_dataset(project, BuildOptions(**{"size": SIZE, "variants": "none"} | options))
    return project


def train(project, **options):
    return train_model(project, TrainOptions(**{"model": QUICK} | options))


@cache
def _trained(base):
    project = build(base / "trained", draw_classes(base / "trained-photos", range(30)))
    train(project)
    return project


def trained_copy(tmp_path_factory):
    """Every use is of a project that has been moved since it was trained."""
    original = _trained(tmp_path_factory.getbasetemp())
    return shutil.copytree(original, tmp_path_factory.mktemp("moved") / "project")
