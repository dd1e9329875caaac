"""Every command on a project of each size: cold, and again with nothing changed."""

import csv
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.copies import CLEANVISION
from benchmarks.speed.measure import Timing, birds, brief, forget, measure, row, table
from benchmarks.speed.photo_sets import PLANTED, PhotoSet, fresh_folder, photo_set, planted_photo
from benchmarks.speed.whole_job import RECIPE

QUICK = "mobilenetv3-mini"  # With it, a command's other costs show at every size.
_MORE = 100

Step = tuple[str, str]  # The row's name, and its cell.


def cold_and_warm(*command: object) -> tuple[Timing, Timing]:
    return birds(*command), birds(*command)


def cells(timings: tuple[Timing, ...]) -> str:
    """The seconds of each command, those of its Python call, and the greatest memory."""
    times = (f"{brief(one.seconds)} ({brief(one.call_seconds)})" for one in timings)
    return f"{' / '.join(times)}, {max(one.gigabytes for one in timings):.1f} GB"


def run(options) -> None:
    columns: dict[str, dict[str, str]] = {}
    for kind, count in options.sets:
        photos = photo_set(options.data, options.work, kind, count)
        scratch = fresh_folder(options.work / "scratch")
        os.environ.update(
            BIRDS_CACHE=str(scratch / "cache"), BIRDS_PROJECT=str(scratch / "project")
        )
        column = columns[photos.title] = {}
        for steps in (_data_steps, _model_steps, _peer_steps):
            for name, cell in steps(options, photos, scratch):
                column[name] = cell
                print(f"{photos.title}: {name}: {cell}", file=sys.stderr, flush=True)
    table("Commands", "", *columns)
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        row(name, *(column.get(name, "") for column in columns.values()))


def _step(name: str, call: str, *arguments: object) -> Step:
    """The name is the command's start."""
    return f"`{name}`", cells(cold_and_warm(call, *name.split(), *arguments))


def _data_steps(options, photos: PhotoSet, scratch: Path) -> Iterator[Step]:
    groups = scratch / "groups.csv"
    audit = ("audit_dataset", "audit", photos.folder, "--report", scratch / "audit.html")
    forget(photos.folder)
    cold_audit = birds(*audit, "--groups", groups)
    print(f"{photos.title}: audit: {cells((cold_audit,))}", file=sys.stderr, flush=True)
    yield "Planted copies found; false pairs", _copies_found(groups)
    forget(photos.folder)
    yield _step("import", "import_images", photos.folder)
    forget(scratch / "project")
    yield _step("build-dataset", "build_dataset")
    # The project's cache has met the same files, which saves a second search.
    warm = (*audit, "--cache", scratch / "project" / "cache" / "copies.sqlite")
    yield "`audit`", cells((cold_audit, cold_and_warm(*warm)[1]))
    yield _step("status", "status")
    yield _step("stats", "stats")
    yield _step("classes", "list_classes")
    yield _step("review", "review")
    yield _step("curate --no-model", "curate_project")
    yield _step("export zip", "export_dataset")


def _model_steps(options, photos: PhotoSet, scratch: Path) -> Iterator[Step]:
    one_class = max(folder for folder in photos.folder.iterdir() if folder.name != PLANTED)
    photo = min(one_class.iterdir())
    if photos.count <= (1000 if photos.kind == "large" else 10_000):
        yield _step("curate", "curate_project")
        yield _step("train", "train_model")
    yield _step(f"train {QUICK}", "train_model")
    yield _step("evaluate", "evaluate_run")
    yield _step("compare", "compare_runs")
    yield "`predict`, one photo", _step("predict --no-people", "predict", photo)[1]
    yield "`predict`, one class of nine", _step("predict --no-people", "predict", one_class)[1]
    yield _step("explain", "explain", photo)
    yield _step("similar", "similar_photos", photo)
    yield _step("export onnx", "export_model")
    if (photos.kind, photos.count) == ("small", 1000):
        yield _step("models", "list_models")
        yield _step("demo", "run_demo", "-p", scratch / "demo")
        yield _step(f"experiment leakage --model {QUICK}", "leakage_experiment")
    birds(
        "import_images", "import", photo_set(options.data, options.work, photos.kind, _MORE).folder
    )
    yield f"`build-dataset`, {_MORE} more", cells((birds("build_dataset", "build-dataset"),))


def _peer_steps(options, photos: PhotoSet, scratch: Path) -> Iterator[Step]:
    peers = {"The OpenCV loop": (sys.executable, RECIPE, photos.folder, scratch / "loop")}
    if options.peer and photos.count <= (1000 if photos.kind == "large" else 10_000):
        peers["CleanVision"] = (options.peer, "-c", CLEANVISION, photos.folder, scratch / "pairs")
    fresh_folder(scratch)
    for name, command in peers.items():
        forget(photos.folder)
        timing = measure(*command)
        yield name, f"{brief(timing.seconds)}, {timing.gigabytes:.1f} GB"


def _copies_found(groups: Path) -> str:
    with groups.open(encoding="utf-8") as file:
        files = [(row["group"], planted_photo(row["path"])) for row in csv.DictReader(file)]
    planted = [(group, photo) for group, photo in files if photo]
    right, wanted, named = (
        sum(size * (size - 1) // 2 for size in Counter(keys).values())
        for keys in (planted, (photo for _, photo in planted), (group for group, _ in files))
    )
    return f"{right} of {wanted}; {named - right}"
