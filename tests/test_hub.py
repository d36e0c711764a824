import shutil

from rag import hub
from rag.embedding.models import DEFAULT_MODEL
from support import forum
from support.commands import assert_one_clear_line, rag


def test_a_first_run_with_no_network_says_how_to_supply_the_model_and_that_works(tmp_path):
    unplugged = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": "http://127.0.0.1:1"}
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
