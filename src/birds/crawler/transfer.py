"""One request and its body, within caps on size and time. Whose turn it is, the client decides."""

import asyncio
import re
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import IO, Generic, TypeVar

import aiohttp
from yarl import URL

from birds.crawler import failures
from birds.crawler.connections import Connections
from birds.crawler.failures import FetchError
from birds.crawler.pacing import Manners
from birds.crawler.reach import PUBLIC, Reach

MAX_BYTES = 50_000_000
MAX_SECONDS = 60.0
STALL_SECONDS, STALL_BYTES = 15.0, 8192  # A transfer that brings less in that time has stalled.

_IN_MEMORY_BYTES = 200_000
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_ENCODED = re.compile(r"https?://[a-z0-9.:-]+/[\w.~:/?@!$&'()*+,;=%-]*", re.ASCII)

Result = TypeVar("Result")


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


@dataclass(frozen=True, slots=True)
class Arrived(Generic[Result]):
    size: int  # Of the body.
    result: Result


# Makes one request within so many seconds. A URL is where the server redirects to.
Carrier = Callable[[URL, Terms, float], Awaitable[Arrived[Result] | URL]]


class CarrierLostError(Exception):
    """The machine that had the request is gone, which is no fault of the URL or its host."""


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


async def carry(
    connections: Connections,
    use: Callable[[IO[bytes]], Awaitable[Result]],
    url: URL,
    terms: Terms,
    seconds: float,
) -> Arrived[Result] | URL:
    """With its first two arguments, the `Carrier` on this machine. Raises `FetchError`."""
    end = asyncio.get_running_loop().time() + seconds
    # Large bodies wait on disk, so that memory does not grow with the transfers.
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as body:
        try:
            async with (
                asyncio.timeout(min(seconds, STALL_SECONDS)) as timer,
                await connections.get(url, terms.reach, terms.headers) as reply,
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
        return Arrived(body.tell(), await use(body))


async def read_all(body: IO[bytes]) -> bytes:
    body.seek(0)
    return body.read()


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
