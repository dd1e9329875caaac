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
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from birds.core.errors import BirdsError, RequestError, UnfinishedError

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ITEMS = 64  # Fewer are done here before a worker has started.
_CHUNK = 32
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
def _release() -> str:
    return version("birds")


@dataclass(frozen=True)
class Needs:
    """What a worker must have in common with this process, or it would lose photos in silence."""

    paths: tuple[Path, ...]
    folder: str = field(default_factory=os.getcwd)
    release: str = field(default_factory=_release)

    def check(self) -> None:
        """Call it on the worker."""
        node = f"The Ray node {socket.gethostname()}"
        if self.release != _release():
            raise RequestError(f"{node} has birds {_release()}. Install {self.release} there.")
        with suppress(OSError):  # Only relative paths need it, and those are checked next.
            os.chdir(self.folder)
        for path in self.paths:
            if not path.exists():
                raise RequestError(
                    f"{node} cannot see {path}. The project and the photos must lie on storage "
                    "that every node has at the same path, and for an archive so must TMPDIR."
                )


class Cluster:
    def __init__(self, ray: Any) -> None:
        self.ray = ray
        self.paths: list[Path] = []
        self._task = ray.remote(max_retries=_RETRIES)(_work)

    @property
    def needs(self) -> Needs:
        return Needs(tuple(self.paths))

    @property
    def cores(self) -> int:
        return int(self.ray.cluster_resources().get("CPU", 0))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
        """Yield `function(item)` in order, with only a few chunks under way for each core."""
        pending: deque[Any] = deque()
        needs, ahead = self.needs, 0
        try:
            for number, start in enumerate(range(0, len(items), _CHUNK)):
                if number % 64 == 0:  # A cluster may grow meanwhile.
                    ahead = 3 * self.cores + 2
                pending.append(self._task.remote(needs, function, items[start : start + _CHUNK]))
                if len(pending) > ahead:
                    yield from self._result(pending.popleft())
            while pending:
                yield from self._result(pending.popleft())
        finally:
            for task in pending if self.ray.is_initialized() else ():
                self.ray.cancel(task)

    def _result(self, task: Any) -> list[Any]:
        try:
            outcome = self.ray.get(task)
        except self.ray.exceptions.RayError as error:
            raise cluster_failure(error) from error
        if isinstance(outcome, Exception):
            raise outcome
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
        f"birds {_release()}, and run the command again."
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
    cluster = Cluster(ray)
    token = _current.set(cluster)
    try:
        if not cluster.cores:
            log.warning("The Ray cluster has no CPU yet. The work waits until a node joins.")
        yield
    finally:
        _current.reset(token)
        if ours:
            ray.shutdown()


@contextmanager
def workers_read(*paths: Path) -> Iterator[None]:
    """Inside this block, a worker that cannot see these paths stops the work."""
    cluster = current_cluster()
    needed = cluster.paths if cluster else []
    before = len(needed)
    needed += paths
    try:
        yield
    finally:
        del needed[before:]


@contextmanager
def workers_write(folder: Path) -> Iterator[None]:
    """`workers_read` for a new file in `folder`, which a node's own copy of it would lack."""
    if not current_cluster():
        yield
        return
    mark = folder / f".shared-{uuid.uuid4().hex[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    mark.touch()
    try:
        with workers_read(mark):
            yield
    finally:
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
