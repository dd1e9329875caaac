"""Finding the files that show the same photograph, and those that show the same scene."""

import logging
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from birds.core.cache import open_cache
from birds.core.workers import Workers
from birds.curate.copies.candidates import candidate_pairs
from birds.curate.copies.evidence import COPY, Verdict
from birds.curate.copies.grouping import Grouping, Partition
from birds.curate.copies.history import Search, closest_search, remember
from birds.curate.copies.linking import are_copies, link
from birds.curate.copies.store import Grade, Pair, Store

_ROOMY_UP_TO = 500_000  # Pictures; see docs/cluster.md.

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Link:
    """The evidence that ties two pictures."""

    a: str
    b: str
    kind: str  # copy or scene
    edit: str  # Such as "mirrored, cropped".
    score: float  # The share of their detail that agrees.


@dataclass(frozen=True)
class Copies:
    """By content hash, for every readable picture. A group's id is the least hash in it."""

    group: dict[str, str]  # Copies only.
    scene: dict[str, str]  # Coarser: copies, and shots of one scene.
    links: list[Link]  # Just enough to hold each group and scene together.
    quality: dict[str, float]  # Of several copies, the one to keep has the greatest.
    unreadable: dict[str, str]  # With the reason.


def find_copies(
    paths: Mapping[str, Path],
    cache: Path | None = None,
    *,
    apart: Collection[tuple[str, str]] = (),
) -> Copies:
    """Group the pictures at `paths`, which is keyed by content hash.

    No pair in `apart` ends in one group of copies, though it may share a scene. With a `cache`
    file, only pictures that it has not met are read and searched for.
    """
    decided = frozenset((min(pair), max(pair)) for pair in apart if all(k in paths for k in pair))
    with open_cache(cache) as opened, Workers() as workers:
        store = Store(opened, workers, lasting=cache is not None)
        known = closest_search(opened, paths).still_true(paths.keys(), decided)
        grades, unreadable = store.add({key: paths[key] for key in paths.keys() - known.grades})
        grouping = Grouping(known.grades | grades, decided, partial(are_copies, store))
        for pair, verdict in known.links.items():
            grouping.accept(pair, verdict)
        if grades:
            search = _extend(known, grades, decided, store, grouping)
            if store.lasting:
                remember(opened, search)
    qualities = {key: grade.quality for key, grade in sorted((known.grades | grades).items())}
    scenes, links = grouping.scenes()
    return Copies(
        group=grouping.copies.names(qualities),
        scene=scenes.names(qualities),
        links=[_as_link(pair, links[pair]) for pair in sorted(links)],
        quality=qualities,
        unreadable=unreadable,
    )


def _extend(
    known: Search, new: dict[str, Grade], apart: Set[Pair], store: Store, grouping: Grouping
) -> Search:
    """Link the new pictures: first by the whole picture, which is cheap, then by keypoints."""
    grades = known.grades | new
    if len(grades) > _ROOMY_UP_TO:
        log.warning(f"Past {_ROOMY_UP_TO:,} pictures, more of the cropped copies may be missed.")
    _search(store, grouping, grades.keys(), new.keys(), keypoints=False)
    representatives = _representatives(grades, grouping.links)
    if asking := representatives - known.representatives:
        store.add_keypoints(sorted(asking), "Describing pictures")
        _search(store, grouping, representatives, asking, keypoints=True)
    return Search(grades, representatives, grouping.links, apart)


def _search(
    store: Store, grouping: Grouping, keys: Set[str], asking: Set[str], *, keypoints: bool
) -> None:
    groups = {key: grouping.copies.leader(key) for key in keys}
    pairs = candidate_pairs(store, groups, asking, keypoints=keypoints)
    link(store, grouping, pairs, keypoints=keypoints)


def _representatives(grades: Mapping[str, Grade], links: Mapping[Pair, Verdict]) -> set[str]:
    """The best picture of each set that shows the very same view."""
    views = Partition()
    for pair, verdict in links.items():
        if verdict.same_view:
            views.join(*pair)
    worst_first = sorted(grades, key=lambda key: (grades[key].quality, key))
    return set({views.leader(key): key for key in worst_first}.values())


def _as_link(pair: Pair, verdict: Verdict) -> Link:
    plain = "saved again" if verdict.kind == COPY else "same scene"
    return Link(*pair, verdict.kind, ", ".join(verdict.edits) or plain, verdict.score)
