import shutil

import pytest

import birds
from birds.core.errors import RequestError
from tests.datasets.trees import make_tree, zipped
from tests.support import birds_json, encoded, picture, run_birds

PHOTOS = [encoded(picture(seed, 64, 48)) for seed in range(4)]


def rows(project, *columns):
    return sorted(map(tuple, birds.catalog_frame(project)[list(columns)].to_numpy().tolist()))


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


def test_a_messy_archive_imports_once(tmp_path, project):
    files = {
        "set/train/001.Amsel/a.JPG": PHOTOS[0],
        "set/train/002.喜鹊/no extension": PHOTOS[1],
        "set/train/002.喜鹊/cut.jpg": PHOTOS[2][:300],
        "set/valid/001.Amsel/b.jpg?w=1500": PHOTOS[2],
        "set/test/1.jpg": PHOTOS[3],
        "set/train/001.Amsel/Thumbs.db": b"x",
    }
    archive = make_tree(tmp_path, {"set.zip": zipped(files)}) / "set.zip"
    result = birds_json("import", archive, "-p", project)
    assert (result["imported"], result["splits"]) == (3, {"train": 2, "val": 1})
    assert result["skipped_files"] == {
        "set/test/1.jpg": "no label (use it with 'birds predict')",
        "set/train/002.喜鹊/cut.jpg": "truncated or damaged",
    }
    wanted = [("Amsel", "train"), ("Amsel", "val"), ("喜鹊", "train")]
    assert rows(project, "label", "given_split") == wanted
    again = birds.import_images(project, archive.rename(tmp_path / "moved.zip"))
    assert (again.imported, again.already_present) == (0, 3)


def test_an_unreadable_layout_shows_the_readable_ones_and_makes_no_project(tmp_path, project):
    folder = make_tree(tmp_path / "in", {"IMG_1.jpg": PHOTOS[0], "IMG_2.jpg": PHOTOS[1]})
    done = run_birds("import", folder, "-p", project)
    assert done.returncode == 2 and "<class>/photo.jpg" in done.stderr and "CSV" in done.stderr
    assert not project.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "does not exist"),
        ("a.jpg", "is a single image"),
        ("a.xlsx", "Save it as 'CSV UTF-8'"),
        ("a.rar", "Unpack it"),
        ("empty.csv", "names no image"),
        ("broken", "None of the images can be used. cat/1.jpg: empty file"),
    ],
)
def test_wrong_requests(tmp_path, project, name, message):
    files = {"a.jpg": PHOTOS[0], "a.xlsx": zipped({}), "a.rar": b"Rar!", "empty.csv": b""}
    make_tree(tmp_path / "in", files | {"broken/cat/1.jpg": b""})
    with pytest.raises(RequestError, match=message):
        birds.import_images(project, tmp_path / "in" / name)


def test_a_correction_replaces_what_the_same_path_said_before(tmp_path, project):
    folder = make_tree(
        tmp_path / "in", {"a.jpg": PHOTOS[0], "b.jpg": PHOTOS[1], "c.jpg": PHOTOS[2]}
    )
    (folder / "t.csv").write_text("path,label\na,cat\nb,cat\nc,eel\n")
    birds.import_images(project, folder)
    (folder / "t.csv").write_text("path,label,author\na,cat,Ann\nb,dog,\n")
    *_, replaced, missing = birds.import_images(project, folder).notes
    assert replaced.endswith("said: 2.") and missing.endswith(": c.jpg.")
    wanted = [("a.jpg", "cat", "Ann"), ("b.jpg", "dog", ""), ("c.jpg", "eel", "")]
    assert rows(project, "source", "label", "author") == wanted


def test_a_folder_called_test_is_no_split_and_the_user_is_told(tmp_path, project):
    result = birds.import_images(project, make_tree(tmp_path / "test", {"cat/1.jpg": PHOTOS[0]}))
    assert result.splits == {} and "'test' is not taken for a split" in result.notes[0]


def test_the_swiss_set_keeps_its_splits(real_data, tmp_path, project):
    for split in ("train_images", "test_images", "showcase_images"):
        for folder in (real_data / "swiss-birds" / split).iterdir():
            (tmp_path / "in" / split / folder.name).mkdir(parents=True)
            shutil.copy(min(folder.iterdir()), tmp_path / "in" / split / folder.name)
    result = birds.import_images(project, tmp_path / "in")
    assert result.splits == {"train": 10, "test": 10, "showcase": 10}
    assert len(result.classes) == 10 and not result.skipped


def test_a_photo_deleted_since_the_last_import_is_named(tmp_path, project):
    photos = tmp_path / "photos"
    for name, photo in zip(("cat/1", "cat/2", "dog/1", "dog/2"), PHOTOS, strict=True):
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        (photos / f"{name}.jpg").write_bytes(photo)
    assert not birds.import_images(project, photos).notes
    (photos / "cat" / "2.jpg").unlink()
    (note,) = birds.import_images(project, photos).notes
    assert note.endswith("'birds review': cat/2.jpg.")
    assert birds.status(project).images == 4
    with pytest.raises(RequestError, match="name the folder around it"):
        birds.import_images(project, photos / "dog")
