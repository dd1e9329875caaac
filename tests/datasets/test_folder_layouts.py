import os

import pytest

from birds.core.errors import RequestError
from tests.datasets.trees import layout_of, make_tree, meanings, pictures
from tests.support import encoded, picture


def split_set(prefix="", **folders):
    """Two classes in each of the folders, which are given by their split."""
    return {
        f"{prefix}{folder}/{label}/1.jpg": f"{label}/{split}"
        for split, folder in folders.items()
        for label in ("cat", "dog")
    }


def classes(*labels, pattern="{}/1.jpg", split="-"):
    return {pattern.format(label): f"{label}/{split}" for label in labels}


VEHICLES = ("bus", "car", "train")
LAYOUTS = {
    "classes": classes("cat", "dog"),
    "one class": classes("cat"),
    "other scripts": classes("türkentaube", "喜鹊", "great tit", "ворона"),
    "wrappers": classes("daisy", "rose", pattern="download/flower_photos/{}/1.jpg"),
    "a wrapper that mentions a split": classes("cat", "dog", pattern="my test shots/{}/1.jpg"),
    "a picture beside the wrapper": classes("a", "b", pattern="set/{}/1.jpg") | {"x.png": "-/-"},
    "valid": split_set(train="train", val="valid", test="test"),
    "swiss": split_set(train="train_images", test="test_images", showcase="showcase_images"),
    "capitals": split_set(train="Training", val="Validation", test="Testing"),
    "camel case": split_set(train="TrainSet", test="TestData"),
    "spaces and years": split_set(train="training data", val="val2017", test="hold-out"),
    "numbered splits": split_set(train="1_train", val="2_dev", test="3_eval"),
    "trainval": split_set(train="train_val", test="test"),
    "splits in train_and_test": split_set("train_and_test/", train="train", test="test"),
    "splits in training": split_set("training/", train="train", val="val"),
    "only a test folder": split_set(test="test"),
    "intel scenes": split_set(train="seg_train/seg_train", test="seg_test/seg_test")
    | {"seg_pred/seg_pred/1.jpg": "-/-"},
    "chest x-rays": split_set("xray/", train="train", test="test")
    | split_set("xray/xray/", train="train", test="test"),
    "flowers, twice": classes("daisy", "rose", pattern="flowers/{}/1.jpg")
    | classes("daisy", "rose", pattern="flowers/flowers/{}/1.jpg"),
    "butterflies": split_set(train="train", val="valid", test="test") | {"6 images/1.jpg": "-/-"},
    "an unlabelled test folder": split_set(train="train") | {"test/1.jpg": "-/test"},
    "test/unknown": split_set(train="train") | {"test/unknown/1.jpg": "-/test"},
    "a folder to predict": split_set(train="train") | {"to predict/1.jpg": "-/-"},
    "tiny imagenet": classes("n01", "n02", pattern="train/{}/images/1.JPEG", split="train")
    | {"val/images/val_0.JPEG": "-/val"},
    "images beside a split": split_set(train="train/images", test="test/images"),
    "splits inside classes": {
        f"{label}/{split}/1.jpg": f"{label}/{split}"
        for label in ("cat", "dog")
        for split in ("train", "test")
    }
    | {"eel/train/1.jpg": "eel/train"},
    "a class called train": classes(*VEHICLES),
    "train and one other class": classes("car", "train"),
    "classes that mention splits": classes("bullet_train", "test_tube", "zebra"),
    "train with folders inside": classes(*VEHICLES, pattern="{}/2021/1.jpg"),
    "train inside train": classes(*VEHICLES, pattern="train/{}/1.jpg", split="train")
    | classes("train", pattern="test/{}/1.jpg", split="test"),
    "a split with one class": split_set(train="train") | {"val/cat/walk/1.jpg": "cat/val"},
    "classes called photo, mask, unknown": classes("photo", "mask", "unknown"),
    "a class called data": classes("data", "logo", "text"),
    "sexes and years inside classes": {
        f"{label}/{part}/1.jpg": f"{label}/-"
        for label in ("tit", "jay")
        for part in ("male", "female", "2021", "2022-05")
    },
    "parts": classes("cat", "dog", pattern="part1/{}/1.jpg")
    | classes("cat", "dog", pattern="part2/{}/1.jpg"),
    "dog breeds": {"001.Affenpinscher/1.jpg": "Affenpinscher/-", "002.Akita/1.jpg": "Akita/-"},
    "only numbers differ": classes("1.tit", "2.tit", "3", "4.5"),
    "cats and dogs": {
        "train/train/cat.12.jpg": "cat/train",
        "train/train/dog.0.jpg": "dog/train",
        "test1/test1/1.jpg": "-/test",
    },
    "names in one folder": {"cat.1.jpg": "cat/-", "Great Dane.2.JPG": "Great Dane/-"},
    "names in a wrapper": {"pets/cat.1.jpg": "cat/-", "pets/dog.1.jpg": "dog/-"},
    "names that repeat the folder": {"cats/cat.1.jpg": "cats/-", "dogs/dog.1.jpg": "dogs/-"},
    "oxford pets": {
        f"images/{label}_{number}.jpg": f"{label}/-"
        for label in ("Abyssinian", "american_bulldog")
        for number in (1, 10)
    },
    "renamed by windows": {f"{n} ({i}).jpg": f"{n}/-" for n in ("cat", "dog") for i in (1, 2)},
    "camera names": {f"{n}{i}.jpg": "-/-" for n in ("IMG_", "DSC0", "P10") for i in (1, 2)},
    "names of splits": {f"{n}_{i}.jpg": "-/-" for n in ("train", "test") for i in (1, 2)},
    "a loose file of a known class": classes("cat", "dog") | {"cat.7.jpg": "cat/-"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_labels_and_splits(tmp_path, name):
    layout = layout_of(make_tree(tmp_path, pictures(*LAYOUTS[name])))
    assert meanings(layout) == LAYOUTS[name]
    assert not layout.skipped and not layout.doubt


def test_the_name_of_the_folder_itself_is_no_split(tmp_path):
    root = make_tree(tmp_path / "test", pictures("cat/1.jpg", "dog/1.jpg"))
    assert meanings(layout_of(root)) == classes("cat", "dog")


def test_masks_are_not_photos(tmp_path):
    files = pictures("images/cat/1.jpg", "images/dog/1.jpg", "segmentations/cat/1.png")
    layout = layout_of(make_tree(tmp_path, files))
    assert meanings(layout) == classes("cat", "dog", pattern="images/{}/1.jpg")
    assert layout.skipped == {"segmentations/cat/1.png": "a mask or annotation"}


def test_two_levels_that_could_both_be_the_class_need_a_choice(tmp_path):
    paths = [f"{kind}/{leaf}/1.jpg" for kind in ("colour", "grey") for leaf in ("oak", "ash")]
    make_tree(tmp_path, pictures(*paths))
    with pytest.raises(RequestError, match=r"colour, grey or, inside those, ash, oak.*--labels"):
        layout_of(tmp_path).require_labels("leaves")
    assert meanings(layout_of(tmp_path, labels="subfolders"))["grey/oak/1.jpg"] == "oak/-"
    assert meanings(layout_of(tmp_path, labels="folders"))["grey/oak/1.jpg"] == "grey/-"


def test_folds_are_not_taken_for_classes(tmp_path):
    for fold in range(5):
        make_tree(tmp_path, pictures(*split_set(f"fold{fold}/", train="train", test="test")))
    assert "or, inside those, cat, dog" in layout_of(tmp_path).doubt


def test_folders_inside_a_class_are_that_class_with_a_note(tmp_path):
    layout = layout_of(make_tree(tmp_path, pictures("tit/garden/1.jpg", "jay/park/1.jpg")))
    assert set(meanings(layout).values()) == {"tit/-", "jay/-"}
    assert "--labels subfolders" in layout.notes[0]


def test_one_folder_of_differently_named_files_needs_a_choice(tmp_path):
    make_tree(tmp_path, pictures(*(f"jay/{n}_{i}.jpg" for n in ("bing", "own") for i in (1, 2))))
    assert "folder jay or, from the files' names, bing, own" in layout_of(tmp_path).doubt
    assert meanings(layout_of(tmp_path, labels="names"))["jay/own_1.jpg"] == "own/-"


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no '?' in a name")
def test_odd_names_count_and_clutter_does_not(tmp_path):
    wanted = {"cat/A.JPG": b"", "cat/b.jpg?w=1500": b"", "cat/bare": encoded(picture(0, 32, 32))}
    clutter = ("__MACOSX/cat/a.jpg", "cat/._a.jpg", "cat/Thumbs.db", ".git/x.jpg", "cat/.DS_Store")
    make_tree(tmp_path, wanted | pictures(*clutter) | {"cat/notes.doc": "hello"})
    (tmp_path / "cat/again").symlink_to(tmp_path)
    layout = layout_of(tmp_path)
    assert meanings(layout) == dict.fromkeys(wanted, "cat/-")
    assert list(layout.skipped) == ["cat/notes.doc"]


def test_nesting_has_a_limit(tmp_path):
    with pytest.raises(RequestError, match="limit of 64 nested"):
        layout_of(make_tree(tmp_path, pictures("a/" * 70 + "1.jpg")))
