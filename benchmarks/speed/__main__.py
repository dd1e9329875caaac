"""Every figure of docs/speed.md, as Markdown tables. Linux only.

WORK keeps the generated photos, and needs 35 GB. Downloads need nginx with its echo module.
"""

import argparse
import importlib
from pathlib import Path

PARTS = ("whole_job", "features", "crops", "commands", "downloads", "cluster")
SETS = ("1000-small", "10000-small", "100000-small", "1000-large", "10000-large")


def kind_and_count(name: str) -> tuple[str, int]:
    count, kind = name.split("-")
    if kind not in ("small", "large"):
        raise ValueError(name)
    return kind, int(count)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    for name in ("data", "work"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--peer", help="a Python with torch, timm, transformers and cleanvision")
    parser.add_argument("--img2dataset", help="a Python with img2dataset")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--sets", nargs="+", type=kind_and_count, default=list(map(kind_and_count, SETS))
    )
    parser.add_argument("--models", nargs="+", default=["dinov2-small", "resnet50"])
    parser.add_argument("--random", type=Path, help="what 'benchmarks.publishers --keep' left")
    options = parser.parse_args()
    for part in options.parts:
        importlib.import_module(f"benchmarks.speed.{part}").run(options)


if __name__ == "__main__":
    main()
