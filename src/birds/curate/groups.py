"""The groups that a split never divides: copies, shots of one scene, and ties from the source."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from birds.core.project import Project
from birds.curate.copies.detector import Copies, find_copies
from birds.split.components import components


@dataclass(frozen=True)
class Groups:
    of_image: dict[str, str]  # Content hash to the least hash in its group.
    copies: Copies


def find_groups(project: Project, extra: Mapping[str, Path] | None = None) -> Groups:
    """Today's groups of every image in the catalog, and of `extra` files by content hash."""
    originals = project.catalog.originals()
    paths = {**(extra or {}), **{key: project.original_path(originals[key]) for key in originals}}
    copies = find_copies(paths, project.cache_folder / "copies.sqlite")
    ties = [*copies.scene.items(), *_source_ties(project), *_recorded_ties(project)]
    return Groups(components(paths, ties), copies)


def _source_ties(project: Project) -> Iterator[tuple[str, str]]:
    first_with: dict[str, str] = {}
    for image, tie in project.catalog.db.execute("SELECT hash, tie FROM entries WHERE tie != ''"):
        yield image, first_with.setdefault(tie, image)


def _recorded_ties(project: Project) -> Iterator[tuple[str, str]]:
    return project.catalog.db.execute("SELECT first, second FROM crop_ties")
