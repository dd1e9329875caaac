"""The project's SQLite catalog: which images it holds, where each came from, and its class."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from importlib import resources
from operator import attrgetter
from pathlib import Path
from typing import Any

from birds.core.errors import RequestError
from birds.core.names import name_key

SCHEMA_VERSION = 1

KEPT, REJECTED, DROPPED = "kept", "rejected", "dropped"


@dataclass(frozen=True, slots=True)
class Original:
    """A distinct file that the project stores."""

    hash: str
    extension: str
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where an image was met. What is unknown is empty."""

    source: str  # The URL, or the path inside what was imported.
    origin: str  # The crawler's source, or what was imported.
    given_split: str = ""
    tie: str = ""  # Images with the same tie are one group: an observation, a `group` cell.
    page: str = ""
    author: str = ""
    licence: str = ""


_PROVENANCE_FIELDS = attrgetter(*(field.name for field in fields(Provenance)))


@dataclass(frozen=True, slots=True)
class Entry:
    """An image with its class, as met in one place."""

    image: Original
    label: str
    provenance: Provenance
    given_label: str = ""  # The label before any person's decision.
    verdict: str = ""  # KEPT or REJECTED by a person, or DROPPED with its class.
    photograph: str = ""  # The same for all its copies that curation has found.

    @property
    def wanted(self) -> bool:
        return self.verdict not in (REJECTED, DROPPED)


class Catalog:
    """Changes last once they are committed: make them inside `with catalog.db:`."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, timeout=60)
        try:
            self._prepare(path)
        except BaseException:
            self.db.close()
            raise

    def _prepare(self, path: Path) -> None:
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise RequestError(f"{path.parent} was made by a newer birds. Upgrade to open it.")
        self.db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;")
        if version == 0:
            parts = sorted((resources.files("birds.core") / "schema").iterdir(), key=str)
            tables = "\n".join(part.read_text(encoding="utf-8") for part in parts)
            self.db.executescript(
                "PRAGMA journal_mode = WAL;"
                f"BEGIN; {tables} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"
            )

    def class_id(self, name: str, aliases: Iterable[str] = ()) -> int:
        """The class that answers to any of these names, made if new. It learns the others."""
        keys = [name_key(alias) for alias in (name, *aliases) if alias]
        known = (self.find_class(key) for key in keys)
        found = next((number for number in known if number is not None), None)
        if found is None:
            insert = "INSERT INTO classes (name) VALUES (?) RETURNING id"
            (found,) = self.db.execute(insert, (name,)).fetchone()
        rows = [(key, found) for key in keys]
        self.db.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", rows)
        return int(found)

    def find_class(self, name: str) -> int | None:
        query = "SELECT class_id FROM aliases WHERE key = ?"
        row = self.db.execute(query, (name_key(name),)).fetchone()
        return row[0] if row else None

    def class_names(self) -> dict[int, str]:
        return dict(self.db.execute("SELECT id, name FROM classes"))

    def dropped_classes(self) -> set[int]:
        return {number for (number,) in self.db.execute("SELECT class_id FROM dropped_classes")}

    def add(self, image: Original, class_id: int, provenance: Provenance) -> bool:
        """Record that `image` was met. False if exactly this was known already."""
        self.db.execute(
            "INSERT OR IGNORE INTO images (hash, extension, width, height) VALUES (?, ?, ?, ?)",
            (image.hash, image.extension, image.width, image.height),
        )
        added = self.db.execute(
            "INSERT OR IGNORE INTO entries"
            " (hash, class_id, source, origin, given_split, tie, page, author, licence)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (image.hash, class_id, *_PROVENANCE_FIELDS(provenance)),
        )
        return added.rowcount == 1

    def record_skipped(self, origin: str, reasons: Mapping[str, str]) -> None:
        """Replace what is known of the files at `origin` that could not be used."""
        self.db.execute("DELETE FROM skipped WHERE origin = ?", (origin,))
        rows = [(origin, source, reason) for source, reason in reasons.items()]
        self.db.executemany("INSERT INTO skipped VALUES (?, ?, ?)", rows)

    def assignments(self) -> dict[str, str]:
        """The lasting split of each image that has one."""
        return dict(self.db.execute("SELECT hash, split FROM images WHERE split IS NOT NULL"))

    def originals(self) -> dict[str, Original]:
        rows = self.db.execute("SELECT hash, extension, width, height FROM images")
        return {row[0]: Original(*row) for row in rows}

    def entries(self) -> list[Entry]:
        """The entries that are not rejected or dropped, under the labels decided for them."""
        return [entry for entry in self.all_entries() if entry.wanted]

    def all_entries(self, photographs: Iterable[str] | None = None) -> list[Entry]:
        """Every entry, or those of some photographs, in an order independent of their arrival."""
        rows = self.db.execute(
            "SELECT hash, extension, width, height, class_id, COALESCE(copy_group, hash) AS photo,"
            " source, origin, given_split, tie, page, author, licence"
            " FROM entries JOIN images USING (hash) JOIN classes ON classes.id = class_id"
            " WHERE ?1 IS NULL OR photo IN (SELECT value FROM json_each(?1))"
            " ORDER BY name, source, hash, given_split, tie",
            (None if photographs is None else json.dumps(list(photographs)),),
        ).fetchall()
        decided, names, dropped = self._decisions(), self.class_names(), self.dropped_classes()
        entries = []
        for row in rows:
            given, photograph = row[4:6]
            label = decided.get(photograph) or given
            verdict = DROPPED if label in dropped else ""
            if not verdict and photograph in decided:
                verdict = KEPT if decided[photograph] else REJECTED
            image, met = Original(*row[:4]), Provenance(*row[6:])
            entries.append(Entry(image, names[label], met, names[given], verdict, photograph))
        return entries

    def _decisions(self) -> dict[str, int | None]:
        """The class that each decided photograph was last given, or None if it was rejected."""
        query = (
            "SELECT COALESCE(copy_group, hash), class_id"
            " FROM decisions JOIN images USING (hash) ORDER BY id"
        )
        return dict(self.db.execute(query))

    def setting(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def remember(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))
