"""Whole crawls of the sources that need no browser."""

import itertools
import logging
from collections import Counter

import pytest

from birds import drop_classes, rename_class, restore_classes
from birds.core.errors import RequestError, UnfinishedError
from birds.core.project import open_project
from birds.crawler.allowances import INATURALIST_PHOTOS
from tests.crawler.helpers import collect, origins
from tests.standins.server import Reply
from tests.standins.services import Services, Sighting
from tests.support import encoded, picture

PLAIN = ["bing", "inaturalist", "gbif", "commons"]


def sightings(count, first=1):
    return [Sighting(number, f"observer{number}") for number in range(first, first + count)]


def numbers(project):
    return sorted(int(met.source.split("/")[-2]) for met in origins(project))


@pytest.fixture
def services(site, real_data, hurried):
    return lambda seen: site(Services(real_data, seen))


@pytest.mark.parametrize("source", PLAIN)
def test_every_source_pages_to_its_end_and_repeats_nothing(services, project, source):
    server = services(sightings(60))

    result = collect(project, species=1, sources=source, per_class=70)

    assert result.classes == {"amsel": 60}
    assert result.shortfalls["amsel"].reasons == {"no more results": 10}
    assert len(server.requests("/photos/")) == 60
    assert all(met.origin == source and met.page for met in origins(project))
    if source != "bing":
        assert all(met.author and met.licence.startswith("cc-by") for met in origins(project))
    assert all("tests@example.invalid" in request.headers["User-Agent"] for request in server.log)
    server.log.clear()
    assert (collect(project).downloaded, server.log) == (0, [])


@pytest.mark.parametrize("source", PLAIN)
@pytest.mark.parametrize(
    ("reply", "message"),
    [("<h1>Redesigned</h1>", "layout"), ({"data": []}, "layout"), (Reply(status=500), "HTTP 500")],
)
def test_a_strange_reply_is_an_error_not_an_empty_result(
    site, hurried, project, source, reply, message
):
    site(lambda request: reply)
    with pytest.raises(UnfinishedError, match=message):
        collect(project, species=1, sources=source)


def test_per_class_counts_usable_distinct_photos(services, project):
    server = services(sightings(12))
    server.answer.broken, server.answer.copies = {20, 90}, {30: 10, 80: 70}

    result = collect(project, species=1, sources="inaturalist", per_class=6)

    assert (result.classes, result.shortfalls, result.failed) == ({"amsel": 6}, {}, 2)
    assert numbers(project) == [10, 30, 40, 50, 60, 70, 80, 100]
    short = collect(project, per_class=15).shortfalls["amsel"]
    assert (short.wanted, short.photos) == (15, 8)
    assert short.reasons == {
        "no more results": 3,
        "HTTP 404 Not Found": 2,
        "copy of another photo": 2,
    }


def test_a_search_follows_its_class_through_a_rename_and_a_drop(services, project):
    server = services(sightings(6))
    collect(project, species=1, sources="inaturalist", per_class=2)
    rename_class(project, "amsel", "merle")
    drop_classes(project, ["merle"])
    assert collect(project, species=1, per_class=4).classes == {}
    assert len(server.requests("/photos/")) == 2
    restore_classes(project, ["amsel"])
    assert collect(project, species=1, per_class=4).classes == {"merle": 4}


def test_icons_are_not_kept(site, real_data, hurried, project):
    answer, icon = Services(real_data, sightings(1)), encoded(picture(1, 32, 32))
    site(lambda request: icon if request.path.startswith("/photos") else answer(request))
    assert collect(project, species=1, sources="bing").reasons == {"smaller than 64 pixels": 1}
    assert not list(project.glob("originals/*/*"))


def test_more_tops_up_with_the_remembered_search(services, project):
    server = services(sightings(4))
    collect(project, species="European Robin", sources="inaturalist", licences="cc-by")
    server.answer.sightings += [Sighting(5, licences=("cc-by-nc",)), *sightings(9, first=6)]

    assert collect(project, more=3).classes == {"European Robin": 7}
    assert collect(project, more=3).classes == {"European Robin": 10}
    assert numbers(project) == [10, 20, 30, 40, 60, 70, 80, 90, 100, 110]
    assert (len(server.requests("/photos/")), len(server.requests("/v1/taxa"))) == (10, 1)


def test_an_interrupted_top_up_keeps_its_total(services, project):
    server = services(sightings(2))
    collect(project, species=1, sources=["commons", "inaturalist"])
    answer = server.answer
    answer.sightings = sightings(3)
    server.answer = lambda request: None if request.path == "/w/api.php" else answer(request)
    with pytest.raises(UnfinishedError, match="downloaded 1 photo"):
        collect(project, more=4)
    server.answer, answer.sightings = answer, sightings(20)

    assert collect(project, more=4).classes == {"amsel": 6}


def test_a_photo_met_again_through_gbif_is_the_same_photo(services, project):
    server = services([Sighting(n, f"observer{n % 2}", licences=("cc0",) * 5) for n in range(1, 5)])

    result = collect(project, species=1, sources=["inaturalist", "gbif"])

    assert result.downloaded == len(server.requests("/photos/")) == 4 * 3
    assert Counter(met.tie for met in origins(project)) == {
        "turdus merula/observer0/2024-05-01": 6,
        "turdus merula/observer1/2024-05-01": 6,
    }


def test_sources_share_a_class_equally(services, project):
    services(sightings(8))
    collect(project, species=1, sources=["inaturalist", "commons"], per_class=2)
    assert {met.origin for met in origins(project)} == {"inaturalist", "commons"}


@pytest.mark.parametrize("source", ["inaturalist", "gbif"])
def test_the_sample_is_spread_over_years_and_observers(services, project, source):
    days = [f"{year}-06-01" for year in range(2021, 2026) for _ in range(100)]
    busy = [Sighting(n + 1, "busy" if n % 5 else f"rare{n}", day) for n, day in enumerate(days)]
    services(busy)

    collect(project, species=1, sources=source, per_class=12)

    assert len({met.author for met in origins(project)}) == 12
    assert len({met.tie[-10:-6] for met in origins(project)}) >= 3


@pytest.mark.parametrize("source", ["inaturalist", "gbif"])
def test_only_wild_living_animals_are_taken(services, project, source):
    notes = [(), [(17, 18)], [(22, 24), (22, 23)], [(17, 19)], [(22, 23)], [(1, 7)]]
    server = services([Sighting(n + 1, annotations=note) for n, note in enumerate(notes)])

    result = collect(project, species=1, sources=source)

    assert numbers(project) == [10, 20, 30]
    assert result.passed_over == {"dead, or only an egg or a trace": 3}
    collect(project, sources=["inaturalist", "gbif"])
    assert numbers(project) == [10, 20, 30]
    asked = server.requests("/v1/observations")[0].query
    assert (asked["quality_grade"], asked["captive"]) == ("research", "false")


@pytest.mark.parametrize("source", ["inaturalist", "gbif"])
def test_licence_place_and_since(services, project, source):
    mixed = (None, "cc-by-nc", None, "cc0", "cc-by")
    services(
        [
            Sighting(1, licences=mixed, swiss=True),
            Sighting(2, day="2019-12-31", swiss=True),
            Sighting(3),
        ]
    )
    filters = {"licences": "cc0,cc-by", "since": "2020", "place": "switzerland"}
    collect(project, species=1, sources=source, **filters)
    assert numbers(project) == [13, 14]

    collect(project, since="any", place="any")
    assert numbers(project) == [13, 14, 20, 30]


def test_a_search_engine_proves_no_licence(services, project):
    server = services(sightings(3))
    strict = collect(project, species=1, sources="bing", licences="cc")
    assert (strict.downloaded, strict.passed_over) == (0, {"licence unknown": 3})
    assert server.log[0].query["qft"] == " filterui:licenseType-Any"

    collect(project, licences=["cc", "unknown"])
    assert [met.licence for met in origins(project)] == ["", "", ""]


@pytest.mark.parametrize(
    ("source", "request_", "message"),
    [
        ("inaturalist", {"species": "Robin"}, "more than one.*rubecula.*migratorius"),
        ("inaturalist", {"species": "Erithacus rubeculla"}, "Did you mean: Erithacus rubecula"),
        ("inaturalist", {"species": "colt"}, "Tussilago farfara.*Epiblema sticticana"),
        ("inaturalist", {"species": 1, "place": "Switz"}, r"Switzerland \(--place 7236\)"),
        ("gbif", {"species": "Erithacus rubeculla"}, "Did you mean: Erithacus rubecula"),
        ("gbif", {"species": "Turdus imaginarius"}, "knows no taxon"),
        ("gbif", {"species": "amsel,red car"}, "knows no taxon called 'red car'"),
        ("gbif", {"species": 1, "place": "Swizerland"}, r"Switzerland \(--place CH\)"),
        ("gbif", {"species": 1, "place": "UK"}, "knows no country called 'UK'"),
        ("gbif", {"species": "Robin"}, "mean: Erithacus rubecula, Turdus migratorius"),
        ("gbif", {"species": "Oenanthe"}, r"more than one.*1816 \(Animalia\).*L. \(Plantae"),
        ("gbif", {"species": "Erithacus rubecula,Motacilla rubecula"}, "are the same taxon"),
        ("bing", {"species": 1, "place": "Bern"}, "cannot keep to a place"),
        ("inat", {"species": 1}, "Choose from: google"),
        ("bing", {}, "Say what to collect"),
    ],
)
def test_doubt_stops_the_crawl_before_it_starts(services, project, source, request_, message):
    server = services(sightings(2))
    with pytest.raises(RequestError, match=message):
        collect(project, sources=source, **request_)
    assert not server.requests("/photos/")


def test_an_exact_common_name_is_not_confused_with_a_loose_match(services, project):
    server = services([])
    collect(project, species="Colt's-foot", sources="inaturalist")
    assert server.requests("/v1/observations")[0].query["taxon_id"] == "56222"


def test_a_corrected_list_has_only_the_new_name_looked_up(services, project):
    server = services([])
    with pytest.raises(RequestError):
        collect(project, species="amsel,Erithacus rubeculla", sources="gbif")
    collect(project, species="amsel,Erithacus rubecula", sources="gbif")
    names = [request.query["name"] for request in server.requests("/v1/species/match")]
    assert names == ["Turdus merula", "Erithacus rubeculla", "Erithacus rubecula"]


def test_a_suggested_name_with_its_author_can_be_typed_back(services, project):
    services([])
    result = collect(project, species="Oenanthe Vieillot, 1816, amsel", sources="gbif")
    assert list(result.classes) == ["Oenanthe Vieillot, 1816", "amsel"]


def test_an_official_place_wins_over_one_that_a_user_drew(services, project):
    server = services([])
    collect(project, species=1, sources="inaturalist", place="valais")
    assert server.requests("/v1/observations")[0].query["place_id"] == "2"


def test_an_import_and_a_crawl_meet_in_one_class_but_two_species_never_do(
    services, project, tmp_path
):
    services([])
    with open_project(project, create=True) as opened, opened.catalog.db:
        opened.catalog.class_id("european_robin")
    met = collect(project, species="Erithacus rubecula", sources="inaturalist")
    assert list(met.classes) == ["european_robin"]

    path = tmp_path / "robins.csv"
    path.write_text("scientific,english\nTurdus migratorius,Robin\nPetroica boodang,Robin\n")
    assert len(collect(project, species=path, sources="bing").classes) == 2


def test_inaturalist_is_asked_at_most_once_a_second(site, real_data, project):
    server = site(Services(real_data, []))
    collect(project, species=1, sources="inaturalist")
    (gap,) = (b.time - a.time for a, b in itertools.pairwise(server.log))
    assert gap >= 0.9


def test_inaturalist_volume_counts_across_runs(services, project):
    server = services(sightings(5))
    collect(project, species=1, sources="inaturalist", per_class=1)
    with open_project(project) as opened:
        INATURALIST_PHOTOS.spend(opened.catalog.db, 4_800_000_000 - 1)
    with pytest.raises(UnfinishedError, match="5 GB an hour"):
        collect(project, sources="gbif", more=2)
    assert len(server.requests("/photos/")) == 1


def test_a_large_crawl_announces_time_and_disk(services, project, caplog):
    services([])
    with caplog.at_level(logging.INFO, "birds"):
        collect(project, species=10, sources="commons")
    assert "Estimate for 2,000 photos" in caplog.text
    assert "1.0 GB of disk" in caplog.text
