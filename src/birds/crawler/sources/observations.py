"""What iNaturalist and GBIF share: exact taxa, and a sample spread over time and people."""

import datetime
import difflib
import logging
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from birds.core.errors import RequestError, some_of
from birds.core.names import name_key
from birds.crawler.candidates import Candidate, Page, outing
from birds.crawler.sources.base import Source
from birds.datasets.species_lists import Subject

PHOTOS_PER_OBSERVATION = 3
FIRST_PAGE = 50
PERIODS = 8
# Longer than a year, so that each period starts in another season.
_PERIOD = datetime.timedelta(days=410)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observation:
    observer: str
    day: str  # YYYY-MM-DD, or as much of it as is known
    address: str
    photos: Sequence[Candidate]
    unwanted: str = ""


@dataclass(frozen=True)
class Period:
    """Days from `first` to `last`, either of which may be open, read as far as `position`."""

    first: str
    last: str
    position: int = 0


@dataclass(frozen=True)
class Batch:
    observations: list[Observation]
    total: int
    next_position: int | None


class ObservationSource(Source):
    """Both services list records in an order that puts a few days and people first. So where a
    taxon has many, each page takes some from each of several periods."""

    knows_places = True
    largest_page: ClassVar[int]

    @abstractmethod
    def _fetch(self, taxon: int, period: Period, size: int) -> Batch: ...

    @abstractmethod
    def _conditions(self) -> dict[str, str]:
        """The filters as this service's own parameters. An unknown place is a `RequestError`."""

    def prepare(self) -> None:
        with self._understanding():
            self._narrowing = self._conditions()

    def _read(self, subject: Subject, cursor: Any) -> Page:
        taxon = subject.taxa[self.name]
        periods = [Period(*period) for period in cursor] or [Period(self.filters.since, "")]
        size = self.largest_page if cursor else FIRST_PAGE
        batches = [self._fetch(taxon, period, size) for period in periods]
        if not cursor and batches[0].total > FIRST_PAGE + self.largest_page:
            periods = _periods(self.filters.since)
            batches = [self._fetch(taxon, period, size) for period in periods]
        rest = [
            [period.first, period.last, batch.next_position]
            for period, batch in zip(periods, batches, strict=True)
            if batch.next_position is not None
        ]
        seen = [self._screened(found) for batch in batches for found in batch.observations]
        return Page(spread(subject.scientific, seen), rest or None)

    def _screened(self, seen: Observation) -> Observation:
        """Screened before a few are chosen, so that the few are ones that can be used."""
        photos = [
            self.screen(replace(photo, unwanted=photo.unwanted or seen.unwanted), seen.day)
            for photo in seen.photos
        ]
        return replace(seen, photos=photos)

    def _tell(self, name: str, scientific: str, rank: str | None) -> None:
        """Say how a name was understood, unless it is plainly that species."""
        rank = (rank or "species").lower()
        if name_key(name) != name_key(scientific) or rank != "species":
            log.info("On %s, '%s' is the %s %s.", self.title, name, rank, scientific)

    def _doubt(self, kind: str, name: str, choices: Sequence[str], *, many: bool) -> RequestError:
        problem = "has more than one" if many else "knows no"
        hint = f"Did you mean: {some_of(choices)}?" if choices else "Check the spelling."
        advice = " A scientific name is surest." if kind == "taxon" and not choices else ""
        return RequestError(f"{self.title} {problem} {kind} called '{name}'. {hint}{advice}")


def nearest(name: str, choices: dict[str, str]) -> list[str]:
    """The descriptions (values) of the names (keys) that are spelt most like `name`."""
    lowered = {key.lower(): description for key, description in choices.items()}
    near = difflib.get_close_matches(name.lower(), lowered, n=5, cutoff=0.6)
    return list(dict.fromkeys(lowered[key] for key in near))


def spread(subject: str, observations: Iterable[Observation]) -> list[Candidate]:
    """A few photos of each observation: every observer's first before anyone's second, and so
    on, with the years taking turns."""
    by_observer: Counter[str] = Counter()
    by_year: Counter[tuple[int, str]] = Counter()
    ranked, unwanted = [], []
    for seen in observations:
        unwanted += [photo for photo in seen.photos if photo.unwanted]
        wanted = [photo for photo in seen.photos if not photo.unwanted]
        if not wanted:
            continue
        by_observer[seen.observer] += 1
        turn = by_observer[seen.observer]
        by_year[turn, seen.day[:4]] += 1
        tie = outing(subject, seen.observer, seen.day) or seen.address
        for number, photo in enumerate(wanted[:PHOTOS_PER_OBSERVATION]):
            ranked.append(((turn + number, number, by_year[turn, seen.day[:4]]), photo, tie))
    ranked.sort(key=lambda item: item[0])
    return [replace(photo, tie=tie) for _, photo, tie in ranked] + unwanted


def _periods(since: str) -> list[Period]:
    """Newest first, and together all time from `since`."""
    periods: list[Period] = []
    last = ""
    first = datetime.date(datetime.date.today().year, 7, 1) - _PERIOD
    while len(periods) < PERIODS - 1 and first.isoformat() > since:
        periods.append(Period(first.isoformat(), last))
        last = (first - datetime.timedelta(days=1)).isoformat()
        first -= _PERIOD
    return [*periods, Period(since, last)]
