"""A real OpenAI-compatible server on loopback. Import `llm_server` to use it as a fixture."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from rag.llm.model_folder import model_folder

SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_START_SECONDS = 300
_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def llm_server(tmp_path_factory):
    """The address of `transformers serve`, which runs SMALL_LLM."""
    model_folder(SMALL_LLM)
    port = free_port()
    log = tmp_path_factory.mktemp("llm-server") / "log"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", SMALL_LLM]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("wb") as output:
        server = subprocess.Popen(command, env=os.environ | _OFFLINE, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(port):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"transformers serve did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False
