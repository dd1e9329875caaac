"""The outcome of the last few searches, so that the next one starts where the closest ended."""

import json
from collections.abc import Collection, Set
from dataclasses import dataclass, field
from heapq import nsmallest

from birds.core.cache import Cache
from birds.curate.copies.evidence import Verdict
from birds.curate.copies.store import METHOD, Grade, Pair
from birds.split.components import components

_HISTORY = f"{METHOD}/history"
_SLOTS = 6
_SAMPLE = 256


@dataclass(frozen=True)
class Search:
    """A finished search: no picture in it needs to look for another in it again."""

    grades: dict[str, Grade] = field(default_factory=dict)
    representatives: Set[str] = frozenset()  # Those that were searched by keypoints too.
    links: dict[Pair, Verdict] = field(default_factory=dict)
    apart: Set[Pair] = frozenset()

    def still_true(self, keys: Set[str], apart: Set[Pair]) -> "Search":
        """Without the groups that have lost a member, or that a new decision touches."""
        touched = self.grades.keys() - keys
        touched.update(key for pair in apart ^ self.apart for key in pair if key in self.grades)
        if not touched:
            return self
        group = components(self.grades, self.links)
        broken = {group[key] for key in touched}
        grades = {key: grade for key, grade in self.grades.items() if group[key] not in broken}
        links = {pair: verdict for pair, verdict in self.links.items() if pair[0] in grades}
        return Search(grades, self.representatives & grades.keys(), links, apart)


def closest_search(cache: Cache, keys: Collection[str]) -> Search:
    """The stored search with most in common with these pictures, judged by a sample of each."""

    def likeness(entry: dict) -> float:
        shared = entry["size"] * sum(key in keys for key in entry["sample"]) / len(entry["sample"])
        return shared / (entry["size"] + len(keys) - shared)

    entry = max(_directory(cache), key=likeness, default=None)
    if entry is None or not likeness(entry):
        return Search()
    stored = json.loads(cache.get(_HISTORY, entry["slot"]) or b"")
    return Search(
        {key: Grade(*grade) for key, grade in stored["grades"].items()},
        frozenset(stored["representatives"]),
        {(a, b): Verdict(*verdict) for a, b, verdict in stored["links"]},
        frozenset(map(tuple, stored["apart"])),
    )


def remember(cache: Cache, search: Search) -> None:
    """Store it in place of the oldest."""
    directory = _directory(cache)
    slot = directory.pop()["slot"] if len(directory) == _SLOTS else str(len(directory))
    entry = {"slot": slot, "size": len(search.grades), "sample": nsmallest(_SAMPLE, search.grades)}
    stored = {
        "grades": search.grades,
        "representatives": list(search.representatives),
        "links": [(*pair, verdict) for pair, verdict in search.links.items()],
        "apart": list(search.apart),
    }
    rows = {"directory": [entry, *directory], slot: stored}
    cache.put(_HISTORY, ((name, json.dumps(value).encode()) for name, value in rows.items()))


def _directory(cache: Cache) -> list[dict]:
    """Newest first."""
    return json.loads(cache.get(_HISTORY, "directory") or b"[]")
