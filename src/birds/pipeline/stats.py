"""`stats`: class balance, sizes, brightness, sources and licences of a project's photos."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from birds.core.cache import open_cache
from birds.core.catalog import Entry, Original, Provenance
from birds.core.errors import BadImageError, RequestError
from birds.core.images import load_image
from birds.core.parallel import parallel_map
from birds.core.project import Project, ProjectPath, open_project
from birds.datasets.card import UNKNOWN, site_of
from birds.datasets.manifest import DESCRIPTION_FILE, ORIGINAL, read_dataset
from birds.report import stats_plots
from birds.report.html import thumbnail_uri, write_page
from birds.split.splitter import seeded_rank

_BRIGHTNESS = "mean-grey-1"
_BATCH = 1000
_THUMBNAIL = 128
_GALLERY_PER_CLASS, _GALLERY_IN_ALL = 7, 1000


@dataclass(frozen=True)
class Distribution:
    mean: float
    median: float
    spread: float  # The standard deviation.
    least: float
    most: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Distribution":
        array = np.fromiter(values, float)
        measures = (np.mean, np.median, np.std, np.min, np.max)
        return cls(*(round(float(measure(array)), 2) for measure in measures))


@dataclass(frozen=True)
class ClassStats:
    images: int
    share: float
    splits: dict[str, int]  # Photos in dataset/, without variants. Empty before a build.
    brightness: Distribution
    shorter_side: Distribution


@dataclass(frozen=True)
class Stats:
    images: int
    classes: dict[str, ClassStats]
    imbalance: float  # The largest class over the smallest.
    width: Distribution
    height: Distribution
    brightness: Distribution  # Of each image's mean grey, from 0 to 255.
    formats: dict[str, int]
    sources: dict[str, int]
    licences: dict[str, int]
    skipped: dict[str, str]  # Source to reason, for originals that can no longer be read.
    report: Path


def stats(project: ProjectPath = None) -> Stats:
    """Measure the originals that are not rejected, and write `stats.html` in the project."""
    with open_project(project, lock=False) as opened:
        entries = opened.catalog.entries()
        brightness, failed = _brightness(opened, {entry.image for entry in entries})
        skipped = {e.provenance.source: failed[e.image] for e in entries if e.image in failed}
        entries = [entry for entry in entries if entry.image in brightness]
        if not entries:
            raise RequestError("The project has no images. Run 'birds crawl' or 'birds import'.")
        by_class = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.label):
            by_class[entry.label].append(entry)
        classes = _class_stats(opened, by_class, brightness)
        sizes = [one.images for one in classes.values()]
        result = Stats(
            images=len(entries),
            classes=classes,
            imbalance=round(max(sizes) / min(sizes), 2),
            width=Distribution.of(entry.image.width for entry in entries),
            height=Distribution.of(entry.image.height for entry in entries),
            brightness=Distribution.of(brightness[entry.image] for entry in entries),
            formats=_tally(entry.image.extension for entry in entries),
            sources=_tally(_source(entry.provenance) for entry in entries),
            licences=_tally(entry.provenance.licence or UNKNOWN for entry in entries),
            skipped=skipped,
            report=opened.root / "stats.html",
        )
        _write_report(opened, result, by_class, brightness)
    return result


def _tally(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(values).most_common())


def _source(met: Provenance) -> str:
    """The crawler's source, or the name of what was imported or listed."""
    name = met.origin.replace("\\", "/").rpartition("/")[2]
    return name or site_of(met.source) or UNKNOWN


def _brightness(
    project: Project, images: set[Original]
) -> tuple[dict[Original, float], dict[Original, str]]:
    def measure(image: Original) -> float | str:
        try:
            return float(load_image(project.original_path(image), min_side=16, grey=True).mean())
        except BadImageError as error:
            return error.reason

    failed: dict[Original, str] = {}
    with open_cache(project.cache_folder / "stats.sqlite") as cache:
        stored = ((image, cache.get(_BRIGHTNESS, image.hash)) for image in images)
        known = {image: float(value) for image, value in stored if value}
        new = list(images - known.keys())
        results = zip(new, parallel_map(measure, new, "Measuring", chunk=32), strict=True)
        while batch := dict(islice(results, _BATCH)):
            failed |= {image: why for image, why in batch.items() if isinstance(why, str)}
            sound = {image: value for image, value in batch.items() if isinstance(value, float)}
            cache.put(_BRIGHTNESS, ((i.hash, repr(value).encode()) for i, value in sound.items()))
            known |= sound
    return known, failed


def _class_stats(
    project: Project, by_class: Mapping[str, Sequence[Entry]], brightness: Mapping[Original, float]
) -> dict[str, ClassStats]:
    built = (project.dataset_folder / DESCRIPTION_FILE).exists()
    files = read_dataset(project.dataset_folder).files if built else []
    # By image, since a class may have been renamed after the build.
    label_of = {entry.image.hash: label for label, held in by_class.items() for entry in held}
    photos = Counter((label_of.get(f.hash), f.split) for f in files if f.variant == ORIGINAL)
    splits = dict.fromkeys(file.split for file in files)
    total = sum(map(len, by_class.values()))
    return {
        label: ClassStats(
            images=len(held),
            share=len(held) / total,
            splits={split: photos[label, split] for split in splits},
            brightness=Distribution.of(brightness[entry.image] for entry in held),
            shorter_side=Distribution.of(min(e.image.width, e.image.height) for e in held),
        )
        for label, held in by_class.items()
    }


def _write_report(
    project: Project,
    result: Stats,
    by_class: Mapping[str, Sequence[Entry]],
    brightness: Mapping[Original, float],
) -> None:
    images = [entry.image for held in by_class.values() for entry in held]
    greys = {label: [brightness[entry.image] for entry in held] for label, held in by_class.items()}
    write_page(
        "stats.html",
        result.report,
        name=project.root.name,
        stats=result,
        class_plot=stats_plots.class_plot(greys),
        spread_plot=stats_plots.spread_plot(
            [min(image.width, image.height) for image in images],
            [image.width / image.height for image in images],
            [brightness[image] for image in images],
        ),
        gallery=_gallery(project, by_class),
    )


def _gallery(
    project: Project, by_class: Mapping[str, Sequence[Entry]]
) -> dict[str, list[tuple[str, str]]]:
    """For each class, the same random photos every time: each a thumbnail with its source."""
    each = max(1, min(_GALLERY_PER_CLASS, _GALLERY_IN_ALL // len(by_class)))
    chosen = []
    for held in islice(by_class.values(), _GALLERY_IN_ALL):
        photographs = {entry.photograph: entry for entry in held}
        ranked = sorted(photographs, key=lambda photograph: seeded_rank(photograph, 0))
        chosen += [photographs[photograph] for photograph in ranked[:each]]

    def thumbnail(entry: Entry) -> str:
        try:
            pixels = load_image(project.original_path(entry.image), min_side=_THUMBNAIL)
        except BadImageError:  # It has been damaged since it was measured.
            return ""
        return thumbnail_uri(pixels, _THUMBNAIL)

    gallery = defaultdict(list)
    for entry, picture in zip(chosen, parallel_map(thumbnail, chosen), strict=True):
        gallery[entry.label].append((picture, entry.provenance.source))
    return gallery
