"""Small drawn projects, and ways to look into them."""

import csv

import birds
from birds import BuildOptions, CurateOptions
from birds.core.project import open_project
from tests.support import picture, save


def sharp(seed):
    """A texture with hard edges, which no check of quality objects to."""
    return picture(seed) // 48 * 48


def fill(folder, seeds=range(8), classes=("cat", "dog")):
    for offset, label in enumerate(classes):
        for seed in seeds:
            save(folder / label / f"{seed}.jpg", sharp(1000 * offset + seed))
    return folder


def labels(project):
    """What every later stage sees: each source's label."""
    with open_project(project, lock=False) as opened:
        return {entry.provenance.source: entry.label for entry in opened.catalog.entries()}


def built(project, **options):
    """The result, and each photo's row of the manifest by its source."""
    result = birds.build_dataset(project, BuildOptions(size=64, variants="none", **options))
    files = birds.read_dataset(result.dataset).files
    return result, {file.source: file for file in files if file.split != "showcase"}


def flags(project, use_model=False):
    path = project.parent / "flags.csv"
    birds.curate_project(project, CurateOptions(path, use_model))
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
