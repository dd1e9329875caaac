"""Checking and storing downloads in processes of their own.

Threads would fight the transfers for the interpreter. And a file from the web that crashes its
decoder then costs that file, not the crawl.
"""

import asyncio
import contextlib
import json
import math
import sys
from collections import deque
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

from birds.core.catalog import Original
from birds.core.errors import UnfinishedError
from birds.core.parallel import cpu_count, helper_environment

_MAX_WORKERS = 8
_FILES_FOR_ANOTHER = 50
_BATCH_BYTES = 400_000
_CRASHED, _NOT_REACHED = {"reason": "crashed the decoder"}, {"again": True}


class Storing:
    """Lives on the client's loop."""

    def __init__(self, project_root: Path) -> None:
        self._root = project_root
        self._most = min(cpu_count(), _MAX_WORKERS)
        self._expected = 0
        self._workers: list[_Worker] = []

    def expect(self, files: int) -> None:
        """Start workers for these now, so that they load while the first files travel."""
        self._expected += files
        self._replenish()

    async def store(self, body: IO[bytes]) -> Original | str:
        """The stored image, or the reason why this is none. A full disk raises `OSError`."""
        while (answer := await self._least_busy().ask(body)) is _NOT_REACHED:
            pass
        if "os_error" in answer:
            raise OSError(*answer["os_error"])
        return Original(*answer["image"]) if "image" in answer else str(answer["reason"])

    def _replenish(self) -> None:
        wanted = min(self._most, math.ceil(self._expected / _FILES_FOR_ANOTHER))
        self._workers = [worker for worker in self._workers if not worker.task.done()]
        self._workers += [_Worker(self._root) for _ in range(wanted - len(self._workers))]

    def _least_busy(self) -> "_Worker":
        self._replenish()
        return min(self._workers, key=lambda worker: worker.backlog)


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
        env = helper_environment()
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
                batch = [_framed(await self._unsent.get())]
                while not self._unsent.empty() and sum(map(len, batch)) < _BATCH_BYTES:
                    batch.append(_framed(self._unsent.get_nowait()))
                pipe.write(b"".join(batch))
                await pipe.drain()


def _framed(body: IO[bytes]) -> bytes:
    body.seek(0)
    data = body.read()
    return len(data).to_bytes(4) + data
