"""The one downloader: URLs in, stored images or reasons out, in the background."""

import asyncio
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from birds.core.catalog import Original
from birds.core.cluster import current_cluster
from birds.core.project import Project
from birds.crawler.carriers import ClusterCarrier, LocalCarrier
from birds.crawler.client import Client
from birds.crawler.failures import FetchError
from birds.crawler.opt_outs import Robots, check_tags
from birds.crawler.transfer import Terms, parse_url

_MAX_STARTED = 4096
_BATCH_SECONDS = 0.3
_HEADERS = {"Accept": "image/jpeg,image/png,image/*;q=0.8,*/*;q=0.5", "Accept-Encoding": "identity"}


@dataclass(frozen=True, slots=True)
class Job:
    key: str
    url: str
    terms: Terms


@dataclass(frozen=True, slots=True)
class Download:
    """How a job ended: with an image or with a reason."""

    job: Job
    image: Original | None = None
    reason: str = ""
    size: int = 0


class Downloader:
    """Call it from one thread; the transfers run on the client's loop."""

    def __init__(self, project: Project, client: Client) -> None:
        self._client = client
        self._robots = Robots(client)
        here, cluster = LocalCarrier(client.connections, project.root), current_cluster()
        self._carrier = ClusterCarrier(cluster, project.root, here) if cluster else here
        self._waiting: deque[Job] = deque()
        self._running: set[asyncio.Task[Download]] = set()
        self._ended: deque[asyncio.Task[Download]] = deque()
        self._unreported = 0
        self._idle = threading.Event()

    def for_photos(self, terms: Terms) -> Terms:
        """`terms`, with the opt-outs that every photo is checked against."""
        return replace(
            terms, headers=_HEADERS, check_url=self._robots.check, check_reply=check_tags
        )

    def add(self, jobs: Iterable[Job]) -> None:
        jobs = list(jobs)
        self._unreported += len(jobs)
        self._waiting.extend(jobs)
        loop = self._client.connections.loop
        loop.call_soon_threadsafe(self._carrier.expect, len(jobs))
        loop.call_soon_threadsafe(self._start_more)

    def ended(self, *, wait: bool) -> Iterator[list[Download]]:
        """Batches of what has ended so far; with `wait`, until nothing is left."""
        while self._unreported:
            if wait:
                self._idle.wait(_BATCH_SECONDS)
                self._idle.clear()
            tasks = [self._ended.popleft() for _ in range(len(self._ended))]
            self._unreported -= len(tasks)
            yield [task.result() for task in tasks]
            if not wait:
                return

    def _start_more(self) -> None:
        while self._waiting and len(self._running) < _MAX_STARTED:
            task = asyncio.create_task(self._download(self._waiting.popleft()))
            self._running.add(task)
            task.add_done_callback(self._on_end)

    def _on_end(self, task: asyncio.Task[Download]) -> None:
        self._running.discard(task)
        if task.cancelled():
            self._waiting.clear()
        else:
            task.exception()  # Raised by `ended`; asyncio need not log it as well.
            self._ended.append(task)
        self._start_more()
        if not self._running:
            self._idle.set()

    async def _download(self, job: Job) -> Download:
        try:
            arrived = await self._client.fetch(parse_url(job.url), job.terms, self._carrier)
        except FetchError as error:
            return Download(job, reason=error.reason)
        if isinstance(arrived.result, str):
            return Download(job, reason=arrived.result, size=arrived.size)
        return Download(job, arrived.result, size=arrived.size)
