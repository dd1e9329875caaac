"""Hourly and daily limits that a service publishes, counted across the project's runs."""

import sqlite3
import time
from dataclasses import dataclass

from birds.core.errors import UnfinishedError


@dataclass(frozen=True)
class Allowance:
    meter: str
    limits: tuple[tuple[int, int, str], ...]  # Each: the amount, the minutes, and both in words.

    def spend(self, db: sqlite3.Connection, amount: int) -> None:
        with db:
            db.execute(
                "INSERT INTO traffic VALUES (?, ?, ?)"
                " ON CONFLICT (meter, minute) DO UPDATE SET amount = amount + excluded.amount",
                (self.meter, int(time.time() // 60), amount),
            )

    def check(self, db: sqlite3.Connection) -> None:
        query = "SELECT total(amount) FROM traffic WHERE meter = ? AND minute >= ?"
        for amount, minutes, words in self.limits:
            (used,) = db.execute(query, (self.meter, time.time() // 60 - minutes)).fetchone()
            if used >= amount:
                raise UnfinishedError(
                    f"This project is at the limit for {self.meter}, {words}. What it has is "
                    "kept. Run the command again when that time has passed."
                )


# A little under the published 5 and 24 GB, since some downloads are always under way.
INATURALIST_PHOTOS = Allowance(
    "iNaturalist photos",
    ((4_800_000_000, 60, "5 GB an hour"), (23_500_000_000, 24 * 60, "24 GB a day")),
)
INATURALIST_REQUESTS = Allowance("iNaturalist requests", ((10_000, 24 * 60, "10,000 a day"),))
