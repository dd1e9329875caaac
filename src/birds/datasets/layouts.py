"""Reading labels and splits from the way that a folder is laid out."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.names import name_key
from birds.datasets.listing import list_images
from birds.split.rules import SHOWCASE, TEST, TRAIN, VAL

LAYOUTS = """birds reads these layouts:
  FOLDER/<class>/photo.jpg
  FOLDER/<train, val or test>/<class>/photo.jpg, or FOLDER/<class>/<train, val or test>/photo.jpg
  FOLDER/cat.12.jpg, with the class in each file's name"""

_SPLIT_WORDS = {
    TRAIN: "train|training|trainval",
    VAL: "val|valid|validation|validate|dev",
    TEST: "test|testing|tests|holdout|eval|evaluation",
    SHOWCASE: "showcase",
}
# Folders and file names that say what kind of thing they hold, and not which class.
_NO_CLASS = re.compile(
    r"images?|imgs?|photos?|pics?|pictures?|files?|data|unknown|unlabell?ed|dsc[nf]?|pxl|frame"
)
_CLASS_IN_NAME = re.compile(r"(?P<label>[^\W\d_].*?)(?P<mark>[._ -])\(?\d+\)?(\.[^\W\d].*)?")
_NUMBERED_CLASS = re.compile(r"\d+\.\s*(?=[^\W\d_])")


@dataclass(frozen=True, slots=True)
class LabelledFile:
    path: Path
    source: str  # The path inside the folder, with forward slashes.
    label: str | None = None
    split: str = ""  # train, val, test, showcase, or empty for none
    tie: str = ""  # Files with the same tie are one group.
    page: str = ""
    author: str = ""
    licence: str = ""


@dataclass(frozen=True)
class Layout:
    files: list[LabelledFile]
    split_folders: dict[str, str] = field(default_factory=dict)  # Folder name to split.
    skipped: dict[str, str] = field(default_factory=dict)  # Source to reason.


@dataclass
class _Place:
    """A file, with the folders above it that have no meaning yet."""

    file: LabelledFile
    folders: list[str]


def read_layout(root: Path) -> Layout:
    """Every picture below `root`, with the label and split that its place gives it."""
    listing = list_images(root)
    if not listing.images:
        raise RequestError(f"There are no images in {root}. {LAYOUTS}")
    places = [
        _Place(LabelledFile(path, source), source.split("/")[:-1])
        for source, path in listing.images.items()
    ]
    while _has_wrapper(places) and not _splits_among(places):
        _descend(places)
    split_folders = _take_splits(places) or _take_splits_within_classes(places)
    return Layout(_labelled(places), split_folders, listing.skipped)


def split_named(name: str) -> str:
    """The split that a name such as `valid`, `test_images` or `TrainSet` means, else empty."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    for split, pattern in _SPLIT_WORDS.items():
        if any(re.fullmatch(rf"({pattern})(set|data|images?)?", word) for word in words):
            return split
    return ""


def _by_folder(places: list[_Place]) -> dict[str, list[_Place]]:
    inside = defaultdict(list)
    for place in places:
        if place.folders:
            inside[place.folders[0]].append(place)
    return inside


def _descend(places: list[_Place]) -> None:
    for place in places:
        del place.folders[:1]


def _has_wrapper(places: list[_Place]) -> bool:
    """Whether one folder holds everything, and is not a class itself."""
    inside = _by_folder(places)
    if len(inside) != 1:
        return False
    ((name, held),) = inside.items()
    nested = sum(len(place.folders) > 1 for place in held)
    return (
        2 * nested > len(places)
        or bool(_NO_CLASS.fullmatch(name_key(name)) or split_named(name))
        or (not nested and _names_other_classes(held, name))
    )


def _names_other_classes(places: list[_Place], folder: str) -> bool:
    """As in `pets/cat.1.jpg` beside `pets/dog.1.jpg`, but not `cat/cat.1.jpg`."""
    labels = _labels_in_names(places)
    return len(labels) == len(places) and name_key(folder) not in map(name_key, labels.values())


def _splits_among(places: list[_Place]) -> dict[str, str]:
    """The split folders at this level. `train` beside `bus` and `car` is a class."""
    inside = _by_folder(places)
    named = {name: split for name in inside if (split := split_named(name))}
    deeper = {_is_nested(inside[name]) for name in named}
    if len(set(named.values())) > 1:
        return (
            named if len(inside) <= 2 * len(named) or (True in deeper and len(inside) <= 10) else {}
        )
    if len(inside) == 1:
        # `train_and_test/` may hold the real split folders.
        below = {split_named(place.folders[1]) for place in places if len(place.folders) > 1}
        return {} if len(below - {""}) > 1 else named
    others_flat = not any(_is_nested(held) for name, held in inside.items() if name not in named)
    return named if deeper == {True} and others_flat and len(inside) <= 2 * len(named) else {}


def _is_nested(places: list[_Place]) -> bool:
    return any(len(place.folders) > 1 for place in places)


def _take_splits(places: list[_Place]) -> dict[str, str]:
    split_folders = _splits_among(places)
    if not split_folders:
        return {}
    for name, held in _by_folder(places).items():
        _descend(held)
        while _is_repeat_or_filler(held, name):
            _descend(held)
        for place in held:
            place.file = replace(place.file, split=split_folders.get(name, ""))
    return split_folders


def _is_repeat_or_filler(places: list[_Place], parent: str) -> bool:
    """As in `train/train/...` and `test/images/...`."""
    inside = [name_key(name) for name in _by_folder(places)]
    return len(inside) == 1 and bool(
        _NO_CLASS.fullmatch(inside[0]) or inside[0] == name_key(parent) or split_named(inside[0])
    )


def _take_splits_within_classes(places: list[_Place]) -> dict[str, str]:
    nested = [place for place in places if len(place.folders) > 1]
    named = {name: split_named(name) for name in {place.folders[1] for place in nested}}
    if not all(named.values()):
        return {}
    for place in nested:
        place.file = replace(place.file, split=named[place.folders[1]])
    return dict(sorted(named.items()))


def _labelled(places: list[_Place]) -> list[LabelledFile]:
    classes = _class_names(list(_by_folder(places)))
    loose = [place for place in places if not place.folders]
    in_names = _labels_in_names(loose, known=list(classes.values()))
    return [
        replace(
            place.file,
            label=classes[place.folders[0]] if place.folders else in_names.get(place.file.source),
        )
        for place in places
    ]


def _class_names(folders: list[str]) -> dict[str, str]:
    """`001.Affenpinscher` is `Affenpinscher`, unless only the numbers tell two classes apart."""
    names = {folder: unicodedata.normalize("NFC", folder).strip() or "_" for folder in folders}
    bare = {
        folder: name[match.end() :] if (match := _NUMBERED_CLASS.match(name)) else name
        for folder, name in names.items()
    }
    distinct = len(set(map(name_key, bare.values()))) == len(set(map(name_key, names.values())))
    return bare if distinct else names


def _labels_in_names(places: list[_Place], known: list[str] | None = None) -> dict[str, str]:
    """Labels from names such as `cat.12.jpg`, where the names really do look like classes."""
    matches = {}
    for place in places:
        match = _CLASS_IN_NAME.fullmatch(place.file.source.rpartition("/")[2])
        if match and not _NO_CLASS.fullmatch(name_key(match["label"]).partition(" ")[0]):
            matches[place.file.source] = match
    labels = {source: match["label"].strip() for source, match in matches.items()}
    if known:
        keys = set(map(name_key, known))
        return {source: label for source, label in labels.items() if name_key(label) in keys}
    classes = len(set(map(name_key, labels.values())))
    dotted = all(match["mark"] == "." for match in matches.values())
    return labels if classes > 1 and (dotted or len(labels) >= 2 * classes) else {}
