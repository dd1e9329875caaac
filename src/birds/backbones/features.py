"""Features for many pictures: streamed, cached, and worked out here or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birds.backbones.conversion import Network
from birds.backbones.runtime import Outputs, ProcessorRunner, Runner
from birds.core.cache import Cache
from birds.core.cluster import Cluster, current_cluster
from birds.core.errors import BadImageError
from birds.core.images import Pixels
from birds.core.parallel import parallel_map, progress

Features = NDArray[np.float32]
Source = tuple[str, Callable[[], Pixels]]  # A cache key, and what loads that 0-255 crop.

_on_this_worker: dict[str, Runner] = {}  # The network that a cluster's worker used last.


def stream_features(
    network: Network,
    images: Sequence[Source],
    cache: Cache | None = None,
    description: str | None = None,
) -> Iterator[Features | BadImageError]:
    """A vector for each image in order, or the error that its loader raised."""
    if cache is None:
        for result in _run(network, images, 1, description):
            yield result if isinstance(result, BadImageError) else result[0].ravel()
        return
    known = cache.keys(network.method)
    missing = {key: (key, load) for key, load in images if key not in known}
    fresh = stream_features(network, list(missing.values()), None, description)
    failures: dict[str, BadImageError] = {}
    for key, _ in images:
        if missing.pop(key, None):
            features = next(fresh)
            if isinstance(features, BadImageError):
                failures[key] = features
            else:
                cache.put(network.method, [(key, features.tobytes())])
        yield failures.get(key) or np.frombuffer(cache.get(network.method, key) or b"", np.float32)


def compute_features(
    network: Network,
    images: Sequence[Source],
    cache: Cache | None = None,
    description: str | None = None,
) -> Features:
    """`stream_features` as one row for each image. Raises `BadImageError`."""
    rows = np.empty((0, 0), np.float32)
    for index, features in enumerate(stream_features(network, images, cache, description)):
        if isinstance(features, BadImageError):
            raise features
        if index == 0:
            rows = np.empty((len(images), len(features)), np.float32)
        rows[index] = features
    return rows


def stream_maps(
    network: Network, images: Sequence[Source], description: str | None = None
) -> Iterator[tuple[Features, Features] | BadImageError]:
    """For each image its features and its `FEATURE_MAP` (height, width, channel), uncached."""
    for result in _run(network, images, 2, description):
        yield result if isinstance(result, BadImageError) else (result[0], result[1])


def _run(
    network: Network, images: Sequence[Source], outputs: int, description: str | None
) -> Iterable[Outputs | BadImageError]:
    if not images:
        return []
    if (cluster := current_cluster(len(images))) and (graph := _shared_graph(cluster, network)):
        work = partial(_run_on_worker, network.method, graph, outputs)
        results: Iterator[Outputs | BadImageError] = cluster.map(work, images)
    else:
        runner = network.runner(len(images))
        results = _run_loaded(runner, parallel_map(_load, images, chunk=4), outputs)
    return progress(results, description, len(images)) if description else results


def _shared_graph(cluster: Cluster, network: Network) -> Any:
    if network.method not in cluster.shared:
        graph = network.graph()
        cluster.shared[network.method] = graph and cluster.ray.put(graph)
    return cluster.shared[network.method]


def _run_on_worker(method: str, graph: Any, outputs: int, image: Source) -> Outputs | BadImageError:
    """Each worker compiles the graph for its own processor, once."""
    if method not in _on_this_worker:
        import ray

        _on_this_worker.clear()
        _on_this_worker[method] = ProcessorRunner.compile(ray.get(graph), one_core=True)
    (result,) = _run_loaded(_on_this_worker[method], [_load(image)], outputs)
    return result


def _run_loaded(
    runner: Runner, loaded: Iterable[Pixels | BadImageError], outputs: int
) -> Iterator[Outputs | BadImageError]:
    waiting: deque[BadImageError | None] = deque()  # None stands for a picture being run.

    def pictures() -> Iterator[Pixels]:
        for picture in loaded:
            if isinstance(picture, BadImageError):
                waiting.append(picture)
            else:
                waiting.append(None)
                yield picture

    for result in runner.run(pictures(), outputs):
        while error := waiting.popleft():
            yield error
        yield result
    yield from filter(None, waiting)


def _load(source: Source) -> Pixels | BadImageError:
    try:
        return source[1]()
    except BadImageError as error:
        return error
