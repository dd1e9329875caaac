"""Google Images, in a real browser."""

import contextlib
import datetime
import json
import logging
import time
from dataclasses import replace
from functools import cached_property
from typing import Any

from selenium.common.exceptions import JavascriptException, WebDriverException
from selenium.webdriver import ActionChains, Remote
from urllib3.exceptions import HTTPError
from yarl import URL

from birds.crawler import browser
from birds.crawler.candidates import Candidate, Page
from birds.crawler.sources import google_page as markup
from birds.crawler.sources.base import Source, SourceStoppedError, queries
from birds.datasets.species_lists import Subject

PAUSE_SECONDS = 3.0  # Between searches.
PAGE_SECONDS = 8.0  # For a page to become one that is known.
QUIET_SECONDS = 2.5  # Of scrolling with nothing new, after which the results have ended.
BUSY_SECONDS = 15.0  # The same, while Google shows its spinner.
CAPTCHA_SECONDS = 300.0
MAX_BATCHES = 30
MAX_TILES = 2000
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class Google(Source):
    """Reads the first batch of each query, which fits best, and only then scrolls through each."""

    name = "google"
    title = "Google"
    default_address = "https://www.google.com/search"
    knows_licences = False

    _next_search = 0.0

    def __exit__(self, *outcome: Any) -> None:
        self._open.__exit__(*outcome)

    @cached_property
    def _open(self) -> contextlib.ExitStack:
        return contextlib.ExitStack()

    @cached_property
    def _is_local(self) -> bool:
        return self.reach().loopback

    @cached_property
    def _driver(self) -> Remote:
        host = self.address().raw_host if self._is_local else None
        return self._open.enter_context(browser.open_browser(only_host=host))

    def _read(self, subject: Subject, cursor: Any) -> Page:
        steps = cursor or [[query, False] for query in queries(subject)]
        (query, to_the_end), *rest = steps
        found: dict[str, Candidate] = {}
        try:
            self._search(query, found, to_the_end)
        except SourceStoppedError as error:
            raise SourceStoppedError(str(error), list(found.values())) from error
        except (WebDriverException, HTTPError) as error:
            raise SourceStoppedError(
                f"The browser could not read {self.address()} ({browser.first_line(error)}). Check "
                f"the connection and run the command again, or use {self._other_sources()}.",
                list(found.values()),
            ) from error
        if found and not to_the_end:
            rest.append([query, True])
        return Page(list(found.values()), rest or None)

    def _search(self, query: str, found: dict[str, Candidate], to_the_end: bool) -> None:
        time.sleep(max(0, self._next_search - time.monotonic()))
        self._driver.get(str(self._url(query)))
        self._next_search = time.monotonic() + (0 if self._is_local else PAUSE_SECONDS)
        for _ in range(MAX_BATCHES if self._await_results() else 0):
            before = len(found)
            tiles = self._harvest(found)
            ended = not to_the_end or len(found) == before or tiles == MAX_TILES
            if ended or not self._load_more(tiles):
                break

    def _url(self, query: str) -> URL:
        tools = ["sur:cl"] if self.filters.licences else []
        if self.filters.since:
            first, last = datetime.date.fromisoformat(self.filters.since), datetime.date.today()
            tools.append(f"cdr:1,cd_min:{first:%m/%d/%Y},cd_max:{last:%m/%d/%Y}")
        url = self.address().with_query(q=query, udm=2, hl="en", safe="active")
        return url.update_query(tbs=",".join(tools)) if tools else url

    def _run(self, script: str, *arguments: object) -> Any:
        return self._driver.execute_script(script, markup.SELECTORS, *arguments)

    def _state(self) -> dict[str, Any]:
        try:
            state = self._run(markup.STATE)
        except JavascriptException:  # The page was replaced under the script.
            state = None
        return state or {"kind": "unknown", "tiles": 0, "status": 0, "busy": True}

    def _await_results(self) -> int:
        """Get past a consent form, or wait at a CAPTCHA. Returns the number of tiles."""
        start, next_click = time.monotonic(), 0.0
        while (state := self._state())["kind"] != "tiles":
            kind, waited = state["kind"], time.monotonic() - start
            if kind == "captcha":
                self._await_person()
                start = time.monotonic()
            elif kind == "empty" and waited > QUIET_SECONDS / 2:
                return 0
            elif kind == "unreachable" or state["status"] >= 400 or waited > PAGE_SECONDS:
                raise self._no_results_page(kind, state["status"])
            elif kind == "consent" and waited >= next_click:
                self._run(markup.REJECT_COOKIES)
                next_click = waited + 2
            time.sleep(_POLL_SECONDS)
        return int(state["tiles"])

    def _no_results_page(self, kind: str, status: int) -> SourceStoppedError:
        if kind == "unreachable" or status >= 400:
            cause = f"HTTP {status}" if status else "no connection"
            return SourceStoppedError(
                f"Google at {self.address()} gave no results page ({cause}). "
                f"Run the command again later, or use {self._other_sources()}."
            )
        details = {
            "consent": "a consent form that does not close",
            "script": "a page that asks for JavaScript and then shows no results",
        }
        return self._unknown_layout(details.get(kind, "no result tiles"))

    def _await_person(self) -> None:
        """A CAPTCHA is for a person to answer. birds does not touch it."""
        if browser.is_visible():
            log.warning("Google shows a CAPTCHA. Answer it in the browser window to go on.")
            end = time.monotonic() + CAPTCHA_SECONDS
            with contextlib.suppress(WebDriverException):  # The person closed the window.
                while time.monotonic() < end:
                    if self._state()["kind"] != "captcha":
                        return
                    time.sleep(5 * _POLL_SECONDS)
        raise SourceStoppedError(
            "Google shows a CAPTCHA, which birds neither solves nor evades. Run the command "
            f"again later on a screen where you can answer it, or use {self._other_sources()}."
        )

    def _load_more(self, tiles: int) -> bool:
        """Scroll until there are more than `tiles`, then try the button. False at the end."""
        if self._scroll_past(tiles):
            return True
        return bool(self._run(markup.ASK_FOR_MORE)) and self._scroll_past(tiles)

    def _scroll_past(self, tiles: int) -> bool:
        start = time.monotonic()
        while True:
            self._run(markup.SCROLL)
            time.sleep(2 * _POLL_SECONDS)
            state = self._state()
            if state["kind"] != "tiles":
                return self._await_results() > 0
            if state["tiles"] != tiles:
                return True
            if time.monotonic() - start > (BUSY_SECONDS if state["busy"] else QUIET_SECONDS):
                return False

    def _harvest(self, found: dict[str, Candidate]) -> int:
        """Add the tiles that are new: from the embedded data, else from their links.

        Returns how many tiles were read. Those that arrive meanwhile are left for next time.
        """
        count = min(self._state()["tiles"], MAX_TILES)
        records = markup.read_records(json.loads(self._run(markup.DATA)))

        def bare() -> list[int]:
            return [
                number
                for number, tile in enumerate(self.tiles()[:count])
                if not (tile.docid in records or tile.docid in found or tile.link)
            ]

        if numbers := bare():
            self._run(markup.POINT_AT, numbers)
            time.sleep(_POLL_SECONDS)
            self._right_click(bare())
        for number, tile in enumerate(self.tiles()[:count]):
            original = records.get(tile.docid) or markup.read_link(tile)
            photo = original or Candidate("", identity=f"google:{tile.docid}")
            name = tile.docid or photo.url or str(number)
            found.setdefault(name, replace(photo, page=photo.page or tile.page))
        if found and not any(photo.url for photo in found.values()):
            found.clear()
            raise self._unknown_layout(f"{count} tiles, but no full-size address for any")
        return count

    def _right_click(self, numbers: list[int]) -> None:
        """For a page that heeds only the real pointer. It is slow, so it stops if it fails."""
        misses = 0
        for number in numbers:
            with contextlib.suppress(WebDriverException):
                target = self._run(markup.BRING_INTO_VIEW, number)
                ActionChains(self._driver, duration=0).context_click(target).perform()
            misses = 0 if self._run(markup.HAS_LINK, number) else misses + 1
            if misses == 5:
                return

    def tiles(self) -> list[markup.Tile]:
        """Those of the page that the browser shows."""
        return [markup.Tile(*tile) for tile in self._run(markup.TILES)]
