"""What each folder of a dataset is: a split, mere packaging, masks, or perhaps a class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from birds.core.names import name_key
from birds.datasets.layouts.archives import SHARD
from birds.datasets.layouts.split_names import (
    read_split_name,
    split_mentioned,
    split_named,
    words_in,
)

_IMAGES = re.compile(r"(all |raw |jpeg)?(images|imgs?|jpe?gs?|pngs?)( ?\d+)?")
_PACKAGING = re.compile(
    rf"{_IMAGES.pattern}|unlabell?ed|(.* )?(part|batch|shard|chunk) ?\d+|{SHARD.pattern}"
)
# These could be classes beside others, as `photos` is beside `drawings`.
_LONE_PACKAGING = re.compile(
    r"images?|photos?|pics?|pictures?|files?|unknown|all|raw|dcim|data|dataset"
)
_ANNOTATIONS = re.compile(r"annotations?|masks?|trimaps|segmentations?|labels|ground ?truth")


@dataclass(frozen=True)
class Place:
    """What the folders above a picture say about it."""

    split: str = ""
    split_folder: str = ""
    folders: tuple[str, ...] = ()  # Those that may name its class, from the outside in.
    annotation: bool = False


@dataclass
class _Folder:
    sources: list[str] = field(default_factory=list)
    inside: dict[str, "_Folder"] = field(default_factory=lambda: defaultdict(_Folder))
    size: int = 0  # Pictures at any depth.

    @property
    def nested(self) -> bool:
        """Whether most of its pictures lie in folders of their own."""
        return 2 * len(self.sources) < self.size


def find_places(sources: Iterable[str]) -> dict[str, Place]:
    root = _Folder()
    for source in sources:
        folder = root
        folder.size += 1
        for name in source.split("/")[:-1]:
            folder = folder.inside[name]
            folder.size += 1
        folder.sources.append(source)
    return dict(_places(root, Place(), frozenset()))


def _places(folder: _Folder, place: Place, classes: frozenset[str]) -> Iterator[tuple[str, Place]]:
    """`classes` are the folders that other splits hold, which are classes in this one too."""
    yield from ((source, place) for source in folder.sources)
    masks = _annotation_folders(folder)
    inside = {name: held for name, held in folder.inside.items() if name not in masks}
    splits = {} if classes & inside.keys() else _split_folders(inside, place)
    in_splits = [inside[name].inside for name in splits if len(inside[name].inside) > 1]
    below = classes.union(*(held for held in in_splits if not _split_folders(held, Place())))
    for name, held in folder.inside.items():
        if name in masks:
            inner = replace(place, annotation=True)
        elif name in splits:
            inner = replace(place, split=splits[name], split_folder=name)
        elif name in classes:
            inner = replace(place, folders=(*place.folders, name))
        elif splits:
            inner = replace(place, split_folder=place.split_folder or name)
        elif _is_packaging(name, held, place, alone=len(inside) == 1):
            inner = place
        else:
            inner = replace(place, folders=(*place.folders, name))
        yield from _places(held, inner, below)


def _annotation_folders(folder: _Folder) -> set[str]:
    """`masks` beside `images`. Beside `no_masks` it is a class."""
    keys = {name: name_key(name) for name in folder.inside}
    if not any(map(_IMAGES.fullmatch, keys.values())):
        return set()
    return {name for name, key in keys.items() if _ANNOTATIONS.fullmatch(key)}


def _split_folders(inside: dict[str, _Folder], place: Place) -> dict[str, str]:
    """The split folders among these. `train` beside `bus` and `car` is a class."""
    named = {name: split for name in inside if (split := split_mentioned(name))}
    plain = [name for name in named if split_named(name)]
    others = [held for name, held in inside.items() if name not in named]
    holds_classes = any(inside[name].nested for name in named)
    nested_others = sum(held.nested for held in others)
    if len(set(named.values())) > 1:
        # `seg_train` and `seg_test` differ only in the split; `bullet_train` and `test_tube` don't.
        alike = len({read_split_name(name)[1] for name in named}) < len(named)
        if holds_classes:
            return named if nested_others <= len(named) + 2 * alike else {}
        return named if alike and len(others) <= len(named) + 1 else {}
    if place.split or not plain:
        return {}
    if not others:
        return named if len(plain) == len(named) or holds_classes else {}
    unlabelled_beside = holds_classes and not nested_others and len(others) <= len(named)
    return named if unlabelled_beside or _only_packaging_beside(inside, named) else {}


def _only_packaging_beside(inside: dict[str, _Folder], named: dict[str, str]) -> bool:
    others = (name_key(name) for name in inside if name not in named)
    return all(_PACKAGING.fullmatch(key) or key.startswith("pred") for key in others)


def _is_packaging(name: str, held: _Folder, place: Place, *, alone: bool) -> bool:
    key = name_key(name)
    if _PACKAGING.fullmatch(key) or (key in ("data", "dataset") and held.nested):
        return True
    if not alone:
        return False
    repeats = place.split and split_mentioned(name) == place.split
    plain = _LONE_PACKAGING.fullmatch(" ".join(words_in(name)))
    wraps = held.nested and not place.folders
    return bool(repeats or plain or wraps or key == name_key(place.split_folder))
