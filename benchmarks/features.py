"""Features a second: birds beside plain Keras `predict` and PyTorch, for the same networks.

python -m benchmarks.features DATA PEER_PYTHON [MODEL]... [--random FOLDER] [--images N]

birds is timed from JPEG files into its cache. The others get pictures that are already decoded,
and one batch to warm up. FOLDER holds checkpoints that `benchmarks.publishers --keep` left.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from birds.backbones.conversion import backbone_network
from birds.backbones.features import compute_features
from birds.backbones.networks import build_backbone
from birds.backbones.registry import get_model
from birds.core.cache import open_cache
from birds.datasets.crops import Crop

BATCH = 32


def timed(function):
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def measure(spec, weights, photos, peer, folder):
    crop = Crop()
    pictures = np.stack([crop.load(path) for path in photos])
    network = backbone_network(spec, crop.size, weights)
    _, converting = timed(network.prepare)
    sources = [(str(path), partial(crop.load, path)) for path in photos]
    with open_cache(folder / "features.sqlite") as cache:
        ours, seconds = timed(lambda: compute_features(network, sources, cache))
    rate = len(photos) / seconds

    model = build_backbone(spec, crop.size, weights)
    predict = partial(model.predict, batch_size=BATCH, verbose=0)
    predict(pictures[:BATCH])
    plain, seconds = timed(lambda: predict(pictures))
    np.save(folder / "pictures.npy", pictures)
    command = [peer, Path(__file__).with_name("features_peer.py"), spec.source]
    command += [folder / "pictures.npy", *(["random"] if weights else [])]
    reply = subprocess.run(command, capture_output=True, check=True).stdout
    rates = {"Keras predict": len(photos) / seconds} | json.loads(reply)

    cosines = (ours * plain).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(plain, axis=1)
    print(f"{spec.name}: {rate:.1f}/s, after {converting:.1f} s to build and convert")
    print(f"  cosine with Keras: mean {cosines.mean():.4f}, least {cosines.min():.4f}")
    for name, other in rates.items():
        print(f"  {name:18}{other:6.1f}/s  birds is {rate / other:.1f}x as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer")
    parser.add_argument("models", nargs="*", default=["dinov2-small", "resnet50"])
    parser.add_argument("--random", type=Path)
    parser.add_argument("--images", type=int, default=192)
    options = parser.parse_args()
    photos = sorted(options.data.glob("swiss-birds/train_images/*/*"))
    photos = photos[:: len(photos) // options.images][: options.images]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BIRDS_CACHE"] = scratch
        for name in options.models:
            weights = options.random / name if options.random else None
            measure(get_model(name), weights, photos, options.peer, Path(scratch))


if __name__ == "__main__":
    main()
