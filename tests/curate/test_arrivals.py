"""A large original is decoded once, and that changes nothing in what comes of it."""

import shutil

import pytest

import birds
from birds.core import images
from birds.core.project import open_project
from birds.curate.groups import find_groups
from tests.crawler.helpers import url_list
from tests.standins.server import serve
from tests.support import encoded, picture, save


@pytest.fixture
def photos(tmp_path):
    for seed in range(12):
        pixels, folder = picture(seed, 1000, 900), tmp_path / "photos" / "ab"[seed % 2]
        save(folder / f"{seed}.img", pixels, "WEBP" if seed == 3 else "JPEG")
        save(folder / f"{seed}-cropped.jpg", pixels[100:, 150:])
    return tmp_path / "photos"


@pytest.fixture
def large_decodings(monkeypatch):
    decoded, found = images._decoded, []

    def watched(source, *arguments):
        data = source if isinstance(source, bytes) else source.read_bytes()
        found.extend([data] * images.is_large(data))
        return decoded(source, *arguments)

    monkeypatch.setattr(images, "_decoded", watched)
    return found


def test_from_import_to_dataset_each_is_decoded_once(photos, tmp_path, large_decodings):
    for _ in range(2):
        birds.import_images(tmp_path / "project", photos)
        built = birds.build_dataset(tmp_path / "project")
    assert built.left_out == {"a better copy is kept": 12}
    assert len(large_decodings) == len(set(large_decodings)) == 24


def test_a_download_is_not_decoded_again(tmp_path, large_decodings):
    files = {f"/{seed}": encoded(picture(seed, 700, 500)) for seed in range(8)}
    with serve(lambda request: files.get(request.path)) as server:
        urls = url_list(tmp_path, [server.url + path for path in files])
        birds.crawl(tmp_path / "project", birds.CrawlRequest(urls=urls))
    assert birds.build_dataset(tmp_path / "project").photos["train"] == 6
    assert large_decodings == []


def test_without_the_cache_the_same_comes_out(photos, tmp_path):
    project = tmp_path / "project"
    birds.import_images(project, photos)
    shutil.copytree(project, tmp_path / "bare", ignore=shutil.ignore_patterns("cache"))
    outcomes = []
    for root in (project, tmp_path / "bare"):
        version = birds.build_dataset(root).version
        with open_project(root) as opened:
            outcomes.append((version, find_groups(opened).copies))
    assert outcomes[0] == outcomes[1]
    assert not list(project.glob("cache/sketches/*/*/*"))


def test_a_large_file_that_is_cut_off_leaves_nothing(tmp_path):
    whole = save(tmp_path / "photos" / "a" / "small.jpg", picture(0))
    data = encoded(picture(1, 1000, 900))
    whole.with_name("cut.jpg").write_bytes(data[: len(data) // 2])
    save(tmp_path / "photos" / "b" / "small.jpg", picture(2))
    result = birds.import_images(tmp_path / "project", tmp_path / "photos")
    assert result.skipped_files == {"a/cut.jpg": "truncated or damaged"}
    assert not (tmp_path / "project" / "cache").exists()
