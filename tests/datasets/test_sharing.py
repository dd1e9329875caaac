"""The card, the exports and access from Python, on one built dataset with awkward names."""

import csv
import io
import json
import shutil
import zipfile

import numpy as np
import pytest

import birds
from birds.core.errors import RequestError
from birds.core.tables import write_table
from birds.datasets import export_formats
from tests.datasets.trees import layout_of, meanings
from tests.support import birds_json, picture, save

CLASSES = ["../Türken|taube: <b>", "7", "train"]
FORMATS = ["zip", "huggingface", "webdataset"]
DETAILS = ("label", "group", "variant", "source", "author", "licence")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing")
    rows = []
    for seed in range(24):
        save(folder / f"{seed}.jpg", picture(seed, 96, 64))
        credit = ("=Ann", "cc-by-4.0", f"https://example.org/{seed}") if seed % 4 else ("", "", "")
        rows.append((f"{seed}.jpg", CLASSES[seed % 3], f"{seed % 3}-{seed // 6}", *credit))
    write_table(folder / "t.csv", ("path", "label", "group", "author", "licence", "url"), rows)
    birds.import_images(folder / "project", folder / "t.csv")
    birds.build_dataset(folder / "project", birds.BuildOptions(size=48))
    return folder / "project"


@pytest.fixture(scope="module")
def dataset(project):
    return birds.read_dataset(project / "dataset")


def expected(dataset, split):
    return sorted(
        (*(getattr(file, name) for name in DETAILS), (dataset.folder / file.path).read_bytes())
        for file in dataset.split(split)
    )


def test_the_card_states_what_the_dataset_holds(dataset):
    card = (dataset.folder / "README.md").read_text(encoding="utf-8")
    tests = len(dataset.split("test"))
    assert "24 photos in 3 classes, as 48 x 48" in card and dataset.version in card
    assert f"| test | {tests} | {tests // 2} | {tests} | 0 |" in card
    assert "| example.org | 18 |" in card and "| cc-by-4.0 | 18 |" in card
    assert "licence is unknown for 6 of 24" in card and "No group has members in two" in card
    assert r"| ../Türken\|taube\: \<b\> |" in card


def test_the_card_of_a_leaking_split_says_so(tmp_path):
    for place, seeds in {"train": range(4), "val": [4], "test": [0, 5]}.items():
        for seed in seeds:
            for shift, label in ((0, "cat"), (10, "dog")):
                save(tmp_path / "in" / place / label / f"{seed}.jpg", picture(seed + shift, 96, 64))
    birds.import_images(tmp_path / "project", tmp_path / "in")
    built = birds.build_dataset(tmp_path / "project", birds.BuildOptions(size=48, as_is=True))
    card = (built.dataset / "README.md").read_text(encoding="utf-8")
    assert "This split leaks" in card and "| test | 4 | 4 | 4 | 2 |" in card


def test_zipfile_reads_the_zip(project, dataset, tmp_path):
    result = birds_json("export", "zip", "--out", tmp_path / "set.zip", "-p", project)
    assert result["unknown_licences"] == 6
    with zipfile.ZipFile(result["path"]) as archive:
        inside = {name: archive.read(name) for name in archive.namelist()}
    files = (path for path in dataset.folder.rglob("*") if path.is_file())
    assert inside == {f.relative_to(dataset.folder).as_posix(): f.read_bytes() for f in files}
    credits = list(csv.DictReader(io.StringIO(inside["attribution.csv"].decode())))
    assert len(credits) == 24 and {row["author"] for row in credits} == {"'=Ann", "unknown"}


def test_hugging_face_reads_the_image_folder(project, dataset, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    folder = birds.export_dataset(project, "huggingface", tmp_path / "out").path
    loaded = datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == ["train", "validation", "test", "showcase"]
    assert loaded["test"][0]["image"].size == (48, 48)
    for name, split in zip(loaded, ("train", "val", "test", "showcase"), strict=True):
        assert loaded[name].features["label"].names == CLASSES
        rows = loaded[name].cast_column("image", datasets.Image(decode=False))
        found = []
        for row in rows:
            with open(row["image"]["path"], "rb") as file:
                found.append((CLASSES[row["label"]], *map(row.get, DETAILS[1:]), file.read()))
        assert sorted(found) == expected(dataset, split)


def test_webdataset_reads_the_shards(project, dataset, tmp_path, monkeypatch):
    import webdataset

    monkeypatch.setattr(export_formats, "SHARD_FILES", 20)
    folder = birds.export_dataset(project, "webdataset", tmp_path / "out").path
    assert len(list(folder.glob("train-*.tar"))) > 1
    monkeypatch.chdir(folder)
    for split in ("train", "val", "test"):
        shards = sorted(path.name for path in folder.glob(f"{split}-*.tar"))
        found, labels = [], []
        for sample in webdataset.WebDataset(shards, shardshuffle=False):
            details = json.loads(sample["json"])
            labels.append(CLASSES[int(sample["cls"])])
            found.append((labels[-1], *map(details.get, DETAILS[1:]), sample["jpg"]))
        assert sorted(found) == expected(dataset, split)
        assert split != "train" or len(set(labels[:20])) == 3


@pytest.mark.parametrize("kind", [None, *FORMATS])
def test_what_birds_wrote_imports_again(project, dataset, tmp_path, kind):
    path = birds.export_dataset(project, kind, tmp_path / "out").path if kind else dataset.folder
    result = birds.import_images(tmp_path / "again", path)
    assert result.skipped_files == {} and result.classes == CLASSES

    def photos(dataset):
        originals = [file for file in dataset.files if file.variant == "original"]
        groups = {}
        for file in originals:
            url = file.source if "://" in file.source else ""
            if file.split != "showcase":
                content = (dataset.folder / file.path).read_bytes()
                described = (content, file.split, file.label, file.author, file.licence, url)
                groups.setdefault(file.group, set()).add(described)
        return set(map(frozenset, groups.values()))

    built = birds.build_dataset(tmp_path / "again", birds.BuildOptions(size=48))
    assert photos(birds.read_dataset(built.dataset)) == photos(dataset)


def test_files_count_where_they_really_are(dataset, tmp_path):
    folder = shutil.copytree(dataset.folder, tmp_path / "copy")
    moved, gone = [file for file in dataset.split("train") if file.label == "train"][:2]
    place = f"test/7/{moved.path.rpartition('/')[2]}"
    (folder / moved.path).rename(folder / place)
    (folder / gone.path).unlink()
    save(folder / "val/train/new.jpg", picture(99))
    layout = layout_of(folder)
    assert (meanings(layout)[place], meanings(layout)["val/train/new.jpg"]) == (
        "7/test",
        "train/val",
    )
    assert len(layout.files) == len(dataset.files) and not layout.skipped
    assert next(file.tie for file in layout.files if file.source == place) == f"list/{moved.group}"


def test_audit_reads_an_archive_and_repairs_it(project, dataset, tmp_path):
    archive = birds.export_dataset(project, "zip", tmp_path).path
    options = birds.AuditOptions(report=tmp_path / "report.html", fix=tmp_path / "fixed")
    audit = birds.audit_dataset(archive, options)
    assert audit.images == len(dataset.files) and not audit.skipped
    assert (tmp_path / "fixed/attribution.csv").exists()
    assert len(layout_of(tmp_path / "fixed").files) == audit.fixed.kept


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_replaces_only_an_untouched_export(project, tmp_path, kind):
    (tmp_path / "mine.txt").write_text("mine")
    path = birds.export_dataset(project, kind, tmp_path).path
    assert path.parent == tmp_path and birds.export_dataset(project, kind, path).path == path
    if kind == "zip":
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("train/7/mine.jpg", "mine")
    else:
        (path / "README.md").write_text("mine")
    with pytest.raises(RequestError, match="birds did not write"):
        birds.export_dataset(project, kind, path)
    assert sorted(file.name for file in tmp_path.iterdir()) == [path.name, "mine.txt"]


@pytest.mark.parametrize("kind", FORMATS)
def test_an_interrupted_export_leaves_the_earlier_one(project, tmp_path, kind, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def interrupt(*_):
        raise KeyboardInterrupt

    path = birds.export_dataset(project, kind, tmp_path / "out").path
    before = contents()
    monkeypatch.setattr(export_formats, "write_descriptions", interrupt)
    with pytest.raises(KeyboardInterrupt):
        birds.export_dataset(project, kind, path)
    assert contents() == before


def test_wrong_exports(project, tmp_path):
    (tmp_path / "mine.zip").write_text("mine")
    for kind, out, message in [
        ("zip", tmp_path / "mine.zip", "birds did not write"),
        ("webdataset", tmp_path / "mine.zip", "is a folder"),
        ("zip", project / "dataset", "outside it"),
        ("zipp", None, "Did you mean 'zip'"),
    ]:
        with pytest.raises(RequestError, match=message):
            birds.export_dataset(project, kind, out)
    assert (tmp_path / "mine.zip").read_text() == "mine"


def test_a_split_as_tf_data(project, dataset):
    tests = birds.tf_dataset(project, "test", batch_size=4)
    pixels, labels = (np.concatenate(part) for part in zip(*tests.as_numpy_iterator(), strict=True))
    files = dataset.split("test")
    assert [tests.class_names[label] for label in labels] == [file.label for file in files]
    wanted = [birds.load_image(dataset.folder / file.path) for file in files]
    np.testing.assert_allclose(pixels, wanted, atol=1)

    def epochs(**options):
        samples = birds.tf_dataset(project, batch_size=None, **options)
        return [[(float(x.sum()), y) for x, y in samples.as_numpy_iterator()] for _ in range(2)]

    first, second = epochs(seed=1)
    assert first != second and sorted(first) == sorted(second) and epochs(seed=1)[0] == first
    assert len(first) == len(dataset.split("train")) == 4 * len(epochs(variants=False)[0])
    with pytest.raises(RequestError, match="Did you mean 'test'"):
        birds.tf_dataset(project, "tset")


def test_the_catalog_as_a_data_frame(project, dataset):
    frame = birds.catalog_frame(project).set_index("hash")
    assert len(frame) == 24 and set(frame.width) == {96}
    for file in dataset.split("val"):
        row = frame.loc[file.hash]
        assert (row.label, row.split, row.group) == (file.label, "val", file.group)
        assert birds.load_image(row.path).shape == (64, 96, 3)
