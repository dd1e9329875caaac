"""Grouped 5-fold accuracy of birds' own fitting, and of the designs that it was chosen over.

python -m benchmarks.accuracy_folds PROJECT [--models NAME ...]
    [--heads] [--mirror] [--crops] [--variants] [--eight-bit]

Only training and validation photos are used, unless --all-photos asks for a final figure.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from birds.backbones.conversion import backbone_network
from birds.core.cache import open_cache
from birds.core.project import open_project
from birds.datasets.crops import Crop
from birds.datasets.manifest import ORIGINAL, read_dataset
from birds.evaluate.metrics import accuracy_interval
from birds.split.splitter import group_folds
from birds.train.feature_table import feature_table
from birds.train.fitting import fit_classifier
from birds.train.options import TrainOptions
from birds.train.samples import Task, Workspace, file_sample, labels_of
from birds.train.training import dataset_samples

FOLDS = 5
HEADS = {
    "logistic, C = 0.003": lambda: [LogisticRegression(C=0.003)],
    "ridge": lambda: [RidgeClassifier(1000)],
    "kernel ridge": lambda: [Normalizer(), KernelRidge(0.3, kernel="rbf", gamma=0.5)],
    "dense 256": lambda: [MLPClassifier(256, alpha=1, early_stopping=True, random_state=0)],
    "10 neighbours": lambda: [Normalizer(), KNeighborsClassifier(10)],
}


def divide(samples, parts):
    """Each part of the samples in turn, as (the others, that part)."""
    groups = [sample.group for sample in samples]
    folds = group_folds(labels_of(samples).tolist(), groups, parts).folds
    for fold in range(parts):
        yield [
            [x for x, at in zip(samples, folds, strict=True) if (at == fold) == out]
            for out in (False, True)
        ]


def mirrored(sample):
    return replace(sample, key=f"{sample.key}-mirrored", load=lambda: sample.load()[:, ::-1])


def own_head(options, size, cache, train, test, mirror=False, eight_bit=False):
    """A sixth of the training part decides when to stop, much as 15 of 85 do in a project."""
    task = Task(*next(divide(train, 6)), 1 + labels_of(train).max(), size)
    with tempfile.TemporaryDirectory() as folder:
        classifier = fit_classifier(task, options, Workspace(cache, Path(folder), eight_bit))
    views = [test, list(map(mirrored, test))] if mirror else [test]
    tables = (feature_table(classifier.network, view, cache) for view in views)
    return sum(map(classifier.head.probabilities, tables)).argmax(axis=1)


def other_head(steps, network, cache, train, test):
    train, _ = next(divide(train, 6))  # The same training photos as birds' own head gets.
    x, test_x = (feature_table(network, part, cache) for part in (train, test))
    model, labels = make_pipeline(StandardScaler(), *steps()), labels_of(train)
    if isinstance(model[-1], KernelRidge):
        return model.fit(x, np.eye(labels.max() + 1)[labels]).predict(test_x).argmax(axis=1)
    return model.fit(x, labels).predict(test_x)


def report(name, samples, scored, method):
    correct, groups = [], []
    for train, test in divide(samples, FOLDS):
        test = [sample for sample in test if sample in scored]
        correct += list(method(train, test) == labels_of(test))
        groups += [sample.group for sample in test]
    low, high = accuracy_interval(correct, groups)
    print(
        f"{name:42}{np.mean(correct):.3f} ({low:.3f} to {high:.3f}) on {len(correct)}", flush=True
    )


def report_crops(project, dataset, photos, samples, own):
    """Both crops are cut from the originals, and neither has variants."""
    originals = project.catalog.originals()
    paths = [project.original_path(originals[file.hash]) for file in photos]
    for mode in ("center", "pad"):
        crop = Crop(dataset.crop.size, mode)
        cut = [
            file_sample(path, crop, x.label, x.group)
            for path, x in zip(paths, samples, strict=True)
        ]
        report(f"  crop {mode}, no variants", cut, set(cut), own)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--models", nargs="+", default=[TrainOptions.model])
    for flag in ("--heads", "--mirror", "--crops", "--variants", "--eight-bit", "--all-photos"):
        parser.add_argument(flag, action="store_true")
    asked = parser.parse_args()
    with open_project(asked.project, lock=False) as project:
        dataset = read_dataset(project.dataset_folder)
        splits = ("train", "val", "test") if asked.all_photos else ("train", "val")
        files = [file for file in dataset.files if file.split in splits]
        samples = dataset_samples(dataset, files)
        photos = {
            file: x for file, x in zip(files, samples, strict=True) if file.variant == ORIGINAL
        }
        scored, size = set(photos.values()), dataset.crop.size
        with open_cache(project.features_file) as cache:
            for options in map(TrainOptions, asked.models):
                own = partial(own_head, options, size, cache)
                report(options.model, samples, scored, own)
                for name, steps in HEADS.items() if asked.heads else ():
                    other = partial(other_head, steps, backbone_network(options.spec, size), cache)
                    report(f"  {name}", samples, scored, other)
                every = partial(own_head, replace(options, all_variants=True), size, cache)
                if asked.variants:
                    report("  with no variants", list(photos.values()), scored, own)
                    report("  with all variants", samples, scored, every)
                if asked.eight_bit:
                    rough = partial(every, eight_bit=True)
                    report("  with all variants, in 8 bits", samples, scored, rough)
                if asked.mirror:
                    report("  with a test-time flip", samples, scored, partial(own, mirror=True))
                if asked.crops:
                    report_crops(project, dataset, list(photos), list(photos.values()), own)


if __name__ == "__main__":
    main()
