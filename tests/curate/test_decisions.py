"""Decisions, as the catalog and the build see them."""

import shutil

import cv2
import numpy as np
import pytest

import birds
from birds import RequestError
from tests.curate.projects import built, fill, flags, labels, sharp


def smaller(seed):
    return cv2.resize(sharp(seed), None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)


def test_each_decision_and_each_undo_reaches_the_next_build(project):
    first, before = built(project)
    birds.decide(project, {"cat/0.jpg": None})
    birds.decide(project, {"cat/1.jpg": "DOG"})

    result, after = built(project)

    assert result.left_out == {"rejected in review": 1}
    assert after.keys() == before.keys() - {"cat/0.jpg"}
    assert (after["cat/1.jpg"].label, after["cat/1.jpg"].split) == (
        "dog",
        before["cat/1.jpg"].split,
    )
    assert birds.status(project).classes == {"cat": 6, "dog": 9}
    assert birds.status(project).set_aside == {"rejected": 1}
    birds.undo(project)
    assert labels(project)["cat/1.jpg"] == "cat"
    assert "cat/0.jpg" not in labels(project)
    birds.undo(project)
    assert built(project)[0].version == first.version
    assert birds.undo(project).photographs == []


def test_decisions_reach_copies_that_arrive_later_and_outlast_the_caches(project, add):
    birds.decide(project, {"cat/0.jpg": None, "cat/1.jpg": "dog"})
    add({"dog/again.jpg": smaller(0), "cat/larger.jpg": cv2.resize(sharp(1), (512, 448))})
    flags(project)
    shutil.rmtree(project / "cache")

    result, files = built(project)

    assert result.left_out == {"rejected in review": 2, "a better copy is kept": 1}
    assert files["cat/larger.jpg"].label == "dog"
    assert "dog/again.jpg" not in labels(project)


def test_a_rejected_image_still_ties_its_group_together(project, tmp_path):
    rows = ["cat/0.jpg,cat,a", "cat/1.jpg,cat,a", "cat/1.jpg,cat,b", "cat/2.jpg,cat,b"]
    table = tmp_path / "photos" / "labels.csv"
    table.write_text("\n".join(["path,label,group", *rows]))
    birds.import_images(project, table)
    birds.decide(project, {"cat/1.jpg": None})

    _, files = built(project)

    assert "cat/1.jpg" not in files
    assert files["cat/0.jpg"].group == files["cat/2.jpg"].group


def test_a_conflict_is_settled_by_one_label_or_by_parting_the_files(project, add):
    add({"dog/twin.jpg": smaller(0)})
    assert built(project)[0].left_out == {"copies have different labels": 2}
    with pytest.raises(RequestError, match="cannot have different labels"):
        birds.decide(project, {"cat/0.jpg": "cat", "dog/twin.jpg": "dog"})

    birds.decide(project, {"dog/twin.jpg": "dog"})
    assert built(project)[1]["cat/0.jpg"].label == "dog"
    birds.undo(project)
    birds.separate(project, ["dog/twin.jpg"])
    result, files = built(project)
    assert (result.left_out, flags(project)) == ({}, [])
    assert (files["cat/0.jpg"].label, files["dog/twin.jpg"].label) == ("cat", "dog")

    assert len(birds.undo(project).photographs) == 1
    assert built(project)[0].left_out == {"copies have different labels": 2}


def test_a_blank_picture_is_left_out_until_it_is_kept(project, add):
    add({"cat/white.jpg": np.full((224, 224, 3), 255, np.uint8)})
    result, _ = built(project)
    assert (result.left_out, result.review.undecided) == ({"blank": 1}, 0)
    birds.decide(project, {"cat/white.jpg": "cat"})
    assert "cat/white.jpg" in built(project)[1]


def test_as_is_keeps_every_file_as_it_came(project, add, caplog):
    add({"cat/white.jpg": np.full((224, 224, 3), 255, np.uint8)})
    birds.decide(project, {"cat/0.jpg": None, "cat/1.jpg": "dog"})
    _, files = built(project, as_is=True)
    assert len(files) == 17
    assert all(source.startswith(file.label) for source, file in files.items())
    assert "do not apply" in caplog.text


def test_rejecting_everything_is_a_message(project):
    birds.decide(project, dict.fromkeys(labels(project)))
    with pytest.raises(RequestError, match=r"No photo is left \(16 left out: rejected"):
        built(project)


def test_a_step_with_one_fault_saves_nothing(project, tmp_path):
    birds.import_images(project, fill(tmp_path / "more", [7], ["dog"]))
    before = labels(project)
    for step, message in (
        ({"cat/9.jpg": None}, "no image whose source"),
        ({"dog/7.jpg": None}, "Several images came from"),
        ({"cat/1.jpg": " "}, "needs a name"),
    ):
        with pytest.raises(RequestError, match=message):
            birds.decide(project, {"cat/0.jpg": "fox"} | step)
    with pytest.raises(RequestError, match="leave at least one"):
        birds.separate(project, ["cat/0.jpg"])
    assert labels(project) == before
    assert list(birds.list_classes(project).classes) == ["cat", "dog"]
    assert birds.undo(project).photographs == []
