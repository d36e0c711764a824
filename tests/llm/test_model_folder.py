import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

COMMIT = "a" * 40
SCRIPT = """
import logging, sys
from rag.errors import RagError
from rag.llm.model_folder import model_folder

logging.getLogger("rag").addHandler(logging.StreamHandler(sys.stdout))
logging.getLogger("rag").setLevel(logging.INFO)
try:
    print(*sorted(path.name for path in model_folder("some/model").iterdir()))
except RagError as error:
    print(error)
print("client imported:", "huggingface_hub.hf_api" in sys.modules)
"""
SMALL_FILES = {"config.json": b"{}", "tokenizer.json": b"{ }", "chat_template.jinja": b"t"}


@pytest.fixture
def hub(tmp_path):
    """A hub on loopback with one repository. `ask` gives the lines that a new process prints."""
    state = SimpleNamespace(files={}, refused=set())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            # Like some mirrors, it lists nothing.
            name = path.partition("/resolve/")[2].partition("/")[2]
            body = state.files.get(name, b"")
            is_refused = self.command == "GET" and name in state.refused
            self.send_response(404 if name not in state.files else 403 if is_refused else 200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }

        def ask():
            done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True)
            assert done.stderr == b""
            return done.stdout.decode().splitlines()

        state.ask = ask
        yield state
        server.shutdown()


def test_the_size_is_said_and_only_needed_files_come_once(hub):
    unwanted = dict.fromkeys(["pytorch_model.bin", "onnx/model.onnx", "modeling.py"], b"x")
    hub.files = SMALL_FILES | unwanted | {"model.safetensors": bytes(3_000_000)}
    announcement, files, _ = hub.ask()
    assert "some/model (3 MB)" in announcement
    assert files == "chat_template.jinja config.json model.safetensors tokenizer.json"
    assert hub.ask() == [files, "client imported: False"]


def test_a_large_download_says_how_far_it_has_come(hub):
    hub.files = SMALL_FILES | {"model.safetensors": bytes(50_000_000)}
    _, *steps, _, _ = hub.ask()
    assert len(set(steps)) == len(steps) > 2
    assert steps[-1] == "Downloading some/model (50 MB): 100%"


@pytest.mark.parametrize("refused", ["chat_template.jinja", "model-2-of-2.safetensors"])
def test_a_failed_download_is_one_line_and_the_next_run_completes_it(hub, refused):
    shards = {"model-1-of-2.safetensors": b"one", "model-2-of-2.safetensors": b"two"}
    index = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))}).encode()
    hub.files = SMALL_FILES | shards | {"model.safetensors.index.json": index}
    hub.refused = {refused}
    _, failure, _ = hub.ask()
    assert "could not be downloaded (403" in failure
    assert "--llm DIR" in failure
    hub.refused = set()
    assert hub.ask()[1].split() == sorted(hub.files)


def test_a_repository_in_another_format_is_not_downloaded(hub):
    hub.files = SMALL_FILES | {"model.gguf": b"x"}
    refusal, _ = hub.ask()
    assert "--llm-url" in refusal
