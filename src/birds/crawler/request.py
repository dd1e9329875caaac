"""What a crawl is asked to do, and what came of it."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError
from birds.datasets.species_lists import SpeciesList

DEFAULT_SOURCE = "google"
DEFAULT_PER_CLASS = 200
MAX_PER_CLASS = 100_000


@dataclass(frozen=True)
class CrawlRequest:
    """What is left out is as the project remembers it; "any" lifts a remembered filter."""

    species: SpeciesList | None = None
    urls: str | Path | None = None
    sources: Sequence[str] = ()
    per_class: int | None = None
    more: int | None = None
    since: str | datetime.date | None = None
    place: str | None = None
    licences: Sequence[str] = ()
    retry_failed: bool = False
    timeout: float = 60.0  # Seconds for one file.

    def __post_init__(self) -> None:
        for name in ("sources", "licences"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        for option, count in (("--per-class", self.per_class), ("--more", self.more)):
            if count is not None and not 1 <= count <= MAX_PER_CLASS:
                raise RequestError(f"{option} must be from 1 to {MAX_PER_CLASS:,}, not {count}.")
        if not 0 < self.timeout <= 3600:
            raise RequestError(f"--timeout must be above 0 and at most 3600, not {self.timeout}.")
        if self.per_class and self.more:
            raise RequestError("Give --per-class (a total) or --more (an addition), not both.")
        if self.retry_failed and self.more:
            raise RequestError("--retry-failed fetches nothing new. Run --more on its own.")
        searching = (self.species is not None, self.sources, self.more, self.since, self.place)
        if self.urls is not None and any(searching):
            raise RequestError(
                "A URL list is taken whole, so --urls does not go with --species, --source, "
                "--more, --since or --place. Run two crawls."
            )


@dataclass(frozen=True)
class Shortfall:
    """A class that got fewer photos than wanted, and what became of the other results."""

    wanted: int
    photos: int
    reasons: dict[str, int]


@dataclass(frozen=True)
class CrawlResult:
    downloaded: int  # In this run.
    failed: int  # In this run.
    reasons: dict[str, int]  # Of those failures.
    failed_earlier: int  # Not tried again in this run.
    passed_over: dict[str, int]  # Never requested, by reason.
    classes: dict[str, int]  # Distinct photos; for a URL list or a retry, distinct files.
    shortfalls: dict[str, Shortfall]
    failures_file: Path | None


def parse_day(given: str | datetime.date) -> str:
    """`--since` as YYYY-MM-DD. A year or a month means its first day."""
    text = str(given).strip()
    found = re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T].*)?)?)?", text)
    try:
        day = datetime.date(*map(int, found.groups("1"))) if found else None
    except ValueError:
        day = None
    if day is None:
        raise RequestError(f"--since must be a date such as 2024, 2024-05 or 2024-05-31: '{text}'.")
    if day > datetime.date.today():
        raise RequestError(f"--since {day} lies in the future. Give an earlier date.")
    return day.isoformat()
