"""Hands chosen photos to the downloader, and enters what comes back in the catalog."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from birds.core.parallel import progress
from birds.core.project import Project
from birds.crawler.allowances import INATURALIST_PHOTOS
from birds.crawler.candidates import INATURALIST_KEY, inaturalist_identity
from birds.crawler.downloader import Download, Downloader, Job
from birds.crawler.ledger import LIST_SOURCE, Ledger, Wanted
from birds.crawler.reach import ANYWHERE
from birds.crawler.sources.registry import source_type
from birds.crawler.transfer import Terms

MIN_SIDE = 64  # Search results below this are icons, or a host's "no hotlinking" pixel.


class Intake:
    def __init__(self, project: Project, downloader: Downloader, timeout: float) -> None:
        self.downloaded = 0
        self.failed: dict[str, str] = {}  # Key to reason.
        self._project = project
        self._ledger = Ledger(project.catalog)
        self._downloader = downloader
        self._timeout = timeout
        self._terms: dict[str, Terms] = {}
        self._under_way: dict[str, Wanted] = {}

    @property
    def reasons(self) -> dict[str, int]:
        return by_frequency(Counter(self.failed.values()))

    @property
    def under_way(self) -> int:
        return len(self._under_way)

    def start(self, wanted: Iterable[Wanted], *, again: bool = False) -> None:
        """Begin to download. What was fetched before is left alone, unless `again`."""
        with self._project.catalog.db:
            new = {
                photo.key: photo
                for photo in wanted
                if photo.key not in self._under_way and (again or not self._ledger.reuse(photo.key))
            }
        if any(map(_is_inaturalist, new)):
            INATURALIST_PHOTOS.check(self._project.catalog.db)
        self._under_way |= new
        self._downloader.add(
            Job(photo.key, photo.url, self._terms_for(photo.source))
            for photo in _hosts_in_turn(new.values())
        )

    def enter_ended(self) -> None:
        for batch in self._downloader.ended(wait=False):
            self._enter(batch)

    def finish(self) -> None:
        for _ in progress(self._entered(), "Downloading", len(self._under_way)):
            pass

    def _entered(self) -> Iterator[Download]:
        for batch in self._downloader.ended(wait=True):
            self._enter(batch)
            yield from batch

    def _enter(self, batch: list[Download]) -> None:
        db = self._project.catalog.db
        with db:
            for download in batch:
                self._enter_one(download)
        if volume := sum(done.size for done in batch if _is_inaturalist(done.job.key)):
            INATURALIST_PHOTOS.spend(db, volume)
            INATURALIST_PHOTOS.check(db)

    def _enter_one(self, download: Download) -> None:
        key, image, reason = download.job.key, download.image, download.reason
        searched = self._under_way.pop(key).source != LIST_SOURCE
        if image and searched and min(image.width, image.height) < MIN_SIDE:
            if not self._ledger.holds(image):
                self._project.original_path(image).unlink(missing_ok=True)
            image, reason = None, f"smaller than {MIN_SIDE} pixels"
        self._ledger.record(key, image, reason)
        if image:
            self.downloaded += 1
        else:
            self.failed[key] = reason

    def _terms_for(self, source: str) -> Terms:
        if source not in self._terms:
            if source == LIST_SOURCE:
                terms = Terms(ANYWHERE, seconds=self._timeout)
            else:
                kind = source_type(source)
                terms = Terms(kind.reach(), kind.photo_manners, seconds=self._timeout)
            self._terms[source] = self._downloader.for_photos(terms)
        return self._terms[source]


def by_frequency(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items(), key=lambda item: (-item[1], item[0])))


def _is_inaturalist(key: str) -> bool:
    return key.startswith(INATURALIST_KEY) or bool(inaturalist_identity(key))


def _hosts_in_turn(photos: Iterable[Wanted]) -> Iterator[Wanted]:
    """A list that is sorted by host would otherwise be fetched from one host at a time."""
    places: dict[str, Iterator[int]] = defaultdict(itertools.count)
    return iter(
        sorted(photos, key=lambda photo: next(places[photo.url.partition("//")[2].split("/")[0]]))
    )
