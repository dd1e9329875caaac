"""Decisions that follow a model's flag must not flatter the test score unseen."""

import pytest

import birds
from birds.core.project import open_project
from birds.curate.flags import LABEL, doubt, replace_flags
from birds.curate.hindsight import read_hindsight
from tests.curate.projects import built, fill, flags
from tests.support import save
from tests.train.projects import build, draw_classes, drawn, train


def flag(project, issue, sources):
    with open_project(project) as opened:
        entries = [e for e in opened.catalog.entries() if e.provenance.source in sources]
        replace_flags(
            opened.catalog, [issue], {e.image.hash: [doubt(issue, 0.9, "")] for e in entries}
        )


def hindsight(project):
    with open_project(project) as opened:
        return read_hindsight(opened.catalog)


@pytest.mark.parametrize("label", [None, "a class of its own"])
def test_photos_decided_before_the_first_split_get_their_share_of_test(project, tmp_path, label):
    birds.import_images(project, fill(tmp_path / "photos", range(28)))
    doubted = [f"{name}/{seed}.jpg" for name in ("cat", "dog") for seed in range(8, 28)]
    flag(project, LABEL, doubted)
    birds.decide(project, {source: label and f"{label} {source}" for source in doubted})

    result, _ = built(project)

    assert result.photos["train"] + result.photos["val"] + result.photos["test"] == 16
    found = hindsight(project)
    changed = found.relabelled if label else found.rejected
    assert sorted(changed.values()) == ["cat"] * 3 + ["dog"] * 3
    birds.undo(project)
    _, files = built(project)
    assert {file.split for file in files.values() if file.hash in changed} == {"test"}
    assert hindsight(project).rejected == hindsight(project).relabelled == {}


def test_the_report_scores_without_those_decisions_too(tmp_path):
    project, photos = tmp_path / "project", tmp_path / "photos"
    draw_classes(photos / "train", range(12))
    draw_classes(photos / "test", range(12, 16))
    wrong = [f"test/amsel/{seed}.jpg" for seed in range(20, 24)]
    for seed, source in enumerate(wrong, start=20):
        save(photos / source, drawn("star", seed))
    birds.import_images(project, photos)
    flag(project, LABEL, wrong[:3])
    birds.decide(project, {wrong[0]: None, wrong[1]: "star", wrong[3]: None})
    train(build(project))

    result = birds.evaluate_run(project)

    # The third is undecided, and no model had flagged the fourth.
    assert (result.images, result.accuracy) == (14, pytest.approx(13 / 14))
    effect = result.curation
    assert (effect.rejected, effect.relabelled) == (1, 1)
    still_in = {row["source"] for row in flags(project) if row["state"] != "rejected"}
    assert effect.flagged == sum(source.startswith("test/") for source in still_in) >= 2
    assert effect.images_without_decisions == 15
    assert effect.accuracy_without_decisions == pytest.approx(12 / 15)
    assert "80.0%" in result.report.read_text(encoding="utf-8").partition("<h2>Curation")[2]
    birds.undo(project)
    assert birds.evaluate_run(project).curation == effect, "the dataset is as it was built"
