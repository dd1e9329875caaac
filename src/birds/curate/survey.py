"""The part of curation that needs no model, and so comes before every build and review."""

from collections.abc import Iterable
from dataclasses import dataclass

from birds.core.cache import open_cache
from birds.core.catalog import Catalog, Entry
from birds.core.errors import RequestError
from birds.core.files import digest
from birds.core.project import Project
from birds.curate.decisions import separated_pairs
from birds.curate.flags import PIXEL_ISSUES, replace_flags
from birds.curate.groups import Groups, find_groups
from birds.curate.photographs import Photograph, photographs
from birds.curate.quality import judge_pictures

_SURVEYED, _JUDGED = "curate.surveyed", "curate.judged"


@dataclass(frozen=True)
class Survey:
    groups: Groups
    entries: list[Entry]  # All, with the decisions that held when the copies had been found.
    photographs: list[Photograph]  # Those that can be read.


@dataclass(frozen=True)
class Backlog:
    """What curation has yet to do."""

    undecided: int  # Photographs that await a person's decision.
    labels_checked: bool  # Whether a model has judged all that the project holds now.


def survey(project: Project) -> Survey:
    """Find and record the copies, so that decisions reach new ones, and check each best copy."""
    catalog, stamp = project.catalog, _stamp(project.catalog)
    groups = find_groups(project)
    copies = groups.copies
    with catalog.db as db:
        db.executemany(
            "UPDATE images SET copy_group = ?2 WHERE hash = ?1 AND copy_group IS NOT ?2",
            copies.group.items(),
        )
        db.executemany("INSERT OR REPLACE INTO qualities VALUES (?, ?)", copies.quality.items())
    entries = catalog.all_entries()
    readable = [entry for entry in entries if entry.image.hash not in copies.unreadable]
    best = [photograph.image for photograph in photographs(catalog, readable)]
    with open_cache(project.copies_file) as cache:
        replace_flags(catalog, PIXEL_ISSUES, judge_pictures(best, cache))
    with catalog.db:
        catalog.remember(_SURVEYED, stamp)
    return Survey(groups, entries, photographs(catalog, readable))


def is_surveyed(catalog: Catalog) -> bool:
    return bool(catalog.setting(_SURVEYED) == _stamp(catalog))


def backlog(catalog: Catalog, entries: Iterable[Entry]) -> Backlog:
    undecided = sum(photo.awaits_decision for photo in photographs(catalog, entries))
    return Backlog(undecided, labels_checked(catalog))


def labels_checked(catalog: Catalog) -> bool:
    return bool(catalog.setting(_JUDGED) == _entry_count(catalog))


def note_labels_checked(catalog: Catalog) -> None:
    with catalog.db:
        catalog.remember(_JUDGED, _entry_count(catalog))


def require_images(catalog: Catalog) -> None:
    if not _entry_count(catalog):
        raise RequestError("The project has no images. Run 'birds crawl' or 'birds import'.")


def _stamp(catalog: Catalog) -> str:
    dropped = sorted(catalog.dropped_classes())
    return digest([_entry_count(catalog), separated_pairs(catalog), dropped])


def _entry_count(catalog: Catalog) -> int:
    return int(catalog.db.execute("SELECT COUNT(*) FROM entries").fetchone()[0])
