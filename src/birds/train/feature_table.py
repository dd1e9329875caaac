"""The features of many samples as one array, which lies on disk and not in memory."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from birds.backbones.conversion import Network
from birds.backbones.features import stream_features
from birds.core.cache import Cache
from birds.core.errors import BadImageError
from birds.train.estimates import Estimate, duration
from birds.train.samples import Floats, Sample, sources


def feature_table(
    network: Network, samples: Sequence[Sample], cache: Cache, folder: Path | None = None
) -> Floats:
    """One row for each sample. The file behind it, in `folder`, goes when the array does."""
    return joined_table([(network, samples)], cache, folder)


def joined_table(
    parts: Sequence[tuple[Network, Sequence[Sample]]], cache: Cache, folder: Path | None = None
) -> Floats:
    """`feature_table` for several lists of samples in turn, each with a network of its own."""
    missing = [{x.key for x in samples} - cache.keys(network.method) for network, samples in parts]
    count = sum(map(len, missing))
    estimate = Estimate(
        count, lambda seconds: f"The features of {count:,} images take about {duration(seconds)}."
    )
    with tempfile.TemporaryFile(dir=folder) as file:
        for (network, samples), new in zip(parts, missing, strict=True):
            vectors = stream_features(network, sources(samples), cache, "Features")
            for sample, vector in zip(samples, vectors, strict=True):
                if isinstance(vector, BadImageError):
                    raise vector
                if sample.key in new:
                    estimate.step()
                # Written before it is mapped, so that a full disk is an error and not a crash.
                file.write(vector.tobytes())
        file.flush()
        rows = sum(len(samples) for _, samples in parts)
        return np.asarray(np.memmap(file, np.float32, "r")).reshape(rows, -1)
