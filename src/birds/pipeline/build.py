"""`build-dataset`: find groups, split them, and only then make variants."""

import logging
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from birds.core.catalog import Catalog, Entry
from birds.core.errors import RequestError, some_of
from birds.core.files import digest
from birds.core.project import Project, ProjectPath, open_project
from birds.curate.decisions import separated_pairs
from birds.curate.groups import Groups, tie_matching_crops
from birds.curate.hindsight import record_hindsight
from birds.curate.survey import Backlog, Survey, backlog, require_images, survey
from birds.datasets.crop_store import StoredCrop, store_crops
from birds.datasets.crops import Crop
from birds.datasets.freshness import note_built
from birds.datasets.manifest import ORIGINAL, Dataset, read_dataset
from birds.datasets.variants import DEFAULT_PRESET, variant_names
from birds.datasets.writer import list_files, write_dataset
from birds.pipeline.plan import (
    Plan,
    Selection,
    SplitRequest,
    plan_splits,
    select_as_is,
    select_curated,
)
from birds.split.leaks import count_leaks
from birds.split.rules import SPLITS
from birds.split.splitter import DEFAULT_SHARES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildOptions:
    size: int = 224
    crop: str = "center"
    variants: str = DEFAULT_PRESET
    shares: tuple[float, ...] | None = None  # Train, val, test. By default, as last time.
    seed: int | None = None  # By default, as last time.
    resplit: bool = False
    as_is: bool = False

    def __post_init__(self) -> None:
        Crop(self.size, self.crop)
        variant_names(self.variants)
        if self.resplit and self.as_is:
            raise RequestError("--resplit starts afresh and --as-is keeps the split. Choose one.")
        if self.shares is not None and not (
            len(self.shares) == len(SPLITS)
            and min(self.shares) > 0
            and any(math.isclose(sum(self.shares), whole, rel_tol=0.011) for whole in (1, 100))
        ):
            raise RequestError(
                "--split needs three shares above 0 that add up to 100, such as 70/15/15."
            )


@dataclass(frozen=True)
class BuildResult:
    dataset: Path
    version: str
    classes: list[str]
    splits: dict[str, int]  # Files, variants included.
    photos: dict[str, int]
    leaked: dict[str, int]
    left_out: dict[str, int]  # Reason to the number of images.
    too_small: list[str]
    review: Backlog


def build_dataset(project: ProjectPath, options: BuildOptions | None = None) -> BuildResult:
    """Split the catalog by the rules in docs/datasets.md, and write `dataset/`."""
    options = options or BuildOptions()
    with open_project(project) as opened:
        catalog = opened.catalog
        require_images(catalog)
        # Someone may be reviewing meanwhile, so the fingerprint is of what this build has read.
        entries, apart = catalog.all_entries(), separated_pairs(catalog)
        request = _split_request(catalog, options)
        last = catalog.setting("last_build", {})
        inputs = _inputs(catalog, (entries, apart), options, request)
        dataset = _unchanged_dataset(opened, last, inputs)
        if dataset is None:
            found = survey(opened)
            entries = found.entries
            dataset, plan = _build(opened, found, options, request)
            last = {
                "inputs": _inputs(catalog, (entries, apart), options, request),
                "version": dataset.version,
                "left_out": plan.left_out,
                "too_small": plan.too_small,
            }
            with catalog.db:
                catalog.remember("last_build", last)
        note_built(catalog, entries)
        return _result(dataset, last["left_out"], last["too_small"], backlog(catalog, entries))


def _split_request(catalog: Catalog, options: BuildOptions) -> SplitRequest:
    shares, seed = catalog.setting("split", (DEFAULT_SHARES, 0))
    asked = shares
    if options.shares:
        parts = (round(share / sum(options.shares), 6) for share in options.shares)
        asked = dict(zip(SPLITS, parts, strict=True))
    asked_seed = seed if options.seed is None else options.seed
    if (asked, asked_seed) != (shares, seed) and not options.resplit and catalog.assignments():
        log.warning("Photos keep the split that they have. Add --resplit to share them out anew.")
    return SplitRequest(asked, asked_seed, options.resplit, options.as_is)


def _inputs(catalog: Catalog, content: object, options: BuildOptions, request: SplitRequest) -> str:
    """Changes whenever building again could give another dataset."""
    settings = (options.size, options.crop, options.variants, asdict(request))
    return digest([version("birds"), settings, repr(content), catalog.assignments()])


def _unchanged_dataset(project: Project, last: Mapping[str, object], inputs: str) -> Dataset | None:
    if last.get("inputs") != inputs:
        return None
    try:
        dataset = read_dataset(project.dataset_folder)
    except RequestError:
        return None
    present = {path.relative_to(dataset.folder).as_posix() for path in dataset.folder.glob("*/*/*")}
    whole = present == {file.path for file in dataset.files}
    return dataset if whole and dataset.version == last["version"] else None


def _build(
    project: Project, found: Survey, options: BuildOptions, request: SplitRequest
) -> tuple[Dataset, Plan]:
    crop = Crop(options.size, options.crop)
    groups, selection = found.groups, _select(project.catalog, found, options.as_is)
    images = list(dict.fromkeys(entry.image for entry in selection.kept))
    crops, failed = store_crops(project, images, crop)
    if not options.as_is:
        groups = tie_matching_crops(project, groups.copies, crops)
    lasting = project.catalog.assignments()
    plan = plan_splits(selection.without(failed), groups.of_image, lasting, request)
    if not plan.placed:
        raise RequestError(_why_empty(plan, found.entries, request))
    _record(project.catalog, groups, plan, request)
    dataset = _describe(project.dataset_folder, plan, crops, options, request.seed)
    write_dataset(dataset, crops, request.seed)
    tests = {} if options.as_is else project.catalog.assignments()
    with project.catalog.db:
        record_hindsight(project.catalog, found.photographs, tests)
    return dataset, plan


def _select(catalog: Catalog, found: Survey, as_is: bool) -> Selection:
    if not as_is:
        return select_curated(found)
    if any(photo.verdict for photo in found.photographs):
        log.warning("--as-is keeps every file as it came, so decisions from review do not apply.")
    names = catalog.class_names()
    return select_as_is(found, {names[number] for number in catalog.dropped_classes()})


def _why_empty(plan: Plan, entries: list[Entry], request: SplitRequest) -> str:
    imported = not request.resplit and any(entry.provenance.given_split for entry in entries)
    reasons = "; ".join(f"{count} left out: {why}" for why, count in plan.left_out.items())
    if not plan.too_small:
        return f"No photo is left ({reasons}). See 'birds review' and 'birds classes'."
    return (
        f"No class has different photos for training, validation and test: "
        f"{some_of(plan.too_small)} ({reasons}). Add more photos"
        + (", or ignore the imported split with --resplit." if imported else ".")
    )


def _record(catalog: Catalog, groups: Groups, plan: Plan, request: SplitRequest) -> None:
    """Store the groups and, unless the split is only borrowed, make the assignments last."""
    with catalog.db:
        catalog.db.executemany(
            "UPDATE images SET split_group = ?2 WHERE hash = ?1", groups.of_image.items()
        )
        if request.as_is:
            return
        if request.resplit:
            catalog.db.execute("UPDATE images SET split = NULL")
        split_of = plan.split_of
        catalog.db.executemany(
            "UPDATE images SET split = ? WHERE hash = ?",
            [(split_of[group], key) for key, group in groups.of_image.items() if group in split_of],
        )
        catalog.remember("split", (request.shares, request.seed))


def _describe(
    folder: Path, plan: Plan, crops: Mapping[str, StoredCrop], options: BuildOptions, seed: int
) -> Dataset:
    files = list_files(plan.placed, () if options.as_is else variant_names(options.variants))
    content = [(file.path, file.label, file.group, crops[file.hash].hash) for file in files]
    classes = sorted({file.label for file in files})
    crop = Crop(options.size, options.crop)
    fingerprint = digest([content, asdict(crop), options.as_is, seed])[:16]
    return Dataset(folder, fingerprint, crop, classes, options.as_is, files)


def _result(
    dataset: Dataset, left_out: dict[str, int], too_small: list[str], review: Backlog
) -> BuildResult:
    splits = [file.split for file in dataset.files]
    return BuildResult(
        dataset.folder,
        dataset.version,
        dataset.classes,
        splits=dict(Counter(splits)),
        photos=dict(Counter(file.split for file in dataset.files if file.variant == ORIGINAL)),
        leaked=count_leaks(splits, [file.group for file in dataset.files]),
        left_out=left_out,
        too_small=too_small,
        review=review,
    )
