"""Each original's crop as a JPEG file in the project's cache, cut once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

from birds.core.catalog import Original
from birds.core.errors import BadImageError
from birds.core.files import content_hash, write_atomically
from birds.core.images import Pixels, load_with_info, read_image_bytes
from birds.core.project import Project, ProjectFiles
from birds.core.workers import Workers
from birds.datasets.crops import Crop

_JPEG_QUALITY = 95


@dataclass(frozen=True, slots=True)
class StoredCrop:
    path: Path
    hash: str  # Of the crop's own bytes.


def encode_jpeg(pixels: Pixels) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()


def crop_path(project: ProjectFiles, original_hash: str, crop: Crop) -> Path:
    kind, name = f"{crop.mode}-{crop.size}", f"{original_hash}.jpg"
    return project.cache_folder.joinpath("crops", kind, original_hash[:2], name)


def store_crops(
    project: Project, images: Sequence[Original], crop: Crop
) -> tuple[dict[str, StoredCrop], dict[str, str]]:
    """The crop of each image by the original's hash, and the reason for each that failed."""
    crops, failed = {}, {}
    # Each helper or node would fetch and convert the subject detector for itself.
    with Workers(threads_only=crop.mode == "subject") as workers:
        hashes = workers.map(partial(_store, project.files, crop), images, "Cropping")
        for image, stored in zip(images, hashes, strict=True):
            if isinstance(stored, BadImageError):
                failed[image.hash] = stored.reason
            else:
                crops[image.hash] = StoredCrop(crop_path(project, image.hash, crop), stored)
    return crops, failed


def _store(project: ProjectFiles, crop: Crop, image: Original) -> str | BadImageError:
    path = crop_path(project, image.hash, crop)
    if path.exists():
        return content_hash(path.read_bytes())
    try:
        data = _cut(read_image_bytes(project.original_path(image)), crop)
    except BadImageError as error:
        return error
    write_atomically(path, data)
    return content_hash(data)


def _cut(original: bytes, crop: Crop) -> bytes:
    pixels, info = load_with_info(original, min_side=crop.least_side)
    # A file that is a finished crop already would only lose by being compressed again.
    if info.plain_jpeg and info.width == info.height == crop.size:
        return original
    return encode_jpeg(crop.cut(pixels))
