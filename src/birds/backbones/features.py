"""Features for many pictures: streamed, cached, and without TensorFlow after the first time."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birds.backbones.registry import FEATURE_MAP, ModelSpec
from birds.backbones.runtime import (
    KerasRunner,
    Outputs,
    ProcessorRunner,
    Runner,
    gpu_usable,
    precision,
)
from birds.backbones.storage import file_identity
from birds.backbones.weights import find_weights
from birds.core.cache import Cache
from birds.core.errors import BadImageError, RequestError
from birds.core.images import Pixels
from birds.core.parallel import parallel_map, progress

Features = NDArray[np.float32]
Source = tuple[str, Callable[[], Pixels]]  # A cache key, and what loads that 0-255 crop.

# Raise this when an architecture or the translation changes what a network computes.
_VERSION = 1
# For fewer pictures the processor has finished before TensorFlow has started.
_FEWEST_FOR_GPU = 256

log = logging.getLogger(__name__)


class Network:
    """A network that is converted when it is first needed, and then kept for later commands.

    `method` names all that its results depend on. `load` gives the Keras model, and `layer` names
    the layer whose output is wanted in place of the model's.
    """

    def __init__(
        self, method: str, load: Callable[[], Any] | None, layer: str | None = None
    ) -> None:
        self.method = method
        self._load, self._layer = load, layer
        self._runner: Runner | None = None

    def reopen(self) -> bool:
        """Get ready without Keras, if the network has been converted before."""
        self._runner = self._runner or ProcessorRunner.reopen(self.method)
        return self._runner is not None

    def prepare(self, model: Any = None) -> None:
        """Convert now, if that is still to do. Passing the Keras `model` saves loading it."""
        if self.reopen():
            return
        from birds.backbones.translate import UntranslatableError, translate

        model = self._with_outputs(model)
        try:
            runner = ProcessorRunner.compile(translate(model), model.count_params())
        except UntranslatableError as error:
            log.info("The fast runtime cannot run %s, so Keras runs this model.", error)
            self._runner = KerasRunner(model)
            return
        with suppress(OSError):  # An unwritable cache costs only time.
            runner.keep(self.method)
        self._runner = runner

    def runner(self, pictures: int) -> Runner:
        """The quickest way to run this many pictures."""
        if self._load and pictures >= _FEWEST_FOR_GPU and gpu_usable():
            return KerasRunner(self._with_outputs(None))
        self.prepare()
        assert self._runner
        return self._runner

    def _with_outputs(self, model: Any) -> Any:
        from birds.backbones.framework import keras

        if model is None:
            assert self._load
            model = self._load()
        outputs = [model.get_layer(self._layer).output if self._layer else model.outputs[0]]
        outputs += [layer.output for layer in model.layers if layer.name == FEATURE_MAP]
        return keras.Model(model.inputs[0], outputs)


def method_name(*parts: object) -> str:
    return "/".join(map(str, (*parts, precision(), _VERSION)))


def backbone_network(spec: ModelSpec, size: int, weights: Path | None = None) -> Network:
    """A pretrained backbone. Raises `BirdsError` if its weights cannot be had."""
    path = find_weights(spec, weights)
    if path is None:
        raise RequestError(f"{spec.name} has no features until it is trained.")

    def load() -> Any:
        from birds.backbones.networks import build_backbone

        return build_backbone(spec, size, path)

    return Network(method_name(spec.name, file_identity(path), size), load)


def saved_network(path: Path, layer: str | None = None) -> Network:
    """A `.keras` file that takes 0-255 RGB, up to its top-level `layer` or to its end."""
    method = method_name("saved", file_identity(path), layer or "")
    return Network(method, partial(load_saved_model, path), layer)


def converted_network(method: str) -> Network | None:
    """The network with this `method`, if this machine has it converted."""
    network = Network(method, None)
    return network if network.reopen() else None


def load_saved_model(path: Path) -> Any:
    """Load a `.keras` file in safe mode. Raises `RequestError` if it is damaged."""
    from birds.backbones.framework import keras

    try:
        return keras.saving.load_model(path, compile=False)
    except MemoryError:
        raise
    except Exception as error:  # Zip, JSON, HDF5 and Keras each have errors of their own.
        raise RequestError(f"{path} is damaged or is no Keras model. Train it again.") from error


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
) -> Iterator[Outputs | BadImageError]:
    if not images:
        return
    runner = network.runner(len(images))
    loaded = parallel_map(_load, images, chunk=4)
    waiting: deque[BadImageError | None] = deque()  # None stands for a picture being run.

    def pictures() -> Iterator[Pixels]:
        for picture in progress(loaded, description, len(images)) if description else loaded:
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
