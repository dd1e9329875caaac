"""nginx on many loopback addresses, serving real photos at once or after a delay."""

import contextlib
import random
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
from PIL import Image

from birds.core.images import load_image

HOSTS = [f"127.0.0.{number}" for number in range(2, 252)]
DELAY_SECONDS = 0.2
_MOSAICS, _ROWS, _COLUMNS = 20, 7, 9

_CONFIGURATION = """
load_module {module};
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
worker_rlimit_nofile 8192;
events {{ worker_connections 6000; }}
http {{
    access_log off; log_not_found off; sendfile on; default_type image/jpeg;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        {listen}
        root {folder}/www;
        location ~ ^/delayed(/.*)$ {{ echo_sleep {delay}; echo_exec $1; }}
    }}
}}
"""


def write_photos(data: Path, folder: Path, counts: dict[str, int]) -> dict[str, float]:
    """Distinct JPEG files under `small/` and `large/`. Returns the mean bytes of each kind."""
    photos = sorted((data / "swiss-birds").rglob("*.jpg"))
    random.Random(0).shuffle(photos)
    kinds = {"small": [path.read_bytes() for path in photos], "large": _mosaics(photos, folder)}
    for kind, pictures in kinds.items():
        (folder / "www" / kind).mkdir(parents=True)
        for number in range(counts[kind]):
            # Bytes after a JPEG's end change its hash, so that no tool can store it only once.
            content = pictures[number % len(pictures)] + str(number).encode()
            (folder / "www" / kind / f"{number}.jpg").write_bytes(content)
    return {kind: float(np.mean(list(map(len, pictures)))) for kind, pictures in kinds.items()}


def _mosaics(photos: list[Path], folder: Path) -> list[bytes]:
    """Pictures of 3.2 megapixels with a photo's detail."""
    tiles, mosaics = map(load_image, photos), []
    for _ in range(_MOSAICS):
        rows = [np.hstack([next(tiles) for _ in range(_COLUMNS)]) for _ in range(_ROWS)]
        Image.fromarray(np.vstack(rows)).save(folder / "mosaic.jpg", quality=75)
        mosaics.append((folder / "mosaic.jpg").read_bytes())
    return mosaics


@contextlib.contextmanager
def nginx(folder: Path, echo_module: Path):
    """Yields the port."""
    with socket.create_server((HOSTS[0], 0)) as probe:
        port = probe.getsockname()[1]
    listen = " ".join(f"listen {host}:{port} backlog=2048;" for host in HOSTS)
    values = {"module": echo_module, "folder": folder, "listen": listen, "delay": DELAY_SECONDS}
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(**values))
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as server:
        try:
            while not (folder / "nginx.pid").exists():
                if server.poll() is not None:
                    raise SystemExit("nginx did not start.")
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()
