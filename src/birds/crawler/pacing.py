"""How many requests run at once, and when the next may start: for each host, and in all."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass

MIN_TRANSFERS, FIRST_TRANSFERS, MAX_TRANSFERS = 16, 64, 1024
_QUICK_SECONDS, _SLOW_SECONDS = 1.5, 6.0
_TELLING_BYTES = 8000  # That an error page or a robots.txt came quickly says nothing of the line.
_GROWTH = 3


@dataclass(frozen=True)
class Manners:
    """What a server asks of its clients."""

    service: str = ""  # Hosts of one service share their limits. Empty: each host on its own.
    connections: int = 6
    interval: float = 0.0  # Seconds from one request to the next.
    per_minute: int = 0
    bytes_per_second: float = 0.0
    wait_when_refused: float = 1.0  # After a 429 that names no time.


class Host:
    """The turn-taking of one host or service."""

    def __init__(self, manners: Manners) -> None:
        self.manners = manners
        self.interval = manners.interval
        self.slots = asyncio.Semaphore(manners.connections)
        self.failures_in_a_row = 0
        self._not_before = 0.0
        self._starts: deque[float] = deque(maxlen=manners.per_minute)

    def seconds_to_wait(self) -> float:
        return self._not_before - time.monotonic()

    def pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def note_start(self) -> None:
        self.pause(self.interval)
        now = time.monotonic()
        self._starts.append(now)
        if self._starts and len(self._starts) == self._starts.maxlen:
            self.pause(self._starts[0] + 60 - now)

    def note_bytes(self, count: int, started: float) -> None:
        if rate := self.manners.bytes_per_second:
            self._not_before = max(self._not_before, started) + count / rate


class Gate:
    """Bounds all transfers together.

    It widens while they end quickly and narrows while they drag, so that a fast line is filled
    and a slow one is not shared so thinly that every file runs out of time.
    """

    def __init__(self) -> None:
        self.width = FIRST_TRANSFERS
        self._places = asyncio.Semaphore(FIRST_TRANSFERS)

    async def enter(self, host: Host) -> None:
        """Wait for the host's turn, without holding a place meanwhile."""
        while True:
            while (seconds := host.seconds_to_wait()) > 0:
                await asyncio.sleep(seconds)
            await self._places.acquire()
            if host.seconds_to_wait() <= 0:
                return host.note_start()
            self._places.release()

    def leave(self, seconds: float, size: int) -> None:
        if seconds > _SLOW_SECONDS and self.width > MIN_TRANSFERS:
            self.width -= 1
            return
        room = seconds < _QUICK_SECONDS and size >= _TELLING_BYTES and self._places.locked()
        added = min(_GROWTH, MAX_TRANSFERS - self.width) if room else 0
        self.width += added
        for _ in range(1 + added):
            self._places.release()
