"""nginx on many loopback addresses, serving a folder at once or after a delay."""

import contextlib
import socket
import subprocess
import time
from pathlib import Path

HOSTS = [f"127.0.0.{number}" for number in range(2, 252)]
DELAY_SECONDS = 0.2

_CONFIGURATION = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
worker_rlimit_nofile 8192;
events {{ worker_connections 6000; }}
http {{
    access_log off; log_not_found off; sendfile on; default_type image/jpeg;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        {listen}
        root {root};
        location ~ ^/delayed(/.*)$ {{ echo_sleep {delay}; echo_exec $1; }}
    }}
}}
"""


@contextlib.contextmanager
def nginx(folder: Path, root: Path):
    """Yields the port. `folder` is for its own files."""
    with socket.create_server((HOSTS[0], 0)) as probe:
        port = probe.getsockname()[1]
    listen = " ".join(f"listen {host}:{port} backlog=2048;" for host in HOSTS)
    values = {"root": root, "folder": folder, "listen": listen, "delay": DELAY_SECONDS}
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
