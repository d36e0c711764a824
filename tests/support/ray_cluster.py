"""A real Ray cluster of two nodes, on loopback."""

import os
import secrets
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

RAY = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--num-cpus=1"]
# Ray swaps 127.0.0.1 itself for the machine's outside address.
HEAD, SECOND = "127.0.0.2", "127.0.0.3"
SMALL = ["--object-store-memory=100000000", "--disable-usage-stats"]


def kill(node):
    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(node.pid).children(recursive=True), node]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    node.wait()


def _started(arguments, environment):
    node = subprocess.Popen(
        [*RAY, *SMALL, *arguments], env=environment, stdout=subprocess.PIPE, text=True
    )
    assert any("block forever" in line for line in node.stdout), "the node did not start"
    return node


@contextmanager
def two_nodes():
    """Yields the address, the environment to reach it with, and the second node's process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # A short path, since it holds Unix sockets.
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file the head asks cloud metadata services, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        own = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "PYTHONUNBUFFERED": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray looks up its own addresses' names; this keeps that from reaching a DNS server.
            "RES_OPTIONS": "attempts:0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        nodes = []
        try:
            head = [
                "--head",
                f"--node-ip-address={HEAD}",
                f"--port={port}",
                "--include-dashboard=false",
            ]
            nodes.append(_started(head, os.environ | own))
            nodes.append(
                _started(
                    [f"--address={HEAD}:{port}", f"--node-ip-address={SECOND}"], os.environ | own
                )
            )
            yield f"{HEAD}:{port}", own, nodes[1]
        finally:
            for node in nodes:
                kill(node)
