"""Networks ready to run: converted once, kept, and without TensorFlow after the first time."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from birds.backbones.registry import FEATURE_MAP, ModelSpec
from birds.backbones.runtime import (
    Graph,
    KerasRunner,
    ProcessorRunner,
    Runner,
    eight_bit_allowed,
    gpu_usable,
    precision,
)
from birds.backbones.storage import file_identity
from birds.backbones.weights import find_weights
from birds.core.errors import RequestError

# Raise this when an architecture or the translation changes what a network computes.
_VERSION = 1
_EIGHT_BIT_VERSION = 1
# For fewer pictures the processor has finished before TensorFlow has started.
_FEWEST_FOR_GPU = 256

log = logging.getLogger(__name__)


class Network:
    """A network that is converted when it is first needed, and then kept for later commands.

    `method` names all that its results depend on. `load` gives the Keras model, and `layer` names
    the layer whose output is wanted in place of the model's.
    """

    def __init__(
        self,
        method: str,
        load: Callable[[], Any] | None,
        layer: str | None = None,
        *,
        eight_bit: bool = False,
    ) -> None:
        self.method = method
        self._load, self._layer, self._eight_bit = load, layer, eight_bit
        self._runner: Runner | None = None

    def in_eight_bits(self) -> "Network":
        """A quicker network with nearly the same features, where this machine gains by one."""
        if not eight_bit_allowed() or gpu_usable():
            return self
        method = f"{self.method}/int8-{_EIGHT_BIT_VERSION}"
        return Network(method, self._load, self._layer, eight_bit=True)

    def reopen(self) -> bool:
        """Get ready without Keras, if the network has been converted before."""
        self._runner = self._runner or ProcessorRunner.reopen(self.method)
        return self._runner is not None

    def graph(self, model: Any = None) -> Graph | None:
        """None if only Keras can run it. Passing the Keras `model` saves loading it."""
        from birds.backbones.eight_bit import in_eight_bits
        from birds.backbones.translate import UntranslatableError, translate

        model = self._with_outputs(model)
        try:
            graph = Graph.of(translate(model), model.count_params())
        except UntranslatableError as error:
            log.info("The fast runtime cannot run %s, so Keras runs this model.", error)
            return None
        return in_eight_bits(graph) if self._eight_bit else graph

    def prepare(self, model: Any = None) -> None:
        """Convert now, if that is still to do."""
        if self.reopen():
            return
        if (graph := self.graph(model)) is None:
            self._runner = KerasRunner(self._with_outputs(model))
            return
        self._runner = runner = ProcessorRunner.compile(graph)
        with suppress(OSError):  # An unwritable cache costs only time.
            runner.keep(self.method)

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

    return Network(method_name(spec.name, file_identity(path), size), cache(load))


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
