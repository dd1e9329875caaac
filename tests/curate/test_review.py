"""The review page in Chromium, and whom its server answers."""

import http.client
import json
import re
import shutil
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import pytest
from selenium.webdriver import Keys

import birds
from birds.core.project import open_project
from birds.curate.flags import LABEL, doubt, replace_flags
from birds.curate.review.server import review_server
from tests.curate.chromium import Page, start_chromium
from tests.curate.projects import built, labels, sharp
from tests.standins.server import Reply, serve
from tests.support import BIRDS, encoded, picture, run_birds


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    with start_chromium() as browser:
        yield browser


def suggest_dog(project, scores):
    with open_project(project) as opened:
        hashes = {e.provenance.source: e.image.hash for e in opened.catalog.entries()}
        found = {hashes[name]: [doubt(LABEL, score, "", "dog")] for name, score in scores.items()}
        replace_flags(opened.catalog, [LABEL], found)


def sources(page):
    return [text.split()[-1] for text in page.texts("#grid .source")]


def ask(url, body=None, **headers):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("POST" if body else "GET", address.path, body, headers)
        return connection.getresponse().status


def test_keys_decide_the_worst_first_and_each_is_saved_at_once(browser, project):
    suggest_dog(project, {"cat/0.jpg": 0.5, "cat/1.jpg": 0.9, "cat/2.jpg": 0.7, "cat/3.jpg": 0.4})
    with review_server(project) as server:
        page = Page(browser, server.url)
        assert sources(page) == ["cat/1.jpg", "cat/2.jpg", "cat/0.jpg", "cat/3.jpg"]
        page.wait_until(lambda: page.pictures_shown() == 4)

        page.press("sxkl", "<b>fox", Keys.ENTER)
        page.wait_until(lambda: len(page.texts(".state")) == 4)

        assert page.texts(".state") == ["relabelled", "rejected", "kept", "relabelled"]
        assert page.texts("figcaption b") == ["dog", "cat", "cat", "<b>fox"]
        assert birds.status(project).classes == {"cat": 5, "dog": 9, "<b>fox": 1}
    with review_server(project) as server:
        page = Page(browser, server.url)
        assert sources(page) == []
        page.press("u", until="Undone for 1 photo")
        assert labels(project)["cat/3.jpg"] == "cat"


def test_bulk_steps_cross_pages_and_one_undo_takes_them_back(browser, project, tmp_path):
    (tmp_path / "many" / "owl").mkdir(parents=True)
    for seed in range(125):
        (tmp_path / "many" / "owl" / f"{seed}.jpg").write_bytes(encoded(picture(seed + 50, 64, 64)))
    birds.import_images(project, tmp_path / "many")
    with review_server(project) as server:
        page = Page(browser, server.url)
        page.open_view("class/owl")
        assert len(sources(page)) == 120
        page.press("aax", until="Rejected 125 photos")
        assert "owl" not in birds.status(project).classes
        assert page.texts("#range") == ["121 to 125 of 125"]
        page.press("u", until="Undone for 125 photos")

        page.open_view("class/cat")
        shown = sources(page)
        page.press(Keys.SPACE, Keys.RIGHT, Keys.RIGHT, Keys.SPACE)
        page.click("#relabel")
        page.press("do", Keys.ENTER, until="Relabelled 2 photos")
    assert [labels(project)[source] for source in shown[:4]] == ["dog", "cat", "dog", "cat"]
    assert birds.status(project).classes["owl"] == 125


def test_copies_lie_side_by_side_and_can_be_parted(browser, project, add):
    add({"dog/twin.jpg": cv2.resize(sharp(0), (160, 140), interpolation=cv2.INTER_AREA)})
    with review_server(project) as server:
        page = Page(browser, server.url)
        assert page.texts(".copies figcaption b") == ["cat", "dog"]
        page.press(Keys.RIGHT, "k", until="Kept 1 photo")
        assert labels(project)["cat/0.jpg"] == "dog"
        page.press("u", until="Undone for 1 photo")
        page.press("n", until="Marked as not the same photo")
        assert page.texts(".copies") == page.texts(".flag") == []
    assert built(project)[0].left_out == {}


def test_a_step_that_is_not_saved_is_shown_as_such(browser, project):
    with review_server(project) as server:
        page = Page(browser, server.url)
        page.open_view("class/cat")
        birds.drop_classes(project, ["dog"])
        page.press("l", "dog", Keys.ENTER)
        page.wait_until(lambda: page.texts("#message.failed"))
        assert "Not saved. The class 'dog' is dropped" in page.texts("#message")[0]
        assert page.texts(".state") == []


def test_another_site_cannot_decide_even_with_the_address(browser, project):
    step = json.dumps({"decide": {"cat/0.jpg": None}})
    other_page = Reply("<p>Another site", headers={"Content-Type": "text/html"})
    with review_server(project) as server, serve(lambda request: other_page) as other:
        assert server.server_address[0] == "127.0.0.1"
        browser.get(other.url)
        script = "return fetch(arguments[0], arguments[1]).then(() => 1, () => 0)"
        browser.execute_script(
            script, f"{server.url}act", {"method": "POST", "mode": "no-cors", "body": step}
        )
        assert ask(f"{server.url}act", step, Origin=other.url) == 403
        assert ask(f"{server.url}act", step, Host="photos.example") == 403
        assert ask(f"{server.url}collection", **{"Sec-Fetch-Site": "cross-site"}) == 403
        assert ask(server.url.replace(server.secret, "guess")) == 403
        for body in ("{", "[]", '{"decide": {"cat/0.jpg": 1}}'):
            assert ask(f"{server.url}act", body) == 400
        assert ask(f"{server.url}small/../../catalog.sqlite") == 404
        assert len(labels(project)) == 16
        assert ask(f"{server.url}act", step) == 200
    assert len(labels(project)) == 15


def test_the_command_leaves_the_project_free_and_ends_from_the_page(browser, project):
    command = [*BIRDS, "review", "--no-browser", "--json", "-p", project]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            page = Page(browser, re.search(r"http\S+", process.stderr.readline().decode())[0])
            page.open_view("class/cat")
            page.press("x", until="Rejected 1 photo")
            assert built(project)[0].left_out == {"rejected in review": 1}
            page.click("#finish")
            assert json.loads(process.communicate(timeout=60)[0])["decided"] == {"rejected": 1}
            assert process.returncode == 0
        finally:
            process.kill()


def test_a_port_in_use_is_a_message(project):
    with review_server(project) as server:
        done = run_birds("review", "--no-browser", "--port", server.server_port, "-p", project)
    assert done.returncode == 2
    assert "Leave out --port" in done.stderr
