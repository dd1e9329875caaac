"""Running a network: on the processor through OpenVINO, or through Keras itself."""

import os
import platform
import sys
import tempfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from shutil import which
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from birds.backbones.quiet_openvino import ov
from birds.backbones.storage import drop_old_networks, network_path
from birds.core.errors import unknown_name
from birds.core.files import atomic_file
from birds.core.images import Pixels
from birds.core.parallel import cpu_count

Outputs = list[NDArray[np.float32]]

_PRECISION_HINT = "INFERENCE_PRECISION_HINT"
_PRECISIONS = {"bfloat16": "bf16", "float32": "f32"}
# Narrow networks such as MobileNetV3 stray from Keras in bfloat16, and are quick without it.
_FEWEST_WEIGHTS_TO_ROUND = 2_000_000
_MAX_STREAMS = 8
_KERAS_BATCH_PIXELS = 32 * 224 * 224


class Runner(Protocol):
    def run(self, pictures: Iterable[Pixels], outputs: int) -> Iterator[Outputs]:
        """The first `outputs` outputs for each picture, in order."""


@cache
def _core() -> ov.Core:
    return ov.Core()


@dataclass(frozen=True)
class Graph:
    """A network that any processor can compile. It can be pickled."""

    model: ov.Model
    precision: str

    @classmethod
    def of(cls, model: ov.Model, weights: int) -> "Graph":
        return cls(model, precision() if weights >= _FEWEST_WEIGHTS_TO_ROUND else "float32")

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            layout = Path(folder, "graph.xml")
            ov.save_model(self.model, layout, compress_to_fp16=False)
            parts = layout.read_bytes(), layout.with_suffix(".bin").read_bytes()
        return _read_graph, (*parts, self.precision)


def _read_graph(layout: bytes, weights: bytes, wanted: str) -> Graph:
    """This processor may lack the bfloat16 of the one that sent it."""
    return Graph(
        _core().read_model(layout, weights), wanted if wanted == "float32" else precision()
    )


def precision() -> str:
    """bfloat16 where the processor has instructions for it, unless `BIRDS_PRECISION` forbids it.

    Never float16, OpenVINO's choice on Arm, whose range these networks were not trained for.
    """
    native = _core().get_property("CPU", _PRECISION_HINT) == ov.Type.bf16
    return "bfloat16" if native and _least_precision() != "float32" else "float32"


def eight_bit_allowed() -> bool:
    """Only on x86-64: OpenVINO has few 8-bit kernels for Arm."""
    return not eight_bit_forbidden() and platform.machine().lower() in ("x86_64", "amd64")


def eight_bit_forbidden() -> bool:
    return _least_precision() != "int8"


def _least_precision() -> str:
    wanted, known = os.environ.get("BIRDS_PRECISION") or "int8", ("int8", *_PRECISIONS)
    if wanted not in known:
        raise unknown_name("BIRDS_PRECISION", wanted, known)
    return wanted


def gpu_usable() -> bool:
    """Whether TensorFlow has a GPU. It is imported to ask only if the machine may have one."""
    if "keras" not in sys.modules and not (which("nvidia-smi") or find_spec("tensorflow-plugins")):
        return False
    from birds.backbones.framework import has_gpu

    return has_gpu()


class ProcessorRunner:
    """Each core works on a picture of its own, so no result depends on its neighbours."""

    def __init__(self, compiled: ov.CompiledModel, memory: object = None) -> None:
        self._compiled = compiled
        self._idle: list[ov.InferRequest] = []
        self._memory = memory  # A reopened network reads its weights from here, without a copy.

    @classmethod
    def compile(cls, graph: Graph, *, one_core: bool = False) -> "ProcessorRunner":
        alone = {"NUM_STREAMS": "1", "INFERENCE_NUM_THREADS": 1} if one_core else {}
        settings = _settings(_PRECISIONS[graph.precision]) | alone
        return cls(_core().compile_model(graph.model, "CPU", settings))

    @classmethod
    def reopen(cls, method: str) -> "ProcessorRunner | None":
        """What `keep` stored under this name, if it is still there and whole."""
        path = _stored(method)
        try:
            blob, trailer = np.split(np.fromfile(path, np.uint8), [-8])
            kind = trailer[4:].tobytes().decode(errors="replace").strip()
            if kind not in _PRECISIONS.values() or trailer[:4].tobytes() != _checksum(blob):
                return None
            memory = ov.Tensor(blob, shared_memory=True)
            compiled = _core().import_model(memory, "CPU", _settings(kind))
        except (OSError, RuntimeError):
            return None
        with suppress(OSError):
            os.utime(path)
        return cls(compiled, (blob, memory))

    def keep(self, method: str) -> None:
        blob = self._compiled.export_model().getbuffer()
        # OpenVINO does not store the precision, and would reopen at the processor's lowest.
        kind = self._compiled.get_property(_PRECISION_HINT).get_type_name()
        with atomic_file(_stored(method)) as draft, draft.open("wb") as file:
            file.writelines([blob, _checksum(blob), kind.ljust(4).encode()])
        drop_old_networks(keep=_stored(method))

    def run(self, pictures: Iterable[Pixels], outputs: int) -> Iterator[Outputs]:
        def finish(request: ov.InferRequest) -> Outputs:
            request.wait()
            return [request.get_output_tensor(index).data[0].copy() for index in range(outputs)]

        # More requests than streams, so that no core waits while a result is stored.
        most = 3 * _streams()
        running: deque[ov.InferRequest] = deque()
        for picture in pictures:
            if len(running) < most:
                request = self._request()
            else:
                request = running.popleft()
                yield finish(request)
            request.get_input_tensor().data[0] = picture
            request.start_async()
            running.append(request)
        yield from map(finish, running)
        self._idle += running

    def _request(self) -> ov.InferRequest:
        try:
            return self._idle.pop()
        except IndexError:
            return self._compiled.create_infer_request()


def _streams() -> int:
    return min(cpu_count(), _MAX_STREAMS)


def _settings(kind: str) -> dict[str, Any]:
    return {_PRECISION_HINT: kind, "NUM_STREAMS": str(_streams()), "ENABLE_CPU_PINNING": False}


def _checksum(blob: Any) -> bytes:
    """OpenVINO trusts what it reopens, and would crash on a damaged file."""
    return zlib.crc32(blob).to_bytes(4)


def _stored(method: str) -> Path:
    # A compiled network suits one runtime and one processor; a home folder may serve several.
    return network_path([method, ov.get_version(), _core().get_property("CPU", "FULL_DEVICE_NAME")])


def run_onnx(content: bytes, batch: NDArray[np.float32]) -> NDArray[np.float32]:
    """An ONNX model's output at full precision. ONNX Runtime would send usage statistics."""
    graph = _core().read_model(content, b"")
    graph.reshape(batch.shape)
    return _core().compile_model(graph, "CPU", {_PRECISION_HINT: "f32"})(batch)[0]


class KerasRunner:
    """For a GPU, and for models with layers that have no translation."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def run(self, pictures: Iterable[Pixels], outputs: int) -> Iterator[Outputs]:
        shape = self._model.inputs[0].shape[1:]
        count = min(64, max(1, _KERAS_BATCH_PIXELS // (shape[0] * shape[1])))
        pictures = iter(pictures)
        while batch := list(islice(pictures, count)):
            # Batches of one shape are traced once, and give the same values at any position.
            padded = np.zeros((count, *shape), np.float32)
            padded[: len(batch)] = batch
            results = self._model.predict_on_batch(padded)
            results = results[:outputs] if isinstance(results, list | tuple) else [results]
            for row in range(len(batch)):
                yield [np.asarray(result[row], np.float32) for result in results]
