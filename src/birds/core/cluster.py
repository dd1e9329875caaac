"""Running per-image functions on a Ray cluster whose nodes share this machine's storage.

Ray schedules the work and repeats what a lost worker had. Workers read and write image files;
only this process writes the catalog and the caches.
"""

import logging
import os
import socket
import sys
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from birds.core.errors import BirdsError, RequestError, UnfinishedError, UnreadableError
from birds.core.files import content_hash

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ITEMS = 64  # Fewer are done here before a worker has started.
_LARGEST_CHUNK = 32
_PATIENCE_SECONDS = 30
_RETRIES = 5
_CONNECT_SECONDS = 5
_RAY_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or it tries for a quarter of an hour to join a cluster that has been stopped.
    "RAY_NUM_REDIS_GET_RETRIES": "2",
    "RAY_py_gcs_connect_timeout_s": str(_CONNECT_SECONDS),
}

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)

log = logging.getLogger(__name__)


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return content_hash(b"".join(file.read_bytes() for file in files))


@dataclass(frozen=True)
class Needs:
    """What a worker must have in common with this process."""

    marks: tuple[Path, ...]  # A file in each folder that it writes to.
    folder: str = field(default_factory=os.getcwd)
    source: str = field(default_factory=_source_digest)

    def check(self) -> None:
        """Call it on the worker."""
        if self.source != _source_digest():
            raise RequestError(
                f"The Ray node {socket.gethostname()} has another version of birds. "
                "Install the same on every node."
            )
        with suppress(OSError):  # Only relative paths need it, and they then cannot be read.
            os.chdir(self.folder)
        for mark in self.marks:
            if not mark.exists():
                raise _not_shared(mark.parent)


def _not_shared(path: object) -> RequestError:
    return RequestError(
        f"A Ray node cannot see {path}. The project and the photos must lie on storage that "
        "every node has at the same path, and for an archive so must TMPDIR."
    )


class Cluster:
    def __init__(self, ray: Any) -> None:
        self.ray = ray
        self.marks: list[Path] = []
        self.shared: dict[str, Any] = {}  # References to what workers fetch once, by name.
        self._task = ray.remote(max_retries=_RETRIES)(_work)

    @property
    def needs(self) -> Needs:
        return Needs(tuple(self.marks))

    @property
    def cores(self) -> int:
        return int(self.ray.cluster_resources().get("CPU", 0))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
        """Yield `function(item)` in order, with only a few chunks under way for each core."""
        pending: deque[Any] = deque()
        needs, cores = self.needs, self.cores
        chunk = min(_LARGEST_CHUNK, max(4, len(items) // (2 * cores + 1)))
        try:
            for number, start in enumerate(range(0, len(items), chunk), start=1):
                if number % 64 == 0:  # A cluster may grow meanwhile.
                    cores = self.cores
                pending.append(self._task.remote(needs, function, items[start : start + chunk]))
                if len(pending) > 3 * cores + 2:
                    yield from self._results(pending.popleft())
            while pending:
                yield from self._results(pending.popleft())
        finally:
            for task in pending if self.ray.is_initialized() else ():
                self.ray.cancel(task)

    def _results(self, task: Any) -> list[Any]:
        try:
            while not self.ray.wait([task], timeout=_PATIENCE_SECONDS)[0]:
                if not self.cores:
                    log.warning("The Ray cluster has no CPU. The work waits until a node joins.")
            outcome = self.ray.get(task)
        except self.ray.exceptions.RayError as error:
            raise cluster_failure(error) from error
        if isinstance(outcome, Exception):
            raise outcome
        for result in outcome:
            # Skipping a sound photo could let an audit pass a leak.
            if isinstance(result, UnreadableError) and os.access(result.name, os.R_OK):
                raise _not_shared(result.name)
        return outcome


def _work(
    needs: Needs, function: Callable[[Any], Any], items: Sequence[Any]
) -> list[Any] | Exception:
    """A foreseen error comes back as a value, since Ray would put a traceback in its message."""
    import cv2

    cv2.setNumThreads(1)  # Ray gives each task one core.
    try:
        needs.check()
        return list(map(function, items))
    except (BirdsError, OSError, MemoryError) as error:
        return error


def cluster_failure(error: Exception) -> UnfinishedError:
    reason = str(error).strip().rpartition("\n")[2].rstrip(".")
    return UnfinishedError(
        f"The Ray cluster could not do the work: {reason}. Check that its nodes are up and have "
        "birds installed, and run the command again."
    )


def current_cluster(items: int = _FEWEST_ITEMS) -> Cluster | None:
    """The cluster in use, if this many items are worth sending to it."""
    return _current.get() if items >= _FEWEST_ITEMS else None


@contextmanager
def ray_cluster(address: str | None) -> Iterator[None]:
    """Inside this block, per-image work runs on the Ray cluster at `address`; with None, here.

    A connection that the caller has made with `ray.init` is used, and left open.
    """
    if address is None:
        yield
        return
    ray = _import_ray()
    ours = not ray.is_initialized()
    if ours:
        _connect(ray, address.strip())
    token = _current.set(Cluster(ray))
    try:
        yield
    finally:
        _current.reset(token)
        if ours:
            ray.shutdown()


@contextmanager
def workers_write(folder: Path) -> Iterator[None]:
    """Inside this block, a worker that lacks `folder`, or has a copy of its own, stops the work."""
    if not (cluster := current_cluster()):
        yield
        return
    mark = folder / f".shared-{uuid.uuid4().hex[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    mark.touch()
    cluster.marks.append(mark)
    try:
        yield
    finally:
        cluster.marks.remove(mark)
        mark.unlink(missing_ok=True)


def _import_ray() -> Any:
    for name, value in _RAY_DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        import ray
    except ImportError as error:
        raise RequestError(
            f"--ray needs Ray. Run this in birds' folder: {sys.executable} -m pip install '.[ray]'"
        ) from error
    return ray


def _connect(ray: Any, address: str) -> None:
    if address != "auto":
        _knock(address)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # Ray has no one type for a failure to connect.
        reason = str(error).strip().partition("\n")[0]
        raise UnfinishedError(f"Could not join the Ray cluster at {address}: {reason}") from error


def _knock(address: str) -> None:
    """Ray is slow to give up on a wrong address, and for some would start a cluster itself."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise RequestError(
            f"--ray needs HOST:PORT, as 'ray start --head' prints it, or auto, not '{address}'. "
            "Run birds on a node of the cluster."
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UnfinishedError(
            f"No Ray cluster answers at {address}. Start one with 'ray start --head'."
        ) from error
