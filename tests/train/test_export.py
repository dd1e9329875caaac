import json

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from birds.backbones.conversion import load_saved_model
from birds.core.errors import RequestError, UnfinishedError
from birds.train import export
from birds.train.export import export_model
from birds.train.options import TrainOptions
from birds.train.training import train_model
from tests.backbones.runtimes import onnx_session
from tests.support import birds_json, picture, save

CLASSES = ["amsel", "türkentaube"]
PICTURES = np.stack([picture(seed, 48, 48) for seed in range(3)]).astype(np.float32)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    for seed in range(16):
        save(folder / "photos" / CLASSES[seed % 2] / f"{seed}.jpg", picture(seed))
    birds_json("import", folder / "photos", "-p", folder / "project")
    birds_json("build-dataset", "--size", 48, "-p", folder / "project")
    return folder / "project"


@pytest.fixture(scope="module")
def expected(project):
    trained = train_model(project, TrainOptions("dinov2-small"))
    return np.asarray(load_saved_model(trained.model_file)(PICTURES))


def test_onnx_runtime_answers_as_keras_does(project, expected, tmp_path):
    result = birds_json("export", "onnx", "--out", tmp_path / "birds.onnx", "-p", project)
    session = onnx_session(result["path"])
    answers = session.run(["probabilities"], {"pixels": PICTURES})[0]
    np.testing.assert_allclose(answers, expected, rtol=1e-3)
    description = json.loads((tmp_path / "birds.onnx.json").read_bytes())
    assert description == json.loads(session.get_modelmeta().custom_metadata_map["birds"])
    assert description["classes"] == CLASSES
    assert (description["crop"]["size"], description["crop"]["mode"]) == (48, "center")


def test_litert_answers_as_keras_does(project, expected, tmp_path):
    result = export_model(project, "litert", "dinov2-small", tmp_path)
    assert result.path == tmp_path / "001-dinov2-small.tflite" and result.pictures_checked == 4
    answers = Interpreter(str(result.path)).get_signature_runner()(pixels=PICTURES)
    np.testing.assert_allclose(answers["probabilities"], expected, rtol=1e-3)


def test_a_file_that_answers_differently_is_not_written(project, expected, tmp_path, monkeypatch):
    right = export.run_onnx
    monkeypatch.setattr(export, "run_onnx", lambda content, rgb: right(content, 255 - rgb))
    with pytest.raises(UnfinishedError, match="nothing was written"):
        export_model(project, "onnx", out=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_wrong_requests_change_nothing(project, expected, tmp_path):
    (tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(RequestError, match="is not from birds"):
        export_model(project, "onnx", out=tmp_path / "mine.onnx")
    with pytest.raises(RequestError, match=r"ends in \.tflite"):
        export_model(project, "litert", out=tmp_path / "mine.onnx")
    with pytest.raises(RequestError, match="Did you mean 'onnx'"):
        export_model(project, "onx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
