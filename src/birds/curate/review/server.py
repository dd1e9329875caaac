"""`birds review`: a server on loopback that answers only the page that it opened."""

import json
import logging
import re
import secrets
import sqlite3
import threading
import webbrowser
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path

from birds.core.errors import BirdsError, RequestError, UnfinishedError
from birds.core.project import ProjectPath, open_project, project_root
from birds.curate.photographs import photographs
from birds.curate.review import api
from birds.curate.survey import Backlog, backlog, is_surveyed, require_images, survey

MAX_REQUEST_BYTES = 64_000_000

_JSON = "application/json"
_FILES = {
    "": ("page.html", "text/html; charset=utf-8"),
    "page.css": ("page.css", "text/css"),
    **{name: (name, "text/javascript") for name in ("page.js", "views.js", "cards.js")},
}
_PICTURE = re.compile(rf"({'|'.join(api.PICTURE_SIDES)})/([0-9a-f]+)\.jpg")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reviewed:
    decided: dict[str, int]  # Photographs kept, relabelled and rejected, now or earlier.
    review: Backlog


def review(project: ProjectPath = None, *, port: int = 0, open_browser: bool = True) -> Reviewed:
    """Serve the page until its Finish button or Ctrl+C is pressed."""
    with review_server(project, port) as server, suppress(KeyboardInterrupt):
        log.warning("Review at %s\nEach decision is saved at once. Ctrl+C ends it.", server.url)
        if open_browser:
            webbrowser.open(server.url)
        while not server.finished.wait(0.5):  # An endless wait ignores Ctrl+C on Windows.
            pass
    with open_project(project, lock=False) as opened:
        entries = opened.catalog.all_entries()
        states = Counter(p.state for p in photographs(opened.catalog, entries) if p.verdict)
        return Reviewed(dict(states), backlog(opened.catalog, entries))


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, root: Path, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.root = root
        self.secret = secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        self.finished = threading.Event()

    def handle_error(self, *_: object) -> None:
        """A browser drops the requests for pictures that it no longer shows."""
        log.debug("A request was not answered.", exc_info=True)


@contextmanager
def review_server(project: ProjectPath, port: int = 0) -> Iterator[ReviewServer]:
    """Serve in the background for as long as the block lasts."""
    _survey_if_needed(project)
    try:
        server = ReviewServer(project_root(project), port)
    except OSError as error:
        raise RequestError(f"Port {port} cannot be used ({error}). Leave out --port.") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _survey_if_needed(project: ProjectPath) -> None:
    with open_project(project, lock=False) as opened:
        require_images(opened.catalog)
        if is_surveyed(opened.catalog):
            return
    try:
        with open_project(project) as opened:
            survey(opened)
    except UnfinishedError:
        log.warning("Another command is working on the project, so new images are shown unchecked.")


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def log_message(self, *_: object) -> None:
        pass

    def _answer(self, route: Callable[[str], None]) -> None:
        secret, slash, name = self.path.partition("?")[0][1:].partition("/")
        known = secrets.compare_digest(secret.encode(), self.server.secret.encode())
        if not (known and slash and self._from_own_page()):
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the address that 'birds review' gave.")
        try:
            return route(name)
        except (BirdsError, ValueError, RecursionError) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except sqlite3.Error as error:
            return self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, f"The catalog says: {error}.")

    def _from_own_page(self) -> bool:
        """The host's name is checked because another site can point its own name at loopback."""
        host = self.headers.get("Host", "")
        return (
            host.partition(":")[0] in ("127.0.0.1", "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            # A link in a notebook may lead to the page itself, which no other site can read.
            and (
                self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
                or (self.command, self.headers.get("Sec-Fetch-Dest")) == ("GET", "document")
            )
        )

    def _get(self, name: str) -> None:
        if name in _FILES:
            file, kind = _FILES[name]
            self._send((resources.files("birds.curate.review") / file).read_bytes(), kind)
        elif name == "collection":
            self._send(json.dumps(api.collection(self.server.root)).encode(), _JSON)
        elif found := _PICTURE.fullmatch(name):
            self._send(api.picture(self.server.root, found[2], found[1]), "image/jpeg")
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _post(self, name: str) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_REQUEST_BYTES:
            raise RequestError(f"A request may have {MAX_REQUEST_BYTES // 10**6} MB at most.")
        request = json.loads(self.rfile.read(length))
        if name == "finish":
            self._send(b"{}", _JSON)
            self.server.finished.set()
        elif name == "act":
            self._send(json.dumps(api.act(self.server.root, request)).encode(), _JSON)
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(message.encode(errors="replace"), "text/plain; charset=utf-8", status)

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}
        headers["Cache-Control"] = "private, max-age=86400" if kind == "image/jpeg" else "no-store"
        if status != HTTPStatus.OK:  # The request's body may still be unread.
            headers["Connection"] = "close"
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)
