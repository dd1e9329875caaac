"""Check every loader against its publisher's implementation, on real photos.

python -m benchmarks.publishers DATA PEER_PYTHON [--random MODEL]... [--keep FOLDER]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from birds.backbones import people
from birds.backbones.conversion import Network, method_name
from birds.backbones.features import compute_features
from birds.backbones.networks import build_backbone
from birds.backbones.registry import MODELS
from birds.backbones.storage import file_identity
from birds.backbones.weights import find_weights
from birds.datasets.crops import Crop

PHOTOS = 4
TOLERANCE = 1e-3


def describe_job(spec, size, photos, folder, random):
    pictures = folder / f"{size}.npy"
    np.save(pictures, [Crop(size).load(path) for path in photos])
    return {
        "source": spec.source,
        "flatten": spec.head is not None,
        "pictures": str(pictures),
        "answer": str(folder / f"{spec.name}.npy"),
        "random": str(folder / spec.name) if random else None,
    }


def compare(spec, size, job):
    """Keras's largest error as a share of the largest value, and the runtime's least cosine."""
    pictures, theirs = np.load(job["pictures"]), np.load(job["answer"])
    weights = find_weights(spec, job["random"])
    model = build_backbone(spec, size, weights)
    ours = np.asarray(model(pictures)).reshape(theirs.shape)
    network = Network(method_name(spec.name, file_identity(weights), size), lambda: model)
    fast = compute_features(network, [("", picture.copy) for picture in pictures])
    cosines = (fast * theirs).sum(1) / np.linalg.norm(fast, axis=1) / np.linalg.norm(theirs, axis=1)
    return np.abs(ours - theirs).max() / np.abs(theirs).max(), cosines.min()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer")
    parser.add_argument("--random", action="append", default=[], help="use random weights for it")
    parser.add_argument("--keep", type=Path, help="leave the random checkpoints in this folder")
    options = parser.parse_args()
    photos = sorted(options.data.glob("swiss-birds/showcase_images/*/*"))[::7][:PHOTOS]
    cases = [(spec, 224) for spec in MODELS.values() if spec.source]
    cases.append((people.DETECTOR, people.SIZE))
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        jobs = [
            describe_job(*case, photos, folder, case[0].name in options.random) for case in cases
        ]
        peer = Path(__file__).with_name("publishers_peer.py")
        subprocess.run([options.peer, peer, json.dumps(jobs)], check=True)
        worst = 0
        for (spec, size), job in zip(cases, jobs, strict=True):
            error, cosine = compare(spec, size, job)
            worst = max(worst, error if np.isfinite(error) else np.inf)
            kind = "random" if job["random"] else "published"
            print(f"{spec.name:22}{kind:10} Keras error {error:.0e}  runtime cosine {cosine:.4f}")
    sys.exit(int(worst > TOLERANCE))


if __name__ == "__main__":
    main()
