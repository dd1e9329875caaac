"""A user's files as crops, and their features."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from birds.backbones.conversion import Network
from birds.backbones.features import stream_features
from birds.core.cache import Cache
from birds.core.errors import BadImageError, RequestError
from birds.core.parallel import parallel_map
from birds.datasets.crops import Crop
from birds.datasets.listing import list_images
from birds.train.samples import Floats, Sample, file_sample, sources

Paths = str | Path | Sequence[str | Path]
_BATCH = 512


def find_pictures(paths: Paths) -> tuple[list[Path], dict[str, str]]:
    """The files named and the pictures below the folders named, and what was passed over."""
    given = [paths] if isinstance(paths, str | Path) else paths
    files: list[Path] = []
    skipped: dict[str, str] = {}
    for path in (Path(path).expanduser() for path in given):
        if path.is_dir():
            listing = list_images(path)
            files += listing.images.values()
            skipped |= {str(path / name): reason for name, reason in listing.skipped.items()}
        elif path.exists():
            files.append(path)
        else:
            raise RequestError(f"{path} does not exist.")
    if not files:
        raise RequestError(f"There are no images in {', '.join(map(str, given)) or 'the request'}.")
    return list(dict.fromkeys(files)), skipped


def _readable_samples(
    paths: Sequence[Path], crop: Crop, skipped: dict[str, str]
) -> dict[Path, Sample]:
    samples = {}
    for path, sample in zip(paths, parallel_map(partial(_sample, crop), paths), strict=True):
        if isinstance(sample, BadImageError):
            skipped[str(path)] = sample.reason
        else:
            samples[path] = sample
    return samples


def picture_features(
    network: Network, paths: Sequence[Path], crop: Crop, cache: Cache, skipped: dict[str, str]
) -> Iterator[tuple[list[Path], Floats]]:
    """Batches of usable files and their features. The others go into `skipped`, with the reason."""
    samples = _readable_samples(paths, crop, skipped)
    vectors = stream_features(network, sources(list(samples.values())), cache, "Features")
    results = zip(samples, vectors, strict=True)
    while batch := dict(islice(results, _BATCH)):
        usable = {}
        for path, vector in batch.items():
            if isinstance(vector, BadImageError):
                skipped[str(path)] = vector.reason
            else:
                usable[path] = vector
        if usable:
            yield list(usable), np.stack(list(usable.values()))


def nothing_usable(skipped: dict[str, str]) -> RequestError:
    path, reason = list(skipped.items())[-1]
    return RequestError(f"No picture could be read. {path}: {reason}.")


def _sample(crop: Crop, path: Path) -> Sample | BadImageError:
    try:
        return file_sample(path, crop)
    except BadImageError as error:
        return error
