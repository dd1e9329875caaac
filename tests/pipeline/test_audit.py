import csv
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import combinations

import pytest

from birds.core.errors import RequestError
from birds.pipeline.audit import AuditOptions, audit_dataset
from tests.support import birds_json, picture, run_birds, save


def visited(seed, place):
    setting = picture(50, 320, 280)
    setting[110:180, place : place + 70] = picture(seed, 70, 70) // 3
    return setting


@pytest.fixture(autouse=True)
def _reports_stay_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def leaky(tmp_path):
    root = tmp_path / "data"
    pictures = {
        "train/tit/own.jpg": picture(1),
        "train/tit/own-small.jpg": picture(1)[::2, ::2],
        "train/tit/source.jpg": picture(2),
        "test/tit/crop.jpg": picture(2)[30:, 40:],
        "showcase/tit/crop.jpg": picture(2)[30:, 40:],
        "train/crow/same.jpg": picture(3),
        "valid/crow/same.jpg": picture(3),
        "valid/tit/own.jpg": picture(4),
        "test/crow/own.jpg": picture(5),
        "showcase/crow/own.jpg": picture(5),
        "train/crow/which.jpg": picture(6),
        "train/tit/which.jpg": picture(6)[:, ::-1],
        "train/crow/feeder.jpg": visited(7, 80),
        "test/tit/feeder.jpg": visited(8, 170),
    }
    for name, pixels in pictures.items():
        save(root / name, pixels)
    (root / "train/tit/cut.jpg").write_bytes((root / "train/tit/own.jpg").read_bytes()[:800])
    (root / "train/tit/empty.jpg").touch()
    (root / "LICENSE").write_text("Free")
    return root


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def pairs(rows):
    members = defaultdict(list)
    for row in rows:
        members[row["group"]].append(row["path"])
    return {pair for paths in members.values() for pair in combinations(sorted(paths), 2)}


def test_counts_and_groups(leaky, tmp_path):
    found = birds_json("audit", leaky, "--groups", "groups.csv", exit_code=1)
    assert (found["images"], found["photographs"]) == (14, 8)
    assert found["splits"] == {"train": 7, "val": 2, "test": 3, "showcase": 2}
    assert found["split_folders"]["valid"] == "val"
    assert found["leaked"] == {"val": 1, "test": 1, "showcase": 1}
    assert found["shared_scenes"] == {"val": 0, "test": 1, "showcase": 0}
    assert found["copies_within"] == {"train": 2, "val": 0, "test": 0, "showcase": 0}
    assert found["label_conflicts"] == 1
    assert found["skipped"] == {
        "LICENSE": "not an image in a supported format",
        "train/tit/cut.jpg": "truncated or damaged",
        "train/tit/empty.jpg": "empty file",
    }
    rows = {row["path"]: row for row in read_rows(tmp_path / "groups.csv")}
    first, second = rows["train/crow/feeder.jpg"], rows["test/tit/feeder.jpg"]
    assert first["group"] != second["group"]
    assert first["scene"] == second["scene"]


def test_report_shows_the_pairs_and_keeps_names_as_text(leaky):
    (leaky / "test/tit/crop.jpg").rename(leaky / "test/tit/a&b'.jpg")
    page = audit_dataset(leaky).report.read_text(encoding="utf-8")
    for heading in ("Copies across splits (2)", "different labels (1)", "scene across splits (1)"):
        assert heading in page
    assert "Identical files" in page
    assert "Cropped" in page
    assert "truncated or damaged" in page
    assert "a&b'" not in page


def test_nothing_is_written_inside_even_from_inside(leaky, tmp_path):
    before = contents(leaky)
    found = birds_json("audit", ".", cwd=leaky, exit_code=1, env={"TMPDIR": str(tmp_path)})
    assert found["report"].endswith("audit-data.html")
    for option in ("groups", "report", "cache", "fix"):
        with pytest.raises(RequestError, match="writes nothing inside"):
            audit_dataset(leaky, AuditOptions(**{option: leaky / "train" / "new"}))
    assert contents(leaky) == before


@pytest.mark.parametrize(("amount", "code"), [("1", 0), ("50%", 0), ("0.4", 1), ("many", 2)])
def test_max_leak(leaky, amount, code):
    assert run_birds("audit", leaky, "--max-leak", amount).returncode == code


@pytest.mark.parametrize("amount", [-1, 1.5, float("nan")])
def test_impossible_limits_are_refused(amount):
    with pytest.raises(RequestError, match="--max-leak"):
        AuditOptions(max_leak=amount)


def test_a_shared_scene_alone_passes(tmp_path):
    save(tmp_path / "data/train/tit/a.jpg", visited(7, 80))
    save(tmp_path / "data/test/tit/b.jpg", visited(8, 170))
    audit = audit_dataset("data", AuditOptions(require_split=True))
    assert (audit.passed, audit.leaked, audit.shared_scenes) == (True, {"test": 0}, {"test": 1})


def test_an_unsplit_folder_passes_unless_a_split_is_required(leaky):
    audit = audit_dataset(leaky / "train")
    assert (audit.passed, audit.leaked, audit.copies_within) == (True, {}, {"unsplit": 2})
    with pytest.raises(RequestError, match="no splits"):
        audit_dataset(leaky / "train", AuditOptions(require_split=True))


def test_fix_keeps_the_test_set_and_the_best_files(leaky, tmp_path):
    repair = audit_dataset(leaky, AuditOptions(fix="fixed")).fixed
    before, after = contents(leaky), contents(tmp_path / "fixed")
    reasons = {row["file"]: row["reason"] for row in read_rows(tmp_path / "fixed/left-out.csv")}
    assert reasons == {
        "train/crow/feeder.jpg": "the same scene as test/tit/feeder.jpg",
        "train/crow/same.jpg": "a copy of valid/crow/same.jpg",
        "train/crow/which.jpg": "its copies have different labels",
        "train/tit/cut.jpg": "truncated or damaged",
        "train/tit/empty.jpg": "empty file",
        "train/tit/own-small.jpg": "a copy of train/tit/own.jpg",
        "train/tit/source.jpg": "a copy of test/tit/crop.jpg",
        "train/tit/which.jpg": "its copies have different labels",
    }
    del after["left-out.csv"]
    assert after == {name: data for name, data in before.items() if name not in reasons}
    assert (repair.kept, repair.left_out, repair.emptied) == (8, 6, ["train/crow"])
    again = audit_dataset("fixed")
    assert again.passed
    assert not any([*again.shared_scenes.values(), *again.copies_within.values()])
    with pytest.raises(RequestError, match="exists already"):
        audit_dataset(leaky, AuditOptions(fix="fixed"))


def test_an_unlabelled_test_folder_leaks_and_stays_whole(tmp_path):
    for name, seed in {"cat.0": 1, "cat.1": 2, "dog.0": 3, "dog.1": 4}.items():
        save(tmp_path / f"data/train/{name}.jpg", picture(seed))
    for name, seed in {"1": 1, "2": 1, "3": 5}.items():
        save(tmp_path / f"data/test1/{name}.jpg", picture(seed)[:, ::-1])
    audit = audit_dataset("data", AuditOptions(fix="fixed"))
    assert (audit.leaked, audit.label_conflicts) == ({"test": 2}, 0)
    assert contents(tmp_path / "data").keys() - contents(tmp_path / "fixed") == {"train/cat.0.jpg"}


def test_the_cache_notices_a_changed_file(leaky):
    options = AuditOptions(cache="cache.sqlite")
    assert audit_dataset(leaky, options) == audit_dataset(leaky, options) == audit_dataset(leaky)
    shutil.copyfile(leaky / "train/tit/own.jpg", leaky / "valid/tit/own.jpg")
    assert audit_dataset(leaky, options).leaked["val"] == 2


def test_a_folder_of_bad_files_is_refused(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.jpg").write_text("text")
    with pytest.raises(RequestError, match=r"a\.jpg: not an image"):
        audit_dataset("data")


def test_no_network_library_is_imported(leaky):
    program = (
        "import sys; from birds.pipeline.audit import audit_dataset; audit_dataset(sys.argv[1]);"
        "sys.exit(bool({'tensorflow', 'keras', 'openvino'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", program, leaky]).returncode == 0


def test_swiss_birds_against_the_reference(real_data, tmp_path):
    audit = audit_dataset(real_data / "swiss-birds", AuditOptions(groups="found.csv"))
    found = pairs(read_rows(tmp_path / "found.csv"))
    true = pairs(read_rows(real_data / "swiss-birds-reference/groups.csv"))
    assert len(found & true) / len(true) >= 0.99
    assert len(found & true) / len(found) >= 0.998
    assert audit.leaked["test"] == pytest.approx(779, abs=8)
