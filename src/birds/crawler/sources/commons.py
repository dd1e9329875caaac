"""Wikimedia Commons, through the MediaWiki API."""

import logging
import re
from dataclasses import replace
from typing import Any

from birds.crawler import licences
from birds.crawler.candidates import Candidate, Page, outing
from birds.crawler.client import WIKIMEDIA
from birds.crawler.connections import contact
from birds.crawler.pacing import Manners
from birds.crawler.sources.base import Source, SourceStoppedError
from birds.crawler.sources.markup import Markup
from birds.datasets.species_lists import Subject

WIDTH = 1280  # One of the few widths that are served.
MAX_SEARCH_RESULTS = 10_000  # Asking past them is an error.
API_MANNERS = Manners("commons-api", connections=1, interval=0.35, wait_when_refused=5)

_QUERY = {
    "action": "query",
    "format": "json",
    "prop": "imageinfo",
    "iiprop": "url|size|mime|extmetadata",
    "iiurlwidth": str(WIDTH),
    "iiextmetadatafilter": "Artist|Categories|DateTimeOriginal|License|LicenseShortName",
}
_PHOTO_TYPES = ("image/jpeg", "image/png", "image/webp", "image/tiff")
_NOT_ALIVE = re.compile(
    r"\b(eggs?|skulls?|skeletons?|taxiderm\w+|specimens?|stamps?|illustrations?|drawings?|"
    r"paintings?|in art|dead|(distribution|range) maps?|distribution|spectrograms?|MHNT)\b",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


class Commons(Source):
    """Reads the subject's category, then its subcategories; without either, a text search."""

    name = "commons"
    title = "Wikimedia Commons"
    default_address = "https://commons.wikimedia.org/w/api.php"
    photo_manners = WIKIMEDIA
    seconds_per_photo = 0.2

    def prepare(self) -> None:
        self.manners = API_MANNERS
        if not contact():
            self.manners = replace(API_MANNERS, per_minute=10)
            log.warning(
                "Wikimedia asks for a way to reach you, and allows 10 requests a minute without "
                "one. Set BIRDS_CONTACT to your email or web address."
            )

    def _read(self, subject: Subject, cursor: Any) -> Page:
        state = {"step": 0, "continue": {}, "found": False} | cursor
        steps = _steps(subject)
        reply = self._get_json("", _QUERY | steps[state["step"]] | state["continue"])
        if "error" in reply:
            raise SourceStoppedError(
                f"Wikimedia Commons refused a request ({str(reply['error'].get('info'))[:200]}). "
                "Run the command again later."
            )
        if not reply.keys() & {"query", "batchcomplete", "continue"}:
            raise self._unknown_layout("no query in the reply")
        photos = [self._candidate(subject, page) for page in described_pages(reply)]
        found = state["found"] or bool(photos)
        further = reply.get("continue") or {}
        within_reach = int(further.get("gsroffset", 0)) < MAX_SEARCH_RESULTS
        if further and further != state["continue"] and within_reach:
            return Page(photos, state | {"continue": further, "found": found})
        # A tree of categories that is too large gives a warning and no results.
        if not photos and "search" in reply.get("warnings", ()):
            found = False
        step = state["step"] + 1
        ended = step == len(steps) or (found and step == len(steps) - 1)
        return Page(photos, None if ended else {"step": step, "found": found})

    def _candidate(self, subject: Subject, page: dict[str, Any]) -> Candidate:
        info = page["imageinfo"][0]
        taken = re.search(r"\d{4}(-\d\d){0,2}", _text(info, "DateTimeOriginal"))
        day, author = taken[0] if taken else "", _text(info, "Artist")
        about = f"{page['title']} {_text(info, 'Categories')}"
        unwanted = ""
        if info.get("mime", _PHOTO_TYPES[0]) not in _PHOTO_TYPES:
            unwanted = "not a photo"
        elif _wants_life(subject) and _NOT_ALIVE.search(_without(subject.aliases, about)):
            unwanted = "artwork, map, egg or specimen"
        photo = Candidate(
            info.get("thumburl") or info.get("url") or "",  # A hidden version has neither.
            info.get("descriptionurl") or "",
            author,
            # The short name is the more exact: `License` is absent for licences such as the GFDL.
            licences.spell(_text(info, "LicenseShortName") or _text(info, "License")),
            tie=outing(subject.scientific or subject.name, author, day),
            identity=f"commons:{page['pageid']}",
            unwanted=unwanted,
        )
        return self.screen(photo, day)


def described_pages(reply: dict[str, Any]) -> list[dict[str, Any]]:
    """A reply that continues another repeats its pages, without their description."""
    pages = reply.get("query", {}).get("pages", ())
    listed = pages.values() if isinstance(pages, dict) else pages
    described = [page for page in listed if page.get("imageinfo")]
    return sorted(described, key=lambda page: page.get("index", 0))


def _steps(subject: Subject) -> list[dict[str, str]]:
    name = re.sub(r'["\\|#<>\[\]{}]', " ", subject.scientific or subject.name).strip()
    words = " ".join(f'"{word}"' for word in re.findall(r"[\w'-]+", subject.query)) or f'"{name}"'
    search = {"generator": "search", "gsrnamespace": "6", "gsrlimit": "50"}
    by_text = search | {"gsrsearch": f"{words} filetype:bitmap"}
    if subject.query and not subject.scientific:
        return [by_text]
    members = {"generator": "categorymembers", "gcmtype": "file", "gcmlimit": "50"}
    return [
        members | {"gcmtitle": f"Category:{name}"},
        search | {"gsrsearch": f'deepcategory:"{name}" filetype:bitmap'},
        by_text,
    ]


def _text(info: dict[str, Any], key: str) -> str:
    """The values are HTML. Where a file has none, the API gives an empty list."""
    entry = (info.get("extmetadata") or {}).get(key) or {}
    return Markup(str(entry.get("value", ""))).text


def _wants_life(subject: Subject) -> bool:
    """A name that no source has checked may be a species too, unless it asks for stamps or such."""
    return bool(subject.scientific) or not (subject.query or _NOT_ALIVE.search(subject.name))


def _without(names: tuple[str, ...], text: str) -> str:
    """The Dead Sea Sparrow is not dead."""
    return re.sub("|".join(map(re.escape, names)), " ", text, flags=re.IGNORECASE)
