import io
import itertools
import threading
import time
from collections import Counter
from contextlib import closing

import psutil
import pytest
from PIL import Image

from birds.crawler import client
from birds.crawler.client import Client
from birds.crawler.failures import PRIVATE, FetchError
from birds.crawler.reach import PUBLIC, reach_from
from birds.crawler.transfer import Terms, parse_url
from tests.crawler.helpers import collect, entries, failures, origins, url_list, wait_until
from tests.standins.server import Reply, serve
from tests.standins.services import photo
from tests.support import encoded, picture

pytestmark = pytest.mark.usefixtures("hurried")


def trickle():
    for byte in photo(0):
        yield bytes([byte])
        time.sleep(1)


def oversized():
    buffer = io.BytesIO()
    Image.new("1", (13_000, 13_000)).save(buffer, "PNG")
    return buffer.getvalue()


def numbered(request):
    return photo(int(request.path[1:])) if request.path[1:].isdigit() else None


class MixedHost:
    def __init__(self):
        self.asked = Counter()

    def __call__(self, request):
        name = request.path[1:]
        self.asked[name] += 1
        first = self.asked[name] == 1
        answers = {
            "403": lambda: Reply(status=403),
            "429": lambda: Reply(status=429, headers={"Retry-After": 0}),
            "429-for-a-day": lambda: Reply(status=429, headers={"Retry-After": 86400}),
            "429-then-fine": lambda: Reply(b"", 429, {"Retry-After": 0}) if first else photo(101),
            "500-then-fine": lambda: Reply(status=500) if first else photo(102),
            "loop": lambda: Reply(status=302, headers={"Location": "/loop"}),
            "moved": lambda: Reply(status=301, headers={"Location": "103"}),
            "to-a-file": lambda: Reply(status=302, headers={"Location": "file:///photo.jpg"}),
            "page.jpg": lambda: "<!DOCTYPE html><title>Gone</title>",
            "empty": lambda: b"",
            "cut": lambda: Reply(iter([photo(1)[:900]]), headers={"Content-Length": 9000}),
            "half.jpg": lambda: photo(1)[:2000],
            "endless": lambda: Reply(itertools.repeat(bytes(65536))),
            "trickle": lambda: Reply(trickle()),
            "oversized.png": oversized,
            "webp.jpg": lambda: encoded(picture(104), "WEBP"),
        }
        return answers[name]() if name in answers else numbered(request)


def test_every_good_image_arrives_once_and_every_bad_one_has_its_reason(
    site, project, tmp_path, monkeypatch
):
    monkeypatch.setattr("birds.crawler.transfer.STALL_SECONDS", 2.5)
    reasons = {
        "missing": "HTTP 404 Not Found",
        "403": "HTTP 403 Forbidden",
        "429": "HTTP 429 Too Many Requests",
        "429-for-a-day": "HTTP 429 Too Many Requests",
        "loop": "too many redirects",
        "to-a-file": "not an http or https address",
        "page.jpg": "an HTML page, not an image",
        "empty": "empty file",
        "cut": "cut off in transfer",
        "half.jpg": "truncated or damaged",
        "endless": "past the limit of 50 MB",
        "trickle": "timed out",
        "oversized.png": "past the limit of 150 megapixels",
    }
    good = [*map(str, range(12)), "webp.jpg", "moved"]
    host = MixedHost()
    server = site(host)
    names = [*reasons, "429-then-fine", "500-then-fine", *good, *good]
    urls = url_list(tmp_path, [f"{server.url}/{name}" for name in names])

    result = collect(project, urls=urls)

    assert (result.downloaded, result.failed) == (16, 13)
    assert failures(result) == reasons
    assert Counter(entry.image.extension for entry in entries(project)) == {"jpg": 15, "webp": 1}
    assert len(list(project.glob("originals/*/*"))) == 16
    assert {host.asked[name] for name in [*good, "robots.txt", "403", "429-for-a-day"]} == {1}
    assert all(request.headers["User-Agent"].startswith("birds/") for request in server.log)

    server.log.clear()
    again = collect(project, urls=urls)
    assert (again.downloaded, again.failed, again.failed_earlier, server.log) == (0, 0, 13, [])


def test_retry_failed_asks_only_for_the_failures(site, project, tmp_path):
    server = site(lambda request: None if request.path == "/2" else numbered(request))
    collect(project, urls=url_list(tmp_path, [f"{server.url}/{n}" for n in range(4)]))
    server.answer = numbered
    server.log.clear()

    result = collect(project, retry_failed=True)

    assert [request.path for request in server.log] == ["/robots.txt", "/2"]
    assert (result.downloaded, result.classes, result.failures_file) == (1, {"bird": 4}, None)


def test_a_body_that_keeps_coming_slowly_runs_out_of_time(site, project, tmp_path):
    def steady():
        while True:
            yield bytes(20_000)
            time.sleep(0.05)

    server = site(lambda request: Reply(steady()) if request.path == "/steady" else None)
    result = collect(project, urls=url_list(tmp_path, [f"{server.url}/steady"]), timeout=0.6)
    assert result.reasons == {"timed out": 1}


def test_opt_outs_are_obeyed_also_behind_a_redirect(site, project, tmp_path):
    rules = "User-agent: *\nDisallow: /\n\nUser-agent: birds\nDisallow: /private*\n"
    answers = {
        "/robots.txt": rules,
        "/detour": Reply(status=302, headers={"Location": "/private-2"}),
        "/tagged": Reply(photo(1), headers={"X-Robots-Tag": "noindex, max-image-preview:large"}),
        "/not-for-others": Reply(photo(2), headers={"X-Robots-Tag": "otherbot: noai"}),
    }
    server = site(lambda request: answers.get(request.path, photo(3)))
    names = ["private-1", "detour", "tagged", "not-for-others"]

    result = collect(project, urls=url_list(tmp_path, [f"{server.url}/{name}" for name in names]))

    assert failures(result) == {
        "private-1": "disallowed by robots.txt",
        "detour": "disallowed by robots.txt",
        "tagged": "opted out by X-Robots-Tag",
    }
    assert result.downloaded == 1
    assert not server.requests("/private")


def test_nothing_is_taken_from_a_site_whose_robots_file_is_out_of_order(site, project, tmp_path):
    server = site(lambda request: numbered(request) or Reply(status=503))
    result = collect(project, urls=url_list(tmp_path, [f"{server.url}/1"]))
    assert result.reasons == {"robots.txt cannot be read (HTTP 503 Service Unavailable)": 1}


def test_a_host_gets_at_most_six_connections_at_once(site, project, tmp_path):
    open_now, seen, lock = set(), [], threading.Lock()

    def answer(request):
        with lock:
            open_now.add(request.path)
            seen.append(len(open_now))
        time.sleep(0.1)
        open_now.discard(request.path)
        return numbered(request)

    server = site(answer)
    collect(project, urls=url_list(tmp_path, [f"{server.url}/{n}" for n in range(20)]))
    assert 1 < max(seen) <= 6


def test_retry_after_and_crawl_delay_are_sat_out(site, project, tmp_path):
    def answer(request):
        if request.path == "/robots.txt":
            return "User-agent: *\nCrawl-delay: 0.3\n"
        refuse = len(server.log) == 2
        return Reply(status=429, headers={"Retry-After": 1}) if refuse else numbered(request)

    server = site(answer)
    result = collect(project, urls=url_list(tmp_path, [f"{server.url}/{n}" for n in range(3)]))

    refusal, *later = (request.time for request in server.log[1:])
    assert result.downloaded == 3
    assert later[0] - refusal >= 0.99
    assert later[-1] - refusal >= 1.59


def test_a_host_that_refuses_everything_is_left_alone(site, project, tmp_path):
    refusal = Reply(status=429, headers={"Retry-After": 3600})
    server = site(lambda request: None if request.path == "/robots.txt" else refusal)
    result = collect(project, urls=url_list(tmp_path, [f"{server.url}/{n}" for n in range(200)]))
    assert result.failed == 200
    assert len(server.log) < 25


def test_escapes_in_a_url_reach_the_server_as_written(site, project, tmp_path):
    server = site(lambda request: photo(len(request.target)))
    targets = {"/a%2Cb%2f.jpg?sig=x%2Fy%3D": None, "/Grünfink 1.jpg": "/Gr%C3%BCnfink%201.jpg"}
    collect(project, urls=url_list(tmp_path, [server.url + target for target in targets]))
    expected = {sent or target for target, sent in targets.items()}
    assert {request.target for request in server.log[1:]} == expected


def test_text_that_is_no_web_address_is_a_failure_not_a_crash(site, project, tmp_path):
    odd = ["", "photo.jpg", "data:image/png;base64,AA", "http://", "http://[", "http://a:b/"]
    result = collect(project, urls=url_list(tmp_path, [*odd, "http://127.0.0.1:99999/a"]))
    assert result.reasons == {"not an http or https address": 7}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"])
def test_a_public_source_cannot_lead_to_loopback_by_any_name(site, host):
    server = site(numbered)
    with closing(Client()) as web:
        near = Terms(reach_from(["127.0.0.1"]))
        assert web.read(parse_url(f"{server.url}/1"), near) == photo(1)
        with pytest.raises(FetchError) as refusal:  # Not even over the connection that is open.
            web.read(parse_url(f"http://{host}:{server.server_port}/2"), Terms(PUBLIC))
    assert refusal.value.reason == PRIVATE or host.isdigit()
    assert not server.requests("/2")


def test_a_listed_public_host_cannot_redirect_to_loopback(site, project, tmp_path, monkeypatch):
    # The listed host is on loopback too; only the lookup that sets its reach says otherwise.
    monkeypatch.setattr(client, "addresses_of", lambda host: [])
    with serve(numbered) as inner:
        outer = site(lambda _: Reply(status=302, headers={"Location": f"{inner.url}/1"}))
        result = collect(project, urls=url_list(tmp_path, [f"{outer.url}/photo"]))
    assert (result.reasons, inner.log) == ({PRIVATE: 1}, [])


def test_a_proxy_carries_public_requests_and_opens_no_private_address(site, monkeypatch):
    proxy = site(numbered)
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"http": proxy.url})
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda host: False)
    known = {"photos.localhost": [], "localhost": ["127.0.0.1"]}
    monkeypatch.setattr("birds.crawler.connections.addresses_of", known.get)
    with closing(Client()) as web:
        assert web.read(parse_url("http://photos.localhost/1"), Terms()) == photo(1)
        with pytest.raises(FetchError, match=PRIVATE):
            web.read(parse_url(f"http://localhost:{proxy.server_port}/2"), Terms())
    assert [request.target for request in proxy.log] == ["http://photos.localhost/1"]


def test_a_decoder_that_dies_costs_one_file_at_most(site, project, tmp_path, monkeypatch):
    monkeypatch.setattr("birds.crawler.storing._MAX_WORKERS", 1)

    def answer(request):
        if request.path == "/30":
            wait_until(lambda: any(project.glob("originals/*/*.jpg")))
            for child in psutil.Process().children():
                if child.status() != psutil.STATUS_ZOMBIE and str(project) in child.cmdline():
                    child.kill()
                    killed.append(child)
        return numbered(request)

    killed, server = [], site(answer)
    result = collect(project, urls=url_list(tmp_path, [f"{server.url}/{n}" for n in range(60)]))
    assert killed
    assert result.downloaded >= 59
    assert set(result.reasons) <= {"crashed the decoder"}


def test_a_disk_that_takes_nothing_stops_the_crawl_and_blames_no_url(site, project, tmp_path):
    server = site(numbered)
    collect(project, urls=url_list(tmp_path, ["nothing"]))
    urls = url_list(tmp_path, [f"{server.url}/1"])
    (project / "originals").touch()
    with pytest.raises(OSError, match="originals"):
        collect(project, urls=urls)
    (project / "originals").unlink()
    assert collect(project, urls=urls).downloaded == 1


def test_a_list_keeps_its_credits_groups_and_labels(site, project, tmp_path):
    server = site(numbered)
    table = tmp_path / "list.csv"
    table.write_text(
        "My photos\n\nLabel;URL;Group;Author;License\n"
        f"Turdus merula;{server.url}/1;nest;A;CC BY-SA 4.0\n"
        f"amsel;{server.url}/2;nest;;\n"
        f"robin;{server.url}/1;;A;https://creativecommons.org/licenses/by-sa/4.0/\n"
    )
    result = collect(project, urls=table)

    assert result.classes == {"Turdus merula": 2, "robin": 1}
    assert len(server.requests("/1")) == 1
    assert [(met.tie, met.author, met.licence) for met in origins(project)] == [
        ("list/nest", "A", "cc-by-sa-4.0"),
        ("list/nest", "", ""),
        ("", "A", "cc-by-sa-4.0"),
    ]
    table.write_text(table.read_text().replace("nest;;", "nest;B;"))
    assert collect(project, urls=table).downloaded == 0
    assert [met.author for met in origins(project)] == ["A", "B", "A"]
    filtered = collect(tmp_path / "open", urls=table, licences="commercial")
    assert (filtered.downloaded, filtered.passed_over) == (1, {"licence unknown": 1})
