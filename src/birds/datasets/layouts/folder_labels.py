"""Labels and splits from the names of folders and files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from birds.core.errors import some_of
from birds.core.names import name_key
from birds.datasets.layouts.folder_tree import Place, find_places
from birds.datasets.layouts.layout import FOLDERS, NAMES, SUBFOLDERS, LabelledFile, Layout
from birds.datasets.layouts.split_names import split_named
from birds.datasets.listing import IMAGE_SUFFIX, Listing

_NUMBERED_CLASS = re.compile(r"\d+\.\s*(?=[^\W\d_])")
_CLASS_IN_NAME = re.compile(
    r"(?P<label>[^\W\d_]\D*?)(?P<mark>[._ -]*)\(?\d+\)?|(?P<dotted>[^.]*[^\W\d_][^.]*)\.\d+"
)
_PART_OF_CLASS = re.compile(r"(19|20)\d\d[\d .]*|(fe)?males?|adults?|juveniles?|young")
# What cameras, phones and browsers call a picture.
_NO_CLASS = re.compile(
    r"images?|imgs?|mvimg|photos?|pics?|pictures?|files?|dsc\w?|dcim|pxl|gopr|dji|imag|pict|pano"
    r"|frame|scan|screenshot|download|untitled|unnamed|sample|bild|foto"
)

Folders = Mapping[str, tuple[str, ...]]  # Each source's folders that may name its class.


def read_folders(listing: Listing, labels_from: str | None) -> Layout:
    places = find_places(listing.images)
    masks = {source for source, place in places.items() if place.annotation}
    folders = _without_second_tree({s: p.folders for s, p in places.items() if s not in masks})
    doubt = "" if labels_from else _doubt(folders)
    labels = {} if doubt else _labels(folders, labels_from)
    files = [
        LabelledFile(listing.images[source], source, labels.get(source), places[source].split)
        for source in sorted(folders)
    ]
    skipped = listing.skipped | dict.fromkeys(sorted(masks), "a mask or annotation")
    layout = Layout(files, _split_folders(places.values()), skipped, listing.others, doubt=doubt)
    deeper = next((names for names in folders.values() if len(names) > 1), None)
    if deeper and labels and labels_from in (None, FOLDERS):
        note = (
            f"Folders inside a class, such as {deeper[0]}/{deeper[1]}, count as that class. "
            "If they are the classes, use --labels subfolders."
        )
        return replace(layout, notes=[note])
    return layout


def _split_folders(places: Collection[Place]) -> dict[str, str]:
    return dict(sorted({(place.split_folder, place.split) for place in places if place.split}))


def _subfolders(folders: Folders) -> dict[str, set[str]]:
    """What each outer folder holds. The empty name stands for pictures."""
    inside = defaultdict(set)
    for names in set(folders.values()) - {()}:
        inside[names[0]].add(names[1] if len(names) > 1 else "")
    return inside


def _without_second_tree(folders: Folders) -> Folders:
    """`flowers/daisy` beside `daisy`: an archive that holds its own tree once more."""
    inside = _subfolders(folders)
    classes = {name for name, held in inside.items() if "" in held}
    trees = {
        name
        for name, held in inside.items()
        if name not in classes and 2 * len(held & classes) > len(held)
    }
    return {s: names[1:] if names and names[0] in trees else names for s, names in folders.items()}


def _may_be_class(subfolder: str) -> bool:
    """Years and sexes divide a class. Small numbers are what many datasets call their classes."""
    return not _PART_OF_CLASS.fullmatch(name_key(subfolder))


def _doubt(folders: Folders) -> str:
    inside = _subfolders(folders)
    below = (held for held in inside.values() if "" not in held)
    uses = Counter(name for held in below for name in held if _may_be_class(name))
    shared = sorted(name for name, count in uses.items() if count > 1)
    if len(shared) > 1 and 2 * len(shared) >= len(uses):
        return (
            f"The classes could be the folders {some_of(sorted(inside), 4)} or, inside those, "
            f"{some_of(shared, 4)}. Choose with 'birds import --labels folders' or '--labels "
            "subfolders'. If the outer folders are splits, name them train, val and test."
        )
    if len(inside) == 1 and (names := _labels_in_names(folders)) and not _all_dotted(names):
        return (
            f"The class could be the folder {next(iter(inside))} or, from the files' names, "
            f"{some_of(sorted(set(names.values())), 4)}. Choose with 'birds import --labels "
            "folders' or '--labels names'."
        )
    return ""


def _labels(folders: Folders, labels_from: str | None) -> dict[str, str]:
    if labels_from == NAMES:
        return {source: label for source in folders if (label := _label_in_name(source))}
    level = 1 if labels_from == SUBFOLDERS else 0
    chosen = {source: names[level] for source, names in folders.items() if len(names) > level}
    classes = _class_names(set(chosen.values()))
    if len(classes) < 2 and not labels_from and (in_names := _labels_in_names(folders)):
        return in_names
    # Beside class folders, a loose `cat.7.jpg` joins its class, but founds none.
    by_key = {name_key(name): name for name in classes.values()}
    loose = {s: by_key.get(name_key(_label_in_name(s))) for s in folders if s not in chosen}
    labels = {source: classes[folder] for source, folder in chosen.items()}
    return labels | {source: label for source, label in loose.items() if label}


def _class_names(folders: Collection[str]) -> dict[str, str]:
    """`001.Affenpinscher` is `Affenpinscher`, unless only the numbers tell two classes apart."""
    names = {folder: unicodedata.normalize("NFC", folder).strip() or "_" for folder in folders}
    bare = {
        folder: name[match.end() :] if (match := _NUMBERED_CLASS.match(name)) else name
        for folder, name in names.items()
    }
    distinct = len(set(map(name_key, bare.values()))) == len(set(map(name_key, names.values())))
    return bare if distinct else names


def _stem(source: str) -> str:
    return unicodedata.normalize("NFC", IMAGE_SUFFIX.sub("", source.rpartition("/")[2]))


def _label_in_name(source: str) -> str:
    """`cat` for `cat.12.jpg`, `cat_12.jpg`, `cat (12).jpg` and `cat12.jpg`; else empty."""
    match = _CLASS_IN_NAME.fullmatch(_stem(source))
    if not match:
        return ""
    label = str(match["label"] or match["dotted"]).strip()
    serial = match["mark"] == "" and len(label) < 3  # As in P1010001.jpg.
    return "" if serial or _NO_CLASS.fullmatch(name_key(label).partition(" ")[0]) else label


def _all_dotted(sources: Collection[str]) -> bool:
    return all(re.search(r"\.\d+$", _stem(source)) for source in sources)


def _labels_in_names(sources: Collection[str]) -> dict[str, str]:
    """Labels from the files' names, if those really do look like classes."""
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for source in sources:
        by_folder[source.rpartition("/")[0]][source] = _label_in_name(source)
    labels: dict[str, str] = {}
    for found in by_folder.values():
        named = {source: label for source, label in found.items() if label}
        if 2 * len(named) > len(found):
            labels |= named
    classes = set(map(name_key, set(labels.values())))
    if len(classes) < 2 or all(map(split_named, classes)):
        return {}
    return labels if _all_dotted(labels) or len(labels) >= 2 * len(classes) else {}
