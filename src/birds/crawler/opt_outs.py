"""A site's wishes: robots.txt (RFC 9309) and the X-Robots-Tag header."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

import aiohttp
from protego import Protego
from yarl import URL

from birds.crawler.client import MAX_WAIT, Client
from birds.crawler.connections import AGENT
from birds.crawler.failures import PRIVATE, REDIRECT_LOOP, FetchError
from birds.crawler.reach import Reach
from birds.crawler.transfer import Terms

_ROBOTS_BYTES = 512_000
_SITES_KEPT = 10_000
_REFUSALS = frozenset({"noai", "noimageai", "noindex", "noimageindex", "none"})
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")

Rules = Protego | str | None  # Text is the reason to take nothing; None, a site without rules.


class Robots:
    """Reads each site's robots.txt once."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._sites: dict[tuple[str, str], tuple[Reach, asyncio.Task[Rules]]] = {}

    async def check(self, url: URL, terms: Terms) -> None:
        site = (url.scheme, url.raw_authority)
        if site not in self._sites:
            if len(self._sites) >= _SITES_KEPT:
                del self._sites[next(iter(self._sites))]
            self._sites[site] = (terms.reach, asyncio.create_task(self._read(url, terms)))
        reach, reading = self._sites[site]
        rules = await reading
        if rules == PRIVATE and reach != terms.reach:  # Closed to another, perhaps not to us.
            rules = await self._read(url, terms)
        if isinstance(rules, str):
            raise FetchError(rules)
        if rules and not rules.can_fetch(str(url), AGENT):
            raise FetchError("disallowed by robots.txt")

    async def _read(self, url: URL, terms: Terms) -> Rules:
        plain = replace(
            terms, headers={}, head_bytes=_ROBOTS_BYTES, check_url=None, check_reply=None
        )
        try:
            body = await self._client.body(url.with_path("/robots.txt"), plain)
        except FetchError as error:
            if error.status >= 500 or error.status == 429:
                return f"robots.txt cannot be read ({error.reason})"
            return None if error.status or error.reason == REDIRECT_LOOP else error.reason
        rules = Protego.parse(body.decode("utf-8-sig", errors="replace"))
        delay = rules.crawl_delay(AGENT) or 0
        if delay > MAX_WAIT:
            return f"robots.txt asks for more than {MAX_WAIT:.0f} s between requests"
        host = self._client.host(url, terms.manners)
        host.interval = max(host.interval, delay)
        return rules


def check_tags(reply: aiohttp.ClientResponse) -> None:
    if opts_out(reply.headers.getall("X-Robots-Tag", ())):
        raise FetchError("opted out by X-Robots-Tag")


def opts_out(headers: Iterable[str]) -> bool:
    """Rules hold for every robot until a name and a colon address them to one."""
    for header in headers:
        for_us = True
        for rule in header.lower().split(","):
            name, colon, rest = (part.strip() for part in rule.partition(":"))
            if name in _RULES_WITH_VALUES:
                continue
            if colon and " " not in name:
                for_us, rule = name in (AGENT, "*"), rest
            if for_us and _REFUSALS.intersection(rule.split()):
                return True
    return False
