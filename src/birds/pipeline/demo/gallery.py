"""A small web gallery with the faults of a real one: copies, mirrors and broken links."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from birds.datasets.crop_store import encode_jpeg
from birds.pipeline.demo.drawing import PLUMAGES, draw_photo

PHOTOS_PER_CLASS = 30
COPY_EVERY = 5


@dataclass(frozen=True)
class Exhibit:
    label: str
    body: bytes | None  # None is a dead link.


def draw_gallery() -> dict[str, Exhibit]:
    """What the gallery serves, by path. Always the same."""
    gallery: dict[str, Exhibit] = {}
    for number, (label, plumage) in enumerate(PLUMAGES.items()):
        random = np.random.default_rng(number)
        files: dict[str, bytes | None] = {}
        for count in range(PHOTOS_PER_CLASS):
            photo = draw_photo(plumage, random)
            files[f"{count}"] = whole = encode_jpeg(photo)
            if count % COPY_EVERY == 0:
                files[f"{count}-small"] = encode_jpeg(photo[::2, ::2])
            if count % COPY_EVERY == 1:
                files[f"{count}-mirror"] = encode_jpeg(photo[:, ::-1])
        files |= {"cut-off": whole[: len(whole) // 2], "page": b"<html>Log in</html>", "gone": None}
        folder = label.replace(" ", "-")
        gallery |= {f"/{folder}/{name}.jpg": Exhibit(label, body) for name, body in files.items()}
    return gallery


@contextmanager
def serve(gallery: Mapping[str, Exhibit], port: int = 0) -> Iterator[int]:
    """Serve on loopback, at `port` if that is free, and yield the port in use."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = gallery[self.path].body if self.path in gallery else None
            if body is None:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_: object) -> None:
            """The downloader hangs up on a bad file, which is no news."""

    try:
        server = Server(("127.0.0.1", port), Handler)
    except OSError:
        server = Server(("127.0.0.1", 0), Handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
