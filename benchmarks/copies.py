"""A cold `birds audit` beside CleanVision, pHash and embedding cosine, on the Swiss set.

    python -m benchmarks.copies DATA PEER_PYTHON [--features CACHE]

PEER_PYTHON has cleanvision installed. Each tool is timed as a whole process, on the flowers too,
which hold few copies. With --features, DINOv2-small's features are taken from that cache file, or
computed into it, and are scored but not timed.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from birds.core.cache import open_cache
from birds.core.files import content_hash
from birds.datasets.crops import Crop
from birds.split.components import components

CLEANVISION = """
import json, sys
from cleanvision import Imagelab
lab = Imagelab(data_path=sys.argv[1])
lab.find_issues()
sets = [s for kind in ("exact_duplicates", "near_duplicates") for s in lab.info[kind]["sets"]]
json.dump([(s[0], other) for s in sets for other in s], open(sys.argv[2], "w"))
"""
_PHASH = """
import json, pathlib, sys, imagehash, numpy as np
from PIL import Image, ImageOps
paths = sorted(map(str, pathlib.Path(sys.argv[1]).rglob("*.jpg")))
views = ((image, ImageOps.mirror(image)) for image in map(Image.open, paths))
codes = np.array([[int(str(imagehash.phash(one)), 16) for one in two] for two in views], np.uint64)
near = (np.bitwise_count(codes ^ code).min(axis=1) <= 6 for code in codes[:, 0])
pairs = [(path, paths[at]) for path, row in zip(paths, near) for at in np.flatnonzero(row)]
json.dump(pairs, open(sys.argv[2], "w"))
"""


def read_groups(table: Path, root: Path) -> dict[str, str]:
    with table.open(encoding="utf-8") as file:
        return {str(root / row["path"]): row["group"] for row in csv.DictReader(file)}


def scores(found: dict[str, str], truth: dict[str, str]) -> str:
    """Recall and precision over pairs of files."""
    both = [(found[path], group) for path, group in truth.items()]
    right, got, wanted = (
        sum(size * (size - 1) // 2 for size in Counter(labels).values())
        for labels in (both, found.values(), truth.values())
    )
    return f"recall {right / wanted:.4f}, precision {right / got:.4f}"


def seconds(*command: object) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode > 1 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def by_cosine(paths: list[str], cache_file: Path) -> dict[str, str]:
    from birds.backbones.conversion import backbone_network
    from birds.backbones.features import compute_features
    from birds.backbones.registry import get_model

    images = [
        (f"{content_hash(path.read_bytes())}-center", lambda path=path: Crop(224).load(path))
        for path in map(Path, paths)
    ]
    with open_cache(cache_file) as cache:
        features = compute_features(backbone_network(get_model("dinov2-small"), 224), images, cache)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    near = np.argwhere(features @ features.T >= 0.9)
    return components(paths, ((paths[one], paths[other]) for one, other in near))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--features", type=Path)
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    swiss = data / "swiss-birds"
    truth = read_groups(data / "swiss-birds-reference" / "groups.csv", swiss)
    peers = {
        "CleanVision": (arguments.peer_python, "-c", CLEANVISION),
        "pHash with mirror": (sys.executable, "-c", _PHASH),
    }
    with tempfile.TemporaryDirectory() as work:
        groups, out, report = (Path(work, x) for x in ("groups.csv", "pairs.json", "report.html"))
        for folder in (swiss, data / "flowers"):
            audit = ("-m", "birds", "audit", folder, "--groups", groups, "--report", report)
            took = seconds(sys.executable, *audit)
            score = scores(read_groups(groups, folder), truth) if folder == swiss else ""
            print(f"{folder.name}, birds: {took:.1f} s {score}", flush=True)
            for name, command in peers.items():
                took = seconds(*command, folder, out)
                pairs = json.loads(out.read_bytes())
                score = scores(components(truth, pairs), truth) if folder == swiss else ""
                print(f"{folder.name}, {name}: {took:.1f} s {score}", flush=True)
    if arguments.features:
        found = by_cosine(list(truth), arguments.features)
        print(f"{swiss.name}, DINOv2-small cosine: {scores(found, truth)}")


if __name__ == "__main__":
    main()
