"""A loopback web server that answers through a function and keeps a log."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SOURCES = ("GOOGLE", "BING", "INATURALIST", "GBIF", "COMMONS")


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    target: str = ""
    body: bytes = b""
    time: float = field(default_factory=time.monotonic)


@dataclass
class Reply:
    """`body` is bytes, text, data for JSON, or an iterator of chunks that are sent as they come."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer, host):
        super().__init__((host, 0), _Handler)
        self.answer = answer
        self.url = f"http://{host}:{self.server_port}"
        self.log = []

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def requests(self, prefix):
        return [request for request in self.log if request.path.startswith(prefix)]

    @property
    def environment(self):
        """Every source's address is this server's, so that no test can reach a real one."""
        return {f"BIRDS_{name}_URL": self.url for name in SOURCES} | {"BIRDS_HEADLESS": "1"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(url.path, dict(parse_qsl(url.query)), dict(self.headers), self.path, body)
        self.server.log.append(request)
        reply = self.server.answer(request)
        if not isinstance(reply, Reply):
            reply = Reply(status=404) if reply is None else Reply(reply)
        self._send(reply)

    def do_POST(self):
        self.do_GET()

    def _send(self, reply):
        body, headers = reply.body, dict(reply.headers)
        if isinstance(body, dict | list):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        elif isinstance(body, str):
            body, headers["Content-Type"] = body.encode(), "text/html; charset=utf-8"
        if isinstance(body, bytes):
            body, headers["Content-Length"] = [body], len(body)
        else:
            headers["Connection"] = "close"
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in body:
            self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(answer, host="127.0.0.1"):
    """`answer(request)` gives a Reply, a body, or None for 404."""
    with Server(answer, host) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
