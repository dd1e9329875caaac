"""Renaming, merging and dropping, and how later imports and crawls meet the result."""

import pytest

import birds
from birds import CrawlRequest, RequestError
from tests.curate.projects import built, fill, labels, sharp
from tests.standins.server import serve
from tests.support import birds_json, encoded, run_birds


def test_a_renamed_class_answers_to_its_old_name(project, add):
    _, before = built(project)
    result = birds.rename_class(project, "Cat", "Kätzchen/1")
    assert result.aliases["Kätzchen/1"] == ["cat"]
    _, after = built(project)
    assert after["cat/0.jpg"].label == "Kätzchen/1"
    assert all(after[source].split == file.split for source, file in before.items())
    add({"cat/new.jpg": sharp(50)})
    assert birds.status(project).classes == {"Kätzchen/1": 9, "dog": 8}


@pytest.mark.parametrize("first_out", ["cat", "dog"])
def test_a_merge_settles_conflicts_and_can_be_undone(project, add, first_out):
    add({"dog/twin.jpg": sharp(0)})
    birds.decide(project, {"cat/1.jpg": "cat"})
    before = labels(project)

    assert birds.merge_classes(project, ["cat", "dog"], "pet").classes == {"pet": 17}
    birds.decide(project, {"dog/1.jpg": "pet"})
    assert built(project)[0].left_out == {"a better copy is kept": 1}

    assert sorted(birds.restore_classes(project, [first_out]).classes) == [first_out, "pet"]
    birds.rename_class(project, "pet", {"cat": "dog", "dog": "cat"}[first_out])
    assert labels(project) == before


def test_a_dropped_class_is_out_of_the_dataset_until_it_is_restored(project, add):
    add({"dog/twin.jpg": sharp(0)})
    assert birds.drop_classes(project, ["dog"]).dropped == {"dog": 9}
    result, files = built(project)
    assert (result.classes, result.too_small, len(files)) == (["cat"], [], 8)
    assert result.left_out == {"class dropped": 9}
    with pytest.raises(RequestError, match="is dropped"):
        birds.decide(project, {"cat/1.jpg": "dog"})
    birds.restore_classes(project, ["dog"])
    assert built(project)[0].classes == ["cat", "dog"]


def test_a_crawl_passes_over_dropped_classes_and_meets_merged_ones(project, tmp_path):
    birds.import_images(project, fill(tmp_path / "more", [90], ["fox"]))
    birds.merge_classes(project, ["dog"], "cat")
    birds.drop_classes(project, ["fox"])
    with serve(lambda request: encoded(sharp(sum(request.path.encode())))) as server:
        rows = [f"{server.url}/photos/{label}.jpg,{label}" for label in ("cat", "dog", "fox")]
        (tmp_path / "urls.csv").write_text("\n".join(["url,label", *rows]))
        result = birds.crawl(project, CrawlRequest(urls=tmp_path / "urls.csv"))
        assert (result.classes, len(server.requests("/photos/"))) == ({"cat": 18}, 2)
        birds.restore_classes(project, ["fox"])
        assert birds.crawl(project, CrawlRequest(urls=tmp_path / "urls.csv")).downloaded == 1


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (birds.rename_class, ("cta", "x"), "Did you mean 'cat'"),
        (birds.rename_class, ("cat", "DOG"), "birds classes merge"),
        (birds.rename_class, ("cat", "a\nb"), "printable"),
        (birds.merge_classes, (["cat"], "pet"), "two different classes"),
        (birds.drop_classes, (["cat", "fox"],), "no class 'fox'"),
        (birds.restore_classes, (["cat"],), "neither dropped nor merged"),
    ],
)
def test_a_wrong_request_changes_nothing(project, edit, arguments, message):
    before = birds.list_classes(project)
    with pytest.raises(RequestError, match=message):
        edit(project, *arguments)
    assert birds.list_classes(project) == before


def test_the_command(project):
    merged = birds_json("classes", "merge", "dog", "--into", "cat", "-p", project)
    assert merged == {"classes": {"cat": 16}, "dropped": {}, "aliases": {"cat": ["dog"]}}
    wrong = run_birds("classes", "merge", "cat", "dog", "-p", project)
    assert wrong.returncode == 2
    assert "--into CLASS" in wrong.stderr
