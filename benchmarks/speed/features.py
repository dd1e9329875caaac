"""Features a second, beside plain Keras `predict` and PyTorch, for the same networks.

birds is timed from JPEG files into its cache. The others get pictures that are already decoded.
All get one batch to warm up.
"""

import json
import os
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.measure import measure, row, table
from benchmarks.speed.photo_sets import fresh_folder
from birds.backbones.conversion import backbone_network
from birds.backbones.features import compute_features
from birds.backbones.registry import get_model
from birds.core.cache import open_cache
from birds.datasets.crops import Crop
from birds.train.novelty import unit

COUNT, BATCH = 256, 32
PEER = Path(__file__).parents[1] / "features_peer.py"


def run(options) -> None:
    scratch = fresh_folder(options.work / "scratch")
    os.environ["BIRDS_CACHE"] = str(scratch)
    photos = sorted(options.data.glob("swiss-birds/test_images/*/*"))[::4][:COUNT]
    pictures = np.stack([Crop().load(path) for path in photos])
    np.save(scratch / "pictures.npy", pictures)
    peers = ("Keras", "PyTorch float32", "PyTorch bfloat16")
    table("Features a second", "Model", "birds", *peers, "Converting, once", "Cosine with Keras")
    for spec in map(get_model, options.models):
        weights = options.random / spec.name if options.random else None
        exact = backbone_network(spec, Crop().size, weights)
        plain, keras_rate = _in_keras(spec, weights, pictures)
        rates = {"Keras": keras_rate}
        if options.peer:
            peer = (options.peer, PEER, spec.source, scratch / "pictures.npy")
            rates |= json.loads(measure(*peer, *["random"] * bool(weights)).output)
        networks = {"exact": exact}
        if spec.eight_bit and (rough := exact.in_eight_bits()) is not exact:
            networks["8 bits"] = rough
        for kind, network in networks.items():
            _, converting = _timed(network.prepare)
            ours, rate = _in_birds(network, photos, scratch)
            others = (
                f"{rates[x]:.0f} ({rate / rates[x]:.1f}x)" if x in rates else "" for x in peers
            )
            cosine = (unit(ours) * unit(plain)).sum(axis=1).mean()
            row(
                f"`{spec.name}`, {kind}",
                f"{rate:.0f}",
                *others,
                f"{converting:.1f} s",
                f"{cosine:.4f}",
            )


def _timed(function):
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def _in_birds(network, photos, scratch):
    sources = [(str(path), partial(Crop().load, path)) for path in photos]
    compute_features(network, sources[:BATCH])
    with open_cache(scratch / "features.sqlite") as cache:
        features, seconds = _timed(lambda: compute_features(network, sources, cache))
    return features, len(photos) / seconds


def _in_keras(spec, weights, pictures):
    from birds.backbones.networks import build_backbone

    model = build_backbone(spec, Crop().size, weights)
    model.predict(pictures[:BATCH], batch_size=BATCH, verbose=0)
    features, seconds = _timed(lambda: model.predict(pictures, batch_size=BATCH, verbose=0))
    return features, len(pictures) / seconds
