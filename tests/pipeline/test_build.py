"""The rules of the split, through real files."""

import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest

import birds
from birds import BuildOptions, RequestError
from tests.support import picture, save


def fill(folder, seeds):
    for seed in seeds:
        for offset, label in ((0, "cat"), (1000, "dog")):
            save(folder / label / f"{seed}.jpg", picture(offset + seed))
    return folder


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


def build(project, photos=None, **options):
    if photos:
        birds.import_images(project, photos)
    result = birds.build_dataset(project, BuildOptions(**options))
    return result, birds.read_dataset(result.dataset)


def homes(dataset):
    return {file.source: file.split for file in dataset.files if file.split != "showcase"}


def test_split_first_then_variants_of_training_only(project, photos):
    result, dataset = build(project, fill(photos, range(20)))
    assert result.photos == {"train": 28, "val": 6, "test": 6, "showcase": 6}
    assert result.splits == {"train": 112, "val": 6, "test": 6, "showcase": 6}
    variants = defaultdict(set)
    for file in dataset.files:
        variants[file.split].add(file.variant)
        assert birds.load_image(dataset.folder / file.path).shape == (224, 224, 3)
    assert variants.pop("train") == {"original", "flip", "brightness", "contrast"}
    assert all(names == {"original"} for names in variants.values())
    assert {f.hash for f in dataset.split("showcase")} == {f.hash for f in dataset.split("test")}
    assert not any(birds.audit_dataset(dataset.folder, audit_options(project)).leaked.values())


def audit_options(project):
    return birds.AuditOptions(report=project / "audit.html")


@pytest.mark.parametrize(("preset", "least", "most"), [("mild", 3, 35), ("study", 35, 255)])
def test_variants_are_as_strong_as_their_preset(project, photos, preset, least, most):
    _, dataset = build(project, fill(photos, range(6)), variants=preset, size=96)
    pixels = {
        (file.hash, file.variant): birds.load_image(dataset.folder / file.path).astype(int)
        for file in dataset.split("train")
    }
    changes = []
    for (image, variant), made in pixels.items():
        original = pixels[image, "original"]
        change = np.abs((made[:, ::-1] if "flip" in variant else made) - original).mean()
        if variant == "flip":
            assert change < 4
        elif variant != "original":
            changes.append(change)
    assert least < np.mean(changes) < most


def test_the_best_copy_is_kept_and_conflicts_are_held_back(project, photos):
    fill(photos, range(8))
    save(photos / "cat/large.jpg", picture(0, 512, 448))
    save(photos / "cat/mirror.jpg", picture(0)[:, ::-1])
    save(photos / "dog/really-a-cat.png", picture(1), "PNG")
    result, dataset = build(project, photos)
    cats = {source for source in homes(dataset) if "cat" in source}
    assert cats == {"cat/large.jpg", *(f"cat/{seed}.jpg" for seed in range(2, 8))}
    assert sorted(result.left_out.values()) == [2, 2]
    assert birds.status(project).images == 19


def test_a_small_class_is_named_and_has_no_folders(project, photos):
    save(fill(photos, range(5)) / "fox/only.jpg", picture(77))
    result, dataset = build(project, photos)
    assert result.too_small == ["fox"]
    for split in ("train", "val", "test", "showcase"):
        assert sorted(path.name for path in (dataset.folder / split).iterdir()) == ["cat", "dog"]


def test_no_class_large_enough_is_a_message(project, photos):
    with pytest.raises(RequestError, match=r"cat, dog.*Add more photos"):
        build(project, fill(photos, range(2)))


def test_assignments_last_and_new_photos_fill_in_proportion(project, photos):
    before = homes(build(project, fill(photos, range(8)))[1])
    after = homes(build(project, fill(photos, range(8, 20)), seed=5)[1])
    assert before.items() <= after.items()
    assert Counter(after.values()) == {"train": 28, "val": 6, "test": 6}
    assert homes(build(project, resplit=True, seed=6)[1]) != after


def test_a_later_tie_pulls_the_loser_into_the_winning_split(project, photos):
    before = homes(build(project, fill(photos, range(20)))[1])
    first, second = (
        [source for source, home in before.items() if home == split and "cat" in source]
        for split in ("train", "test")
    )
    third = next(source for source, home in before.items() if home == "val" and "cat" in source)
    ties = {first[0]: "x", second[0]: "x", second[1]: "y", third: "y"}
    table = photos / "ties.csv"
    table.write_text("path,label,group\n" + "".join(f"{s},cat,{g}\n" for s, g in ties.items()))
    assert homes(build(project, table)[1]) == before | {second[0]: "train", second[1]: "val"}


@pytest.fixture
def published(photos):
    """A split set with no validation folder, where cat 0 is in training and in test."""
    fill(photos / "train_images", range(14))
    fill(photos / "test_images", range(14, 17))
    save(photos / "test_images/cat/leak.jpg", picture(0)[:, ::-1], quality=40)
    return photos


def test_an_imported_split_is_repaired_and_its_test_set_kept(project, published):
    result, dataset = build(project, published)
    assert result.photos == {"train": 23, "val": 4, "test": 7, "showcase": 6}
    assert not any(result.leaked.values())
    for source, home in homes(dataset).items():
        assert (home == "test") == (source.startswith("test") or source.endswith("cat/0.jpg"))


def test_as_is_keeps_every_file_and_shows_the_leak(project, published):
    shutil.copy(published / "test_images/dog/14.jpg", published / "test_images/dog/twin.jpg")
    result, dataset = build(project, published, as_is=True)
    assert (result.splits["train"] + result.splits["val"], result.splits["test"]) == (28, 8)
    assert (result.leaked["val"], result.leaked["test"]) == (0, 1)
    assert {file.variant for file in dataset.files} == {"original"}
    assert not any(build(project)[0].leaked.values())


def test_photos_whose_crops_match_are_one_group(project, photos):
    middle = picture(500, 224, 224)
    for name, seed in (("left", 501), ("right", 503)):
        wide = np.hstack([picture(seed, 900), middle, picture(seed + 1, 900)])
        save(fill(photos, range(8)) / f"cat/{name}.jpg", wide)
    groups = {file.source: file.group for file in build(project, photos)[1].files}
    assert groups["cat/left.jpg"] == groups["cat/right.jpg"]


def test_an_unchanged_dataset_is_left_alone_and_a_damaged_one_mended(project, photos):
    _, dataset = build(project, fill(photos, range(5)))
    moved = shutil.move(project, project.with_name("moved"))
    file = moved / "dataset" / dataset.files[0].path
    content, written = file.read_bytes(), file.stat().st_mtime_ns
    assert build(moved)[1].version == dataset.version
    assert file.stat().st_mtime_ns == written
    file.unlink()
    build(moved)
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    "options",
    [{"shares": (70, 30)}, {"shares": (90, 10, 0)}, {"shares": (70, 20, 20)}, {"size": 5},
     {"variants": "wild"}, {"resplit": True, "as_is": True}],
)  # fmt: skip
def test_bad_options_are_refused_before_any_work(options):
    with pytest.raises(RequestError):
        BuildOptions(**options)
