"""The crawler's pure functions. Nothing here opens a connection."""

import asyncio
import email.utils
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birds.core.errors import RequestError
from birds.crawler import licences
from birds.crawler.candidates import Candidate
from birds.crawler.failures import status_failure
from birds.crawler.opt_outs import opts_out
from birds.crawler.pacing import FIRST_TRANSFERS, MIN_TRANSFERS, Gate, Host, Manners
from birds.crawler.reach import PUBLIC, reach_from
from birds.crawler.request import CrawlRequest, parse_day
from birds.crawler.sources.observations import Observation, spread
from birds.crawler.sources.registry import SOURCES, source_type

INSIDE = ["10.1.2.3", "192.168.0.9", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "fd00::1"]
WRAPPED = ["::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::", "fe80::1%eth0", "::"]


@pytest.mark.parametrize("address", INSIDE + WRAPPED)
def test_no_public_or_loopback_source_opens_a_private_network(address):
    assert not PUBLIC.allows(address)
    assert not reach_from(["127.0.0.1"]).allows(address)


def test_a_source_opens_only_the_place_where_it_was_set():
    assert PUBLIC.allows("93.184.216.34")
    assert not PUBLIC.allows("::1")
    assert reach_from(["93.184.216.34"]) == PUBLIC
    assert reach_from(["127.0.0.1"]).allows("127.0.0.2")
    office = reach_from(["10.1.2.3"])
    assert [office.allows(a) for a in ("10.1.2.3", "10.1.2.4", "127.0.0.1")] == [True, False, False]


@pytest.mark.parametrize(
    ("headers", "refused"),
    [
        (["NoImageAI"], True),
        (["none"], True),
        (["max-image-preview:large, noindex"], True),
        (["max-image-preview:none"], False),
        (["unavailable_after: 25 Jun 2030 15:00:00 PST, noai"], True),
        (["googlebot: noindex, noai"], False),
        (["googlebot: nofollow, birds: noai"], True),
        (["googlebot: nofollow", "noindex"], True),
        (["nofollow, all"], False),
    ],
)
def test_x_robots_tag(headers, refused):
    assert opts_out(headers) is refused


def test_retry_after_is_seconds_or_a_date():
    date = email.utils.formatdate(time.time() + 3600, usegmt=True)
    assert status_failure(503, date).wait == pytest.approx(3600, abs=60)
    assert [status_failure(429, text).wait for text in ("7", "soon", None)] == [7, None, None]


def test_only_quick_photos_widen_the_gate_and_slow_ones_narrow_it():
    async def width_after(seconds, size):
        gate, host = Gate(), Host(Manners())
        for _ in range(FIRST_TRANSFERS):
            await gate.enter(host)
        for _ in range(FIRST_TRANSFERS):
            gate.leave(seconds, size)
        return gate.width

    assert asyncio.run(width_after(0.1, 300_000)) > FIRST_TRANSFERS
    assert asyncio.run(width_after(0.1, 100)) == FIRST_TRANSFERS
    assert asyncio.run(width_after(20, 300_000)) == MIN_TRANSFERS


def test_a_limit_per_minute_allows_a_burst_and_then_waits():
    host = Host(Manners(per_minute=10))
    for _ in range(10):
        assert host.seconds_to_wait() <= 0
        host.note_start()
    assert 50 < host.seconds_to_wait() <= 60


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("http://creativecommons.org/licenses/by-nc-nd/4.0/legalcode", "cc-by-nc-nd-4.0"),
        ("http://creativecommons.org/publicdomain/zero/1.0/", "cc0"),
        ("https://creativecommons.org/publicdomain/mark/1.0/", "pd"),
        ("CC BY-SA 3.0 de", "cc-by-sa-3.0-de"),
        ("CC_BY_NC_4_0", "cc-by-nc-4.0"),
        ("CC BY NC", "cc-by-nc"),
        ("Public domain", "pd"),
        ("All rights reserved", "all rights reserved"),
        ("Usage Conditions Apply", "Usage Conditions Apply"),
        # Text that only starts like a licence must not pass for the freer one.
        ("CC BY-NonCommercial", "CC BY-NonCommercial"),
        ("CC BY 4.0 NC", "CC BY 4.0 NC"),
        ("Public domain status unclear", "Public domain status unclear"),
    ],
)
def test_licences_get_one_spelling(text, code):
    assert licences.spell(text) == code


def test_the_licence_filter_is_exact():
    allowed = licences.parse_filter(["CC0, cc-by"])
    kept = [
        licence
        for licence in ("cc0", "cc-by-4.0", "cc-by-nc-4.0", "cc-by-sa", "", "all rights reserved")
        if not licences.objection(licence, allowed)
    ]
    assert kept == ["cc0", "cc-by-4.0"]
    with pytest.raises(RequestError, match="Did you mean 'cc-by-sa'"):
        licences.parse_filter(["cc-bysa"])


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(2020, 2023), st.integers(1, 5))))
def test_spread_takes_a_few_photos_of_each_observation_and_every_observer_first(rows):
    observations = [
        Observation(
            who, f"{year}-05-01", f"o{n}", [Candidate(f"{n}/{i}", author=who) for i in range(k)]
        )
        for n, (who, year, k) in enumerate(rows)
    ]
    order = spread("bird", observations)
    observers = {who for who, _, _ in rows}
    assert len({photo.url for photo in order}) == sum(min(k, 3) for _, _, k in rows)
    assert {photo.author for photo in order[: len(observers)]} == observers
    assert len({photo.tie for photo in order}) == len({(who, year) for who, year, _ in rows})


@pytest.mark.parametrize(
    ("source", "paths", "meant"),
    [
        ("google", ["", "/", "/search"], "/search"),
        ("google", ["/stand-in/", "/stand-in/search"], "/stand-in/search"),
        ("bing", ["", "/images", "/images/async", "/images/search"], "/images/async"),
        ("inaturalist", ["", "/v1/"], "/v1"),
        ("gbif", ["/gbif", "/gbif/v1"], "/gbif/v1"),
        ("commons", ["", "/w", "/w/api.php"], "/w/api.php"),
        ("commons", ["/api.php"], "/api.php"),
    ],
)
def test_an_address_may_stop_anywhere_along_the_usual_path(monkeypatch, source, paths, meant):
    for path in paths:
        monkeypatch.setenv(f"BIRDS_{source.upper()}_URL", f"http://127.0.0.1:8{path}")
        assert str(source_type(source).address()) == f"http://127.0.0.1:8{meant}"


@pytest.mark.parametrize("source", SOURCES)
def test_results_of_a_real_service_may_lead_only_to_public_addresses(monkeypatch, source):
    monkeypatch.delenv(f"BIRDS_{source.upper()}_URL", raising=False)
    assert source_type(source).reach() is PUBLIC


def test_since():
    days = [parse_day(text) for text in ("2024", "2024-5", " 2024-05-31 ")]
    assert days == ["2024-01-01", "2024-05-01", "2024-05-31"]
    for text in ("01/02/2024", "2024-02-30", "9999"):
        with pytest.raises(RequestError, match="--since"):
            parse_day(text)


@pytest.mark.parametrize(
    "request_",
    [{"per_class": 0}, {"more": 5, "per_class": 5}, {"urls": "a", "species": 1}, {"timeout": 0}],
)
def test_impossible_requests_are_refused(request_):
    with pytest.raises(RequestError):
        CrawlRequest(**request_)
