import os
import shutil
import subprocess
import sys
from functools import partial
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from birds.backbones import storage
from birds.backbones.conversion import backbone_network, converted_network, saved_network
from birds.backbones.features import compute_features, stream_features, stream_maps
from birds.backbones.framework import keras
from birds.backbones.networks import build_backbone
from birds.backbones.registry import get_model
from birds.core.cache import open_cache
from birds.core.errors import BadImageError, RequestError
from birds.core.images import load_image
from birds.datasets.crops import Crop
from tests.backbones.hub import invent_weights
from tests.support import picture

SIZE = 32
SPEC = get_model("resnet18")


def source(seed):
    """A picture, or for a negative seed a broken file."""
    load = partial(picture, seed, SIZE, SIZE) if seed >= 0 else partial(load_image, b"broken")
    return str(seed), load


SOURCES = [source(seed) for seed in range(20)]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return invent_weights(SPEC, tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="module")
def network(weights):
    return backbone_network(SPEC, SIZE, weights)


@pytest.fixture(scope="module")
def expected(network):
    return compute_features(network, SOURCES)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BIRDS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("name", ["dinov2-small", "resnet50", "mobilenetv3-mini"])
def test_features_of_real_photos_match_keras(name, real_data):
    spec, crop = get_model(name), Crop(112)
    photos = sorted(real_data.glob("swiss-birds/showcase_images/*/*"))[::4]
    sources = [(path.name, partial(crop.load, path)) for path in photos]
    fast = compute_features(backbone_network(spec, crop.size), sources)
    plain = np.asarray(build_backbone(spec, crop.size)(np.stack([load() for _, load in sources])))
    assert (np.linalg.norm(fast - plain, axis=1) < 0.09 * np.linalg.norm(plain, axis=1)).all()


@given(st.lists(st.lists(st.integers(-2, 19), max_size=25), max_size=3), st.booleans())
def test_any_order_batching_or_broken_file_gives_the_same_values(network, expected, calls, cached):
    with open_cache(None) as cache:
        for seeds in calls:
            results = stream_features(network, list(map(source, seeds)), cache if cached else None)
            for seed, result in zip(seeds, results, strict=True):
                if seed < 0:
                    assert isinstance(result, BadImageError)
                else:
                    np.testing.assert_array_equal(result, expected[seed])


def test_interrupted_work_is_not_repeated(network, expected, tmp_path):
    with open_cache(tmp_path / "features.sqlite") as cache:
        list(islice(stream_features(network, SOURCES, cache), 7))
    done = [(key, source(-1)[1]) for key, _ in SOURCES[:7]]
    with open_cache(tmp_path / "features.sqlite") as cache:
        np.testing.assert_array_equal(
            compute_features(network, done + SOURCES[7:], cache), expected
        )


def test_a_broken_file_stops_a_table_of_features(network):
    with pytest.raises(BadImageError):
        compute_features(network, [source(0), source(-1)])


def test_maps_come_with_the_same_features(network, expected):
    features, feature_map = next(stream_maps(network, SOURCES[:1]))
    np.testing.assert_array_equal(features, expected[0])
    np.testing.assert_allclose(feature_map.mean(axis=(0, 1)), features, rtol=0.02, atol=1e-3)


def test_the_method_follows_the_weights_content_and_the_size(network, weights, tmp_path):
    moved = shutil.copy(weights / "model.safetensors", tmp_path / "moved.safetensors")
    assert backbone_network(SPEC, SIZE, moved).method == network.method
    assert backbone_network(SPEC, 64, moved).method != network.method
    with moved.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\0\0\0\0")
    assert backbone_network(SPEC, SIZE, moved).method != network.method


def test_a_converted_network_needs_no_framework_and_sends_nothing(network, expected, tmp_path):
    script = f"""
import sys
sys.addaudithook(lambda event, _: event.startswith(("socket.conn", "socket.get")) and print(event))
from birds.backbones.features import compute_features
from birds.backbones.conversion import converted_network
import numpy as np
compute_features(converted_network({network.method!r}), [("", lambda: np.zeros((32, 32, 3)))])
print([name for name in ("keras", "tensorflow", "openvino_telemetry") if name in sys.modules])
"""
    home = {"HOME": str(tmp_path), "BIRDS_CACHE": str(storage.cache_folder())}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | home
    )
    assert (done.stdout, done.stderr) == ("[]\n", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3-mini"])
def test_a_reopened_network_keeps_its_precision(name, precision, tmp_path, own_cache, monkeypatch):
    monkeypatch.setenv("BIRDS_PRECISION", precision)
    spec = get_model(name)
    network = backbone_network(spec, SIZE, invent_weights(spec, tmp_path))
    fresh = compute_features(network, SOURCES)
    reopened = compute_features(converted_network(network.method), SOURCES)
    np.testing.assert_array_equal(reopened, fresh)


def test_a_damaged_conversion_is_made_again(weights, expected, own_cache):
    backbone_network(SPEC, SIZE, weights).prepare()
    (stored,) = own_cache.glob("networks/*")
    stored.write_bytes(stored.read_bytes()[:100_000])
    network = backbone_network(SPEC, SIZE, weights)
    assert converted_network(network.method) is None
    np.testing.assert_array_equal(compute_features(network, SOURCES), expected)
    assert converted_network(network.method)


def test_an_unusable_cache_folder_costs_only_time(weights, expected, own_cache):
    own_cache.write_text("a file where the folder should be")
    network = backbone_network(SPEC, SIZE, weights)
    np.testing.assert_array_equal(compute_features(network, SOURCES), expected)


def small_model(path, activation):
    layers = [keras.layers.Rescaling(1 / 255), keras.layers.Conv2D(4, 3, activation=activation)]
    layers += [keras.layers.Flatten(name="flat"), keras.layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((SIZE, SIZE, 3)), *layers])
    model.save(path)
    return model


@pytest.mark.parametrize(("activation", "converts"), [("relu", True), ("tanh", False)])
def test_any_saved_model_runs(tmp_path, activation, converts):
    model = small_model(tmp_path / "model.keras", activation)
    network = saved_network(tmp_path / "model.keras")
    plain = model(np.stack([load() for _, load in SOURCES]))
    np.testing.assert_allclose(compute_features(network, SOURCES), plain, atol=1e-4)
    assert bool(converted_network(network.method)) == converts
    flat = compute_features(saved_network(tmp_path / "model.keras", "flat"), SOURCES)
    assert flat.shape == (len(SOURCES), 30 * 30 * 4)


def test_a_damaged_saved_model_is_named(tmp_path):
    (tmp_path / "model.keras").write_text("not a model")
    with pytest.raises(RequestError, match=r"model\.keras is damaged"):
        saved_network(tmp_path / "model.keras").prepare()


def test_the_networks_unused_for_longest_make_room(tmp_path, own_cache, monkeypatch):
    methods = []
    for number in range(3):
        small_model(tmp_path / f"{number}.keras", "relu")
        network = saved_network(tmp_path / f"{number}.keras")
        network.prepare()
        methods.append(network.method)
        assert converted_network(methods[0])
        size = next(own_cache.glob("networks/*")).stat().st_size
        monkeypatch.setattr(storage, "MAX_NETWORK_BYTES", 2.5 * size)
    assert [bool(converted_network(method)) for method in methods] == [True, False, True]
