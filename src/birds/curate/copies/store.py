"""What is worked out about each picture, kept in the cache by content hash."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from birds.core.cache import Cache
from birds.core.errors import BadImageError
from birds.core.images import ImageInfo, read_image_bytes
from birds.core.parallel import progress
from birds.core.workers import Workers
from birds.curate.copies.keypoints import KEYPOINT, keypoints
from birds.curate.copies.signatures import SIGNATURE, signatures
from birds.curate.copies.sketch import Array, Sketch, decode_for_sketch, draw_sketch, quality

Item = TypeVar("Item")
Pair = tuple[str, str]  # The lesser hash first.

METHOD = "copies-3"  # Raise the number with any change that makes what is stored wrong.
BATCH = 1024

_SKETCH, _SIGNATURES, _KEYPOINTS = (f"{METHOD}/{part}" for part in ("sketch", "whole", "spots"))
_GRADE = struct.Struct("<2d")


class Grade(NamedTuple):
    quality: float
    unclipped: float


def batches(
    items: Sequence[Item], description: str | None = None, size: int = BATCH
) -> Iterator[Sequence[Item]]:
    starts = range(0, len(items), size)
    for start in progress(starts, description) if description else starts:
        yield items[start : start + size]


@dataclass(frozen=True)
class Store:
    """Like the cache, it is for the calling thread alone."""

    cache: Cache
    workers: Workers
    lasting: bool  # Whether a later call will see this cache.

    def add(self, paths: Mapping[str, Path]) -> tuple[dict[str, Grade], dict[str, str]]:
        """Read the files that are new. Returns the grades, and why the others have none."""
        new = sorted(key for key in paths if self.cache.get(_SIGNATURES, key) is None)
        unreadable = {}
        files = [paths[key] for key in new]
        described = self.workers.map(_describe_file, files, "Reading pictures")
        for batch in batches(new):
            sound = {}
            for key, outcome in zip(batch, described, strict=False):
                if isinstance(outcome, BadImageError):
                    unreadable[key] = outcome.reason
                else:
                    sound[key] = outcome
            keep_descriptions(self.cache, sound)
        stored = ((key, self._get(_SIGNATURES, key)) for key in paths if key not in unreadable)
        return {key: Grade(*_GRADE.unpack_from(value)) for key, value in stored}, unreadable

    def add_keypoints(self, keys: Sequence[str], description: str | None = None) -> None:
        new = [key for key in keys if self.cache.get(_KEYPOINTS, key) is None]
        for batch in batches(new, description):
            sketches = [self.packed_sketch(key) for key in batch]
            found = self.workers.map(_find_keypoints, sketches)
            self.cache.put(_KEYPOINTS, zip(batch, found, strict=True))

    def packed_sketch(self, key: str) -> bytes:
        return self._get(_SKETCH, key)

    def signatures(self, key: str) -> Array:
        return np.frombuffer(self._get(_SIGNATURES, key), SIGNATURE, offset=_GRADE.size)

    def keypoints(self, key: str) -> Array:
        return np.frombuffer(self._get(_KEYPOINTS, key), KEYPOINT)

    def _get(self, method: str, key: str) -> bytes:
        value = self.cache.get(method, key)
        if value is None:
            raise KeyError(f"{method} has no {key}")
        return value


def _find_keypoints(packed_sketch: bytes) -> bytes:
    return keypoints(Sketch.unpack(packed_sketch)).tobytes()


def describe(pixels: Array, info: ImageInfo, file_bytes: int) -> bytes:
    """The packed sketch, after its length, and then the grade with the signatures."""
    sketch = draw_sketch(pixels, info)
    packed, grade = sketch.pack(), _GRADE.pack(quality(sketch, file_bytes), sketch.unclipped)
    return b"".join((len(packed).to_bytes(4), packed, grade, signatures(sketch).tobytes()))


def keep_descriptions(cache: Cache, descriptions: Mapping[str, bytes]) -> None:
    ends = {key: 4 + int.from_bytes(whole[:4]) for key, whole in descriptions.items()}
    # In this order, so that after a kill a picture with signatures has its sketch.
    cache.put(_SKETCH, ((key, whole[4 : ends[key]]) for key, whole in descriptions.items()))
    cache.put(_SIGNATURES, ((key, whole[ends[key] :]) for key, whole in descriptions.items()))


def _describe_file(path: Path) -> bytes | BadImageError:
    try:
        data = read_image_bytes(path)
        return describe(*decode_for_sketch(data), len(data))
    except BadImageError as error:
        return error
