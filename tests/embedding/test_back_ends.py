import logging
import shutil

import numpy as np
import pytest

from rag import Assistant, RagError
from rag.core import extras
from rag.embedding import hub, loading
from rag.embedding.models import DEFAULT_MODEL, resolve_model
from rag.embedding.torch_libraries import sentence_transformer
from support import forum
from support.indexes import build, ids, index_of

TEXTS = [forum.SHAPES, "freeze a layer", "word " * 2000, "freeze a tensor", ""]


@pytest.fixture(scope="module")
def torch_embedder():
    return loading.query_embedder(DEFAULT_MODEL, "torch")


@pytest.fixture(scope="module")
def model_without_export(tmp_path_factory, torch_embedder):
    folder = tmp_path_factory.mktemp("model")
    torch_embedder._model.save(str(folder))
    return folder


def test_both_back_ends_share_one_vector_space(embedder, torch_embedder):
    bulk = loading.bulk_embedder(DEFAULT_MODEL, "cpu")
    reference = torch_embedder.embed(TEXTS, "passage")
    for onnx in (embedder, bulk):
        assert np.sum(onnx.embed(TEXTS, "passage") * reference, axis=1).min() > 0.95
    assert embedder.count_tokens(forum.SHAPES) == torch_embedder.count_tokens(forum.SHAPES)


@pytest.mark.parametrize(("builds", "answers"), [("torch", "onnx"), ("onnx", "torch")])
def test_an_index_built_with_one_back_end_answers_with_the_other(tmp_path, builds, answers):
    index = index_of(tmp_path, forum.topics(), backend=builds)
    (tmp_path / "rag.toml").write_text(f'backend = "{answers}"')
    answer = Assistant.open(index, config=tmp_path / "rag.toml").ask(forum.NO_GRAD)
    assert (ids(answer)[0], answer.results[0].confidence) == ("2", "high")


def test_a_model_with_no_export_needs_torch_to_ask_and_the_build_says_so(
    tmp_path, model_without_export, caplog, monkeypatch
):
    index = index_of(tmp_path, forum.topics(), model=str(model_without_export))
    assert "asking will need the `torch` extra" in caplog.text
    assert ids(Assistant.open(index).ask(forum.NO_GRAD))[0] == "2"
    monkeypatch.setattr(extras, "installed", lambda extra: False)
    with pytest.raises(RagError, match=r"no ONNX export.*\[torch\]"):
        Assistant.open(index)


def test_changing_the_model_embeds_everything_again(tmp_path, model_without_export):
    index = index_of(tmp_path, forum.topics())
    counts = build(index, model=str(model_without_export)).counts
    assert counts["embedded"] >= counts["threads"] == counts["unchanged"] == 4


def test_a_folder_with_an_export_is_run_by_onnx(tmp_path, model_without_export, embedder):
    export = DEFAULT_MODEL.onnx
    shutil.copytree(model_without_export, tmp_path / "model")
    graph = hub.model_file(export.repository, export.revision, export.file)
    shutil.copy(graph, tmp_path / "model" / "model.onnx")
    spec = resolve_model(str(tmp_path / "model"))
    assert (spec.pooling, spec.onnx.file) == ("mean", "model.onnx")
    own = loading.query_embedder(spec, "onnx")
    assert own.embed(TEXTS[:1], "query")[0] @ embedder.embed(TEXTS[:1], "query")[0] > 0.99


def test_an_unusable_gpu_is_pointed_out(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(loading, "_gpu_present", lambda: "cuda")
    monkeypatch.setattr(loading, "_torch_can_use", lambda device: False)
    assert loading.choose_device("auto") == "cpu"
    assert "this torch cannot use" in caplog.text
    with pytest.raises(RagError, match="--device cpu"):
        loading.choose_device("cuda")
    monkeypatch.setattr(extras, "installed", lambda extra: False)
    assert loading.choose_device("auto") == "cpu"
    assert "[torch]" in caplog.text


def test_the_limit_that_a_model_was_saved_with_is_kept(tmp_path, model_without_export):
    model = sentence_transformer(str(model_without_export))
    model.max_seq_length = 96
    model.save(str(tmp_path))
    assert resolve_model(str(tmp_path)).max_tokens == 96


def test_a_static_model_builds_and_answers(tmp_path, torch_embedder):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.models import StaticEmbedding

    model = torch_embedder._model
    weights = model[0].auto_model.get_input_embeddings().weight.detach().clone()
    static = SentenceTransformer(modules=[StaticEmbedding(model.tokenizer, weights)])
    static.save(str(tmp_path / "model"), create_model_card=False)
    index = index_of(tmp_path, forum.topics(), model=str(tmp_path / "model"))
    assert ids(Assistant.open(index).ask(forum.NO_GRAD))[0] == "2"


def test_a_model_that_overflows_in_half_precision_goes_on_in_full(tmp_path, model_without_export):
    model = sentence_transformer(str(model_without_export))
    model[0].auto_model.get_input_embeddings().weight.data *= 1e7
    model.save(str(tmp_path), create_model_card=False)
    large = loading.query_embedder(resolve_model(str(tmp_path)))
    expected = large.embed(TEXTS[:2], "passage")
    large._model.half()
    assert np.allclose(large.embed(TEXTS[:2], "passage"), expected, atol=1e-5)
    large._model[0].auto_model.get_input_embeddings().weight.data *= np.nan
    with pytest.raises(RagError, match="gives NaN"):
        large.embed(TEXTS[:2], "passage")
