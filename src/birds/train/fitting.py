"""From labelled crops to a calibrated classifier, for any model and recipe."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from birds.backbones.conversion import Network, backbone_network, saved_network
from birds.backbones.registry import FEATURES
from birds.core.errors import RequestError
from birds.train.augment import augmented
from birds.train.calibration import calibrate
from birds.train.feature_table import joined_table
from birds.train.frozen import by_network, enough_variants
from birds.train.head import Head
from birds.train.history import Phase
from birds.train.linear import FeatureTask, fit_linear
from birds.train.options import TrainOptions
from birds.train.recipes import head_shape, sample_weights
from birds.train.samples import Floats, Task, Workspace, group_count, labels_of

if TYPE_CHECKING:
    from birds.train.keras_models import WholeModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classifier:
    network: Network  # Pictures to features.
    head: Head  # Features to calibrated logits.
    history: list[Phase]
    model_file: Path | None = None  # In the workspace; only where the backbone has learnt.
    data: FeatureTask | None = None  # What the head was fitted to, where it has not.


def fit_classifier(task: Task, options: TrainOptions, workspace: Workspace) -> Classifier:
    """Learn from `task.train`; stop, choose settings and calibrate on `task.val`."""
    if task.classes < 2 or not task.train or not task.val:
        raise RequestError(
            "Training needs two classes or more, with images for training and for validation. "
            "Add images, then run 'birds build-dataset' with a validation share above 0."
        )
    workspace.folder.mkdir(parents=True, exist_ok=True)
    if options.spec.source is None:
        model = _whole_model(task, options)
        return _saved(model, task, [model.train_from_scratch(workspace.folder)], workspace)
    frozen = _fit_frozen(task, options, workspace)
    if not options.tunes:
        return frozen
    model = _whole_model(task, options)
    tuning = model.fine_tune(frozen.head, frozen.history[0].merit, workspace.folder)
    if tuning.best is None:
        logger.info("Fine-tuning did not improve validation, so the frozen model is kept.")
        return replace(frozen, history=[*frozen.history, tuning])
    return _saved(model, task, [*frozen.history, tuning], workspace)


def _fit_frozen(task: Task, options: TrainOptions, workspace: Workspace) -> Classifier:
    every = options.all_variants or options.recipe == "study"
    samples = list(task.train) if every else enough_variants(task.train)
    if options.augment:  # Each picture passes the backbone once, so it gets one more view.
        views = [augmented(sample, options.augment, options.seed, 0) for sample in samples]
        samples += [replace(view, variant="view") for view in views]
    network = backbone_network(options.spec, task.size, options.weights_path)
    # Fine-tuning must start from, and be judged against, a head that fits the Keras backbone.
    quick = workspace.eight_bit and not options.tunes
    parts = by_network(samples, network, options.spec) if quick else [(network, samples)]
    task = replace(task, train=[sample for _, part in parts for sample in part])
    features = joined_table([*parts, (network, task.val)], workspace.cache, workspace.folder)
    train, val = features[: len(task.train)], features[len(task.train) :]
    data = FeatureTask(task, train, val, sample_weights(task, options))
    if head_shape(options).hidden:
        from birds.train.keras_models import fit_dense_head

        head, phase = fit_dense_head(data, options, workspace.folder)
    else:
        head, phase = fit_linear(data)
    return Classifier(network, _calibrated(head, head.logits(val), task), [phase], data=data)


def _whole_model(task: Task, options: TrainOptions) -> "WholeModel":
    from birds.train.keras_models import WholeModel

    return WholeModel(task, options)


def _saved(
    model: "WholeModel", task: Task, history: list[Phase], workspace: Workspace
) -> Classifier:
    from birds.train.keras_models import save_classifier

    head, path = (
        _calibrated(model.head(), model.val_logits(), task),
        workspace.folder / "model.keras",
    )
    saved = save_classifier(model.backbone, head, path)
    network = saved_network(path, FEATURES)
    network.prepare(saved)
    return Classifier(network, head, history, path)


def _calibrated(head: Head, val_logits: Floats, task: Task) -> Head:
    temperature, _ = calibrate(val_logits, labels_of(task.val), group_count(task.val))
    return head.cooled(temperature)
