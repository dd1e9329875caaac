"""A run in use: "none of these", the classes of similar photos, and agreement with plain Keras.

python -m benchmarks.accuracy_uses PROJECT STRANGERS [--run RUN]

STRANGERS is a folder of pictures that show none of the project's classes.
"""

import argparse
from pathlib import Path

import numpy as np

from birds.core.cache import open_cache
from birds.core.project import open_project
from birds.curate.groups import find_groups
from birds.datasets.manifest import read_dataset
from birds.evaluate.prediction import PredictOptions, predict
from birds.evaluate.similarity import collect_photos
from birds.train.runs import find_run


def same_class_share(path, name):
    """With each photo of the dataset as the query."""
    with open_project(path) as project, open_cache(project.features_file) as cache:
        run, dataset = find_run(project, name), read_dataset(project.dataset_folder)
        copies = find_groups(project).copies
        photos = collect_photos(dataset, copies, run.network, run.record.crop, cache)
    rows = np.arange(len(photos.files))
    same = [
        near.label == file.label
        for row, file in enumerate(photos.files)
        for near in photos.nearest(photos.vectors[row], np.delete(rows, row), 10)
    ]
    return np.mean(same), len(rows)


def gaps_to_keras(path, name, predictions):
    """For each picture, how far predict's confidence is from the saved model's in plain Keras."""
    from birds.backbones.framework import keras

    with open_project(path) as project:
        run = find_run(project, name)
    crops = np.stack([run.record.crop.load(Path(one.path)) for one in predictions])
    chances = keras.saving.load_model(run.model_file).predict(crops, verbose=0)
    labels = [run.classes.index(one.resembles) for one in predictions]
    gaps = chances[np.arange(len(labels)), labels] - [one.confidence for one in predictions]
    return np.abs(gaps), (chances.argmax(axis=1) == labels).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("strangers", type=Path)
    parser.add_argument("--run")
    asked = parser.parse_args()
    options = PredictOptions(asked.run, people=False)
    tests = predict(asked.project, asked.project / "dataset/test", options).predictions
    strangers = predict(asked.project, asked.strangers, options).predictions
    for name, predictions in (("test images", tests), ("strangers", strangers)):
        refused = [not one.familiar for one in predictions]
        print(f"none of these: {sum(refused)} of {len(refused)} {name} ({np.mean(refused):.1%})")
    share, queries = same_class_share(asked.project, asked.run)
    print(f"similar: {share:.1%} of the 10 nearest are in the query's class ({queries} queries)")
    gaps, same = gaps_to_keras(asked.project, asked.run, tests)
    print(f"Keras: {same} of {len(gaps)} alike; gap {gaps.mean():.4f}, at most {gaps.max():.4f}")


if __name__ == "__main__":
    main()
