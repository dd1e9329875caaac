"""Each parser against the real replies. The photos that they name are never requested."""

import json
from contextlib import closing

import pytest

from birds.core.errors import UnfinishedError
from birds.crawler.client import Client
from birds.crawler.sources import gbif, google_page, inaturalist
from birds.crawler.sources.base import Filters
from birds.crawler.sources.registry import source_type
from birds.datasets.species_lists import Subject

pytestmark = pytest.mark.usefixtures("hurried")


@pytest.fixture
def capture(real_data):
    return lambda name: (real_data / "site-captures" / name).read_text(encoding="utf-8")


@pytest.fixture
def source():
    with closing(Client()) as client:
        yield lambda name: source_type(name)(client, Filters(), None)


def test_google_in_chromium(site, source, capture, chromium, monkeypatch):
    pages = {
        "cat": capture("google/images_2024-09_with_data.html"),
        "chalon": capture("google/images_2025-06_dom_only.html"),
        "weather": capture("google/sorry_2026-06.html"),
        "bird": capture("google/enablejs_2026-05.html"),
        "other": "<h1>Welcome to the new Google</h1>",
    }
    site(lambda request: pages.get(request.query.get("q")))
    with source("google") as google:
        found = google.read(Subject("cat"), {}).candidates
        tiles = google.tiles()
        assert len(tiles) == len({photo.url for photo in found}) == 100
        assert len({photo.page for photo in found}) == 88
        assert not any("gstatic" in photo.url or photo.licence for photo in found)
        records = google_page.read_records(pages["cat"])
        links = {tile.docid: google_page.read_link(tile) for tile in tiles if tile.link}
        assert (len(records), len(links)) == (100, 8)
        assert all(records[docid] == link for docid, link in links.items())

        with pytest.raises(UnfinishedError, match="200 tiles, but no full-size address"):
            google.read(Subject("chalon"), {})
        assert len({tile.page for tile in google.tiles()}) == 176

        monkeypatch.setattr("birds.crawler.sources.google.PAGE_SECONDS", 1.0)
        for query, message in {
            "weather": "CAPTCHA.*--source inaturalist",
            "bird": "asks for JavaScript",
            "other": "layout that birds does not know",
            "absent": "HTTP 404",
        }.items():
            with pytest.raises(UnfinishedError, match=message):
                google.read(Subject(query), {})


def test_bing(site, source, capture):
    site(lambda request: capture("bing/images_2026-02_excerpt.html"))
    found = source("bing").read(Subject("coach"), {}).candidates
    assert [photo.unwanted for photo in found] == ["", "", ""]
    assert found[0].url.endswith("/tips-to-successful-youth-coaching_16384ad7cce156.png")
    assert found[0].page == "https://ar.inspiredpencil.com/pictures-2023/youth-sports-coach"

    unrelated = source("bing").read(Subject("Turdus merula"), {})
    assert {photo.unwanted for photo in unrelated.candidates} == {"on a page of unrelated results"}


def test_inaturalist(capture):
    def read(name):
        (record,) = json.loads(capture(f"inaturalist/observations_{name}.json"))["results"]
        return inaturalist.read_observation(record)

    free, reserved = read("2023_cc_by_photos"), read("2020_all_rights_reserved")
    assert (free.observer, free.day, free.unwanted) == ("niconoe", "2018-09-05", "")
    assert [(p.licence, p.author) for p in free.photos] == [("cc-by", "Nicolas Noé")] * 2
    assert free.photos[0].url.endswith("amazonaws.com/photos/24355315/large.jpeg")
    (photo,) = reserved.photos
    assert (photo.licence, photo.key) == ("all rights reserved", "inaturalist:92075215")
    assert photo.url.endswith("/large.jpg?1598503820")


def test_gbif(capture):
    records = json.loads(capture("gbif/occurrence_search_excerpt.json"))["results"]
    seen = [gbif.read_occurrence(record) for record in records]
    assert [[photo.licence for photo in one.photos] for one in seen] == [
        ["cc-by-4.0", "cc-by-4.0"],
        ["cc-by-nc-nd-4.0"],
        [],
        [""],
        [],
        ["cc-by-sa-4.0"],
        ["Usage Conditions Apply"],
    ]
    assert [bool(one.unwanted) for one in seen] == [False] * 3 + [True] * 4
    first = seen[0].photos[0]
    assert (first.key, first.author) == ("inaturalist:278937066", "renjus box")
    assert first.url.endswith("/278937066/large.jpeg")


def test_commons(site, source, capture):
    replies = [json.loads(capture(f"commons/imageinfo_continue_{n}.json")) for n in (1, 2, 3)]
    server = site(lambda request: replies[len(server.log) - 1])
    commons, cursor, pages = source("commons"), {}, []
    commons.prepare()
    for _ in replies:
        pages.append(commons.read(Subject("anything"), cursor))
        cursor = pages[-1].cursor

    assert [len(page.candidates) for page in pages] == [9, 0, 0]
    assert server.log[2].query.items() >= replies[1]["continue"].items()
    credits = [(photo.author, photo.licence) for photo in pages[0].candidates]
    assert credits[1:3] == [("Eckhard Henkel", "cc-by-sa-3.0-de"), ("Pascal Seibt", "cc-by-sa-4.0")]
    assert credits[-1] == ("Edvard Munch", "pd")
    assert len({photo.tie for photo in pages[0].candidates[2:7]}) == 1
