"""The features of many samples as one array, which lies on disk and not in memory."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from birds.backbones.features import Network, stream_features
from birds.core.cache import Cache
from birds.core.errors import BadImageError
from birds.train.estimates import Estimate, duration
from birds.train.samples import Floats, Sample, sources


def feature_table(
    network: Network, samples: Sequence[Sample], cache: Cache, folder: Path | None = None
) -> Floats:
    """One row for each sample. The file behind it, in `folder`, goes when the array does."""
    missing = {sample.key for sample in samples} - cache.keys(network.method)
    count = len(missing)
    estimate = Estimate(
        count, lambda seconds: f"The features of {count:,} images take about {duration(seconds)}."
    )
    vectors = stream_features(network, sources(samples), cache, "Features")
    with tempfile.TemporaryFile(dir=folder) as file:
        for sample, vector in zip(samples, vectors, strict=True):
            if isinstance(vector, BadImageError):
                raise vector
            if sample.key in missing:
                estimate.step()
            # Written before it is mapped, so that a full disk is an error and not a crash.
            file.write(vector.tobytes())
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r")).reshape(len(samples), -1)
