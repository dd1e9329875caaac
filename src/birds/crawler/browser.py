"""A real Chrome or Chromium: finding it and its driver, starting it, and leaving none behind."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ChromeOptions, Remote
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.common.utils import free_port, is_connectable
from selenium.webdriver.remote.client_config import ClientConfig

from birds.core.errors import UnfinishedError

DRIVER_SECONDS = 20.0

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Google\Chrome\Application\chrome.exe",
    r"%LocalAppData%\Google\Chrome\Application\chrome.exe",
)
_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-default-browser-check",
    "--hide-crash-restore-bubble",
    "--window-size=1400,1000",
)
_HEADLESS_FLAGS = ("--headless=new", "--disable-gpu", "--blink-settings=imagesEnabled=false")
_NO_BROWSER_NEEDED = "The sources inaturalist, gbif, commons and bing need no browser."


def is_visible() -> bool:
    """Whether there is a screen, and so perhaps a person, to show the browser to."""
    if os.environ.get("BIRDS_HEADLESS", "0") not in ("", "0"):
        return False
    if sys.platform in ("win32", "darwin"):
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


@contextlib.contextmanager
def open_browser(*, only_host: str | None = None) -> Iterator[Remote]:
    """With `only_host`, the browser can look up no name but that one and loopback's."""
    program = _find_program()
    driver_program = _find_driver(program)
    with contextlib.ExitStack() as stack:
        try:
            address, scratch = stack.enter_context(_running(driver_program))
            direct = Proxy({"proxyType": ProxyType.DIRECT})
            config = ClientConfig(address, proxy=direct, timeout=90)
            options = _options(program, scratch, only_host)
            # Remote, because Selenium Manager, which reports usage, then never runs.
            driver = Remote(address, options=options, client_config=config)
        except (WebDriverException, OSError) as error:
            raise UnfinishedError(
                f"The browser {program} did not start ({first_line(error)}). Check that "
                f"{driver_program} is of the same version, and that no other crawl has the browser "
                f"open; BIRDS_BROWSER and BIRDS_CHROMEDRIVER name others. {_NO_BROWSER_NEEDED}"
            ) from error
        driver.set_page_load_timeout(45)
        yield driver
        with contextlib.suppress(Exception):  # In good order, so that the profile is saved.
            driver.quit()


def first_line(error: Exception) -> str:
    text = getattr(error, "msg", None) or str(error) or type(error).__name__
    return text.strip().splitlines()[0][:200]


@contextlib.contextmanager
def _running(driver_program: str) -> Iterator[tuple[str, str]]:
    """Start the driver under its watchdog. Yields its address and a folder that goes with it."""
    port, scratch = free_port(), tempfile.mkdtemp(prefix="birds-browser-")
    script = str(Path(__file__).with_name("watchdog.py"))
    # In a session of its own, so that Ctrl-C does not reach it before it has cleared up.
    watchdog = subprocess.Popen(
        [sys.executable, "-P", script, scratch, driver_program, f"--port={port}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    try:
        end = time.monotonic() + DRIVER_SECONDS
        while not is_connectable(port, "127.0.0.1"):
            if watchdog.poll() is not None or time.monotonic() > end:
                raise OSError("its driver does not answer")
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}", scratch
    finally:
        watchdog.communicate()


def _options(program: str, scratch: str, only_host: str | None) -> ChromeOptions:
    options = ChromeOptions()
    options.binary_location = program
    options.page_load_strategy = "eager"
    options.unhandled_prompt_behavior = "dismiss"
    flags = list(_FLAGS)
    if is_visible():
        lasting = platformdirs.user_data_path("birds", appauthor=False) / "browser"
        flags.append(f"--user-data-dir={os.environ.get('BIRDS_BROWSER_PROFILE') or lasting}")
    else:
        flags += [*_HEADLESS_FLAGS, f"--user-data-dir={scratch}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium refuses to run as root with its sandbox.
    if only_host:
        kept = ", ".join(f"EXCLUDE {host}" for host in (only_host, "127.*", "*localhost"))
        flags += [f"--host-resolver-rules=MAP * ~NOTFOUND, {kept}", "--no-proxy-server"]
    for flag in flags:
        options.add_argument(flag)
    return options


def _from_setting(name: str) -> str | None:
    given = os.environ.get(name)
    if given and not shutil.which(given):
        raise UnfinishedError(f"{name} names no program: '{given}'. {_NO_BROWSER_NEEDED}")
    return given and shutil.which(given)


def _find_program() -> str:
    usual = (shutil.which(os.path.expandvars(name)) for name in _PROGRAMS)
    program = _from_setting("BIRDS_BROWSER") or next(filter(None, usual), None)
    if not program:
        raise UnfinishedError(
            "Google needs a browser, and neither Chrome nor Chromium was found. Install one (on "
            "Debian: apt install chromium chromium-driver) or name it in BIRDS_BROWSER. "
            + _NO_BROWSER_NEEDED
        )
    return program


def _find_driver(program: str) -> str:
    if driver := _from_setting("BIRDS_CHROMEDRIVER") or shutil.which("chromedriver"):
        return driver
    from webdriver_manager.chrome import ChromeDriverManager
    from webdriver_manager.core.os_manager import ChromeType

    kind = ChromeType.CHROMIUM if "chromium" in program.lower() else ChromeType.GOOGLE
    try:
        return str(ChromeDriverManager(chrome_type=kind).install())
    except Exception as error:  # webdriver-manager raises the base class itself.
        raise UnfinishedError(
            f"There is no chromedriver on PATH, and none could be downloaded for the browser "
            f"({first_line(error)}). Install one or name it in BIRDS_CHROMEDRIVER. "
            + _NO_BROWSER_NEEDED
        ) from error
