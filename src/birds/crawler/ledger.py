"""The crawl's own catalog tables. Callers group changes with `with catalog.db:`."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from birds.core.catalog import Catalog, Original, Provenance
from birds.crawler.candidates import Candidate, Page
from birds.crawler.licences import NOT_STATED
from birds.datasets.species_lists import Subject

LIST_SOURCE = "urls"

_INSERT = (
    "INSERT OR IGNORE INTO candidates"
    " (class_id, source, key, url, tie, page, author, licence, unwanted, taken)"
    " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10"
)
_NOT_FETCHED = "key NOT IN (SELECT key FROM downloads)"
_OF_CLASSES = "class_id IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Goal:
    class_id: int
    subject: Subject
    target: int


@dataclass(frozen=True, slots=True)
class Wanted:
    """A photo that has been chosen for download."""

    key: str
    url: str
    source: str


@dataclass(frozen=True, slots=True)
class Failure:
    url: str
    label: str
    source: str
    reason: str
    key: str


class Ledger:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._db = catalog.db

    def goals(self) -> list[Goal]:
        rows = self._db.execute("SELECT class_id, subject, target FROM subjects ORDER BY class_id")
        return [Goal(number, Subject(**json.loads(text)), target) for number, text, target in rows]

    def set_goal(self, goal: Goal) -> None:
        row = (goal.class_id, json.dumps(asdict(goal.subject)), goal.target)
        self._db.execute("INSERT OR REPLACE INTO subjects VALUES (?, ?, ?)", row)

    def open_searches(self, class_id: int, scopes: dict[str, str], *, afresh: bool) -> None:
        """Forget what was offered under other filters or by other sources, and not fetched.

        A search that has ended starts again if it found nothing, or with `afresh`.
        """
        query = "SELECT source, scope, cursor FROM searches WHERE class_id = ?"
        for source, scope, cursor in self._db.execute(query, (class_id,)).fetchall():
            where, search = "WHERE class_id = ? AND source = ?", (class_id, source)
            changed = scopes.get(source) != scope
            if changed:
                unused = f"DELETE FROM candidates {where} AND (NOT taken OR {_NOT_FETCHED})"
                self._db.execute(unused, search)
            empty = not self._db.execute(f"SELECT 1 FROM candidates {where}", search).fetchone()
            if changed or (cursor is None and (afresh or empty)):
                self._db.execute(f"DELETE FROM searches {where}", search)
        rows = [(class_id, source, scope) for source, scope in scopes.items()]
        self._db.executemany("INSERT OR IGNORE INTO searches VALUES (?, ?, ?, '{}')", rows)

    def cursor(self, class_id: int, source: str) -> Any:
        """Empty at the start of a search, and None at its end."""
        query = "SELECT cursor FROM searches WHERE class_id = ? AND source = ?"
        (text,) = self._db.execute(query, (class_id, source)).fetchone()
        return None if text is None else json.loads(text)

    def add_page(self, class_id: int, source: str, page: Page) -> None:
        for found in page.candidates:
            if not found.unwanted:  # One source may know the licence that another does not.
                self._db.execute(
                    "DELETE FROM candidates WHERE key = ? AND class_id = ? AND unwanted = ?",
                    (_storable(found.key), class_id, NOT_STATED),
                )
            self._db.execute(
                f"{_INSERT} WHERE NOT EXISTS"
                " (SELECT 1 FROM candidates WHERE key = ?3 AND class_id = ?1)",
                (class_id, source, *map(_storable, _columns(found)), False),
            )
        cursor = None if page.cursor is None else json.dumps(page.cursor)
        update = "UPDATE searches SET cursor = ? WHERE class_id = ? AND source = ?"
        self._db.execute(update, (cursor, class_id, source))

    def add_list(self, listed: Iterable[tuple[int, Candidate]]) -> None:
        """Take every row, in place of what is left of an earlier list."""
        self._db.execute(
            f"DELETE FROM candidates WHERE source = ? AND (NOT taken OR {_NOT_FETCHED})",
            (LIST_SOURCE,),
        )
        rows = ((number, LIST_SOURCE, *_columns(row), not row.unwanted) for number, row in listed)
        self._db.executemany(_INSERT.replace("IGNORE", "REPLACE"), rows)

    def waiting(self, class_id: int, source: str, after: int) -> list[int]:
        rows = self._db.execute(
            "SELECT id FROM candidates WHERE class_id = ? AND source = ? AND id > ?"
            " AND NOT taken AND unwanted = '' ORDER BY id",
            (class_id, source, after),
        )
        return [number for (number,) in rows]

    def taken_from(self, class_id: int, source: str) -> int:
        query = "SELECT count(*) FROM candidates WHERE class_id = ? AND source = ? AND taken"
        return int(self._db.execute(query, (class_id, source)).fetchone()[0])

    def fetched_for(self, class_id: int) -> int:
        query = (
            "SELECT count(DISTINCT key) FROM candidates JOIN downloads USING (key)"
            " WHERE class_id = ? AND taken AND hash IS NOT NULL"
        )
        return int(self._db.execute(query, (class_id,)).fetchone()[0])

    def take(self, numbers: list[int]) -> list[Wanted]:
        update = "UPDATE candidates SET taken = 1 WHERE id = ? RETURNING key, url, source"
        return [Wanted(*self._db.execute(update, (number,)).fetchone()) for number in numbers]

    def unfinished(self, class_id: int) -> list[Wanted]:
        """What a search took and an interrupted run did not fetch."""
        rows = self._db.execute(
            "SELECT key, url, source FROM candidates"
            f" WHERE class_id = ? AND source != ? AND taken AND {_NOT_FETCHED} ORDER BY id",
            (class_id, LIST_SOURCE),
        )
        return [Wanted(*row) for row in rows]

    def reuse(self, key: str) -> bool:
        """If this was fetched before, enter its image for whoever wants it now."""
        row = self._db.execute(
            "SELECT hash, extension, width, height FROM downloads LEFT JOIN images USING (hash)"
            " WHERE key = ?",
            (key,),
        ).fetchone()
        if row and row[0]:
            self._enter(key, Original(*row))
        return row is not None

    def record(self, key: str, image: Original | None, reason: str) -> None:
        if image:
            self._enter(key, image)
        row = (key, image and image.hash, reason)
        self._db.execute("INSERT OR REPLACE INTO downloads VALUES (?, ?, ?)", row)

    def _enter(self, key: str, image: Original) -> None:
        rows = self._db.execute(
            "SELECT class_id, url, source, tie, page, author, licence FROM candidates"
            " WHERE key = ? AND taken",
            (key,),
        )
        for class_id, url, source, *rest in rows.fetchall():
            met = Provenance(url, source, "", *rest)
            if not self._catalog.add(image, class_id, met) and source == LIST_SOURCE:
                self._db.execute(  # The list may have gained credits since it was last read.
                    "UPDATE entries SET page = ?, author = ?, licence = ?"
                    " WHERE hash = ? AND class_id = ? AND source = ? AND origin = ?",
                    (met.page, met.author, met.licence, image.hash, class_id, url, source),
                )

    def failures(self) -> list[Failure]:
        rows = self._db.execute(
            "SELECT DISTINCT url, name, source, reason, key FROM downloads"
            " JOIN candidates USING (key) JOIN classes ON classes.id = class_id"
            " WHERE hash IS NULL AND taken ORDER BY name, url"
        )
        return [Failure(*row) for row in rows]

    def passed_over(self, class_ids: list[int]) -> dict[str, int]:
        rows = self._db.execute(
            f"SELECT unwanted, count(*) FROM candidates WHERE {_OF_CLASSES} AND unwanted != ''"
            " GROUP BY 1 ORDER BY 2 DESC, 1",
            (json.dumps(class_ids),),
        )
        return dict(rows)

    def images_of(self, class_id: int) -> list[Original]:
        """Whatever the class holds, crawled or imported."""
        rows = self._db.execute(
            "SELECT hash, extension, width, height FROM images"
            " WHERE hash IN (SELECT hash FROM entries WHERE class_id = ?) ORDER BY hash",
            (class_id,),
        )
        return [Original(*row) for row in rows]

    def file_counts(self) -> dict[int, int]:
        query = "SELECT class_id, count(DISTINCT hash) FROM entries GROUP BY class_id"
        return dict(self._db.execute(query))

    def holds(self, image: Original) -> bool:
        query = "SELECT 1 FROM images WHERE hash = ?"
        return self._db.execute(query, (image.hash,)).fetchone() is not None

    def licences_held(self) -> dict[str, int]:
        query = "SELECT licence, count(DISTINCT hash) FROM entries GROUP BY licence"
        return dict(self._db.execute(query))


def _columns(found: Candidate) -> tuple[str, ...]:
    return found.key, found.url, found.tie, found.page, found.author, found.licence, found.unwanted


def _storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which SQLite refuses."""
    return text.encode(errors="replace").decode()
