"""Finding a model's published weights, and reading them strictly."""

import logging
import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from birds.backbones.registry import ModelSpec
from birds.core.errors import RequestError, UnfinishedError

WEIGHTS_FILE = "model.safetensors"
# What a checkpoint holds beside the backbone: the publisher's classifier and training aids.
_LEFT_OVER = re.compile(
    r"^(fc|classifier|head|pre_logits|conv_head)\.|mask_token|num_batches_tracked"
)

log = logging.getLogger(__name__)


def find_weights(spec: ModelSpec, given: Path | None = None) -> Path | None:
    """The file that the model starts from, downloaded if need be; None for one from scratch."""
    if spec.source is None:
        if given:
            raise RequestError(f"{spec.name} is trained from scratch, so it takes no --weights.")
        return None
    if given:
        return _local(spec.source, Path(given).expanduser())
    return _from_hub(spec.name, spec.source)


def _local(source: str, given: Path) -> Path:
    for path in (given, given / WEIGHTS_FILE):
        if path.is_file():
            return path
    raise RequestError(
        f"--weights {given}: there is no {WEIGHTS_FILE} there. Name that file or its folder; "
        f"it is published at https://huggingface.co/{source}."
    )


def _from_hub(name: str, source: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(source, WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # Offline this fails at once, where the download would go on retrying for half a minute.
        size = hub.get_hf_file_metadata(hub.hf_hub_url(source, WEIGHTS_FILE)).size or 0
        log.info("Downloading the weights of %s from %s (%.0f MB), once.", name, source, size / 1e6)
        return Path(hub.hf_hub_download(source, WEIGHTS_FILE))
    except Exception as error:  # The client passes on the errors of each transport it may use.
        if isinstance(error, OSError) and error.errno:
            raise  # The disk is at fault, not the hub.
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise UnfinishedError(
            f"The weights of {name} could not be downloaded ({reason}). Check the connection, or "
            f"fetch {WEIGHTS_FILE} from https://huggingface.co/{source} and name its folder "
            "with --weights."
        ) from error


class Checkpoint:
    """A safetensors file that must fit its model exactly, so that nothing starts at random."""

    def __init__(self, path: Path, spec: ModelSpec) -> None:
        self._path, self._spec = path, spec
        try:
            self._file = safe_open(path, "numpy")
        except SafetensorError as error:
            raise self._misfit("it is not a whole safetensors file") from error
        self._names = set(self._file.keys())
        self._unread = {name for name in self._names if not _LEFT_OVER.search(name)}

    def read(self, name: str, *shape: int) -> NDArray[np.float32]:
        if name not in self._names:
            raise self._misfit(f"it lacks {name}")
        values = self._file.get_tensor(name)
        if values.shape != shape:
            raise self._misfit(f"its {name} has the shape {values.shape}, not {shape}")
        self._unread.discard(name)
        return values.astype(np.float32, copy=False)

    def check_all_read(self) -> None:
        if self._unread:
            raise self._misfit(f"it also holds {min(self._unread)}")

    def _misfit(self, reason: str) -> RequestError:
        return RequestError(
            f"{self._path} does not hold the weights of {self._spec.name}: {reason}. Give "
            f"--weights the {WEIGHTS_FILE} of https://huggingface.co/{self._spec.source}."
        )
