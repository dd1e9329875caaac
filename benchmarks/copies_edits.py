"""The share of each kind of edit that the detector finds, on pictures that it was not tuned on.

python -m benchmarks.copies_edits DATA [--rounds 3]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

from PIL import Image

from benchmarks.copies_sets import drawing, marked_photos, product_shot, swiss_photos, write_edited
from benchmarks.edits import dense_watermark
from birds.core.files import content_hash
from birds.curate.copies.detector import find_copies


def measure(name: str, pictures: list[Image.Image], rounds: int) -> None:
    found, false_pairs, false_scenes = defaultdict(list), 0, 0
    for seed in range(1, rounds + 1):
        with tempfile.TemporaryDirectory() as folder:
            samples = write_edited(pictures, Path(folder), seed)
            keys = [content_hash(sample.path.read_bytes()) for sample in samples]
            copies = find_copies({key: s.path for key, s in zip(keys, samples, strict=True)})
        groups = [copies.group[key] for key in keys]
        joined = [one == other for one, other in zip(groups[::2], groups[1::2], strict=True)]
        for sample, is_found in zip(samples[1::2], joined, strict=True):
            kinds = (sample.edits[0], "two edits", "three edits")
            for kind in ("all", kinds[len(sample.edits) - 1]):
                found[kind].append(is_found)
        false_pairs += sum(n * (n - 1) // 2 for n in Counter(groups).values()) - sum(joined)
        photo = {key: sample.photo for key, sample in zip(keys, samples, strict=True)}
        false_scenes += sum(k.kind == "scene" and photo[k.a] != photo[k.b] for k in copies.links)
    right = sum(found["all"])
    print(f"{name}: precision {right / (right + false_pairs):.4f}, {false_scenes} false scenes")
    print("  " + ", ".join(f"{kind} {sum(v)}/{len(v)}" for kind, v in sorted(found.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    measure("photos", marked_photos(arguments.data, "held-out"), arguments.rounds)
    some = list(swiss_photos(arguments.data, "held-out"))[::2]
    measure("product shots", [product_shot(p, Random(at)) for at, (_, p) in enumerate(some)], 1)
    measure("drawings", [drawing(Random(1000 + at), 3 + at % 8) for at in range(200)], 1)
    measure("dense watermarks", [dense_watermark(p, Random(label)) for label, p in some], 1)


if __name__ == "__main__":
    main()
