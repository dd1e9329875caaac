"""What every source has: an address that can be set, its manners, and pages of candidates."""

import json
import logging
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from typing import Any, ClassVar, Self

from yarl import URL

from birds.core.errors import RequestError, UnfinishedError
from birds.core.files import digest
from birds.core.names import name_key
from birds.crawler import licences
from birds.crawler.candidates import Candidate, Page
from birds.crawler.client import Client
from birds.crawler.connections import contact
from birds.crawler.failures import FetchError
from birds.crawler.pacing import Manners
from birds.crawler.reach import ANYWHERE, PUBLIC, Reach, addresses_of, reach_from
from birds.crawler.transfer import Terms, parse_url
from birds.datasets.species import swiss_species
from birds.datasets.species_lists import Subject

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filters:
    """Empty means no limit."""

    licences: tuple[str, ...] = ()
    since: str = ""  # YYYY-MM-DD
    place: str = ""


class SourceStoppedError(UnfinishedError):
    """A source cannot go on. `found` is what it had read of its current page."""

    def __init__(self, message: str, found: Sequence[Candidate] = ()) -> None:
        super().__init__(message)
        self.found = found


class Source(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    default_address: ClassVar[str]
    manners: Manners  # Towards the service itself.
    photo_manners: ClassVar[Manners] = Manners()
    seconds_per_photo: ClassVar[float] = 0.05  # Of searching and pausing, for the estimate.
    knows_places: ClassVar[bool] = False
    knows_licences: ClassVar[bool] = True

    def __init__(self, client: Client, filters: Filters, db: sqlite3.Connection) -> None:
        self.filters = filters
        self._client = client
        self._db = db
        if licences.objection("", filters.licences) and not self.knows_licences:
            log.warning(
                f"{self.title} names the licence of few photos or none, and --licence passes over "
                "the rest. Add '--licence unknown' to keep what its own licence filter returns."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:  # noqa: B027
        """Most sources hold nothing open."""

    @abstractmethod
    def _read(self, subject: Subject, cursor: Any) -> Page: ...

    def _identify(self, subject: Subject) -> Subject:
        return subject

    def prepare(self) -> None:  # noqa: B027
        """Look up what the filters name, so that a wrong one stops the crawl before it starts."""

    def screen(self, found: Candidate, day: str | None = None) -> Candidate:
        """Mark a candidate that cannot be fetched or that the filters refuse.

        A `day` that is only a year or a month stands for its first day.
        """
        if not found.url.lower().startswith(("http://", "https://")):
            reason = "no full-size address"
        elif day is not None and (day and f"{day}-01-01"[:10]) < self.filters.since:
            reason = "older than --since" if day else "date unknown"
        else:
            reason = licences.objection(found.licence, self.filters.licences)
        return replace(found, unwanted=found.unwanted or reason)

    def read(self, subject: Subject, cursor: Any) -> Page:
        """The next results. `cursor` is empty at first, then as the last page gave it."""
        with self._understanding():
            return self._read(subject, cursor)

    def identify(self, subject: Subject) -> Subject:
        """The subject with its taxon here, if this source has taxa. Doubt is a `RequestError`."""
        with self._understanding():
            return subject if self.name in subject.taxa else self._identify(subject)

    def scope(self, subject: Subject) -> str:
        """Changes whenever a search would give other results."""
        asked = subject.taxa.get(self.name) or queries(subject)
        return digest([str(self.address()), asked, astuple(self.filters)])

    @classmethod
    def setting(cls) -> str:
        return f"BIRDS_{cls.name.upper()}_URL"

    @classmethod
    def address(cls) -> URL:
        """A setting may stop anywhere along the usual path, and the rest is added."""
        default, given = URL(cls.default_address), os.environ.get(cls.setting(), "").strip()
        try:
            url = parse_url(given) if given else default
        except FetchError as error:
            raise RequestError(f"{cls.setting()} is {error.reason}: '{given}'.") from error
        parts, usual = [part for part in url.parts[1:] if part], list(default.parts[1:])
        if parts[-2:] == ["images", "search"]:  # Bing's page, as a person sees it.
            parts.pop()
        if parts and parts[-1] in usual:
            usual = usual[usual.index(parts[-1]) + 1 :]
        return url.with_path("/".join(["", *parts, *usual]))

    @classmethod
    def reach(cls) -> Reach:
        """Where its results may lead: to a private address only if it was itself set there."""
        host = cls.address().raw_host or ""
        return PUBLIC if host == URL(cls.default_address).host else reach_from(addresses_of(host))

    @classmethod
    def check(cls, filters: Filters) -> None:
        cls.address()
        if filters.place and not cls.knows_places:
            raise RequestError(
                f"{cls.title} cannot keep to a place ('{filters.place}'). Use --source "
                "inaturalist or --source gbif, or lift the filter with --place any."
            )

    def _get(self, path: str, query: Mapping[str, str | int]) -> bytes:
        """Ask the service. Parameters that are empty are left out."""
        url = self.address() / path if path else self.address()
        url = url.with_query({name: value for name, value in query.items() if value != ""})
        try:
            return self._client.read(url, Terms(ANYWHERE, self.manners))
        except FetchError as error:
            raise SourceStoppedError(
                f"{self.title} at {url.origin()} did not answer {url.path} ({error.reason}). "
                f"{self._remedy(error.status)}, or use {self._other_sources()}."
            ) from error

    def _remedy(self, status: int) -> str:
        if status in (403, 429):
            unnamed = "" if contact() else "Set BIRDS_CONTACT to your email or web address. "
            return f"It may be limiting requests. {unnamed}Run the command again later"
        if status >= 500:
            return "The fault is the service's. Run the command again later"
        suspect = self.setting() if os.environ.get(self.setting()) else "that birds is up to date"
        return f"Check {suspect if status else 'the connection'} and run the command again"

    def _get_json(self, path: str, query: Mapping[str, str | int]) -> Any:
        return json.loads(self._get(path, query))

    def _unknown_layout(self, detail: str) -> SourceStoppedError:
        return SourceStoppedError(
            f"{self.title} answered in a layout that birds does not know ({detail}). The site "
            f"may have changed: update birds, or use {self._other_sources()}."
        )

    def _other_sources(self) -> str:
        others = [name for name in ("inaturalist", "gbif", "commons", "bing") if name != self.name]
        return ", ".join(f"--source {name}" for name in others[:-1]) + f" or --source {others[-1]}"

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        """A reply of another shape is reported as such, never taken for an empty one."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise self._unknown_layout(f"{type(error).__name__}: {str(error)[:80]}") from error


def queries(subject: Subject) -> list[str]:
    """What to type into a search engine, the most exact first."""
    if subject.query:
        return [subject.query]
    for bird in swiss_species():
        if bird.scientific == subject.scientific:  # 'Star' alone brings up other things.
            return [bird.scientific, f"{bird.english} bird", f"{bird.german} Vogel"]
    names = [subject.scientific or subject.name, subject.english, subject.german]
    return list({name_key(name): name for name in names if name}.values())
