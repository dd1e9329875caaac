"""`birds crawl` as a process: its output, and being stopped."""

import contextlib
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from tests.crawler.helpers import collect, entries, url_list, wait_until
from tests.standins.services import Services, Sighting, photo
from tests.support import BIRDS, birds_json, run_birds


@contextlib.contextmanager
def started(*arguments):
    command = [*BIRDS, "crawl", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_summary_and_json(site, project, tmp_path):
    server = site(lambda request: photo(1) if request.path == "/good" else None)
    urls = url_list(tmp_path, [f"{server.url}/good", f"{server.url}/bad"])

    text = run_birds("crawl", "--urls", urls, "-p", project).stdout
    assert "Downloaded 1, failed 1.\n  1  HTTP 404 Not Found" in text
    assert "Next: birds curate" in text
    result = birds_json("crawl", "--retry-failed", "-p", project)
    assert (result["downloaded"], result["failed"]) == (0, 1)


def test_being_offline_is_not_success(site, project, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = url_list(tmp_path, [f"http://127.0.0.1:{closed.getsockname()[1]}/photo"])
        result = birds_json("crawl", "--urls", urls, "-p", project, exit_code=3)
    assert result["reasons"] == {"cannot connect": 1}


def test_a_url_list_loads_no_browser_code(site, project, tmp_path):
    script = (
        "import sys; from birds.crawler.crawl import CrawlRequest, crawl;"
        "crawl(sys.argv[1], CrawlRequest(urls=sys.argv[2])); assert 'selenium' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, project, url_list(tmp_path, ["x"])], check=True)


def test_kill_and_rerun_end_with_the_photos_of_an_undisturbed_run(
    site, real_data, project, tmp_path, hurried
):
    services = Services(real_data, [Sighting(n, f"observer{n}") for n in range(1, 40)])
    services.broken, services.copies = {20, 150}, {40: 10, 130: 60}
    may_go_on = threading.Event()

    def answer(request):
        if request.path.startswith("/photos/30/"):
            may_go_on.wait(60)
        return services(request)

    server = site(answer)
    with started("--species", 1, "--source", "gbif", "--per-class", 14, "-p", project) as process:
        wait_until(
            lambda: len(server.requests("/photos/")) == 14 and len(entries(project)) == 12, process
        )
        process.kill()
    may_go_on.set()
    server.log.clear()

    assert collect(project).classes == {"amsel": 14}
    asked = [int(request.path.split("/")[2]) for request in server.requests("/photos/")]
    assert sorted(asked) == [30, 150, 160, 170, 180]
    collect(tmp_path / "calm", species=1, sources="gbif", per_class=14)
    assert entries(project) == entries(tmp_path / "calm")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_stopping_leaves_no_browser_behind(site, project, chromium, name):
    never = threading.Event()
    server = site(lambda request: never.wait(60) and None)
    with started("--species", 1, "-p", project) as process:
        wait_until(lambda: server.requests("/search"), process)
        family = psutil.Process(process.pid).children(recursive=True)
        assert len(family) > 3
        process.send_signal(getattr(signal, name))
        errors = process.communicate(timeout=30)[1]
    wait_until(lambda: all(map(is_gone, family)))
    never.set()
    if name == "SIGINT":
        assert (process.returncode, errors[:15]) == (3, "Error: Stopped.")
