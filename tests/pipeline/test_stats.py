import shutil

import numpy as np
import pytest

import birds
from birds.core.errors import RequestError
from birds.core.project import open_project
from birds.pipeline import stats as stats_module
from birds.report.stats_plots import class_plot
from tests.support import birds_json, picture, run_birds, save

HOSTILE = "<script>$x$"


@pytest.fixture
def project(tmp_path):
    greys = [("night", 10, 40), ("night", 20, 40), ("night", 60, 100), (HOSTILE, 200, 80)]
    table = "path,label,licence\n"
    for label, grey, width in greys:
        save(tmp_path / f"in/{grey}.png", np.full((50, width, 3), grey, np.uint8), "PNG")
        table += f"{grey}.png,{label},{'cc0' if grey > 50 else ''}\n"
    (tmp_path / "in/labels.csv").write_text(table)
    birds.import_images(tmp_path / "project", tmp_path / "in")
    return tmp_path / "project"


def test_figures(project):
    result = birds_json("stats", "-p", project)
    night = result["classes"]["night"]
    assert (result["images"], result["imbalance"], night["share"]) == (4, 3, 0.75)
    assert night["brightness"] == {
        "mean": 30,
        "median": 20,
        "spread": 21.6,
        "least": 10,
        "most": 60,
    }
    assert (result["width"]["median"], result["height"]["spread"]) == (60, 0)
    assert (result["sources"], result["formats"]) == ({"in": 4}, {"png": 4})
    assert result["licences"] == {"cc0": 2, "unknown": 2}
    page = (project / "stats.html").read_text(encoding="utf-8")
    assert page.count("data:image/jpeg") == 4 and "<script>" not in page
    assert "Brightness: mean 72, median 40" in run_birds("stats", "-p", project).stdout


def test_photos_are_counted_by_split_without_variants(tmp_path):
    for seed in range(20):
        save(tmp_path / f"in/{'cat' if seed % 2 else 'dog'}/{seed}.jpg", picture(seed, 96, 64))
    birds.import_images(tmp_path / "project", tmp_path / "in")
    built = birds.build_dataset(tmp_path / "project", birds.BuildOptions(size=48))
    cat, dog = birds.stats(tmp_path / "project").classes.values()
    assert {split: cat.splits[split] + dog.splits[split] for split in cat.splits} == built.photos


def test_brightness_is_measured_once(project, monkeypatch):
    first, load, greys = birds.stats(project), stats_module.load_image, []

    def watched(path, **options):
        greys.append(options.get("grey"))
        return load(path, **options)

    monkeypatch.setattr(stats_module, "load_image", watched)
    assert birds.stats(project) == first and not any(greys)


def test_a_lost_original_is_named(project):
    frame = birds.catalog_frame(project).set_index("source")
    shutil.move(frame.path["10.png"], project / "moved")
    result = birds.stats(project)
    assert result.images == 3 and list(result.skipped) == ["10.png"]


def test_an_empty_project(tmp_path):
    with open_project(tmp_path, create=True), pytest.raises(RequestError, match="no images"):
        birds.stats(tmp_path)


def test_the_chart_stays_small_with_many_classes():
    assert len(class_plot({str(n): [n % 255] * (1 + n % 9) for n in range(1000)})) < 500_000
