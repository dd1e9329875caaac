"""Results that are costly to compute, kept by method and content hash."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from birds.core.errors import RequestError

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (
    method TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (method, key)
);
"""


class Cache:
    """A method's name holds everything that its results depend on, its version included."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def keys(self, method: str) -> set[str]:
        rows = self._db.execute("SELECT key FROM results WHERE method = ?", (method,))
        return {key for (key,) in rows}

    def get(self, method: str, key: str) -> bytes | None:
        query = "SELECT value FROM results WHERE method = ? AND key = ?"
        row = self._db.execute(query, (method, key)).fetchone()
        return row[0] if row else None

    def put(self, method: str, results: Iterable[tuple[str, bytes | memoryview]]) -> None:
        """Store and commit. Call it batch by batch, so that a kill loses little."""
        rows = [(method, key, value) for key, value in results]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(path: Path | None) -> Iterator[Cache]:
    """Open the cache file at `path`; with None, one that lasts only as long as the block."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path or "", timeout=60)) as connection:
        try:
            connection.executescript(_SCHEMA)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise RequestError(f"{path} is not a usable cache. Move or delete it.") from error
        yield Cache(connection)
