"""What `--ray` costs: a cluster of two one-core nodes, beside the same two cores without it.

The coordinator's processor time is the part that more nodes do not shorten.
"""

import os
import resource

from benchmarks.speed.commands import QUICK
from benchmarks.speed.downloads import url_list
from benchmarks.speed.measure import birds, brief, row, table
from benchmarks.speed.nginx import nginx
from benchmarks.speed.photo_sets import fresh_folder, photo_set
from tests.standins.cluster import two_nodes

COUNT = 10_000


def run(options) -> None:
    photos = photo_set(options.data, options.work, "small", COUNT)
    scratch = fresh_folder(options.work / "scratch")
    os.environ["BIRDS_CACHE"] = str(scratch / "cache")
    with nginx(scratch, options.work / "photos") as port, two_nodes() as nodes:
        os.environ |= nodes.environment
        commands = {
            "crawl": ("crawl", "crawl", "--urls", url_list(photos, scratch, port, delayed=False)),
            "build-dataset": ("build_dataset", "build-dataset"),
            f"train {QUICK}": ("train_model", "train", QUICK),
        }
        table(
            f"{photos.title} on Ray", "", "Alone", "On the cluster", "Coordinator's processor time"
        )
        for name, command in commands.items():
            alone = birds(*command, "-p", scratch / "alone")
            before = _children_seconds()
            spread = birds(*command, "-p", scratch / "spread", "--ray", nodes.address)
            serial = _children_seconds() - before
            row(f"`{name}`", *map(brief, (alone.seconds, spread.seconds, serial)))
    manifests = {
        (scratch / x / "dataset" / "manifest.csv").read_bytes() for x in ("alone", "spread")
    }
    print("\nThe manifests are", "the same." if len(manifests) == 1 else "DIFFERENT.")


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
