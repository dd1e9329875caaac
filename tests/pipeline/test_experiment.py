"""Both experiments, with real networks on small drawn sets."""

import csv
import json
import shutil

import pytest

from birds.backbones.framework import keras
from birds.core.errors import RequestError
from birds.datasets.crops import Crop
from birds.pipeline.experiments import fits
from birds.pipeline.experiments.bench import open_bench
from birds.pipeline.experiments.leakage import LeakageOptions, leakage_experiment
from birds.pipeline.experiments.study import StudyOptions, study_experiment
from birds.pipeline.experiments.study_split import study_split
from birds.pipeline.importing import import_images
from tests.backbones.hub import stand_in_hub
from tests.support import birds_json, picture, run_birds, save
from tests.train.projects import QUICK, SIZE, TINTS, draw_classes


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """Labels that say nothing about the pictures, so only memory beats chance."""
    folder = tmp_path_factory.mktemp("noise") / "photos"
    for seed in range(36):
        for quality in (90, 70, 50):
            label = ("a & b", "=c", "d")[seed % 3]
            save(folder / label / f"{seed}-{quality}.jpg", picture(seed), quality=quality)
    (folder / "d" / "broken.jpg").write_bytes(b"no picture")
    return folder


@pytest.fixture(scope="module")
def presplit(tmp_path_factory):
    """Of the four test photos in each class, one is in training too."""
    folder = tmp_path_factory.mktemp("presplit") / "photos"
    draw_classes(folder / "train_images", range(12))
    draw_classes(folder / "test_images", range(11, 15))
    return folder


def quick(**options):
    return LeakageOptions(**{"model": QUICK, "size": SIZE, "folds": 2} | options)


def test_leaks_claim_what_is_not_true(noise, tmp_path):
    before = sorted(noise.rglob("*"))
    result = leakage_experiment(noise, quick(folds=5, out=tmp_path))
    *leaky, birds = result.arms
    assert (result.photos, result.groups, list(result.skipped)) == (108, 36, ["d/broken.jpg"])
    for arm in leaky:
        assert arm.test_leak > 0.8 and arm.true_accuracy < 0.55
        assert arm.intervals["test_gap"][0] > 0.1
    low, high = birds.intervals["test_gap"]
    assert birds.val_leak == birds.test_leak == 0 and low < 0 < high
    assert sorted(noise.rglob("*")) == before

    with result.table.open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["true_accuracy"]) for row in rows] == [a.true_accuracy for a in result.arms]
    with result.splits.open() as file:
        first = [row for row in csv.DictReader(file) if row["fold"] == "1"]
    assert sum(row["study"] == "train" for row in first) == result.train_files[0]
    assert {row["label"] for row in first} == {"a & b", "'=c", "d"}
    page = result.report.read_text(encoding="utf-8")
    assert page.count('class="pair"') == 18 and "a & b" not in page

    printed = birds_json(
        "experiment", "leakage", noise, "--model", QUICK, "--size", SIZE, "--out", tmp_path
    )
    assert [arm["test_gap"] for arm in printed["arms"]] == [arm.test_gap for arm in result.arms]
    assert printed["arms"] == json.loads((tmp_path / "arms.json").read_text())["arms"]


def test_an_interrupted_experiment_resumes_and_a_project_gives_the_same(
    noise, tmp_path, monkeypatch
):
    fit, calls = fits.fit_classifier, []

    def stopping_once(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(fits, "fit_classifier", stopping_once)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        leakage_experiment(noise, quick(folds=1))
    resumed = leakage_experiment(noise, quick(folds=1))
    assert len(calls) == 4 + 1
    assert resumed.report.is_relative_to(tmp_path / "birds-experiments")

    import_images("project", noise)
    whole = leakage_experiment(options=quick(folds=1), project="project")
    assert whole.arms == resumed.arms
    assert whole.report.is_relative_to(tmp_path / "project" / "experiments")
    assert leakage_experiment("project", quick(folds=1)) == whole
    assert len(calls) == 4 + 1 + 4


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: quick(model="resnet5"), "Did you mean 'resnet50'"),
        (lambda: quick(folds=6), "--folds must be from 1 to 5"),
        (lambda: quick(variants="none"), "study or mild"),
        (lambda: StudyOptions(rows=("dinov2-small",)), "There is no row"),
        (lambda: StudyOptions(weights="here"), "one --row"),
    ],
)
def test_bad_options_stop_early(build, message):
    with pytest.raises(RequestError, match=message):
        build()


def test_nothing_is_written_inside_the_folder(noise, monkeypatch):
    monkeypatch.chdir(noise)
    before = sorted(noise.rglob("*"))
    for place in ({}, {"project": "project"}):
        with pytest.raises(RequestError, match="writes nothing inside"):
            leakage_experiment(".", quick(), **place)
    assert sorted(noise.rglob("*")) == before


def test_a_file_of_the_user_is_not_overwritten(noise, tmp_path):
    (tmp_path / "splits.csv").write_text("path,split")
    with pytest.raises(RequestError, match=r"splits\.csv holds something else"):
        leakage_experiment(noise, quick(out=tmp_path))


def test_the_study_draws_validation_as_keras_does(presplit, tmp_path):
    with open_bench(presplit, None, tmp_path, "study") as bench:
        split = study_split(bench.findings.files, Crop(32))
    theirs = keras.utils.image_dataset_from_directory(
        presplit / "train_images", validation_split=0.2, subset="validation", seed=42
    )
    assert [str(sample.load.args[0]) for sample in split.task.val] == theirs.file_paths
    assert (len(split.task.train), len(split.test), sum(split.unseen)) == (29, 12, 9)


def test_the_study_gathers_its_rows_and_says_which_were_not_run(presplit, tmp_path):
    def run(**options):
        study = study_experiment(presplit, StudyOptions(size=SIZE, out=tmp_path, **options))
        return {row.model: row for row in study.rows}

    assert run(rows=("base-cnn",))[QUICK].not_run == "not chosen"
    rows = run(rows=(QUICK,), head_only=True, seeds=2)
    assert len(rows) == 7 and rows["vgg16"].test_accuracy is None
    assert (rows["base-cnn"].seeds, rows["base-cnn"].head_only) == ([0], False)
    assert (rows[QUICK].seeds, rows[QUICK].head_only) == ([0, 1], True)
    assert rows[QUICK].unseen_accuracy > 1 / len(TINTS)
    assert rows["base-cnn"].published.test == 0.739

    with stand_in_hub({}, tmp_path / "hub") as (environment, _):
        arguments = ("experiment", "study", presplit, "--size", SIZE, "--out", tmp_path)
        done = run_birds(*arguments, env=environment)
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 0
    assert f"{rows['base-cnn'].test_accuracy:.3f} (0.739)" in lines["base-cnn"]
    assert lines[QUICK].endswith("1 seed, head only")
    assert lines["efficientnetv2l"].endswith("not run: weights missing")
    assert lines["vgg16-scratch"].endswith("not run: too slow for a CPU")


def test_the_study_needs_a_test_split(presplit, tmp_path):
    shutil.copytree(presplit / "train_images", tmp_path / "photos")
    with pytest.raises(RequestError, match="train and test folders"):
        study_experiment(tmp_path / "photos", StudyOptions(out=tmp_path / "out"))
