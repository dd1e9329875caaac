"""An ordered parallel map with bounded memory, and progress bars."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def cpu_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def helper_environment() -> dict[str, str]:
    """For a helper process, which imports what this one does and keeps to one core."""
    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
    return os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(sys.path)}


def keep_freed_memory() -> None:
    """Or glibc hands each picture's memory back, and asking for it again takes a fifth of the time.

    Freeing one large block raises its thresholds to that size, up to 32 MB: see mallopt(3).
    """
    bytes(2**25 - 2**16)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on standard error, if that is a terminal and the work takes a moment."""
    return tqdm(items, desc=description, total=total, disable=None, leave=False, delay=0.3)


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    description: str | None = None,
    *,
    chunk: int = 8,
    threads: int | None = None,
    ahead: int = 3,
) -> Iterator[Result]:
    """Yield `function(item)` in order, each thread at most `ahead` chunks before the reader.

    Threads are enough, because decoding, hashing and OpenCV all release the GIL.
    """
    results = _ordered_results(function, items, chunk, threads or cpu_count(), ahead)
    return iter(progress(results, description, len(items))) if description else results


def _ordered_results(
    function: Callable[[Item], Result], items: Sequence[Item], chunk: int, threads: int, ahead: int
) -> Iterator[Result]:
    def work(start: int) -> list[Result]:
        return [function(item) for item in items[start : start + chunk]]

    pending: deque[Future[list[Result]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for start in range(0, len(items), chunk):
            pending.append(pool.submit(work, start))
            if len(pending) > ahead * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
