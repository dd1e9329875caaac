"""Checking and storing downloads in processes of their own.

Threads would fight the transfers for the interpreter. And a file from the web that crashes its
decoder then costs that file, not the crawl.
"""

import asyncio
import contextlib
import json
import os
import sys
from collections import deque
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

from birds.core.catalog import Original
from birds.core.errors import UnfinishedError
from birds.core.parallel import cpu_count

_MAX_WORKERS = 8
_BACKLOG_FOR_ANOTHER = 4
_CRASHED, _NOT_REACHED = {"reason": "crashed the decoder"}, {"again": True}


class Storing:
    """Lives on the client's loop. Workers start as the work calls for them."""

    def __init__(self, project_root: Path) -> None:
        self._root = project_root
        self._most = min(cpu_count(), _MAX_WORKERS)
        self._workers: list[_Worker] = []

    async def store(self, body: IO[bytes]) -> Original | str:
        """The stored image, or the reason why this is none. A full disk raises `OSError`."""
        while (answer := await self._least_busy().ask(body)) is _NOT_REACHED:
            pass
        if "os_error" in answer:
            raise OSError(*answer["os_error"])
        return Original(*answer["image"]) if "image" in answer else str(answer["reason"])

    def _least_busy(self) -> "_Worker":
        self._workers = [worker for worker in self._workers if not worker.task.done()]
        best = min(self._workers, key=lambda worker: worker.backlog, default=None)
        if not best or (best.backlog >= _BACKLOG_FOR_ANOTHER and len(self._workers) < self._most):
            best = _Worker(self._root)
            self._workers.append(best)
        return best


class _Worker:
    """Runs until its task is cancelled, which happens when the client closes."""

    def __init__(self, root: Path) -> None:
        self._unsent: asyncio.Queue[IO[bytes]] = asyncio.Queue()
        self._unanswered: deque[asyncio.Future[Any]] = deque()
        self.task = asyncio.create_task(self._run(root))

    @property
    def backlog(self) -> int:
        return len(self._unanswered)

    def ask(self, body: IO[bytes]) -> asyncio.Future[Any]:
        self._unanswered.append(asyncio.get_running_loop().create_future())
        self._unsent.put_nowait(body)
        return self._unanswered[-1]

    async def _run(self, root: Path) -> None:
        try:
            await self._work(root)
        except (OSError, UnfinishedError) as error:
            for waiting in self._unanswered:
                waiting.set_exception(error)
        else:
            # Files are answered in order, so the first without an answer is the culprit.
            for place, waiting in enumerate(self._unanswered):
                waiting.set_result(_NOT_REACHED if place else _CRASHED)

    async def _work(self, root: Path) -> None:
        """Returns if the process dies."""
        command = [sys.executable, "-P", "-m", "birds.crawler.store_worker", str(root)]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env, pipesize=2**20
        )
        assert process.stdin and process.stdout
        sender = asyncio.create_task(self._send(process.stdin))
        try:
            if not await process.stdout.readline():
                raise UnfinishedError(
                    "The process that stores photos did not start. To see why, run: "
                    + " ".join(command)
                )
            while line := await process.stdout.readline():
                if not (waiting := self._unanswered.popleft()).done():
                    waiting.set_result(json.loads(line))
        finally:
            sender.cancel()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _send(self, pipe: asyncio.StreamWriter) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                body = await self._unsent.get()
                body.seek(0)
                data = body.read()
                pipe.write(len(data).to_bytes(4) + data)
                await pipe.drain()
