"""Renaming, merging and dropping classes. A class answers to every name that it has had.

Merged classes share one name and keep their own rows, so each keeps its search, and a merge can
be undone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from birds.core.catalog import REJECTED, Catalog
from birds.core.errors import RequestError, unknown_name
from birds.core.names import name_key
from birds.core.project import ProjectPath, open_project
from birds.datasets.species import known_aliases

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Classes:
    classes: dict[str, int]  # Name to the number of images.
    dropped: dict[str, int]
    aliases: dict[str, list[str]]  # The other names that each class answers to.


def list_classes(project: ProjectPath = None) -> Classes:
    with open_project(project, lock=False) as opened:
        return _describe(opened.catalog)


def rename_class(project: ProjectPath, old: str, new: str) -> Classes:
    with _editing(project) as catalog:
        _give_name(catalog, _parts(catalog, [old]), new)
        return _describe(catalog)


def merge_classes(project: ProjectPath, names: Sequence[str], into: str) -> Classes:
    """Make these classes part of `into`, which may be a class already or a new name."""
    with _editing(project) as catalog:
        target = _find(catalog, into)
        parts = _parts(catalog, names if target is None else [*names, into])
        known = catalog.class_names()
        if len({known[number] for number in parts}) < 2:
            raise RequestError("A merge needs two different classes. To rename one, use 'rename'.")
        if dropped := parts & catalog.dropped_classes():
            raise RequestError(f"'{known[min(dropped)]}' is dropped. Restore it first.")
        _give_name(catalog, parts, into if target is None else known[target])
        return _describe(catalog)


def drop_classes(project: ProjectPath, names: Sequence[str]) -> Classes:
    """Leave these classes out of datasets and crawls. Their images stay in the catalog."""
    with _editing(project) as catalog:
        rows = [(number,) for number in _parts(catalog, names)]
        catalog.db.executemany("INSERT OR IGNORE INTO dropped_classes VALUES (?)", rows)
        return _describe(catalog)


def restore_classes(project: ProjectPath, names: Sequence[str]) -> Classes:
    """Bring back dropped classes. Given its old name, take a class out of a merge."""
    with _editing(project) as catalog:
        for name in names:
            number, parts = _required(catalog, name), _parts(catalog, [name])
            shared = catalog.class_names()[number]
            if number in catalog.dropped_classes():
                rows = [(part,) for part in parts]
                catalog.db.executemany("DELETE FROM dropped_classes WHERE class_id = ?", rows)
            elif len(parts) > 1 and name_key(name) != name_key(shared):
                if catalog.find_class(shared) == number:
                    _point_alias(catalog, shared, min(parts - {number}))
                _give_name(catalog, {number}, name)
            else:
                raise RequestError(f"'{name}' is neither dropped nor merged into another class.")
        return _describe(catalog)


def checked_name(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise RequestError(f"A class needs a name of 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


@contextmanager
def _editing(project: ProjectPath) -> Iterator[Catalog]:
    with open_project(project) as opened, opened.catalog.db:
        yield opened.catalog


def _find(catalog: Catalog, name: str) -> int | None:
    found = map(catalog.find_class, (checked_name(name), *known_aliases(name)))
    return next((number for number in found if number is not None), None)


def _required(catalog: Catalog, name: str) -> int:
    number = _find(catalog, name)
    if number is None:
        raise unknown_name("class", name, sorted(set(catalog.class_names().values())))
    return number


def _parts(catalog: Catalog, names: Iterable[str]) -> set[int]:
    """The rows of these classes: several for one that was merged."""
    known = catalog.class_names()
    wanted = {known[_required(catalog, name)] for name in names}
    return {number for number, name in known.items() if name in wanted}


def _give_name(catalog: Catalog, parts: set[int], name: str) -> None:
    holder, name = _find(catalog, name), checked_name(name)
    if holder is not None and holder not in parts:
        raise RequestError(
            f"The class '{catalog.class_names()[holder]}' answers to '{name}', and earlier runs "
            "rely on that. Choose another name, or join the two with 'birds classes merge'."
        )
    if catalog.find_class(name) is None:
        _point_alias(catalog, name, min(parts))
    catalog.db.executemany("UPDATE classes SET name = ? WHERE id = ?", [(name, n) for n in parts])


def _point_alias(catalog: Catalog, name: str, number: int) -> None:
    catalog.db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (name_key(name), number))


def _describe(catalog: Catalog) -> Classes:
    images = Counter(entry.label for entry in catalog.all_entries() if entry.verdict != REJECTED)
    names = catalog.class_names()
    dropped = {names[number] for number in catalog.dropped_classes()}
    aliases: dict[str, list[str]] = {name: [] for name in sorted(set(names.values()))}
    for key, number in catalog.db.execute("SELECT key, class_id FROM aliases ORDER BY key"):
        if key != name_key(names[number]):
            aliases[names[number]].append(key)
    return Classes(
        {name: images[name] for name in aliases if name not in dropped},
        {name: images[name] for name in sorted(dropped)},
        aliases,
    )
