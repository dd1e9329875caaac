"""Where commands write: the files that options name, and standard output."""

import os
import subprocess

import pytest

import birds
from birds import RequestError
from tests.support import BIRDS, birds_json
from tests.train.projects import draw_classes, trained_copy


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    project = trained_copy(tmp_path_factory)
    photos = draw_classes(tmp_path_factory.mktemp("photos"), [1])

    def audit(**options):
        birds.audit_dataset(photos, birds.AuditOptions(**{"report": project / "a.html"} | options))

    return {
        "--csv": lambda to: birds.predict(
            project, photos, birds.PredictOptions(csv=to, people=False)
        ),
        "--flags": lambda to: birds.curate_project(project, birds.CurateOptions(to, False)),
        "--groups": lambda to: audit(groups=to),
        "--report": lambda to: audit(report=to),
        "--cache": lambda to: audit(cache=to),
        "--fix": lambda to: audit(fix=to),
        "explain": lambda to: birds.explain(project, photos, out=to),
        "zip": lambda to: birds.export_dataset(project, "zip", to),
        "litert": lambda to: birds.export_model(project, "litert", None, to),
        "--project": lambda to: birds.import_images(to, photos),
    }


@pytest.mark.parametrize("option", ["--csv", "--flags", "--groups", "--report", "--cache"])
def test_only_an_earlier_output_is_replaced(writers, option, tmp_path):
    write, own, output = writers[option], tmp_path / "labels.csv", tmp_path / "out.csv"
    own.write_text("path,label\n1.jpg,amsel\n")
    with pytest.raises(RequestError, match=f"{option} names a file to write"):
        write(own)
    assert own.read_text() == "path,label\n1.jpg,amsel\n"
    output.touch()
    write(output)
    assert output.stat().st_size
    write(output)
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(RequestError, match="is a folder"):
        write(tmp_path / "folder.csv")


def test_a_place_that_cannot_be_written_is_a_wrong_request(writers, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    # Permission bits do not bind root, as which tests often run.
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path)
    for write in writers.values():
        with pytest.raises(RequestError, match="nothing can go in it"):
            write(tmp_path / "file" / "deep" / "out.csv")
        with pytest.raises(RequestError, match="may not write"):
            write(tmp_path / "new" / "out.csv")


@pytest.mark.parametrize(
    ("arguments", "named"), [(["import"], "path"), (["build-dataset", "--size", "big"], "--size")]
)
def test_a_wrong_option_is_reported_in_json_too(arguments, named):
    assert named in birds_json(*arguments, exit_code=2)["error"].lower()


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error")
def test_a_reader_that_stops_early_does_not_change_the_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = subprocess.run([*BIRDS, "models"], stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")
