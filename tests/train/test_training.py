import json
import shutil

import numpy as np
import pytest

from birds.backbones.framework import keras
from birds.core.errors import RequestError, UnfinishedError
from birds.core.project import open_project
from birds.datasets.manifest import read_dataset
from birds.evaluate.prediction import predict
from birds.train import runs, training
from birds.train.options import TrainOptions
from tests.support import run_birds
from tests.train.projects import QUICK, TINTS, build, draw_classes, train


def find_run(project, name=None):
    with open_project(project) as opened:
        return runs.find_run(opened, name)


def test_the_keras_file_agrees_with_predict(trained, tmp_path):
    run = find_run(trained)
    photos = sorted(draw_classes(tmp_path, [50, 51]).glob("*/*"))
    model = keras.saving.load_model(run.model_file)
    chances = model.predict_on_batch(np.stack([run.record.crop.load(path) for path in photos]))

    assert json.loads((run.folder / "classes.json").read_text()) == list(TINTS)
    for row, prediction in zip(chances, predict(trained, photos).predictions, strict=True):
        ours = {guess.label: guess.confidence for guess in prediction.top}
        assert [ours[name] for name in TINTS] == pytest.approx(row, abs=0.02)


def test_a_run_records_what_it_trained_and_stopped_on(trained):
    dataset = read_dataset(trained / "dataset")
    run = find_run(trained)
    assert run.seen == {file.hash for file in dataset.split("train") + dataset.split("val")}
    assert run.record.dataset == dataset.version


def test_a_request_is_trained_once_and_becomes_the_newest(trained):
    first = find_run(trained)
    second = train(trained, epochs=2)
    assert (second.run, second.reused) == (f"002-{QUICK}", False)
    assert find_run(trained).name == second.run

    again = train(trained, model=QUICK.upper())
    assert (again.run, again.reused) == (first.name, True)
    assert find_run(trained).name == find_run(trained, QUICK).name == first.name
    for name in (second.run, "2", second.model_file, second.model_file.parent):
        assert find_run(trained, name).name == second.run

    build(trained, resplit=True, seed=5)
    assert not train(trained).reused


def test_a_run_that_breaks_off_is_never_found(trained, monkeypatch):
    def full_disk(*_):
        assert find_run(trained).name == f"001-{QUICK}"
        raise OSError("full")

    monkeypatch.setattr(training, "_save_model", full_disk)
    with pytest.raises(OSError, match="full"):
        train(trained, seed=1)
    assert [path.name for path in (trained / "runs").iterdir()] == [f"001-{QUICK}"]


def test_what_a_kill_leaves_is_passed_over_and_cleared(trained):
    draft = shutil.copytree(find_run(trained).folder, trained / "runs" / ".002-vgg16.part")
    assert find_run(trained).name == f"001-{QUICK}"
    train(trained, seed=1)
    assert not draft.exists()


def test_a_run_needs_no_weights_on_another_machine(trained, tmp_path, monkeypatch):
    photos = draw_classes(tmp_path / "photos", [50])
    expected = [one.confidence for one in predict(trained, photos).predictions]
    monkeypatch.setenv("BIRDS_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("birds.backbones.conversion.find_weights", None)
    predict(trained, photos)
    assert not (tmp_path / "empty").exists(), "cached features need no network"
    shutil.rmtree(trained / "cache")
    found = [one.confidence for one in predict(trained, photos).predictions]
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("record", "message"), [('{"format": 99}', "newer birds"), ("{", "damaged")]
)
def test_an_unreadable_run_is_named(trained, record, message):
    (find_run(trained).folder / "run.json").write_text(record)
    with pytest.raises(RequestError, match=message):
        find_run(trained)


def test_a_missing_dataset_file_says_what_to_do(trained):
    next((trained / "dataset" / "train").glob("*/*")).unlink()
    with pytest.raises(UnfinishedError, match="build-dataset"):
        train(trained, seed=1)
    build(trained)
    assert not train(trained, seed=1).reused


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "resnet5"}, "Did you mean 'resnet50'"),
        ({"recipe": "studie"}, "Did you mean 'study'"),
        ({"augment": ("flips",)}, "Did you mean 'flip'"),
        ({"epochs": 0}, "--epochs must be 1 or more"),
        ({"model": "base-cnn", "fine_tune": True}, "from scratch"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(RequestError, match=message):
        TrainOptions(**options)


def test_missing_weights_are_an_error_and_not_a_random_start(trained, tmp_path):
    done = run_birds("train", "resnet50", "--weights", tmp_path, "-p", trained)
    assert done.returncode == 2
    assert "--weights" in done.stderr
