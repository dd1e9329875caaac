"""The one HTTP client: turns at each host, back-off and redirects.

All of that is decided here, wherever the requests are made, so a host's limits hold for a whole
cluster.
"""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

from yarl import URL

from birds.crawler import failures
from birds.crawler.connections import Connections
from birds.crawler.failures import FetchError
from birds.crawler.pacing import Gate, Host, Manners
from birds.crawler.reach import addresses_of, reach_from
from birds.crawler.transfer import (
    Arrived,
    Carrier,
    CarrierLostError,
    Result,
    Terms,
    carry,
    read_all,
)

MAX_REDIRECTS = 8
MAX_WAIT = 60.0  # The longest Retry-After or Crawl-delay that is sat out.
BACK_OFF = (0.5, 2.0)  # Seconds before the second and the third try.
MAX_FAILURES_IN_A_ROW = 12

WIKIMEDIA = Manners("wikimedia", connections=2, bytes_per_second=25e6 / 8, wait_when_refused=5)


@dataclass(slots=True)
class _Transfer(Generic[Result]):
    url: URL
    terms: Terms
    carrier: Carrier[Result]
    seconds_left: float  # Waiting for a turn costs none.


class Client:
    def __init__(self) -> None:
        self.connections = Connections()
        self._hosts: dict[str, Host] = {}
        self._gate = Gate()

    def close(self) -> None:
        self.connections.close()

    def read(self, url: URL, terms: Terms) -> bytes:
        """The body, for callers outside the event loop."""
        return self.connections.wait(self.body(url, terms))

    async def body(self, url: URL, terms: Terms) -> bytes:
        return (await self.fetch(url, terms, partial(carry, self.connections, read_all))).result

    def host(self, url: URL, manners: Manners) -> Host:
        name = url.raw_host or ""
        if not manners.service and name.endswith(".wikimedia.org"):
            manners = WIKIMEDIA
        name = manners.service or name
        if name not in self._hosts:
            self._hosts[name] = Host(manners)
        return self._hosts[name]

    async def fetch(self, url: URL, terms: Terms, carrier: Carrier[Result]) -> Arrived[Result]:
        """What the carrier makes of the body. Raises `FetchError`.

        The transfer keeps its place until the carrier is done, so bodies cannot pile up.
        """
        transfer = _Transfer(url, terms, carrier, terms.seconds)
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

    async def _persist(self, transfer: _Transfer[Result]) -> Arrived[Result] | URL:
        host = self.host(transfer.url, transfer.terms.manners)
        delays = iter(BACK_OFF)
        while True:
            try:
                reply = await self._in_turn(host, transfer)
            except CarrierLostError:
                transfer.seconds_left = transfer.terms.seconds
            except FetchError as error:
                await asyncio.sleep(_back_off(host, error, next(delays, None)))
            else:
                host.failures_in_a_row = 0
                return reply

    async def _in_turn(self, host: Host, transfer: _Transfer[Result]) -> Arrived[Result] | URL:
        async with host.slots:
            if host.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise FetchError("host keeps refusing or timing out")
            await self._gate.enter(host)
            started, size = time.monotonic(), 0
            try:
                reply = await transfer.carrier(transfer.url, transfer.terms, transfer.seconds_left)
                if isinstance(reply, Arrived):
                    size = reply.size
                    host.note_bytes(size, started)
                return reply
            finally:
                seconds = time.monotonic() - started
                transfer.seconds_left -= seconds
                self._gate.leave(seconds, size)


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
