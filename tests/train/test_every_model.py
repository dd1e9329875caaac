"""Every registry entry trains, saves, reloads in plain Keras, predicts and explains."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from birds.backbones.framework import keras
from birds.backbones.registry import FEATURE_MAP, FEATURES, MODELS
from birds.evaluate.gradcam import attend
from birds.train.runs import open_run
from tests.backbones.hub import invent_weights
from tests.train.projects import build, draw_classes, train


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-model")
    return build(folder / "project", draw_classes(folder / "photos", range(6)), size=64)


def steady_weights(spec, folder):
    """With lower gains, since the deepest random networks are chaotic and would never agree."""
    path = invent_weights(spec, folder) / "model.safetensors"
    tensors = load_file(path)
    gains = [name for name, x in tensors.items() if x.ndim == 1 and name.endswith("weight")]
    save_file(
        tensors | {name: tensors[name] * 0.8 for name in gains}, folder / "steady.safetensors"
    )
    path.unlink()
    return folder / "steady.safetensors"


def grad_cam_by_tape(model, pixels, label, transformer):
    outputs = [model.get_layer(name).output for name in (FEATURE_MAP, FEATURES)]
    probe = keras.Model(model.input, [*outputs, model.layers[-1].input])
    with tf.GradientTape() as tape:
        maps, features, logits = probe(pixels[None].astype(np.float32))
        lead = logits[0, label] - tf.reduce_mean(logits)
    at_map, at_features = (slope.numpy()[0] for slope in tape.gradient(lead, [maps, features]))
    weights = at_features[: maps.shape[-1]] if transformer else at_map.mean(axis=(0, 1))
    if transformer:
        maps -= tf.reduce_mean(maps, axis=(1, 2))
    heat = np.maximum(maps.numpy()[0] @ weights, 0)
    return keras.ops.softmax(logits).numpy()[0], heat / max(heat.max(), 1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_model(name, project, tmp_path, monkeypatch):
    monkeypatch.setenv("BIRDS_PRECISION", "float32")
    weights = steady_weights(MODELS[name], tmp_path) if MODELS[name].source else None
    result = train(project, model=name, weights=weights, epochs=1)
    run = open_run(result.model_file.parent)
    model = keras.saving.load_model(result.model_file)
    assert all(type(layer).__module__.startswith("keras.") for layer in model.layers)

    (attention,) = attend(run, [next((project / "dataset" / "test").glob("*/*"))])
    chances, heat = grad_cam_by_tape(
        model, attention.crop, attention.label, name.startswith("dino")
    )
    assert attention.probabilities == pytest.approx(chances, abs=0.01)
    assert attention.heat == pytest.approx(heat, abs=0.02)
    assert attention.overlay().shape == attention.crop.shape
    for folder in (run.folder, tmp_path):  # All the models together would take gigabytes.
        shutil.rmtree(folder)
