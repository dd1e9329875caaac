"""The one downloader: URLs in, stored images or reasons out, in the background."""

import asyncio
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO

from birds.core.catalog import Original
from birds.core.errors import BadImageError
from birds.core.parallel import cpu_count
from birds.core.project import Project
from birds.crawler.client import Client, Terms, parse_url
from birds.crawler.failures import FetchError
from birds.crawler.opt_outs import Robots, check_tags

_MAX_STARTED = 4096
_MAX_UNSTORED = 512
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
        self._project = project
        self._client = client
        self._robots = Robots(client)
        self._decoders = ThreadPoolExecutor(min(cpu_count(), 8))
        self._waiting: deque[Job] = deque()
        self._running: set[asyncio.Task[Download]] = set()
        self._ended: deque[asyncio.Task[Download]] = deque()
        self._unreported = 0
        self._idle = threading.Event()

    def close(self) -> None:
        self._decoders.shutdown(cancel_futures=True)

    def for_photos(self, terms: Terms) -> Terms:
        """`terms`, with the opt-outs that every photo is checked against."""
        return replace(
            terms, headers=_HEADERS, check_url=self._robots.check, check_reply=check_tags
        )

    def add(self, jobs: Iterable[Job]) -> None:
        jobs = list(jobs)
        self._unreported += len(jobs)
        self._waiting.extend(jobs)
        self._client.connections.loop.call_soon_threadsafe(self._start_more)

    def ended(self, *, wait: bool) -> Iterator[list[Download]]:
        """Batches of what has ended so far; with `wait`, until nothing is left."""
        while self._unreported:
            if wait:
                self._idle.wait(0.1)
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
            body = await self._client.fetch(parse_url(job.url), job.terms)
        except FetchError as error:
            return Download(job, reason=error.reason)
        return await asyncio.wrap_future(self._decoders.submit(self._store, job, body))

    def _store(self, job: Job, body: IO[bytes]) -> Download:
        with body:
            data = body.read()
        try:
            return Download(job, self._project.store(data), size=len(data))
        except BadImageError as error:
            is_page = data[:200].lstrip().lower().startswith((b"<!doctype html", b"<html"))
            reason = "an HTML page, not an image" if is_page else error.reason
            return Download(job, reason=reason, size=len(data))
