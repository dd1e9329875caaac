"""What follows when the project changes after its dataset was built."""

import shlex

import pytest

import birds
from birds import RequestError
from tests.support import birds_json, run_birds
from tests.train.projects import build, draw_classes, train, trained_copy

REBUILD = "birds build-dataset --size 64 --variants none"


@pytest.fixture
def trained(tmp_path_factory):
    return trained_copy(tmp_path_factory)


@pytest.mark.parametrize(
    "change",
    [
        lambda project: birds.decide(project, {"amsel/3.jpg": None}),
        lambda project: birds.decide(project, {"amsel/3.jpg": "star"}),
        lambda project: birds.drop_classes(project, ["star"]),
        lambda project: birds.rename_class(project, "star", "starling"),
        lambda project: birds.merge_classes(project, ["star", "elster"], "others"),
    ],
    ids=["reject", "relabel", "drop", "rename", "merge"],
)
def test_a_dataset_that_ignores_a_decision_is_not_used(trained, change):
    change(trained)
    for use in (train, lambda p: birds.export_dataset(p, "zip"), birds.tf_dataset):
        with pytest.raises(RequestError, match=f"Run '{REBUILD}' first"):
            use(trained)
    assert birds.status(trained).next_step == REBUILD
    build(trained)
    assert birds.status(trained).next_step == "birds train"
    assert birds.export_dataset(trained, "zip").path.exists()


def test_an_undone_decision_needs_no_build(trained):
    birds.decide(trained, {"amsel/3.jpg": None})
    birds.undo(trained)
    assert birds.status(trained).next_step == "birds evaluate"
    assert train(trained).reused


def test_new_photos_are_pointed_out_and_stop_nothing(trained, tmp_path, caplog):
    birds.import_images(trained, draw_classes(tmp_path / "more", [50]))
    assert birds.status(trained).outdated
    assert train(trained).reused
    assert birds.compare_runs(trained).images
    assert caplog.text.count(REBUILD) == 2


def test_status_answers_despite_a_damaged_run(trained):
    next(trained.glob("runs/*/run.json")).write_text("{")
    assert birds.status(trained).images == 90


def test_as_is_answers_to_classes_but_not_to_single_decisions(trained):
    build(trained, as_is=True)
    birds.decide(trained, {"amsel/3.jpg": None})
    assert birds.export_dataset(trained, "zip").path.exists()
    birds.drop_classes(trained, ["star"])
    with pytest.raises(RequestError, match="build-dataset --as-is --size 64'"):
        birds.export_dataset(trained, "zip")


def test_following_status_keeps_the_way_of_building(tmp_path):
    project = tmp_path / "project"
    birds.import_images(project, draw_classes(tmp_path / "photos", range(5)))
    assert birds.status(project).next_step == "birds curate"
    birds.curate_project(project, birds.CurateOptions(use_model=False))
    assert birds.status(project).next_step == "birds build-dataset"
    build(project, size=48, crop="pad", variants="study")
    birds.decide(project, {"amsel/3.jpg": None})
    birds_json(*shlex.split(birds.status(project).next_step)[1:], "-p", project)
    dataset = birds.read_dataset(project / "dataset")
    assert (dataset.crop.size, dataset.crop.mode) == (48, "pad")
    assert "flip+tone" in {file.variant for file in dataset.files}
    assert not birds.status(project).outdated


def test_the_hint_after_a_change_keeps_the_way_of_building(trained):
    done = run_birds("classes", "rename", "star", "starling", "-p", trained)
    assert done.stdout.splitlines()[-1] == f'Next: {REBUILD} -p "{trained}"'
