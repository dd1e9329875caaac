"""The part of curation that runs a model: features of each photograph, and what they suggest."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from birds.backbones.conversion import backbone_network
from birds.backbones.features import compute_features
from birds.backbones.registry import get_model
from birds.core.cache import open_cache
from birds.core.errors import some_of
from birds.core.project import Project
from birds.curate.flags import MODEL_ISSUES, replace_flags
from birds.curate.photographs import Photograph
from birds.curate.survey import Survey, note_labels_checked
from birds.curate.suspects import MIN_GROUPS, Floats, find_suspects, judged_classes
from birds.datasets.crop_store import store_crops
from birds.datasets.crops import Crop
from birds.datasets.manifest import DESCRIPTION_FILE, read_dataset

MODEL = "dinov2-small"  # The thresholds in `suspects` are set for its features.

log = logging.getLogger(__name__)


def judge_photographs(project: Project, found: Survey, weights: Path | None) -> bool:
    """Store new model flags. False if no class is large enough to judge.

    Raises `UnfinishedError` if the weights cannot be downloaded.
    """
    photos = [photo for photo in found.photographs if not photo.why_left_out]
    classes = set(judged_classes(*labels_and_groups(found, photos)))
    if few := sorted({photo.label for photo in photos} - classes):
        log.warning("Too small to check, with under %d photos: %s.", MIN_GROUPS, some_of(few))
    if not classes:
        return False
    photos, features = photograph_features(project, photos, weights)
    suspects = find_suspects(features, *labels_and_groups(found, photos))
    hashes = [photo.image.hash for photo in photos]
    # A decided photograph keeps the flags that it had, since reports must know what led to it.
    decided = {entry.image.hash for entry in found.entries if entry.verdict}
    flags = {hashes[row]: [flag] for row, flag in suspects.flags.items()}
    replace_flags(project.catalog, MODEL_ISSUES, flags, sparing=decided)
    with project.catalog.db as db:
        rows = [(hashes[row], value) for row, value in suspects.likeness.items()]
        db.executemany("INSERT OR REPLACE INTO likenesses VALUES (?, ?)", rows)
    note_labels_checked(project.catalog)
    return True


def labels_and_groups(found: Survey, photos: Sequence[Photograph]) -> tuple[list[str], list[str]]:
    return [p.label for p in photos], [found.groups.of_image[p.image.hash] for p in photos]


def photograph_features(
    project: Project, photos: Sequence[Photograph], weights: Path | None = None
) -> tuple[list[Photograph], Floats]:
    """Those that can be read, and a row for each. Training finds the same rows in the cache."""
    built = (project.dataset_folder / DESCRIPTION_FILE).exists()
    crop = Crop(mode=read_dataset(project.dataset_folder).crop.mode) if built else Crop()
    network = backbone_network(get_model(MODEL), crop.size, weights)
    crops, _ = store_crops(project, [photo.image for photo in photos], crop)
    sources = [(crop.key(one.hash), partial(crop.load, one.path)) for one in crops.values()]
    with open_cache(project.features_file) as cache:
        features = compute_features(network, sources, cache, "Features")
    return [photo for photo in photos if photo.image.hash in crops], features
