"""`birds crawl --urls` and `birds run --urls` from nginx, beside img2dataset at equal work.

Both tools fetch each file, check X-Robots-Tag, decode it and hash it. Of a small file both keep
the bytes. Of a large one both make a 224-pixel crop, and birds keeps the original too.
"""

import os
import sys
from pathlib import Path

from benchmarks.speed.commands import QUICK, cells, cold_and_warm
from benchmarks.speed.measure import birds, measure, row, table
from benchmarks.speed.nginx import DELAY_SECONDS, HOSTS, nginx
from benchmarks.speed.photo_sets import PhotoSet, fresh_folder, photo_set
from birds.core.parallel import cpu_count

_SETS = (("small", 1000), ("small", 10_000), ("large", 1000))
_THREADS = (32, 256)  # img2dataset gets the better, or with delay the more.


def run(options) -> None:
    os.environ |= {"NO_ALBUMENTATIONS_UPDATE": "1", "WANDB_MODE": "disabled"}
    sets = [photo_set(options.data, options.work, *wanted) for wanted in _SETS]
    scratch = fresh_folder(options.work / "scratch")
    os.environ["BIRDS_CACHE"] = str(scratch / "cache")
    if options.img2dataset:
        measure(options.img2dataset, "-c", "import img2dataset")  # Into the disk's cache.
    with nginx(scratch, options.work / "photos") as port:
        table("Downloads", "Files", "Delay", "`crawl`", "img2dataset", "Ratio")
        for photos in sets:
            for delayed in (False, True):
                _compare(options, photos, url_list(photos, scratch, port, delayed), delayed)
        table("From a URL list to a report", "Files", f"`run --model {QUICK}`")
        for photos in sets:
            project = ("-p", fresh_folder(scratch / "project"), "--model", QUICK)
            urls = url_list(photos, scratch, port, delayed=False)
            row(photos.title, cells(cold_and_warm("run_all", "run", "--urls", urls, *project)))


def url_list(photos: PhotoSet, folder: Path, port: int, delayed: bool) -> Path:
    top = "delayed/" * delayed + photos.folder.name
    rows = (
        f"http://{HOSTS[n % len(HOSTS)]}:{port}/{top}/{path.parent.name}/{path.name},"
        + path.parent.name
        for n, path in enumerate(sorted(photos.folder.glob("*/*")))
    )
    (folder / "urls.csv").write_text("\n".join(["url,label", *rows]))
    return folder / "urls.csv"


def _compare(options, photos: PhotoSet, urls: Path, delayed: bool) -> None:
    out = urls.with_name("out")
    crawl = ("crawl", "crawl", "--urls", urls, "-p", fresh_folder(out))
    ours = birds(*crawl), birds(*crawl)
    _check("birds", ours[0].result["downloaded"], photos)
    peer = ["", ""]
    if options.img2dataset:
        tried = [_img2dataset(options, photos, urls, n) for n in _THREADS[delayed:]]
        best = min(tried, key=lambda timing: timing.seconds)
        peer = [
            f"{best.seconds:.1f} s, {best.gigabytes:.1f} GB",
            f"{best.seconds / ours[0].seconds:.1f}x",
        ]
    row(photos.title, f"{DELAY_SECONDS} s" if delayed else "none", cells(ours), *peer)


def _img2dataset(options, photos: PhotoSet, urls: Path, threads: int):
    """With a process for each core, and a shard for each process."""
    out = fresh_folder(urls.with_name("out"))
    settings = {
        "url_list": str(urls),
        "output_folder": str(out),
        "input_format": "csv",
        "save_additional_columns": ["label"],
        "extract_exif": False,
        "processes_count": cpu_count(),
        "thread_count": threads,
        "number_sample_per_shard": -(-photos.count // cpu_count()),
    }
    if photos.kind == "large":
        settings |= {"resize_mode": "center_crop", "image_size": 224}
    else:
        settings |= {"resize_mode": "no", "skip_reencode": True}
    script = f"import img2dataset; img2dataset.download(**{settings!r})"
    timing = measure(options.img2dataset, "-c", script)
    _check("img2dataset", sum(1 for _ in out.rglob("*.jpg")), photos)
    return timing


def _check(tool: str, stored: int, photos: PhotoSet) -> None:
    if stored != photos.count:
        sys.exit(f"{tool} stored {stored} of {photos.count} files.")
