"""A run's model as an ONNX or LiteRT file, written only if it answers as Keras does."""

import json
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from birds.backbones.conversion import load_saved_model
from birds.backbones.features import Features
from birds.backbones.runtime import run_onnx
from birds.core.errors import RequestError, UnfinishedError, unknown_name
from birds.core.files import write_atomically
from birds.core.outputs import output_path
from birds.core.project import Project, ProjectPath, open_project
from birds.datasets.crops import Crop
from birds.datasets.manifest import read_dataset
from birds.train.runs import Run, find_run

FORMAT_VERSION = 1
_OUTPUT = "probabilities"
_PHOTOS_CHECKED = 3
_CROPS = {
    "center": "cut the largest square from the middle, and resize it",
    "pad": "resize until the longer side fits, and centre it on grey (128, 128, 128)",
    "subject": "cut a square that holds the whole subject and a small margin, filled out with grey "
    "(128, 128, 128), and resize it; in Python, birds.datasets.crops.Crop(size, 'subject').load",
}


@dataclass(frozen=True)
class ExportedModel:
    run: str
    format: str
    path: Path
    description: Path  # JSON: the classes, and how to prepare a picture.
    pictures_checked: int
    largest_difference: float  # From any of Keras's probabilities.


def export_model(
    project: ProjectPath, kind: str, run: str | Path | None = None, out: str | Path | None = None
) -> ExportedModel:
    """Write a run, by default the newest, as `onnx` or `litert` to the file or folder `out`."""
    kind = "litert" if kind.lower() == "tflite" else kind.lower()
    if kind not in MODEL_FORMATS:
        raise unknown_name("format", kind, MODEL_FORMATS)
    if kind == "onnx" and not find_spec("onnx"):
        raise RequestError("Export to ONNX needs one more library. Run 'pip install onnx'.")
    suffix, convert = MODEL_FORMATS[kind]
    with open_project(project, lock=False) as opened:
        found = find_run(opened, run)
        pictures = _pictures_to_check(opened, found.record.crop)
    path, description_path = _destination(found, suffix, out)
    description = json.dumps(_describe(found), indent=2, ensure_ascii=False)
    model = load_saved_model(found.model_file)
    content, answers = convert(model, pictures, description)
    expected = model.predict(pictures, batch_size=1, verbose=0)
    # Relative, because a sure model's probabilities are all near 0 or 1 whatever went wrong.
    if not np.allclose(answers, expected, rtol=0.02, atol=1e-12):
        raise UnfinishedError(
            f"As {kind}, {found.name} does not answer as it does in Keras, so nothing was written. "
            f"Try the other format, or use {found.model_file}."
        )
    write_atomically(description_path, description)
    write_atomically(path, content)
    difference = float(np.abs(answers - expected).max())
    return ExportedModel(found.name, kind, path, description_path, len(pictures), difference)


def _destination(run: Run, suffix: str, out: str | Path | None) -> tuple[Path, Path]:
    path = output_path(out, "--out").absolute() if out else run.folder / f"model{suffix}"
    if path.suffix.lower() != suffix:
        if path.is_file() or path.suffix.lower() in (".onnx", ".tflite", ".keras"):
            raise RequestError(f"--out must be a folder, or a file that ends in {suffix}.")
        path /= f"{run.name}{suffix}"
    description = path.with_name(f"{path.name}.json")
    if path.exists() and not description.exists():
        raise RequestError(f"{path} exists, and is not from birds. Name another with --out.")
    return path, description


def _describe(run: Run) -> dict[str, Any]:
    crop = run.record.crop
    return {
        "format": FORMAT_VERSION,
        "run": run.name,
        "model": run.record.model,
        "input": {
            "name": "pixels",
            "shape": [None, crop.size, crop.size, 3],
            "type": "float32",
            "values": "upright RGB from 0 to 255; the model scales them itself",
        },
        "crop": {
            "size": crop.size,
            "mode": crop.mode,
            "steps": f"{_CROPS[crop.mode]}; shrink by averaging areas, enlarge bicubically",
        },
        "output": _OUTPUT,
        "classes": run.classes,
    }


def _pictures_to_check(project: Project, crop: Crop) -> Features:
    """Noise, and some photos of the project's dataset if it has one."""
    pictures = [np.random.default_rng(0).integers(0, 256, (crop.size, crop.size, 3), np.uint8)]
    with suppress(RequestError):
        dataset = read_dataset(project.dataset_folder)
        files = dataset.files[:: 1 + len(dataset.files) // _PHOTOS_CHECKED]
        pictures += [crop.load(dataset.folder / file.path) for file in files]
    return np.array(pictures, np.float32)


def _as_onnx(model: Any, pictures: Features, description: str) -> tuple[bytes, Features]:
    from birds.backbones.onnx_writer import to_onnx
    from birds.backbones.translate import translate

    content = to_onnx(translate(model), _OUTPUT, {"birds": description})
    return content, run_onnx(content, pictures)


def _as_litert(model: Any, pictures: Features, description: str) -> tuple[bytes, Features]:
    from birds.backbones.framework import keras, silenced

    if keras.backend.backend() != "tensorflow":
        raise RequestError("Export to LiteRT needs TensorFlow. Set KERAS_BACKEND=tensorflow.")
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder, silenced(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint(
            "serving_default",
            lambda pixels: {_OUTPUT: model(pixels, training=False)},
            [tf.TensorSpec(model.input_shape, tf.float32, "pixels")],
        )
        archive.write_out(folder, verbose=False)
        # Built-in operations only, which is the converter's default but not Keras's.
        content = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        answer = tf.lite.Interpreter(model_content=content).get_signature_runner()
        return content, np.array([answer(pixels=one[None])[_OUTPUT][0] for one in pictures])


# For each format its suffix, and what gives the file's content and its answers for some pictures.
MODEL_FORMATS: dict[str, tuple[str, Callable[[Any, Features, str], tuple[bytes, Features]]]] = {
    "onnx": (".onnx", _as_onnx),
    "litert": (".tflite", _as_litert),
}
