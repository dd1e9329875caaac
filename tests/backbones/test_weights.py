from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from birds.backbones.networks import build_backbone
from birds.backbones.registry import DEFAULT_MODEL, MODELS, get_model
from birds.backbones.weights import find_weights
from birds.core.errors import RequestError
from tests.backbones.hub import invent_weights, stand_in_hub
from tests.support import birds_json, picture, run_birds, save

MOBILE = get_model("mobilenetv3-mini")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    for seed in range(16):
        save(folder / "photos" / "ab"[seed % 2] / f"{seed}.jpg", picture(seed))
    birds_json("import", folder / "photos", "-p", folder / "project")
    birds_json("build-dataset", "--size", 32, "-p", folder / "project")
    return folder / "project"


@pytest.mark.parametrize(
    ("name", "largest"),  # The largest features in transformers and timm.
    [
        ("dinov2-small", {138: 9.2886, 208: 8.5197, 522: 8.2061, 452: 8.0164}),
        ("resnet50", {904: 1.8404, 341: 1.5889, 1324: 1.502, 125: 1.4345}),
    ],
)
def test_published_weights_give_the_publishers_features(name, largest):
    features = np.asarray(build_backbone(get_model(name), 224)(picture(0, 224, 224)[None]))[0]
    np.testing.assert_allclose(features[list(largest)], list(largest.values()), rtol=2e-3)


def test_the_bare_command_downloads_efficientnetv2l_itself(project, tmp_path):
    spec = get_model("efficientnetv2l")
    served = {spec.source: invent_weights(spec, tmp_path / "served")}
    with stand_in_hub(served, tmp_path / "home") as (env, requests):
        result = birds_json("train", "efficientnetv2l", "-p", project, env=env)
        assert result["model"] == "efficientnetv2l" and Path(result["model_file"]).is_file()
        assert f"GET /{spec.source}/resolve/main/model.safetensors" in requests

        requests.clear()
        assert birds_json("train", "efficientnetv2l", "-p", project, env=env)["reused"]
        assert requests == []


def test_weights_that_cannot_be_had_are_an_error_that_names_the_option(project, tmp_path):
    with stand_in_hub({}, tmp_path) as (env, _):
        not_found = run_birds("train", "resnet18", "-p", project, env=env)
    offline = run_birds("train", "resnet18", "-p", project, env=env)
    for done in (not_found, offline):
        assert done.returncode == 3 and "Retrying" not in done.stderr
        assert "--weights" in done.stderr and "timm/resnet18.a1_in1k" in done.stderr
    assert not list(project.glob("runs/*resnet18"))


def test_weights_are_found_by_file_or_folder(tmp_path):
    with pytest.raises(RequestError, match="--weights"):
        find_weights(MOBILE, tmp_path)
    file = invent_weights(MOBILE, tmp_path) / "model.safetensors"
    assert find_weights(MOBILE, tmp_path) == find_weights(MOBILE, file) == file
    with pytest.raises(RequestError, match="from scratch"):
        find_weights(get_model("base-cnn"), tmp_path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda tensors: tensors.pop("bn1.bias"), "lacks bn1.bias"),
        (lambda tensors: tensors.update({"bn1.bias": np.ones(3)}), "shape"),
        (lambda tensors: tensors.update({"blocks.9.weight": np.ones(3)}), "also holds blocks.9"),
    ],
)
def test_another_models_weights_are_refused(tmp_path, change, reason):
    tensors = load_file(invent_weights(MOBILE, tmp_path / "right") / "model.safetensors")
    change(tensors)
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(RequestError, match=f"{reason}.*--weights"):
        build_backbone(MOBILE, 32, tmp_path)


def test_a_cut_off_file_is_refused(tmp_path):
    file = invent_weights(MOBILE, tmp_path) / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(RequestError, match="not a whole safetensors file"):
        build_backbone(MOBILE, 32, tmp_path)


def test_models_lists_the_registry():
    listed = birds_json("models")
    assert listed["default"] == DEFAULT_MODEL
    assert [model["name"] for model in listed["models"]] == list(MODELS)
    assert all(bool(model["licence"]) == bool(model["source"]) for model in listed["models"])


def test_a_misspelt_model_gets_a_suggestion():
    assert get_model("ResNet50").name == "resnet50"
    with pytest.raises(RequestError, match="Did you mean 'efficientnetv2l'"):
        get_model("EfficientNet-V2L")
