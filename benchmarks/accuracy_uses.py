"""How often a run says "none of these", and how many similar photos are of the query's class.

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
from birds.train.runs import features_file, find_run


def same_class_share(path, name):
    """With each photo of the dataset as the query."""
    with open_project(path) as project, open_cache(features_file(project)) as cache:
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("strangers", type=Path)
    parser.add_argument("--run")
    asked = parser.parse_args()
    options = PredictOptions(asked.run, people=False)
    for name, folder in (
        ("test images", asked.project / "dataset/test"),
        ("strangers", asked.strangers),
    ):
        refused = [not one.familiar for one in predict(asked.project, folder, options).predictions]
        print(f"none of these: {sum(refused)} of {len(refused)} {name} ({np.mean(refused):.1%})")
    share, queries = same_class_share(asked.project, asked.run)
    print(f"similar: {share:.1%} of the 10 nearest are in the query's class ({queries} queries)")


if __name__ == "__main__":
    main()
