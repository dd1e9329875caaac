"""What a source offers, and the order that spreads a sample over observers and years."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from birds.core.names import name_key

PHOTOS_PER_OBSERVATION = 3
INATURALIST_KEY = "inaturalist:"

_INATURALIST_PHOTO = re.compile(
    r"https?://(?:static\.inaturalist\.org|inaturalist-open-data\.s3\.amazonaws\.com)/photos/(\d+)/"
)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A photo that could be downloaded. What is unknown is empty."""

    url: str
    page: str = ""
    author: str = ""
    licence: str = ""
    tie: str = ""
    identity: str = ""  # Set where one photo has several URLs.
    unwanted: str = ""  # Why it is passed over.

    @property
    def key(self) -> str:
        return self.identity or inaturalist_identity(self.url) or self.url


@dataclass(frozen=True)
class Page:
    """Some results, and the plain data with which to ask for the next. None ends the search."""

    candidates: Sequence[Candidate]
    cursor: Any


@dataclass(frozen=True)
class Observation:
    observer: str
    day: str  # YYYY-MM-DD, or empty
    address: str
    photos: Sequence[Candidate]


def inaturalist_identity(url: str) -> str:
    found = _INATURALIST_PHOTO.match(url)
    return f"{INATURALIST_KEY}{found[1]}" if found else ""


def outing(subject: str, observer: str, day: str) -> str:
    """The tie of one observer's photos of one subject on one day, whichever source has them."""
    return f"{name_key(subject)}/{name_key(observer)}/{day}" if observer and day else ""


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
