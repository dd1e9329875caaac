import logging
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from birds.backbones import framework
from birds.backbones.framework import keras
from birds.backbones.networks import build_backbone
from birds.core.cache import open_cache
from birds.core.errors import RequestError
from birds.train import estimates, loop, recipes
from birds.train.augment import augmented
from birds.train.calibration import calibrate, cross_entropy, softmax
from birds.train.feature_table import feature_table
from birds.train.fitting import fit_classifier
from birds.train.history import judge
from birds.train.keras_models import WholeModel
from birds.train.linear import FeatureTask, fit_linear
from birds.train.novelty import fit_novelty
from birds.train.options import AUGMENTATIONS, TrainOptions
from birds.train.samples import Sample, Task, Workspace, labels_of
from tests.train.projects import QUICK, drawn_task


def fit(task, folder, **options):
    with open_cache(None) as cache:
        classifier = fit_classifier(task, TrainOptions(**options), Workspace(cache, folder))
        features = feature_table(classifier.network, task.val, cache)
        return classifier, classifier.head.probabilities(features)


def blobs(counts, seed, apart=0.25):
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(0).normal(size=(len(counts), 20)) * apart
    noise = np.random.default_rng(seed).normal(size=(len(labels), 20))
    samples = [Sample(f"{seed}-{row}", None, label) for row, label in enumerate(labels)]
    return samples, ((centres[labels] + noise) * 30 + 100).astype(np.float32)


def linear_head(counts, **options):
    (train, x), (val, val_x) = blobs(counts, 1), blobs([200] * len(counts), 2)
    task = Task(train, val, len(counts), 32)
    weights = recipes.sample_weights(task, TrainOptions(**options))
    return (*fit_linear(FeatureTask(task, x, val_x, weights)), x, val_x)


def test_the_linear_head_keeps_its_best_epoch_and_matches_scikit_learn():
    head, phase, x, val_x = linear_head([500] * 3)
    labels = np.repeat(range(3), 200)
    kept = phase.epochs[phase.best]
    assert cross_entropy(head.logits(val_x), labels) == pytest.approx(kept.val_loss, abs=1e-4)
    assert kept.merit == max(epoch.merit for epoch in phase.epochs)
    peer = LogisticRegression().fit((x - 100) / 30, np.repeat(range(3), 500))
    assert -kept.merit < cross_entropy(peer.decision_function((val_x - 100) / 30), labels) + 0.01


def test_a_rare_class_is_weighted_by_default():
    def rare_recall(**options):
        head, _, _, val_x = linear_head([1000, 40], **options)
        return (head.logits(val_x[200:]).argmax(axis=1) == 1).mean()

    assert rare_recall() > 0.6 > 0.4 > rare_recall(class_weights=False)


def test_calibration_finds_the_true_temperature():
    random = np.random.default_rng(0)
    logits = random.normal(size=(4000, 5)) * 2
    labels = np.array([random.choice(5, p=row) for row in softmax(logits)])
    assert calibrate(logits * 3, labels, 4000)[0] == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize("groups", [4, 98])
def test_a_flawless_validation_set_does_not_make_certainty(groups):
    labels = np.arange(groups) % 2
    logits = np.eye(2)[labels] * 9
    temperature, _ = calibrate(logits, labels, groups)
    assert softmax(logits / temperature).max() == pytest.approx(1 - 1 / (groups + 2), abs=1e-3)


@pytest.mark.parametrize("val_count", [3, 10, 50, 400])
def test_few_true_subjects_are_refused_however_small_validation_is(val_count):
    refused, caught = [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        subject, other = random.normal(size=(2, 40)) * 2
        train, val, test = (subject + random.normal(size=(n, 40)) for n in (200, val_count, 300))
        novelty = fit_novelty(train, np.zeros(200, int), val)
        refused.append((novelty.familiarity(test) < novelty.threshold).mean())
        caught.append(novelty.familiarity(other + random.normal(size=(50, 40))) < novelty.threshold)
    assert np.mean(refused) < 0.04
    assert np.mean(caught) > 0.95


@pytest.mark.parametrize("kind", AUGMENTATIONS)
def test_a_view_depends_only_on_its_key(kind):
    sample = drawn_task(1, 1).train[0]
    views = [augmented(sample, [kind], 0, epoch) for epoch in range(8)]
    assert len({view.key for view in views}) == 8
    assert any((view.load() != sample.load()).any() for view in views)
    assert (views[0].load() == augmented(sample, [kind], 0, 0).load()).all()


def test_each_picture_passes_a_frozen_backbone_once(tmp_path):
    task, loads = drawn_task(size=64), []

    def counted(sample):
        return replace(sample, load=lambda: (loads.append(sample.key), sample.load())[1])

    task = replace(task, train=list(map(counted, task.train)))
    with open_cache(None) as cache:
        for seed in (0, 1):
            fit_classifier(task, TrainOptions(QUICK, seed=seed), Workspace(cache, tmp_path))
    assert sorted(loads) == sorted(sample.key for sample in task.train)


def test_the_study_recipe_has_its_head_and_stops_after_two(tmp_path):
    task = drawn_task(size=64)
    classifier, chances = fit(task, tmp_path, model=QUICK, recipe="study")
    (phase,) = classifier.history
    assert classifier.head.hidden == (1024,)
    assert len(phase.epochs) == phase.best + 3
    accuracy = (chances.argmax(axis=1) == labels_of(task.val)).mean()
    assert accuracy == max(epoch.val_accuracy for epoch in phase.epochs) > 0.6


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path, monkeypatch, caplog):
    options = TrainOptions("cats-dogs-cnn", epochs=3, batch_size=8)  # It has dropout.
    task = drawn_task()
    whole = WholeModel(task, options)
    history = whole.train_from_scratch(tmp_path / "whole")
    assert history.epochs[history.best].val_accuracy > 0.6

    steps = []

    def step(_):
        steps.append(1)
        if len(steps) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(estimates.Estimate, "step", step)
    with pytest.raises(KeyboardInterrupt):
        WholeModel(task, options).train_from_scratch(tmp_path / "broken")
    resumed = WholeModel(task, options)
    with caplog.at_level(logging.INFO, "birds"):
        assert resumed.train_from_scratch(tmp_path / "broken") == history
    assert "Resuming in epoch 2" in caplog.text
    assert len(steps) == 3 * 3 + 1
    assert (resumed.val_logits() == whole.val_logits()).all()


def test_fine_tuning_changes_the_last_layers_and_no_batch_norm(tmp_path):
    task, options = drawn_task(size=64), TrainOptions(QUICK, fine_tune_layers=2, epochs=1)
    model = WholeModel(task, options)
    assert model.fine_tune(model.head(), -np.inf, tmp_path).best == 0
    before = build_backbone(options.spec, 64)
    changed = [
        old
        for old, new in zip(before.layers, model.backbone.layers, strict=True)
        if not all(map(np.array_equal, old.get_weights(), new.get_weights()))
    ]
    assert changed == [x for x in before.layers if isinstance(x, keras.layers.Conv2D)][-2:]


@pytest.mark.parametrize("rate", [1.0, 1e30])
def test_fine_tuning_that_harms_or_diverges_is_not_kept(tmp_path, monkeypatch, rate):
    ruinous = recipes.Schedule("fine-tuning", "adam", rate, "loss", 1, 1)
    monkeypatch.setattr("birds.train.keras_models.tuning_schedule", lambda _: ruinous)
    task = drawn_task(size=64)
    tuned, chances = fit(task, tmp_path, model=QUICK, fine_tune_layers=2, batch_size=8)
    assert tuned.history[1].best is None
    assert (chances == fit(task, tmp_path, model=QUICK)[1]).all()


def test_mixed_precision_trains_and_saves_float32(tmp_path, monkeypatch):
    monkeypatch.setattr(framework, "has_gpu", lambda: True)
    model = WholeModel(drawn_task(), TrainOptions("base-cnn", epochs=3, batch_size=8))
    epochs = model.train_from_scratch(tmp_path).epochs
    assert epochs[-1].train_loss < epochs[0].train_loss
    assert {layer.compute_dtype for layer in model.backbone.layers} == {"float32"}


def test_a_long_job_gives_one_estimate(monkeypatch, caplog):
    monkeypatch.setattr(estimates.time, "monotonic", iter(range(100)).__next__)
    estimate = estimates.Estimate(600, estimates.duration)
    with caplog.at_level(logging.INFO, "birds"):
        for _ in range(10):
            estimate.step()
    assert caplog.messages == ["10 minutes"]


def test_one_class_is_refused(tmp_path):
    with pytest.raises(RequestError, match="two classes"):
        fit(replace(drawn_task(1, 1), classes=1), tmp_path)


def test_a_flawless_epoch_outranks_one_with_a_narrow_mistake():
    task = drawn_task(train=1, val=9)
    flawless = np.eye(3)[[sample.label for sample in task.val]]
    flawed = flawless.copy()
    flawed[0, 1] = 1.01
    clear, narrow = (judge(task, logits, 0, 0, "loss") for logits in (flawless, flawed))
    assert (clear.val_accuracy, narrow.val_accuracy) == (1, 26 / 27)
    assert clear.merit > narrow.merit
