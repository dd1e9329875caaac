"""Bing Images, which needs no browser."""

import datetime
import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from birds.core.files import digest
from birds.core.names import name_key
from birds.crawler.candidates import Candidate, Page
from birds.crawler.pacing import Manners
from birds.crawler.sources.base import Source, SourceStoppedError, queries
from birds.crawler.sources.markup import Markup
from birds.datasets.species_lists import Subject

PAGE_SIZE = 35
MAX_RESULTS = 1000

_TILE, _GRIDS, _CAPTCHAS = "iusc", ("dgControl", "dgControl_list"), ("captcha", "captcha_header")
_NO_RESULTS = re.compile(r"no results|couldn.t find any", re.IGNORECASE)
_CHALLENGE = re.compile(r"captcha|solve the challenge|not a robot|characters you see", re.I)


class Bing(Source):
    """Reads a page of each query in turn, until a query brings nothing new."""

    name = "bing"
    title = "Bing"
    default_address = "https://www.bing.com/images/async"
    manners = Manners("bing", connections=1, interval=1.0, wait_when_refused=10)
    knows_licences = False

    def _read(self, subject: Subject, cursor: Any) -> Page:
        (query, first, seen), *rest = cursor or [[query, 1, []] for query in queries(subject)]
        asked = {"q": query, "async": 1, "first": first, "count": PAGE_SIZE, "adlt": "strict"}
        page = Markup(self._get("", asked | {"qft": self._tools()}).decode(errors="replace"))
        tiles = read_tiles(page)
        if not tiles:
            self._check_empty(page, is_first=first == 1)
        found = [Candidate(tile["murl"], tile.get("purl") or "") for tile in tiles]
        new = {digest(photo.url)[:8] for photo in found} - set(seen)
        if not _mentions(tiles, [query, *subject.aliases]):
            found = [replace(photo, unwanted="on a page of unrelated results") for photo in found]
        elif new and first + PAGE_SIZE <= MAX_RESULTS:  # Results repeat rather than end.
            rest.append([query, first + PAGE_SIZE, [*seen, *sorted(new)]])
        return Page(found, rest or None)

    def _tools(self) -> str:
        tools = ["licenseType-Any"] if self.filters.licences else []
        if self.filters.since:
            age = datetime.date.today() - datetime.date.fromisoformat(self.filters.since)
            tools.append(f"age-lt{(age.days + 1) * 24 * 60}")
        return "".join(f" filterui:{tool}" for tool in tools)

    def _check_empty(self, page: Markup, *, is_first: bool) -> None:
        """A page without tiles is the end of the results only if it looks like one."""
        if _NO_RESULTS.search(page.text):
            return
        if _CHALLENGE.search(page.text) or any(map(page.with_class, _CAPTCHAS)):
            raise SourceStoppedError(
                "Bing shows a CAPTCHA, which birds neither solves nor evades. Run the command "
                f"again later, or use {self._other_sources()}."
            )
        tags = {tag for tag, _ in page.tags}
        # A first page of scripts alone is one that would draw its results in a browser.
        blank = not page.text and not (is_first and "script" in tags)
        if "img" in tags or not (blank or any(map(page.with_class, _GRIDS))):
            raise self._unknown_layout("no result tiles")


def read_tiles(page: Markup) -> list[dict[str, Any]]:
    tiles = [json.loads(link["m"]) for link in page.with_class(_TILE) if link.get("m")]
    return [tile for tile in tiles if tile.get("murl")]


def _mentions(tiles: list[dict[str, Any]], names: list[str]) -> bool:
    """Bing sometimes answers with a normal page about something else altogether."""
    fields = (str(tile.get(field, "")) for tile in tiles for field in ("t", "desc", "purl", "murl"))
    text = name_key(unquote(" ".join(fields)))
    words = {word for name in names for word in re.findall(r"\w+", name_key(name))}
    telling = {word for word in words if len(word) > 2} or words
    return any(word[:6] in text for word in telling)
