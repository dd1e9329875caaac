"""The one HTTP client: turns at each host, back-off, redirects, and caps on size and time."""

import asyncio
import re
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import IO, Generic, TypeVar

import aiohttp
from yarl import URL

from birds.crawler import failures
from birds.crawler.connections import Connections
from birds.crawler.failures import FetchError
from birds.crawler.pacing import Gate, Host, Manners
from birds.crawler.reach import PUBLIC, Reach, addresses_of, reach_from

MAX_BYTES = 50_000_000
MAX_SECONDS = 60.0
MAX_REDIRECTS = 8
MAX_WAIT = 60.0  # The longest Retry-After or Crawl-delay that is sat out.
BACK_OFF = (0.5, 2.0)  # Seconds before the second and the third try.
STALL_SECONDS, STALL_BYTES = 15.0, 8192  # A transfer that brings less in that time has stalled.
MAX_FAILURES_IN_A_ROW = 12

WIKIMEDIA = Manners("wikimedia", connections=2, bytes_per_second=25e6 / 8, wait_when_refused=5)

_IN_MEMORY_BYTES = 200_000
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_ENCODED = re.compile(r"https?://[a-z0-9.:-]+/[\w.~:/?@!$&'()*+,;=%-]*", re.ASCII)

Result = TypeVar("Result")
Use = Callable[[IO[bytes]], Awaitable[Result]]


@dataclass(frozen=True)
class Terms:
    """How something is to be fetched."""

    reach: Reach = PUBLIC
    manners: Manners = field(default_factory=Manners)
    headers: dict[str, str] = field(default_factory=dict)
    seconds: float = MAX_SECONDS
    head_bytes: int = 0  # If set, only about this much of the body is read.
    # Both raise FetchError to refuse: before each hop, and before the body is read.
    check_url: Callable[[URL, "Terms"], Awaitable[None]] | None = None
    check_reply: Callable[[aiohttp.ClientResponse], None] | None = None


@dataclass(slots=True)
class _Transfer(Generic[Result]):
    url: URL
    terms: Terms
    use: Use[Result]
    seconds_left: float  # Waiting for a turn costs none.


def parse_url(text: str, base: URL | None = None) -> URL:
    """Escapes that are already right stay as they are, because signed URLs depend on them."""
    try:
        url = URL(text, encoded=bool(_ENCODED.fullmatch(text)))
        url = base.join(url) if base else url
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            return url
    except ValueError:
        pass
    raise FetchError(failures.NOT_A_URL)


class Client:
    def __init__(self) -> None:
        self.connections = Connections()
        self._hosts: dict[str, Host] = {}
        self._gate = Gate()

    def close(self) -> None:
        self.connections.close()

    def read(self, url: URL, terms: Terms) -> bytes:
        """The body, for callers outside the event loop."""
        return self.connections.wait(self.fetch(url, terms, read_all))

    def host(self, url: URL, manners: Manners) -> Host:
        name = url.raw_host or ""
        if not manners.service and name.endswith(".wikimedia.org"):
            manners = WIKIMEDIA
        name = manners.service or name
        if name not in self._hosts:
            self._hosts[name] = Host(manners)
        return self._hosts[name]

    async def fetch(self, url: URL, terms: Terms, use: Use[Result]) -> Result:
        """What `use` makes of the body. Raises `FetchError`.

        The transfer keeps its place until `use` is done, so bodies cannot pile up before it.
        """
        transfer = _Transfer(url, terms, use, terms.seconds)
        for _ in range(MAX_REDIRECTS + 1):
            if terms.check_url:
                await terms.check_url(transfer.url, transfer.terms)
            reply = await self._persist(transfer)
            if not isinstance(reply, URL):
                return reply
            if transfer.terms.reach.anywhere:
                # The user vouched for the listed host, not for wherever it points.
                addresses = await asyncio.to_thread(addresses_of, url.raw_host or "")
                transfer.terms = replace(terms, reach=reach_from(addresses))
            transfer.url = reply
        raise FetchError(failures.REDIRECT_LOOP)

    async def _persist(self, transfer: _Transfer[Result]) -> Result | URL:
        host = self.host(transfer.url, transfer.terms.manners)
        delays = iter(BACK_OFF)
        while True:
            try:
                reply = await self._in_turn(host, transfer)
            except FetchError as error:
                await asyncio.sleep(_back_off(host, error, next(delays, None)))
            else:
                host.failures_in_a_row = 0
                return reply

    async def _in_turn(self, host: Host, transfer: _Transfer[Result]) -> Result | URL:
        async with host.slots:
            if host.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise FetchError("host keeps refusing or timing out")
            await self._gate.enter(host)
            started, size = time.monotonic(), 0
            try:
                # Large bodies wait on disk, so that memory does not grow with the transfers.
                with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as body:
                    if elsewhere := await self._request(transfer, body):
                        return elsewhere
                    size = body.tell()
                    host.note_bytes(size, started)
                    return await transfer.use(body)
            finally:
                seconds = time.monotonic() - started
                transfer.seconds_left -= seconds
                self._gate.leave(seconds, size)

    async def _request(self, transfer: _Transfer[Result], body: IO[bytes]) -> URL | None:
        """Fill `body`, or return where the server redirects to."""
        url, terms = transfer.url, transfer.terms
        end = asyncio.get_running_loop().time() + transfer.seconds_left
        try:
            async with (
                asyncio.timeout(min(transfer.seconds_left, STALL_SECONDS)) as timer,
                await self.connections.get(url, terms.reach, terms.headers) as reply,
            ):
                if reply.status in _REDIRECTS and "Location" in reply.headers:
                    return parse_url(reply.headers["Location"], url)
                if reply.status not in (200, 203):
                    raise failures.status_failure(reply.status, reply.headers.get("Retry-After"))
                if terms.check_reply:
                    terms.check_reply(reply)
                await _copy(reply, body, terms.head_bytes, timer, end)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise failures.transport_failure(error) from error
        return None


async def read_all(body: IO[bytes]) -> bytes:
    body.seek(0)
    return body.read()


def _back_off(host: Host, error: FetchError, delay: float | None) -> float:
    """The seconds until the next try; raises `error` if there is none. A server that says it is
    asked too much is left alone for that time by every transfer."""
    refused = error.status == 429 or (error.passing and error.wait is not None)
    wait = error.wait
    if wait is None:
        wait = host.manners.wait_when_refused if refused else 0
    if refused and wait <= MAX_WAIT:
        host.pause(wait)
    if error.passing and delay is not None and wait <= MAX_WAIT:
        return max(wait, delay)
    host.failures_in_a_row += refused or error.reason in (failures.TOO_SLOW, failures.NO_CONNECTION)
    raise error


async def _copy(
    reply: aiohttp.ClientResponse, body: IO[bytes], head: int, timer: asyncio.Timeout, end: float
) -> None:
    size = size_at_last_check = 0
    while chunk := await reply.content.readany():
        size += body.write(chunk)
        if head and size >= head:
            return
        if not head and max(size, reply.content_length or 0) > MAX_BYTES:
            raise FetchError(f"past the limit of {MAX_BYTES // 10**6} MB")
        if size - size_at_last_check >= STALL_BYTES and not reply.content.at_eof():
            size_at_last_check = size
            timer.reschedule(min(end, asyncio.get_running_loop().time() + STALL_SECONDS))
