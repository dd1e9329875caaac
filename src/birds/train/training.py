"""`birds train`: fit a model to the project's dataset and keep it as a run."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from birds.backbones.conversion import backbone_network
from birds.backbones.runtime import eight_bit_forbidden
from birds.core.cache import Cache, open_cache
from birds.core.errors import BadImageError, UnfinishedError
from birds.core.files import atomic_folder, digest
from birds.core.parallel import parallel_map
from birds.core.project import Project, ProjectPath, open_project
from birds.datasets.freshness import check_current
from birds.datasets.manifest import ORIGINAL, Dataset, DatasetFile, read_dataset
from birds.split.rules import TRAIN, VAL
from birds.train import runs
from birds.train.feature_table import feature_table
from birds.train.fitting import Classifier, fit_classifier
from birds.train.novelty import fit_novelty
from birds.train.options import TrainOptions
from birds.train.samples import Floats, Sample, Task, Workspace, file_sample, labels_of

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    run: str
    model: str
    model_file: Path
    classes: list[str]
    train_images: int
    val_images: int
    val_leaked: int
    train_accuracy: float
    val_accuracy: float
    fine_tuned: bool
    reused: bool  # The same request had been run on the same dataset before.


def train_model(project: ProjectPath, options: TrainOptions = TrainOptions()) -> Training:  # noqa: B008
    """Train on `dataset/train`, stop and calibrate on `dataset/val`, and save a run."""
    with open_project(project) as opened:
        dataset = read_dataset(opened.dataset_folder)
        check_current(opened.catalog, dataset)
        request = _request(dataset, options)
        finished = runs.list_runs(opened)
        run = next((run for run in finished if run.record.request == request), None)
        reused = run is not None
        scratch = opened.cache_folder / "training" / request
        if run:
            runs.make_newest(run, finished)
        else:
            run = _train(opened, dataset, options, scratch)
        shutil.rmtree(scratch, ignore_errors=True)
    record = run.record
    return Training(
        run.name,
        record.model,
        run.model_file,
        run.classes,
        record.train_images,
        record.val_images,
        record.val_leaked,
        record.train_accuracy,
        record.val_accuracy,
        fine_tuned=len(record.history) > 1 and record.history[-1].best is not None,
        reused=reused,
    )


def dataset_samples(dataset: Dataset, files: list[DatasetFile]) -> list[Sample]:
    numbers = {name: number for number, name in enumerate(dataset.classes)}

    def sample(file: DatasetFile) -> Sample:
        path, label = dataset.folder / file.path, numbers[file.label]
        found = file_sample(path, dataset.crop, label, file.group)
        return found if file.variant == ORIGINAL else replace(found, variant=file.variant)

    return list(parallel_map(sample, files, chunk=256))


def _settings(options: TrainOptions) -> dict[str, Any]:
    """The options as plain data, without the place where the weights happen to lie."""
    plain = options.plain() | {"model": options.spec.name, "fine_tune": options.tunes}
    return {name: value for name, value in plain.items() if name != "weights"}


def _request(dataset: Dataset, options: TrainOptions) -> str:
    spec, size = options.spec, dataset.crop.size
    weights = backbone_network(spec, size, options.weights_path).method if spec.source else ""
    if spec.eight_bit and not options.tunes and eight_bit_forbidden():
        weights += "/exact"
    return digest([runs.FORMAT_VERSION, dataset.version, weights, _settings(options)])


def _train(project: Project, dataset: Dataset, options: TrainOptions, scratch: Path) -> runs.Run:
    folder = runs.claim_folder(project, options.spec.name)
    try:
        train, val = (dataset_samples(dataset, dataset.split(name)) for name in (TRAIN, VAL))
        task = Task(train, val, len(dataset.classes), dataset.crop.size)
        with open_cache(project.features_file) as cache:
            classifier = fit_classifier(task, options, Workspace(cache, scratch, eight_bit=True))
            with atomic_folder(folder) as draft:
                scores = _save_scores(classifier, task, cache, draft)
                _save_names(dataset, draft)
                _save_model(classifier, options, task.size, draft)
                runs.Record(
                    order=runs.next_order(runs.list_runs(project)),
                    request=scratch.name,
                    model=options.spec.name,
                    options=_settings(options),
                    dataset=dataset.version,
                    crop=dataset.crop,
                    network=classifier.network.method,
                    history=classifier.history,
                    **scores,
                ).write(draft)
    except BadImageError as error:
        raise UnfinishedError(f"{error}. 'birds build-dataset' writes the file again.") from error
    return runs.open_run(folder)


def _save_scores(classifier: Classifier, task: Task, cache: Cache, folder: Path) -> dict[str, Any]:
    """Save the test for unfamiliar pictures, and return the record's counts and accuracies."""
    if data := classifier.data:
        task, train, val = data.task, data.train, data.val
    else:
        table = partial(feature_table, classifier.network, cache=cache, folder=folder.parent)
        train, val = table(task.train), table(task.val)

    def accuracy(features: Floats, samples: Sequence[Sample]) -> float:
        return float((classifier.head.logits(features).argmax(axis=1) == labels_of(samples)).mean())

    trained = {sample.group for sample in task.train}
    # A validation picture with a copy in training says nothing about new pictures.
    fresh = [row for row, sample in enumerate(task.val) if sample.group not in trained]
    novelty = fit_novelty(train, labels_of(task.train), val[fresh] if fresh else val)
    novelty.save(folder / runs.NOVELTY_FILE)
    return {
        "train_images": len(task.train),
        "val_images": len(task.val),
        "val_leaked": len(task.val) - len(fresh),
        "train_accuracy": accuracy(train, task.train),
        "val_accuracy": accuracy(val, task.val),
    }


def _save_names(dataset: Dataset, folder: Path) -> None:
    seen = sorted({file.hash for file in dataset.files if file.split in (TRAIN, VAL)})
    (folder / runs.SEEN_FILE).write_text("\n".join(seen) + "\n", encoding="ascii")
    (folder / runs.CLASSES_FILE).write_text(json.dumps(dataset.classes, indent=1), encoding="ascii")


def _save_model(classifier: Classifier, options: TrainOptions, size: int, folder: Path) -> None:
    from birds.train.keras_models import frozen_backbone, save_classifier

    classifier.head.save(folder / runs.HEAD_FILE)
    if classifier.model_file:
        shutil.move(classifier.model_file, folder / runs.MODEL_FILE)
    else:
        save_classifier(frozen_backbone(options, size), classifier.head, folder / runs.MODEL_FILE)
