"""A parallel map over helper processes, for work made of calls too short for threads to share.

Unlike `multiprocessing`, it asks nothing of the caller's main module, and a helper ends by itself
when the process that started it is killed. Work never waits for a helper to start. Where a Ray
cluster is in use, the same functions run there.
"""

import contextlib
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any, TypeVar, cast

import cv2
from threadpoolctl import threadpool_limits

from birds.core.cluster import current_cluster
from birds.core.parallel import (
    cpu_count,
    helper_environment,
    keep_freed_memory,
    parallel_map,
    progress,
)

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_HELPERS = 11
_ITEMS_PER_HELPER = 300  # Fewer would not repay its start.
_LONG_JOB = 5000
_CHUNK = 16
_CHUNKS_AHEAD = 8  # Enough to work on while the caller writes to a database.
_HELPER_GONE = (OSError, EOFError, ValueError, pickle.UnpicklingError)


class Workers:
    """Use it in a `with` block. With `threads_only`, all is done in this process."""

    def __init__(self, *, threads_only: bool = False) -> None:
        self._threads_only = threads_only
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes] | None] = SimpleQueue()
        self._idle.put(None)  # This process.
        self._cleanup = contextlib.ExitStack()
        self._results: Generator[Any] | None = None

    def __enter__(self) -> "Workers":
        keep_freed_memory()
        # Each core has a picture of its own, so the libraries' threads would only fight.
        self._cleanup.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        self._cleanup.enter_context(threadpool_limits(1, "blas"))
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            # Work that is given up is stopped before its files are cleared away.
            if self._results:
                self._results.close()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        description: str | None = None,
    ) -> Iterator[Result]:
        """Yield `function(item)` in order. The function must be one that can be imported."""
        cluster = None if self._threads_only else current_cluster(len(items))
        results = cluster.map(function, items) if cluster else self._map_here(function, items)
        self._results = results
        return iter(progress(results, description, len(items))) if description else results

    def _map_here(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[Result]:
        # One too many fills the time in which another waits for the disk.
        spare = len(items) >= _LONG_JOB
        wanted = min(cpu_count() - 1 + spare, _MOST_HELPERS, len(items) // _ITEMS_PER_HELPER)
        for _ in range(len(self._helpers), 0 if self._threads_only else wanted):
            self._start_helper()
        if not self._helpers:
            yield from parallel_map(function, items, chunk=2)
            return
        chunks = [items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK)]
        run, threads = partial(self._run, function), len(self._helpers) + 1
        for results in parallel_map(run, chunks, chunk=1, threads=threads, ahead=_CHUNKS_AHEAD):
            yield from results

    def _run(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        helper = self._idle.get()
        if helper is None:
            try:
                return list(map(function, items))
            finally:
                self._idle.put(None)
        try:
            _send(helper.stdin, (function, items))
            results = pickle.load(cast(IO[bytes], helper.stdout))
        except _HELPER_GONE:
            # The helper has died. If the work was at fault, it now raises where it can be seen.
            return self._run(function, items)
        self._idle.put(helper)
        return results

    def _start_helper(self) -> None:
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=helper_environment(),
            pipesize=2**18,
        )
        self._helpers.append(helper)
        self._cleanup.callback(_stop, helper)
        Thread(target=self._enlist, args=(helper,), daemon=True).start()

    def _enlist(self, helper: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(*_HELPER_GONE):
            pickle.load(cast(IO[bytes], helper.stdout))
            self._idle.put(helper)


def _stop(helper: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), helper:  # Its pipe may be broken already.
        helper.kill()


def _send(stream: Any, value: object) -> None:
    pickle.dump(value, stream)
    stream.flush()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    keep_freed_memory()
    _send(sys.stdout.buffer, "ready")
    with contextlib.suppress(EOFError):
        while True:
            function, items = pickle.load(sys.stdin.buffer)
            _send(sys.stdout.buffer, list(map(function, items)))


if __name__ == "__main__":
    _serve()
