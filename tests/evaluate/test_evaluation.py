import csv
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from birds.cli.evaluate import summary
from birds.core.errors import RequestError
from birds.core.project import open_project
from birds.datasets.manifest import read_dataset
from birds.evaluate.comparison import compare_runs
from birds.evaluate.evaluation import evaluate_run
from birds.pipeline.importing import import_images
from tests.support import birds_json, picture, save
from tests.train.projects import TINTS, build, draw_classes, drawn, train


def files(project, *splits):
    return [file for file in read_dataset(project / "dataset").files if file.split in splits]


def original(file):
    return drawn(file.label, int(file.source.split("/")[-1].removesuffix(".jpg")))


def mirrored_copy(file):
    return cv2.resize(original(file)[:, ::-1], (200, 175), interpolation=cv2.INTER_AREA)


def leaked_sources(result):
    with result.answers.open() as table:
        return {row["source"] for row in csv.DictReader(table) if row["leaked"] == "yes"}


def test_a_clean_test_set_is_scored_whole_and_without_tensorflow(trained, tmp_path):
    for name in ("tensorflow", "keras"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    result = birds_json("evaluate", "-p", trained, env={"PYTHONPATH": str(tmp_path)})
    assert result["images"] == result["images_with_leaks"] == len(files(trained, "test"))
    assert result["accuracy"] == result["accuracy_with_leaks"] > 0.8
    assert result["interval"][0] < result["accuracy"] <= result["interval"][1]
    assert 0 < result["log_loss"] < 0.6
    with open(result["report"], encoding="utf-8") as report:
        page = report.read()
    assert page.count('alt="Grad-CAM"') >= 9
    assert page.count("src=") == page.count('src="data:')


def test_after_a_resplit_what_the_run_saw_is_left_out(trained):
    seen = {file.source for file in files(trained, "train", "val")}
    build(trained, resplit=True, seed=7, shares=(30, 10, 60))
    tests = {file.source for file in files(trained, "test")}
    result = evaluate_run(trained)
    assert leaked_sources(result) == tests & seen
    assert (result.images, result.images_with_leaks) == (len(tests - seen), len(tests))
    assert 0 < result.images < result.images_with_leaks


def test_a_later_import_that_ties_test_to_validation_counts_before_any_rebuild(trained):
    test, val = files(trained, "test")[0], files(trained, "val")[0]
    with open_project(trained) as project, project.catalog.db as db:
        db.execute("UPDATE entries SET tie = 'walk' WHERE hash IN (?, ?)", (test.hash, val.hash))
    assert leaked_sources(evaluate_run(trained)) == {test.source}


def test_other_data_is_matched_by_alias_and_its_copies_are_left_out(trained, tmp_path):
    draw_classes(tmp_path, [60, 61], {"amsel": "Turdus merula", "star": "STAR"})
    copied = next(file for file in files(trained, "train") if file.label == "amsel")
    save(tmp_path / "Turdus merula" / "copy.jpg", mirrored_copy(copied))
    save(tmp_path / "<b>cat" / "1.jpg", picture(77))
    (tmp_path / "STAR" / "broken.jpg").write_bytes(b"\xff\xd8\xff")

    result = evaluate_run(trained, data=tmp_path, note="<i>drawn")
    assert (result.images, result.images_with_leaks, result.accuracy) == (4, 5, 1)
    assert leaked_sources(result) == {"Turdus merula/copy.jpg"}
    assert result.unknown_classes == {"<b>cat": 1}
    assert list(result.skipped) == [str(tmp_path / "STAR" / "broken.jpg")]
    page = result.report.read_text(encoding="utf-8")
    assert "&lt;b&gt;cat" in page
    assert "&lt;i&gt;drawn" in page


def test_a_tables_groups_tie_other_data_to_training_and_to_itself(trained, tmp_path):
    trained_on = files(trained, "train")[0]
    save(tmp_path / "old.jpg", original(trained_on))
    (tmp_path / "old.csv").write_text(f"path,label,group\nold.jpg,{trained_on.label},walk\n")
    import_images(trained, tmp_path / "old.csv")
    draw_classes(tmp_path / "new", [60, 61, 62], {"star": "star"})
    table = tmp_path / "new" / "new.csv"
    rows = ("star/60.jpg,star,walk", "star/61.jpg,star,trip", "star/62.jpg,star,trip")
    table.write_text("\n".join(["path,label,group", *rows]))
    result = evaluate_run(trained, data=table)
    assert (leaked_sources(result), result.images, result.groups) == ({"star/60.jpg"}, 2, 1)


def test_other_data_may_be_an_archive(trained, tmp_path):
    draw_classes(tmp_path / "new", [60, 61])
    archive = shutil.make_archive(tmp_path / "new", "zip", tmp_path / "new")
    result = evaluate_run(trained, data=archive)
    assert (result.images, result.accuracy, result.skipped) == (2 * len(result.classes), 1, {})


def test_with_no_unseen_image_there_is_no_accuracy(trained):
    result = birds_json("evaluate", "--data", trained / "dataset" / "val", "-p", trained)
    assert (result["images"], result["accuracy"], result["log_loss"]) == (0, None, None)
    assert result["accuracy_with_leaks"] > 0.8


def test_data_with_no_known_class_is_refused(trained, tmp_path):
    draw_classes(tmp_path, [60], {"amsel": "cat", "star": "dog"})
    with pytest.raises(RequestError, match=r"none of the classes .*cat, dog.* It knows amsel"):
        evaluate_run(trained, data=tmp_path)


def test_an_as_is_split_shows_its_leak(tmp_path):
    photos, project = tmp_path / "photos", tmp_path / "project"
    draw_classes(photos / "train", range(12))
    draw_classes(photos / "test", [20, 21])
    draw_classes(photos / "showcase", [30])
    for label in TINTS:
        save(photos / "test" / label / "copy.jpg", drawn(label, 3)[:, ::-1])
    train(build(project, photos, as_is=True))
    result = evaluate_run(project)
    assert (result.images, result.images_with_leaks) == (6, 9)
    assert "3 of the 9 test images are leaked" in result.report.read_text(encoding="utf-8")


def test_a_dataset_cut_anew_does_not_change_what_the_run_is_shown(trained):
    before = evaluate_run(trained)
    build(trained, size=32, crop="pad")
    assert evaluate_run(trained).log_loss == pytest.approx(before.log_loss, abs=0.1)


def test_classes_merged_since_training_count_as_one(trained):
    with open_project(trained) as project, project.catalog.db as db:
        merge = project.catalog.find_class("star"), project.catalog.find_class("elster")
        for table in ("aliases", "entries"):
            db.execute(f"UPDATE {table} SET class_id = ? WHERE class_id = ?", merge)
    result = evaluate_run(trained)
    assert [score.name for score in result.classes] == ["amsel", "star"]
    assert result.images == len(files(trained, "test"))
    assert result.accuracy > 0.8


def test_a_run_from_another_project_is_not_scored_blind(trained, tmp_path):
    other = build(tmp_path / "other", draw_classes(tmp_path / "photos", range(40, 48)))
    shutil.copytree(trained / "runs", other / "runs")
    with pytest.raises(RequestError, match="this project does not hold"):
        evaluate_run(other)


def test_compare_scores_what_no_run_has_seen_and_names_unlearnt_classes(trained, tmp_path):
    seen = {file.hash for file in files(trained, "train", "val")}
    for seed in range(10):
        save(tmp_path / "grey" / f"{seed}.jpg", np.dstack([picture(500 + seed)[..., 0]] * 3))
    import_images(trained, tmp_path)
    train(build(trained, resplit=True, seed=7, shares=(50, 10, 40)), seed=1)
    unseen = [file for file in files(trained, "test") if file.hash not in seen]

    result = compare_runs(trained)
    old, new = result.runs
    assert (result.images, result.images_with_leaks) == (len(unseen), len(files(trained, "test")))
    assert (old.never_learnt, new.never_learnt, new.settings) == (["grey"], [], "seed 1")
    assert old.test_accuracy <= np.mean([file.label != "grey" for file in unseen])
    assert new.test_accuracy > old.test_accuracy


def test_top_five_is_not_boasted_of_with_three_classes(trained):
    result = evaluate_run(trained)
    assert "top-5" not in " ".join(summary(result)) + result.report.read_text(encoding="utf-8")
    assert "top-5 100.0%" in summary(replace(result, classes=[*result.classes] * 2))[1]
