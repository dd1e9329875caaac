"""A real Ray cluster of two one-core nodes, on loopback."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile

import psutil


class TwoNodes:
    def __init__(self, process, environment):
        self._process = process
        self.environment = environment  # Whoever connects needs it too.
        self.address = process.stdout.readline().strip()
        assert self.address, "the cluster did not start"

    def workers(self, title):
        """The processes that are now running a task or an actor whose name starts so."""
        found = []
        for child in self._process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [child] * " ".join(child.cmdline()).startswith(f"ray::{title}")
        return found


@contextlib.contextmanager
def two_nodes():
    # Not pytest's folder, which is too long a path for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        environment = {
            "RAY_TMPDIR": folder,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps to loopback, on Linux too.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-P", __file__]
        with psutil.Popen(command, env=os.environ | environment, **pipes) as process:
            yield TwoNodes(process, environment)


def _serve():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Ray's API server asks cloud metadata services where it runs, even with statistics off.
    assert Node.start_api_server
    Node.start_api_server = lambda *_, **__: None
    cluster = Cluster()
    cluster.add_node(include_dashboard=False, no_monitor=True)
    cluster.add_node()
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()


if __name__ == "__main__":
    _serve()
