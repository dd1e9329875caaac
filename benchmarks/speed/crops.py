"""Crops and variants from large JPEGs, beside the plain OpenCV loop."""

import shutil
import sys
from pathlib import Path

from benchmarks.speed.measure import birds, measure, row, table
from benchmarks.speed.photo_sets import fresh_folder, photo_set
from benchmarks.speed.whole_job import RECIPE
from birds.core.project import open_project
from birds.datasets.crop_store import store_crops
from birds.datasets.crops import Crop
from birds.datasets.manifest import Dataset
from birds.datasets.variants import variant_names
from birds.datasets.writer import Placed, list_files, write_dataset

COUNT = 1000


def run(options) -> None:
    photos = photo_set(options.data, options.work, "large", COUNT).folder
    scratch = fresh_folder(options.work / "scratch")
    project = scratch / "project"
    importing = birds("import_images", "import", photos, "-p", project).seconds
    building = birds("build_dataset", "build-dataset", "-p", project).seconds
    for folder in ("cache", "dataset"):
        shutil.rmtree(project / folder)
    alone = measure(sys.executable, "-m", __name__, project).seconds
    loop = measure(sys.executable, RECIPE, photos, scratch / "loop").seconds
    table(f"{COUNT:,} large JPEGs to crops and variants", "", "Seconds", "Beside the loop")
    for name, seconds in (
        ("The OpenCV loop", loop),
        ("birds, the same four files of each original", alone),
        ("`build-dataset` after `import`", building),
        ("`import` and `build-dataset` together", importing + building),
    ):
        row(name, f"{seconds:.1f}", f"{loop / seconds:.1f}x")


def _crop_all(root: Path) -> None:
    """`build-dataset` without the search for copies, and with every photo in training."""
    with open_project(root) as project:
        entries = project.catalog.entries()
        crops, _ = store_crops(project, [entry.image for entry in entries], Crop())
        files = list_files(
            [Placed(entry, "train", "") for entry in entries], variant_names("study")
        )
        classes = sorted({entry.label for entry in entries})
        write_dataset(Dataset(project.dataset_folder, "", Crop(), classes, False, files), crops, 0)


if __name__ == "__main__":
    _crop_all(Path(sys.argv[1]))
