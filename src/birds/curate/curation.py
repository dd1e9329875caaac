"""`birds curate`: find copies, junk and doubtful labels, and leave the doubts to a person."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from birds.core.cache import open_cache
from birds.core.errors import RequestError, UnfinishedError, some_of
from birds.core.project import Project, ProjectPath, open_project
from birds.core.tables import write_table
from birds.curate.flags import ISSUES, MODEL_ISSUES, replace_flags
from birds.curate.photographs import LEFT_OUT, OPEN, Photograph, photographs
from birds.curate.survey import Survey, note_labels_checked, require_images, survey
from birds.datasets.crop_store import store_crops
from birds.datasets.crops import Crop
from birds.datasets.manifest import DESCRIPTION_FILE, read_dataset

MODEL = "dinov2-small"  # The thresholds in `suspects` are set for its features.

_COLUMNS = ("source", "issue", "score", "reason", "label", "suggestion", "state", "hash")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CurateOptions:
    flags: str | Path | None = None  # A CSV file to write the flags to.
    use_model: bool = True
    weights: str | Path | None = None


@dataclass(frozen=True)
class Curation:
    """But for `images` and `copies`, the counts are of photographs."""

    images: int
    photographs: int
    copies: int  # Files of which a better one is kept.
    left_out: dict[str, int]  # By issue: what is certain.
    flagged: dict[str, int]  # By issue: what is doubtful, and stays in until it is decided.
    decided: int
    model: str | None  # None if labels and subjects were not checked.
    flags_file: Path | None


def curate_project(project: ProjectPath = None, options: CurateOptions | None = None) -> Curation:
    """Flag what is doubtful. Decisions stand; without weights, earlier model flags do too."""
    options = options or CurateOptions()
    path = Path(options.flags).expanduser() if options.flags else None
    if path and path.is_dir():
        raise RequestError(f"--flags {path} is a folder. Name a file, such as flags.csv.")
    with open_project(project) as opened:
        require_images(opened.catalog)
        found = survey(opened)
        judged = options.use_model and _judge_with_model(opened, found, options.weights)
        photos = photographs(opened.catalog, (e for p in found.photographs for e in p.entries))
    if path:
        _write_flags(path, photos)
    images = sum(len(photo.entries) for photo in photos)
    return Curation(
        images=images,
        photographs=len(photos),
        copies=images - len(photos),
        left_out=count_issues(photos, LEFT_OUT),
        flagged=count_issues(photos, OPEN),
        decided=sum(bool(photo.verdict) for photo in photos),
        model=MODEL if judged else None,
        flags_file=path,
    )


def count_issues(photos: Sequence[Photograph], state: str) -> dict[str, int]:
    """The photographs in this state, each under its worst issue."""
    counts = Counter(photo.flags[0].issue for photo in photos if photo.state == state)
    return {issue: counts[issue] for issue in ISSUES if counts[issue]}


def _judge_with_model(project: Project, found: Survey, weights: str | Path | None) -> bool:
    from birds.backbones.features import backbone_network, compute_features
    from birds.backbones.registry import get_model
    from birds.curate.suspects import MIN_GROUPS, find_suspects, judged_classes

    photos = [photo for photo in found.photographs if not photo.why_left_out]
    group_of = found.groups.of_image
    labels, groups = [p.label for p in photos], [group_of[p.image.hash] for p in photos]
    classes = set(judged_classes(labels, groups))
    if few := sorted(set(labels) - classes):
        log.warning("With under %d photos, too small to check: %s.", MIN_GROUPS, some_of(few))
    if not classes:
        return False
    crop = _shared_crop(project)
    try:
        network = backbone_network(get_model(MODEL), crop.size, Path(weights) if weights else None)
        crops, _ = store_crops(project, [p.image for p in photos if p.label in classes], crop)
    except UnfinishedError as error:
        log.warning("%s", error)
        return False
    photos = [photo for photo in photos if photo.image.hash in crops]
    stored = [crops[photo.image.hash] for photo in photos]
    sources = [(crop.key(one.hash), partial(crop.load, one.path)) for one in stored]
    with open_cache(project.cache_folder / "features.sqlite") as cache:
        features = compute_features(network, sources, cache, "Features")
    labels, groups = [p.label for p in photos], [group_of[p.image.hash] for p in photos]
    suspects = find_suspects(features, labels, groups)
    # A decided photograph keeps the flags that it had, since reports must know what led to it.
    decided = {e.image.hash for photo in found.photographs if photo.verdict for e in photo.entries}
    flags = {photos[row].image.hash: [flag] for row, flag in suspects.items()}
    replace_flags(project.catalog, MODEL_ISSUES, flags, sparing=decided)
    note_labels_checked(project.catalog)
    return True


def _shared_crop(project: Project) -> Crop:
    """The crop that training is likeliest to use, so that it finds its features in the cache."""
    if (project.dataset_folder / DESCRIPTION_FILE).exists():
        return Crop(mode=read_dataset(project.dataset_folder).crop.mode)
    return Crop()


def _write_flags(path: Path, photos: Sequence[Photograph]) -> None:
    """A row for each flag on each file of a photograph, the worst first."""
    flagged = [
        (flag, photo, entry) for photo in photos for flag in photo.flags for entry in photo.entries
    ]
    flagged.sort(key=lambda row: (-row[0].score, row[1].image.hash, row[2].provenance.source))
    rows = (
        (
            *(entry.provenance.source, flag.issue, flag.score, flag.reason),
            *(entry.given_label, flag.suggestion, photo.state, entry.image.hash),
        )
        for flag, photo, entry in flagged
    )
    write_table(path, _COLUMNS, rows)
