import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("birds", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("birds")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos and site captures, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("BIRDS_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set BIRDS_TEST_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_network_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIRDS_CACHE", str(tmp_path_factory.mktemp("networks")))
        yield


@pytest.fixture(autouse=True)
def _no_ambient_project(monkeypatch):
    monkeypatch.delenv("BIRDS_PROJECT", raising=False)


def pytest_sessionfinish(session):
    """Where everything is installed, as in CI, a skipped test is a failure."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("BIRDS_FORBID_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
