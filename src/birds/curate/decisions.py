"""What a person decides about photographs. Each call is one step that can be undone.

These take no project lock: each is one short transaction, and the next build notices it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from birds.core.catalog import Catalog
from birds.core.errors import RequestError
from birds.core.project import ProjectPath, open_project
from birds.curate.classes import checked_name
from birds.datasets.species import known_aliases

_IN_LIST = "IN (SELECT value FROM json_each(?))"
_PHOTOGRAPH = "COALESCE(copy_group, hash)"


@dataclass(frozen=True)
class Change:
    photographs: list[str]  # Those that it touched, each named by its copy group.


def decide(project: ProjectPath, labels: Mapping[str, str | None]) -> Change:
    """Keep each image under the label given for it, or with None reject it. Its copies follow.

    An image is named by its source, as in the flags file and the manifest, or by its hash.
    """
    with _step(project) as catalog:
        images = _find_images(catalog, labels)
        photograph = _photograph_of(catalog, images.values())
        chosen: dict[str, tuple[str, str | None]] = {}
        for name, label in labels.items():
            if chosen.setdefault(photograph[images[name]], (images[name], label))[1] != label:
                raise RequestError(
                    "Copies of one photograph cannot have different labels. Choose one label, "
                    "or first mark them as not the same photo."
                )
        action = _new_action(catalog)
        catalog.db.executemany(
            "INSERT INTO decisions (action, hash, class_id) VALUES (?, ?, ?)",
            [(action, image, _class_for(catalog, image, to)) for image, to in chosen.values()],
        )
    return Change(sorted(chosen))


def separate(project: ProjectPath, images: Iterable[str]) -> Change:
    """Mark these images as not the same photograph as the rest of their copies."""
    with _step(project) as catalog:
        leaving = set(_find_images(catalog, images).values())
        members = _members(catalog, _photograph_of(catalog, leaving).values())
        action, touched = _new_action(catalog), []
        for group in members.values():
            sides = group & leaving, group - leaving
            if not all(sides):
                raise RequestError(
                    "Choose the files that differ, and leave at least one other file of their "
                    "group. Identical files are always the same photo."
                )
            pairs = [(action, first, second) for first in sides[0] for second in sides[1]]
            catalog.db.executemany("INSERT INTO separations VALUES (?, ?, ?)", pairs)
            touched += [_regroup(catalog, side) for side in sides]
    return Change(sorted(touched))


def undo(project: ProjectPath) -> Change:
    """Take back the last step, whenever it was made. With none left, nothing changes."""
    with _step(project) as catalog:
        db = catalog.db
        (action,) = db.execute("SELECT MAX(id) FROM actions").fetchone()
        decided = db.execute("SELECT hash FROM decisions WHERE action = ?", (action,)).fetchall()
        pairs = db.execute(
            "SELECT MIN(first), second FROM separations WHERE action = ? GROUP BY second", (action,)
        ).fetchall()
        for pair in dict(pairs).items():
            groups = _members(catalog, _photograph_of(catalog, pair).values())
            _regroup(catalog, set().union(*groups.values()))
        db.execute("DELETE FROM actions WHERE id = ?", (action,))
        touched = _photograph_of(catalog, [row[0] for row in decided + pairs])
    return Change(sorted(set(touched.values())))


def separated_pairs(catalog: Catalog) -> list[tuple[str, str]]:
    query = "SELECT DISTINCT first, second FROM separations ORDER BY 1, 2"
    return catalog.db.execute(query).fetchall()


@contextmanager
def _step(project: ProjectPath) -> Iterator[Catalog]:
    with open_project(project, lock=False) as opened, opened.catalog.db as db:
        db.execute("BEGIN IMMEDIATE")
        yield opened.catalog


def _new_action(catalog: Catalog) -> int | None:
    return catalog.db.execute("INSERT INTO actions DEFAULT VALUES").lastrowid


def _find_images(catalog: Catalog, names: Iterable[str]) -> dict[str, str]:
    wanted = list(names)
    if not wanted:
        raise RequestError("Name at least one image.")
    matches = defaultdict(set)
    for column in ("hash", "source"):
        query = f"SELECT {column}, hash FROM entries WHERE {column} {_IN_LIST}"
        for name, image in catalog.db.execute(query, (json.dumps(wanted),)):
            matches[name].add(image)
    for name in wanted:
        if not matches[name]:
            raise RequestError(f"The project has no image whose source or hash is '{name}'.")
        if len(matches[name]) > 1:
            hashes = ", ".join(sorted(matches[name]))
            raise RequestError(f"Several images came from '{name}'. Name one of {hashes}.")
    return {name: min(matches[name]) for name in wanted}


def _photograph_of(catalog: Catalog, images: Iterable[str]) -> dict[str, str]:
    query = f"SELECT hash, {_PHOTOGRAPH} FROM images WHERE hash {_IN_LIST}"
    return dict(catalog.db.execute(query, (json.dumps(list(images)),)))


def _members(catalog: Catalog, photographs: Iterable[str]) -> dict[str, set[str]]:
    query = f"SELECT {_PHOTOGRAPH}, hash FROM images WHERE {_PHOTOGRAPH} {_IN_LIST}"
    members = defaultdict(set)
    for photograph, image in catalog.db.execute(query, (json.dumps(list(photographs)),)):
        members[photograph].add(image)
    return members


def _regroup(catalog: Catalog, images: set[str]) -> str:
    """Make these one photograph, until the next search for copies has its say."""
    update = f"UPDATE images SET copy_group = ? WHERE hash {_IN_LIST}"
    catalog.db.execute(update, (min(images), json.dumps(list(images))))
    return min(images)


def _class_for(catalog: Catalog, image: str, label: str | None) -> int | None:
    if label is None:
        return None
    # In a merged class the image stays with its own part, in case the merge is undone.
    own = catalog.db.execute(
        "SELECT class_id FROM entries JOIN classes ON classes.id = class_id"
        " WHERE hash = ? AND name = ?",
        (image, label),
    ).fetchone()
    number = own[0] if own else catalog.find_class(label)
    if number is None:
        return catalog.class_id(checked_name(label), known_aliases(label))
    if number in catalog.dropped_classes():
        raise RequestError(f"The class '{label}' is dropped. See 'birds classes restore'.")
    return int(number)
