import hashlib
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from rag.embedding import hub
from rag.embedding.models import DEFAULT_MODEL
from rag.embedding.onnx_session import onnxruntime
from support import forum
from support.commands import assert_one_clear_line, rag
from support.discourse import write_dump


def test_a_first_run_with_no_network_says_how_to_supply_the_model_and_that_works(
    tmp_path, forum_index
):
    unplugged = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": "http://127.0.0.1:1"}
    unplugged["RAG_INDEX"] = str(forum_index)
    export = DEFAULT_MODEL.onnx
    assert_one_clear_line(
        rag("ask", forum.SHAPES, env=unplugged), export.repository, "RAG_MODEL_DIR"
    )

    (tmp_path / "model" / "onnx").mkdir(parents=True)
    for name in (export.file, "tokenizer.json"):
        shutil.copy(
            hub.model_file(export.repository, export.revision, name), tmp_path / "model" / name
        )
    supplied = unplugged | {"RAG_MODEL_DIR": str(tmp_path / "model")}
    assert rag("ask", forum.SHAPES, env=supplied).returncode == 0


def test_a_mirrors_bare_404_means_that_the_model_lacks_the_file(tmp_path):
    dump = write_dump(tmp_path / "dump.json", forum.topics())
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as empty:
        threading.Thread(target=empty.serve_forever, daemon=True).start()
        mirror = {"HF_ENDPOINT": f"http://127.0.0.1:{empty.server_port}", "HF_HUB_OFFLINE": "0"}
        built = rag("build-index", dump, "--model", "some/model", env=mirror)
        empty.shutdown()
    assert_one_clear_line(built, "some/model has no config.json")


class Hub(SimpleHTTPRequestHandler):
    """Serves a folder as every revision of every model."""

    def translate_path(self, path):
        return super().translate_path("/" + path.split("/", 5)[-1])

    def end_headers(self):
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", hashlib.sha1(self.translate_path(self.path).encode()).hexdigest())
        super().end_headers()


EMBED = """
from rag.embedding.loading import query_embedder
from rag.embedding.models import resolve_model
print(query_embedder(resolve_model("some/model"), "onnx").embed(["text"], "query").shape)
"""


def test_a_models_external_weights_are_downloaded_and_then_it_needs_no_network(tmp_path):
    export, served = DEFAULT_MODEL.onnx, tmp_path / "served"
    (served / "onnx").mkdir(parents=True)
    (served / "config.json").write_text("{}")
    shutil.copy(hub.model_file(export.repository, export.revision, "tokenizer.json"), served)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(served / "onnx" / "model.onnx")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "weights.bin"
    )
    graph = hub.model_file(export.repository, export.revision, export.file)
    onnxruntime.InferenceSession(str(graph), options)
    assert (served / "onnx" / "weights.bin").stat().st_size > 10**7

    def embed(**variables):
        env = os.environ | {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "0"}
        finished = subprocess.run(
            [sys.executable, "-c", EMBED], env=env | variables, capture_output=True, text=True
        )
        assert finished.stdout == "(1, 384)\n", finished.stderr

    with HTTPServer(("127.0.0.1", 0), partial(Hub, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        embed(HF_ENDPOINT=address)
        server.shutdown()
    embed(HF_ENDPOINT=address)
    embed(HF_ENDPOINT=address, HF_HUB_OFFLINE="1")
