"""Telling the variants that somebody made of a photo from its web copies, by the pixels alone.

A variant keeps its parent's size, and is mirrored, turned, tilted or re-toned. A web copy has
another size or is cropped, or else differs in nothing but sharpness and compression.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from birds.core.images import read_image_bytes
from birds.core.parallel import parallel_map
from birds.curate.copies.detector import Copies
from birds.curate.copies.sketch import (
    Array,
    cumulative_shares,
    decode_for_sketch,
    draw_sketch,
    has_colour,
    resized,
)
from birds.curate.copies.tones import same_tones

_SIDE = 64
_SAME_TONES = 4.0  # The mean distance between two histograms, in levels of 255.
_SAME_FRAME = 0.8  # The correlation of the edges.
_MOST_COMPARED = 32  # In a larger group, a file meets only this many others.


@dataclass(frozen=True)
class _Picture:
    key: str
    size: tuple[int, ...]  # The shorter side, then the longer.
    pixels: Array  # Squeezed into a square, so that it can be turned.

    @cached_property
    def shares(self) -> Array:
        return cumulative_shares(self.pixels)

    @cached_property
    def coloured(self) -> bool:
        return has_colour(self.pixels)

    def has_tones_of(self, other: "_Picture") -> bool:
        distance = float(np.abs(self.shares - other.shares).sum())
        return distance < _SAME_TONES and self.coloured == other.coloured


def find_variants(paths: Mapping[str, Path], copies: Copies) -> set[str]:
    """The content hashes among `paths` that are variants of another. One of each set is spared."""
    members = defaultdict(list)
    for key in sorted(paths):
        members[copies.group[key]].append(key)
    tilted = {key for link in copies.links if "tilted" in link.edit for key in (link.a, link.b)}

    def variants(keys: list[str]) -> list[str]:
        pictures = _originals_first([_picture(key, paths[key]) for key in keys], copies.quality)
        return list(_variants(pictures, tilted))

    groups = [keys for keys in members.values() if len(keys) > 1]
    return {key for keys in parallel_map(variants, groups, "Finding variants") for key in keys}


def _picture(key: str, path: Path) -> _Picture:
    sketch = draw_sketch(*decode_for_sketch(read_image_bytes(path)))
    return _Picture(key, tuple(sorted(sketch.file_size)), resized(sketch.pixels, _SIDE, _SIDE))


def _originals_first(pictures: list[_Picture], quality: Mapping[str, float]) -> list[_Picture]:
    """An original shares its tones with its flips and copies; a random change of tone does not."""
    best = sorted(pictures, key=lambda picture: -quality[picture.key])
    return sorted(best, key=lambda picture: -sum(map(picture.has_tones_of, best[:_MOST_COMPARED])))


def _variants(pictures: Sequence[_Picture], tilted: set[str]) -> Iterator[str]:
    originals: list[_Picture] = []
    for picture in pictures:
        parents = [one for one in originals[-_MOST_COMPARED:] if one.size == picture.size]
        likeness, edited = max((_compare(one, picture) for one in parents), default=(0, False))
        if likeness < _SAME_FRAME:
            edited = bool(parents) and picture.key in tilted
        if edited:
            yield picture.key
        else:
            originals.append(picture)


def _compare(parent: _Picture, picture: _Picture) -> tuple[float, bool]:
    """How well the two lie on each other in the best pose, and whether that took an edit."""
    ours, theirs = map(_edges, same_tones(parent.pixels, picture.pixels))
    poses = [np.rot90(side, turns) for side in (theirs, theirs[:, ::-1]) for turns in range(4)]
    likeness = [float((ours * pose).sum()) for pose in poses]
    moved = max(likeness) > likeness[0]
    return max(likeness), moved or not picture.has_tones_of(parent)


def _edges(grey: Array) -> Array:
    values = grey.astype(np.float32)
    edges = values - cv2.blur(values, (7, 7))
    return edges / (np.linalg.norm(edges) + 1e-6)
