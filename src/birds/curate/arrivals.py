"""Storing a new original, and making all that later steps need of it from one decoding.

A large file costs far more to decode than to crop or sketch, so its default crop and its sketch
are made while it is being checked: for a download, while the next ones travel.
"""

from pathlib import Path

from birds.core.catalog import Original
from birds.core.files import content_hash, write_atomically
from birds.core.images import ImageInfo, inspect_image, is_large
from birds.core.project import ProjectFiles


def store_original(project: ProjectFiles, data: bytes) -> Original:
    """Check a picture and keep its bytes. Safe from any process; raises `BadImageError`."""
    key = content_hash(data)
    info = _prepare(project, key, data) if is_large(data) else inspect_image(data)
    image = Original(key, info.extension, info.width, info.height)
    path = project.original_path(image)
    if not path.exists():
        write_atomically(path, data)
    return image


def waiting_sketches(project: ProjectFiles) -> Path:
    """Where they lie until the one process that may write the detector's cache takes them in."""
    from birds.curate.copies.store import METHOD

    return project.cache_folder / "sketches" / METHOD


def _prepare(project: ProjectFiles, key: str, data: bytes) -> ImageInfo:
    # Imported late, so that a crawl of small files starts without OpenCV and faiss.
    from birds.curate.copies.sketch import decode_for_sketch
    from birds.curate.copies.store import describe
    from birds.datasets.crop_store import crop_path, encode_jpeg
    from birds.datasets.crops import Crop

    pixels, info = decode_for_sketch(data)
    write_atomically(crop_path(project, key, Crop()), encode_jpeg(Crop().cut(pixels)))
    write_atomically(waiting_sketches(project) / key[:2] / key, describe(pixels, info, len(data)))
    return info
