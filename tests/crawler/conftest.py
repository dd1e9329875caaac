import contextlib
import dataclasses
import shutil

import pytest

from birds.crawler import client
from birds.crawler.sources import bing, commons, gbif, google, inaturalist
from tests.standins.server import serve


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def site(monkeypatch):
    """Starts a loopback server, and points every source at it."""
    with contextlib.ExitStack() as stack:

        def start(answer):
            server = stack.enter_context(serve(answer))
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
            return server

        monkeypatch.setenv("BIRDS_CONTACT", "tests@example.invalid")
        start(lambda request: None)
        yield start


@pytest.fixture
def hurried(monkeypatch):
    """Cuts the pauses that real services need."""
    for source in (bing.Bing, gbif.Gbif, inaturalist.INaturalist):
        monkeypatch.setattr(source, "manners", dataclasses.replace(source.manners, interval=0))
    quick = dataclasses.replace(commons.API_MANNERS, interval=0)
    monkeypatch.setattr(commons, "API_MANNERS", quick)
    monkeypatch.setattr(client, "BACK_OFF", (0.01, 0.02))
    monkeypatch.setattr(google, "QUIET_SECONDS", 1.0)


@pytest.fixture
def chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
