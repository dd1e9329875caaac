"""What a source offers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from birds.core.names import name_key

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


def inaturalist_identity(url: str) -> str:
    found = _INATURALIST_PHOTO.match(url)
    return f"{INATURALIST_KEY}{found[1]}" if found else ""


def outing(subject: str, observer: str, day: str) -> str:
    """The tie of one observer's photos of one subject on one day, whichever source has them."""
    known = observer and len(day) == len("YYYY-MM-DD")
    return f"{name_key(subject)}/{name_key(observer)}/{day}" if known else ""
