import csv
import shutil

import matplotlib.cbook
import numpy as np
import pytest
from PIL import Image

from birds.core.errors import RequestError, UnfinishedError
from birds.core.images import load_image
from birds.curate.classes import merge_classes
from birds.evaluate.evaluation import evaluate_run
from birds.evaluate.explanation import explain
from birds.evaluate.gradcam import attend
from birds.evaluate.prediction import PredictOptions, predict
from birds.evaluate.similarity import cluster_photos, similar_photos
from birds.train.runs import open_run
from tests.support import birds_json, save
from tests.train.projects import TINTS, build, draw_classes, drawn, train

PORTRAIT = matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)


@pytest.fixture(scope="module")
def birds_project(real_data, tmp_path_factory):
    """The default model on real photos of three species."""
    folder = tmp_path_factory.mktemp("real")
    for name in ("amsel", "blaumeise", "elster"):
        (folder / "photos" / name).mkdir(parents=True)
        for path in sorted((real_data / "swiss-birds/train_images" / name).iterdir())[::10]:
            shutil.copy(path, folder / "photos" / name)
    project = build(folder / "project", folder / "photos", size=224, shares=(50, 35, 15))
    train(project, model="dinov2-small")
    return project


def test_real_birds_are_named_and_flowers_are_not(birds_project, real_data):
    assert evaluate_run(birds_project).accuracy >= 0.9
    options = PredictOptions(people=False)
    birds = predict(birds_project, birds_project / "dataset" / "test", options).predictions
    assert sum(one.label in one.path for one in birds) >= 0.85 * len(birds)

    flowers = [min(folder.iterdir()) for folder in sorted((real_data / "flowers").iterdir())]
    assert {x.label for x in predict(birds_project, flowers, options).predictions} == {
        "none of these"
    }
    named = predict(birds_project, flowers, PredictOptions(reject=False)).predictions
    assert all(one.label == one.resembles and not one.familiar for one in named)


def test_a_person_gets_the_class_they_most_resemble(birds_project, real_data):
    flower = min((real_data / "flowers" / "Tana").iterdir())
    person, other = predict(birds_project, [PORTRAIT, flower]).predictions
    assert (person.label, other.label) == ("person", "none of these")
    assert person.resembles in ("amsel", "blaumeise", "elster")
    for people, label in ((None, person.resembles), (True, "person")):
        options = PredictOptions(reject=False, people=people)
        assert predict(birds_project, PORTRAIT, options).predictions[0].label == label


def test_predict_goes_on_without_the_person_detector(birds_project, monkeypatch):
    def unreachable(_):
        raise UnfinishedError("No connection.")

    monkeypatch.setattr("birds.backbones.people.shows_person", unreachable)
    assert predict(birds_project, PORTRAIT).predictions[0].label == "none of these"


def test_grad_cam_points_at_the_bird_that_is_asked_about(birds_project, tmp_path):
    run = open_run(next((birds_project / "runs").iterdir()))
    left, right = (sorted(birds_project.glob(f"dataset/test/{x}/*")) for x in run.classes[1:])
    pairs = [
        save(tmp_path / f"{n}.jpg", np.hstack([load_image(path)[:, 56:168] for path in pair]))
        for n, pair in enumerate(zip(left, right, strict=False))
    ]
    on_left = [
        np.mean([one.heat[:, :8].sum() / one.heat.sum() for one in attend(run, pairs, label)])
        for label in (1, 2)
    ]
    assert on_left[0] > 0.7 > 0.3 > on_left[1]


def test_files_and_folders_to_json_and_csv(trained, tmp_path):
    photos = draw_classes(tmp_path / "photos", [70])
    single = save(tmp_path / "no-extension", drawn("star", 71), "PNG")
    (photos / "empty.jpg").touch()
    table = tmp_path / "out" / "labels.csv"
    arguments = (photos, single, "--top", 2, "--csv", table, "--no-reject", "-p", trained)
    result = birds_json("predict", *arguments)

    assert [one["label"] for one in result["predictions"]] == [*TINTS, "star"]
    assert result["skipped"] == {str(photos / "empty.jpg"): "empty file"}
    with table.open() as file:
        for row, one in zip(csv.DictReader(file), result["predictions"], strict=True):
            assert (row["path"], row["label_2"]) == (one["path"], one["top"][1]["label"])
            assert float(row["confidence"]) == pytest.approx(one["confidence"], abs=1e-6)


def test_nothing_to_predict_is_a_clear_error(trained, tmp_path):
    with pytest.raises(RequestError, match="no images"):
        predict(trained, tmp_path)
    with pytest.raises(RequestError, match="does not exist"):
        predict(trained, tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_text("text")
    with pytest.raises(RequestError, match="not an image"):
        predict(trained, tmp_path)
    with pytest.raises(RequestError, match=r"\.csv file"):
        PredictOptions(csv=tmp_path / "a.jpg")
    shutil.rmtree(trained / "runs")
    with pytest.raises(RequestError, match="birds train"):
        predict(trained, tmp_path)


def test_explain_keeps_merged_classes_apart(trained, tmp_path):
    photo = draw_classes(tmp_path, [70]) / "star" / "70.jpg"
    merge_classes(trained, ["elster", "star"], "others")
    for name in ("elster", "star"):
        assert explain(trained, photo, label=name.upper()).explanations[0].label == name
    with pytest.raises(RequestError, match="elster, star before they were merged"):
        explain(trained, photo, label="others")


def test_explain_writes_an_overlay_for_each_picture(trained, tmp_path):
    assert len(explain(trained).explanations) == 9
    photos = draw_classes(tmp_path / "photos", [70])  # Three files of one name.
    found = explain(trained, photos, label="Pica pica", out=tmp_path / "out").explanations
    assert [(one.label, one.confidence > 0.5) for one in found] == [
        ("elster", name == "elster") for name in TINTS
    ]
    assert [Image.open(path).size for path in (tmp_path / "out").iterdir()] == [(128, 64)] * 3


def test_similar_lists_different_photos_and_no_copy_of_the_query(trained, tmp_path):
    for seed in range(5):
        save(tmp_path / "more" / "star" / f"copy-{seed}.jpg", drawn("star", seed)[:, ::-1])
    build(trained, tmp_path / "more", variants="mild")
    query = save(tmp_path / "query.png", drawn("star", 9), "PNG")

    everything = similar_photos(trained, query, top=1000).similar
    assert len({one.source for one in everything}) == len(everything) == 89
    assert "star/9.jpg" not in {one.source for one in everything}
    nearest = similar_photos(trained, query)
    assert nearest.similar == sorted(everything, key=lambda one: -one.similarity)[:10]
    assert sum(one.label == "star" for one in nearest.similar) >= 8
    assert nearest.sheet.read_text(encoding="utf-8").count("<img") == 11


def test_clusters_find_the_classes(trained):
    result = cluster_photos(trained)
    assert sum(cluster.photos for cluster in result.clusters) == 90
    assert {next(iter(cluster.classes)) for cluster in result.clusters} == set(TINTS)
    with pytest.raises(RequestError, match="from 1 to 90"):
        cluster_photos(trained, 91)
