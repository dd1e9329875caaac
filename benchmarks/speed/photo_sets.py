"""Labelled folders of any size, made from real photos, with copies whose places are known."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.copies_sets import marked_photos, write_edited
from birds.core.files import atomic_folder
from birds.core.images import load_image
from birds.core.parallel import parallel_map

PLANTED = "bird"  # The class of the real photos, each of which has one edited copy.

_SMALL = (320, 240)
_LARGE_PIXELS = 2048 * 1536
_SEED = 2027
_GRID = np.dstack(np.meshgrid(*(np.linspace(0, 224, side, dtype=np.float32) for side in _SMALL)))


@dataclass(frozen=True)
class PhotoSet:
    kind: str
    count: int
    folder: Path

    @property
    def title(self) -> str:
        return f"{self.count:,} {self.kind}"


def photo_set(data: Path, work: Path, kind: str, count: int) -> PhotoSet:
    """Up to a tenth is planted. The rest are two flower photos of one class, warped and blended."""
    made = PhotoSet(kind, count, work / "photos" / f"{count}-{kind}")
    if made.folder.exists():
        return made
    classes = _flowers(data)
    with atomic_folder(made.folder) as folder:
        photos = marked_photos(data, "held-out")[: count // 20]
        planted = [sample.path for sample in write_edited(photos, folder / PLANTED, _SEED)]
        if kind == "large":
            list(parallel_map(lambda path: save_large(cv2.imread(path), path), planted))
        for label in classes:
            (folder / label).mkdir()

        def write(number: int) -> None:
            label = list(classes)[number % len(classes)]
            picture = _blend(classes[label], np.random.default_rng([_SEED, count, number]))
            path = folder / label / f"{number}.jpg"
            if kind == "large":
                save_large(picture, path)
            else:
                cv2.imwrite(path, picture, (cv2.IMWRITE_JPEG_QUALITY, 88))

        list(parallel_map(write, range(count - len(planted)), "Making photos", chunk=64))
    return made


def planted_photo(path: str) -> str | None:
    """What a planted file shares with its copy alone."""
    folder, _, name = path.rpartition("/")
    return name.partition("-")[0] if folder == PLANTED else None


def save_large(picture: np.ndarray, path: Path) -> None:
    """Enlarge to 3.1 megapixels, with the grain that makes a camera's file slow to decode."""
    scale = (_LARGE_PIXELS / (picture.shape[0] * picture.shape[1])) ** 0.5
    large = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    grain = _grain()[: large.shape[0], : large.shape[1]]
    cv2.imwrite(path, cv2.addWeighted(large, 1, grain, 1, -128), (cv2.IMWRITE_JPEG_QUALITY, 85))


def fresh_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


@cache
def _grain() -> np.ndarray:
    noise = np.random.default_rng(_SEED).normal(128, 4.5, (4096, 4096)).astype(np.uint8)
    return cv2.cvtColor(noise, cv2.COLOR_GRAY2BGR)


def _flowers(data: Path) -> dict[str, list[np.ndarray]]:
    classes = defaultdict(list)
    for path in sorted((data / "flowers").rglob("*.jpg")):
        classes[path.parent.name].append(cv2.resize(load_image(path)[..., ::-1], (224, 224)))
    return classes


def _blend(textures: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    layers = []
    for at in random.integers(len(textures), size=2):
        places = 22 * _smooth_noise(random, 6) + 70 * _smooth_noise(random, 2) + _GRID
        layers.append(
            cv2.remap(textures[at], places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        )
    mask = (_smooth_noise(random, 4)[..., 0] * 4 + 0.5).clip(0, 1)
    return cv2.blendLinear(*layers, mask, 1 - mask)


def _smooth_noise(random: np.random.Generator, cells: int) -> np.ndarray:
    noise = random.uniform(-1, 1, (cells, cells, 2)).astype(np.float32)
    return cv2.resize(noise, _SMALL, interpolation=cv2.INTER_CUBIC)
