"""The groups that a split never divides: copies, shots of one scene, and ties from the source."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from birds.core.cache import open_cache
from birds.core.project import Project
from birds.curate.arrivals import waiting_sketches
from birds.curate.copies.detector import Copies, find_copies
from birds.curate.copies.store import Pair, batches, keep_descriptions
from birds.curate.decisions import separated_pairs
from birds.datasets.crop_store import StoredCrop
from birds.split.components import components


@dataclass(frozen=True)
class Groups:
    of_image: dict[str, str]  # Content hash to the least hash in its group.
    copies: Copies


def find_groups(project: Project, extra: Mapping[str, Path] | None = None) -> Groups:
    """Today's groups of every image in the catalog, and of `extra` files by content hash."""
    originals = project.catalog.originals()
    paths = {**(extra or {}), **{key: project.original_path(originals[key]) for key in originals}}
    return _join(project, project_copies(project, paths, separated_pairs(project.catalog)))


def project_copies(
    project: Project, paths: Mapping[str, Path], apart: Collection[Pair] = ()
) -> Copies:
    """`find_copies` with the project's cache, and the sketches made as its originals arrived."""
    if waiting := list(waiting_sketches(project).glob("*/[!.]*")):
        with open_cache(project.copies_file) as cache:
            for batch in batches(waiting):
                keep_descriptions(cache, {path.name: path.read_bytes() for path in batch})
                for path in batch:
                    path.unlink()
    return find_copies(paths, project.copies_file, apart=apart)


def tie_matching_crops(project: Project, copies: Copies, crops: Mapping[str, StoredCrop]) -> Groups:
    """The groups, once images whose crops match are tied too.

    A crop can match where its original did not: the middle of a panorama, a tile of a collage.
    """
    paths = {crop.hash: crop.path for crop in crops.values()}
    scene = find_copies(paths, project.cache_folder / "crop-copies.sqlite").scene
    ties = _tie_to_first((image, scene.get(crop.hash, crop.hash)) for image, crop in crops.items())
    with project.catalog.db as db:
        db.execute("DELETE FROM crop_ties")
        db.executemany("INSERT INTO crop_ties VALUES (?, ?)", ties)
    return _join(project, copies)


def _join(project: Project, copies: Copies) -> Groups:
    db = project.catalog.db
    ties = [
        *copies.scene.items(),
        *_tie_to_first(db.execute("SELECT DISTINCT hash, tie FROM entries WHERE tie != ''")),
        *db.execute("SELECT first, second FROM crop_ties"),
    ]
    return Groups(components([*copies.scene, *copies.unreadable], ties), copies)


def _tie_to_first(keyed: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Ties that join all images with the same key."""
    first_with: dict[str, str] = {}
    for image, key in keyed:
        if first_with.setdefault(key, image) != image:
            yield first_with[key], image
