"""What every entry of the registry must do."""

import json
import shutil
import zipfile

import numpy as np
import pytest
import tensorflow as tf

from birds.backbones.framework import keras
from birds.backbones.networks import build_backbone
from birds.backbones.onnx_writer import to_onnx
from birds.backbones.registry import FEATURE_MAP, FEATURES, MODELS, get_model
from birds.backbones.runtime import Graph, ProcessorRunner
from birds.backbones.translate import translate
from birds.core.errors import RequestError
from tests.backbones.hub import invent_weights
from tests.backbones.runtimes import onnx_session
from tests.support import picture

SIZE = 45  # Odd, and no multiple of a patch, which is where padding and resizing go wrong.
PICTURES = np.stack([picture(seed, SIZE, SIZE) for seed in (0, 1)])

# `fingerprint` of timm 1.0.32 and transformers 5.27.1, given the weights of `invent_weights`.
PUBLISHERS = {
    "facebook/dinov2-base": (0.69619, 0.81158, 0.50237),
    "facebook/dinov2-small": (0.7084, 0.89747, 0.49538),
    "timm/densenet121.tv_in1k": (0.053319, 0.088641, 0.010804),
    "timm/resnet18.a1_in1k": (1.3091, 1.2248, 0.31789),
    "timm/resnet50.a1_in1k": (3.1204, 2.9082, 0.3674),
    "timm/tf_efficientnetv2_l.in21k_ft_in1k": (0.72321, 0.95087, 0.4101),
    "timm/tf_efficientnetv2_s.in21k_ft_in1k": (0.0072081, 0.0092406, 0.0012418),
    "timm/tf_mobilenetv3_small_minimal_100.in1k": (0.049357, 0.051932, 0.015519),
    "timm/vgg16.tv_in1k": (0.33207, 0.25733, 0.048074),
    "timm/xception41.tf_in1k": (0.10384, 0.10985, 0.035111),
}


def fingerprint(features):
    first, second = features
    return np.abs(first).mean(), first[::7].std(), np.abs(first - second).mean()


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())


@pytest.fixture(scope="module", params=MODELS)
def built(request, tmp_path_factory):
    spec, folder = get_model(request.param), tmp_path_factory.mktemp("model")
    keras.utils.set_random_seed(0)
    backbone = build_backbone(spec, SIZE, invent_weights(spec, folder) if spec.source else None)
    features = np.asarray(backbone(PICTURES))
    yield spec, backbone, features, folder
    shutil.rmtree(folder)


def test_it_is_the_network_that_the_registry_names(built):
    spec, backbone, features, _ = built
    assert backbone.layers[-1].name == FEATURES
    if spec.source:
        np.testing.assert_allclose(fingerprint(features), PUBLISHERS[spec.source], rtol=1e-3)
    weights = backbone.count_params()
    if spec.head:
        full = build_backbone(spec, 224, built[3] if spec.source else None)
        widths = (full.output.shape[-1], *spec.head.hidden)
        weights += np.dot(np.add(widths[:-1], 1), widths[1:])
    assert weights / 1e6 == pytest.approx(spec.megaparameters, abs=0.06, rel=0.01)


def test_the_fast_runtime_and_onnx_agree_with_keras(built, monkeypatch):
    _, backbone, features, _ = built
    monkeypatch.setenv("BIRDS_PRECISION", "float32")
    graph = translate(backbone)
    session = onnx_session(to_onnx(graph, FEATURES, {}))
    assert_close(session.run([FEATURES], {"pixels": PICTURES.astype(np.float32)})[0], features)
    runner = ProcessorRunner.compile(Graph.of(graph, backbone.count_params()))
    assert_close([outputs[0] for outputs in runner.run(PICTURES, 1)], features)


def test_it_reloads_as_stock_keras(built):
    _, backbone, features, folder = built
    backbone.save(folder / "model.keras")
    with zipfile.ZipFile(folder / "model.keras") as archive:
        layers = json.loads(archive.read("config.json"))["config"]["layers"]
    assert {layer["module"] for layer in layers} == {"keras.layers"}
    assert "Lambda" not in {layer["class_name"] for layer in layers}
    assert_close(keras.saving.load_model(folder / "model.keras")(PICTURES), features)


def test_it_learns_a_step_and_has_a_map_to_explain(built):
    _, backbone, features, _ = built
    model = keras.Model(backbone.input, [backbone.get_layer(FEATURE_MAP).output, backbone.output])
    with tf.GradientTape() as tape:
        maps, outputs = model(PICTURES)
        loss = tf.reduce_sum(outputs**2)
    on_map, *on_weights = tape.gradient(loss, [maps, *model.trainable_weights])

    assert len(maps.shape) == 4 and np.any(on_map)
    flat = np.reshape(maps, (len(PICTURES), -1))
    summary = flat if flat.shape == features.shape else np.mean(maps, axis=(1, 2))
    assert_close(features[:, -summary.shape[1] :], summary)

    assert all(np.isfinite(gradient).all() for gradient in on_weights)
    first, before = model.trainable_weights[0], model.trainable_weights[0].numpy()
    first.assign_sub(1e-3 * tf.math.l2_normalize(on_weights[0]))
    after = np.sum(np.square(backbone(PICTURES)))
    first.assign(before)
    assert after < loss


@pytest.mark.parametrize("name", ["dinov2-small", "mobilenetv3-mini", "dog-cnn"])
def test_the_smallest_size_works_under_mixed_precision(name, tmp_path):
    spec = get_model(name)
    weights = invent_weights(spec, tmp_path) if spec.source else None
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        backbone = build_backbone(spec, 32, weights)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    features = np.asarray(backbone(PICTURES[:, :32, :32]))
    assert backbone.get_layer(FEATURE_MAP).output.dtype == "float16"
    assert features.dtype == np.float32 and np.isfinite(features).all() and features.std() > 0


def test_a_head_that_would_outgrow_memory_is_refused():
    with pytest.raises(RequestError, match="smaller --size"):
        build_backbone(get_model("vgg16-scratch"), 1024)
