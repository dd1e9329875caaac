"""Checkpoints with a publisher's names and made-up values, and a hub on loopback to serve them."""

import hashlib
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from safetensors.numpy import save_file


class _Inventor:
    """Answers for a checkpoint, with values that depend only on name and shape."""

    def __init__(self):
        self.tensors = {}

    def read(self, name, *shape):
        values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32) - 0.5
        if len(shape) > 1:
            values *= np.float32(4.5 / np.sqrt(np.prod(shape[1:])))
        elif name.endswith(("weight", "running_var", "lambda1")):
            values = values / 4 + (0.9 if name.endswith("weight") else 1)
        else:
            values /= 100
        self.tensors[name] = values
        return values


def invent_weights(spec, folder):
    from birds.backbones.framework import keras
    from birds.backbones.kit import Kit

    class Unloaded(Kit):
        def loaded(self, layer, weights, *inputs, **others):
            return layer(*inputs, **others)

    inventor = _Inventor()
    spec.architecture(Unloaded(inventor), keras.Input((32, 32, 3)))
    folder.mkdir(parents=True, exist_ok=True)
    save_file(inventor.tensors, folder / "model.safetensors")
    return folder


@contextmanager
def stand_in_hub(repositories, home):
    """Serve {repository: folder}. Yields a client's environment, and the requests so far."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(f"{self.command} {self.path}")
            repository, _, name = self.path[1:].partition("/resolve/")
            if repository not in repositories:
                self.send_error(404)
                return b""
            content = (repositories[repository] / name.partition("/")[2]).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "NO_PROXY": "127.0.0.1",
        }
        try:
            yield environment, requests
        finally:
            server.shutdown()
