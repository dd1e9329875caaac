"""The commands in a row, as a user runs them, and killed on the way."""

import csv
import itertools
import subprocess
import sys
import time
from pathlib import Path

import pytest

import birds
from birds.pipeline.demo.gallery import COPY_EVERY, PHOTOS_PER_CLASS
from tests.standins.google import google_standin
from tests.support import BIRDS, birds_json, picture, run_birds, save

QUICK = ("--model", "mobilenetv3-mini")


def test_demo_finds_what_it_planted_and_repeats_no_work(tmp_path):
    first = birds_json("demo", cwd=tmp_path)
    assert first["accuracy"] >= 0.9
    assert "pictures are drawn" in Path(first["report"]).read_text(encoding="utf-8")
    assert first["crawl"]["failed"] == 4 * 3
    assert sum(first["dataset"]["left_out"].values()) == 4 * 2 * PHOTOS_PER_CLASS // COPY_EVERY
    second = birds.run_demo(tmp_path / "birds-demo")
    assert (second.crawl.downloaded, second.training.reused) == (0, True)
    assert second.accuracy == first["accuracy"]


def test_demo_keeps_out_of_a_real_project(tmp_path):
    save(tmp_path / "photos/cat/1.jpg", picture(1))
    birds.import_images(tmp_path / "project", tmp_path / "photos")
    with pytest.raises(birds.RequestError, match="your own images"):
        birds.run_demo(tmp_path / "project")


def test_a_browser_crawl_of_real_photos_goes_through_to_a_report(real_data, tmp_path):
    folder = real_data / "swiss-birds/train_images"
    names = {"Turdus merula": "amsel", "Cyanistes caeruleus": "blaumeise"}
    photos = {
        query: sorted((folder / name).iterdir(), key=lambda path: int(path.stem))[:100]
        for query, name in names.items()
    }
    with google_standin(real_data, photos) as env:
        options = ("--species", 2, "--per-class", 40, "--variants", "none", *QUICK)
        result = birds_json("run", *options, "-p", tmp_path, env=env)
    assert result["crawl"]["classes"] == {"amsel": 40, "blaumeise": 40}
    assert result["accuracy"] > 0.8
    assert "blaumeise" in Path(result["report"]).read_text(encoding="utf-8")


def test_run_stops_before_crawling_when_the_weights_are_missing(tmp_path):
    done = run_birds("run", "--species", 2, "--weights", "nowhere", cwd=tmp_path,
                     env={"BIRDS_GOOGLE_URL": "http://127.0.0.1:9"})  # fmt: skip
    assert (done.returncode, "--weights" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def kill_when(project, pattern, *arguments):
    """Kill the command as soon as it has written a file that matches `pattern`."""
    with subprocess.Popen([*BIRDS, *map(str, arguments), "-p", project]) as process:
        while not any(project.glob(pattern)):
            assert process.poll() is None, f"ended before it wrote {pattern}"
            time.sleep(0.002)
        process.kill()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_killed_commands_end_in_the_same_dataset(tmp_path):
    photos, calm, killed = (tmp_path / name for name in ("photos", "calm", "killed"))
    for seed in range(150):
        save(photos / "ab"[seed % 2] / f"{seed}.jpg", picture(seed % 140, 320 + seed, 280))
    birds.import_images(calm, photos)
    birds.build_dataset(calm)
    kill_when(killed, "originals/*/*.jpg", "import", photos)
    birds.import_images(killed, photos)
    for stage in ("cache/copies*", "cache/crops/*/*/*.jpg", ".dataset.part/train/*/*.jpg"):
        kill_when(killed, stage, "build-dataset")
    birds.build_dataset(killed)
    assert contents(killed / "dataset") == contents(calm / "dataset")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_a_message_and_keeps_the_old_dataset(tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from birds.cli.app import app

    for label, seed in itertools.product((0, 1), range(4)):
        save(tmp_path / f"photos/c{label}/{seed}.jpg", picture(10 * label + seed))
    birds.import_images(tmp_path / "project", tmp_path / "photos")
    dataset = birds.build_dataset(tmp_path / "project").dataset
    before, write = contents(dataset), Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda _, data: write(Path("/dev/full"), data))
    done = CliRunner().invoke(app, ["build-dataset", "--variants=study", "-p", str(dataset.parent)])
    assert (done.exit_code, "disk is full" in done.output) == (3, True)
    assert contents(dataset) == before


def test_no_swiss_photo_is_in_training_and_held_out(real_data, tmp_path):
    """Two of the ten species, with all their published variants and web copies."""
    with (real_data / "swiss-birds-reference/groups.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["path"].split("/")[1] in ("star", "elster")
        ]
    for row in rows:
        (tmp_path / "photos" / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / row["path"]).write_bytes(
            (real_data / "swiss-birds" / row["path"]).read_bytes()
        )
    birds.import_images(tmp_path / "project", tmp_path / "photos")
    dataset = birds.read_dataset(birds.build_dataset(tmp_path / "project").dataset)
    group = {row["path"]: row["group"] for row in rows}
    trained = {group[file.source] for file in dataset.split("train")}
    held_out = {group[file.source] for file in dataset.files if file.split != "train"}
    assert len(trained) > 80
    assert not trained & held_out


def test_commands_that_run_no_network_load_no_framework():
    code = (
        "import sys, birds.cli.app; assert not {'numpy', 'cv2'} & sys.modules.keys();"
        "import birds; birds.build_dataset, birds.audit_dataset, birds.crawl, birds.status;"
        "assert not {'tensorflow', 'keras', 'selenium'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
