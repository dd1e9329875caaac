"""The copy detector on a large collection: time, memory, recall, and the cost of a few more.

    python -m benchmarks.copies_scale DATA WORK [--images 100000]

Edited copies of the held-out photos are hidden among generated fillers. WORK keeps the pictures
and the cache, so a run that is stopped can go on, though its first time then counts for less.
"""

import argparse
import resource
import time
from pathlib import Path

from benchmarks.copies_sets import marked_photos, write_edited, write_fillers
from birds.core.files import content_hash
from birds.core.images import load_image
from birds.curate.copies.detector import Copies, find_copies

_ADDED = 100


def timed(title: str, paths: list[Path], cache: Path | None) -> tuple[Copies, list[str]]:
    hashes = [content_hash(path.read_bytes()) for path in paths]
    start, cpu_before = time.perf_counter(), cpu_seconds()
    copies = find_copies(dict(zip(hashes, paths, strict=True)), cache)
    wall, cpu = time.perf_counter() - start, cpu_seconds() - cpu_before
    print(f"{title}: {wall:.2f} s, {cpu:.2f} s of CPU", flush=True)
    return copies, hashes


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    samples = write_edited(marked_photos(data, "held-out"), work / "edited", seed=100)
    textures = [load_image(path) for path in sorted((data / "flowers").rglob("*.jpg"))]
    fillers = write_fillers(textures, work / "fillers", arguments.images - len(samples) + _ADDED)
    paths, cache = (
        [sample.path for sample in samples] + fillers,
        work / f"{arguments.images}.sqlite",
    )
    copies, hashes = timed(f"{arguments.images:,} images", paths[:-_ADDED], cache)
    photo = {key: sample.photo for key, sample in zip(hashes, samples, strict=False)}
    groups = [copies.group[key] for key in hashes[: len(samples)]]
    found = sum(a == b for a, b in zip(groups[::2], groups[1::2], strict=True))
    false = [link.kind for link in copies.links if photo.get(link.a, -1) != photo.get(link.b, -2)]
    print(f"found {found} of {len(samples) // 2} copies")
    print(f"other links: {false.count('copy')} copies, {false.count('scene')} scenes")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB (Linux)")
    print(f"cache: {cache.stat().st_size / 1e9:.2f} GB")
    timed("nothing new", paths[:-_ADDED], cache)
    timed(f"{_ADDED} more", paths, cache)
    timed(f"{_ADDED} alone", paths[-_ADDED:], None)


if __name__ == "__main__":
    main()
