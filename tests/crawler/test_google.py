import os
import shutil
import subprocess
import threading
import time

import pytest

from birds.core.errors import UnfinishedError
from birds.crawler import browser
from birds.crawler.sources import google
from tests.crawler.helpers import collect, origins
from tests.standins.google import GoogleSite
from tests.standins.server import Reply
from tests.standins.services import photo

pytestmark = pytest.mark.usefixtures("chromium", "hurried")


def photos(count, first=0):
    return [photo(number) for number in range(first, first + count)]


def cookies(server):
    return {request.headers.get("Cookie") for request in server.requests("/search")} - {None}


def test_queries_come_first_then_scrolling(site, real_data, project):
    shown = {"Turdus merula": photos(14), "Blackbird": photos(3, 20), "Amsel": photos(2, 30)}
    server = site(GoogleSite(real_data, shown, batch=5, consent="overlay"))

    result = collect(project, species=1, per_class=10)
    assert (result.downloaded, server.requests("/async")) == (10, [])
    assert cookies(server) == {"SOCS=rejected"}

    result = collect(project, per_class=19)
    assert result.classes == {"amsel": 19}
    assert len(server.requests("/photo/")) == 19
    assert not server.requests("/thumbnail")
    assert all("/page/" in met.page and not met.licence for met in origins(project))


def test_consent_page_more_button_real_pointer_and_filters(site, real_data, project):
    page = {"batch": 3, "consent": "page", "button": True, "real_pointer": True}
    server = site(GoogleSite(real_data, {"tulip": photos(5)}, **page))

    result = collect(project, species="tulip,nothing & more", licences="cc,unknown", since="2024")

    assert result.classes == {"tulip": 5, "nothing & more": 0}
    assert cookies(server) == {"SOCS=rejected"}
    asked = [request.query for request in server.requests("/search")]
    assert {query["q"] for query in asked} == {"tulip", "nothing & more"}
    assert {(query["udm"], query["tbs"]) for query in asked} == {
        ("2", f"sur:cl,cdr:1,cd_min:01/01/2024,cd_max:{time.strftime('%m/%d/%Y')}")
    }


def test_a_captcha_while_scrolling_keeps_what_was_found(site, real_data, project):
    server = site(
        GoogleSite(real_data, {"tulip": photos(9)}, batch=3, captcha_after=3, button=True)
    )
    with pytest.raises(UnfinishedError, match=r"CAPTCHA.*--source inaturalist.*6 photos") as stop:
        collect(project, species="tulip", per_class=9)
    assert stop.value.exit_code == 3
    assert len(origins(project)) == 6
    assert len(server.requests("/sorry")) == 1


def test_tiles_that_arrive_while_others_are_read_are_not_lost_and_reading_ends(
    site, real_data, project, monkeypatch
):
    monkeypatch.setattr(google, "MAX_TILES", 41)
    site(GoogleSite(real_data, {"tulip": photos(60)}, batch=2))  # Small batches follow unasked.
    result = collect(project, species="tulip")
    assert (result.downloaded, result.passed_over) == (41, {})


@pytest.fixture
def screen(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as xvfb:
        monkeypatch.setenv("DISPLAY", f":{int(xvfb.stdout.readline())}")
        yield
        xvfb.terminate()


def test_a_visible_browser_waits_for_the_person_and_keeps_its_profile(
    site, real_data, project, tmp_path, screen, monkeypatch, caplog
):
    results, person_asked = GoogleSite(real_data, {"tulip": photos(3)}), threading.Event()

    def answer(request):
        if request.path == "/person":  # Answers once birds has asked for it.
            person_asked.wait(30)
            return Reply(headers={"Set-Cookie": "human=yes; Max-Age=600"})
        if request.path != "/search" or "human" in request.headers.get("Cookie", ""):
            return results(request)
        solving = "<script>fetch('/person').then(() => location.reload())</script>"
        return results.capture("sorry_2026-06.html") + solving

    server = site(answer)
    monkeypatch.delenv("BIRDS_HEADLESS")
    monkeypatch.setenv("BIRDS_BROWSER_PROFILE", str(tmp_path / "profile"))
    monkeypatch.setattr(google.log, "warning", lambda message: person_asked.set())

    assert collect(project, species="tulip", per_class=3).downloaded == 3
    assert collect(tmp_path / "second", species="tulip", per_class=3).downloaded == 3
    assert person_asked.is_set()
    assert len(server.requests("/person")) == 1


def test_no_browser_is_a_message_that_names_the_other_sources(site, project, monkeypatch):
    monkeypatch.setattr(browser, "_PROGRAMS", ("no-such-browser",))
    with pytest.raises(UnfinishedError, match=r"neither Chrome nor Chromium.*inaturalist"):
        collect(project, species=1)


def test_webdriver_manager_supplies_a_missing_driver(site, real_data, project, monkeypatch):
    driver, which = shutil.which("chromedriver"), shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name: None if name == "chromedriver" else which(name)
    )

    class Manager:
        """In place of the real one, which would ask Google's servers."""

        offline = True

        def __init__(self, chrome_type):
            assert chrome_type == "chromium"

        def install(self):
            if self.offline:
                raise ConnectionError("Could not reach host")
            return os.fspath(driver)

    monkeypatch.setattr("webdriver_manager.chrome.ChromeDriverManager", Manager)
    site(GoogleSite(real_data, {"tulip": photos(1)}))
    with pytest.raises(UnfinishedError, match=r"no chromedriver on PATH.*Could not reach host"):
        collect(project, species="tulip", per_class=1)
    Manager.offline = False
    assert collect(project, species="tulip", per_class=1).downloaded == 1
