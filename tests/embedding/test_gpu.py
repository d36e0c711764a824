import faiss
import numpy as np
import pytest

from rag import RagError
from rag.embedding.base import normalised
from rag.embedding.fallback import GpuOrCpuEmbedder
from rag.embedding.loading import bulk_embedder, load_embedder
from rag.embedding.models import DEFAULT_MODEL
from rag.embedding.torch_libraries import torch
from rag.store.gpu_search import GpuSearch
from support import forum
from support.commands import assert_one_clear_line, rag
from support.discourse import write_dump

TEXTS = [forum.SHAPES, forum.NO_GRAD, forum.MEMORY, "freeze a layer"] * 5
HAS_CUDA = torch.cuda.is_available()


@pytest.mark.skipif(not HAS_CUDA, reason="needs a CUDA GPU")
def test_auto_embeds_in_half_precision_in_the_cpus_vector_space(embedder):
    on_gpu = bulk_embedder(DEFAULT_MODEL, "auto")
    assert next(on_gpu._current._model.parameters()).dtype == torch.float16
    assert np.sum(on_gpu.embed(TEXTS, "query") * embedder.embed(TEXTS, "query"), 1).min() > 0.95


@pytest.mark.skipif(faiss.get_num_gpus() == 0, reason="needs a GPU build of FAISS")
def test_gpu_faiss_finds_what_the_cpu_finds():
    vectors = normalised(np.random.default_rng(0).standard_normal((5000, 64), np.float32))
    index = faiss.index_factory(64, "SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.add(vectors)
    assert GpuSearch.of(index).nearest(vectors[:20])[:, 0].tolist() == list(range(20))


@pytest.mark.skipif(HAS_CUDA, reason="needs a machine without a GPU")
def test_asking_for_cuda_without_one_is_one_line(tmp_path):
    dump = write_dump(tmp_path / "dump.json", forum.topics())
    finished = rag("build-index", dump, "--index", tmp_path / "index", "--device", "cuda")
    assert_one_clear_line(finished, "no such GPU", "--device cpu")


def test_the_batch_is_halved_until_it_fits():
    embedder = bulk_embedder(DEFAULT_MODEL, "cpu", "torch")
    expected, room = embedder.embed(TEXTS, "passage"), 5

    def small_memory(module, arguments, keywords):
        if len(keywords["input_ids"]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    embedder._model[0].auto_model.embeddings.register_forward_pre_hook(
        small_memory, with_kwargs=True
    )
    assert np.allclose(embedder.embed(TEXTS, "passage"), expected, atol=1e-4)
    assert embedder._batch_size == 4
    room = 0
    with pytest.raises(RagError, match="Too little memory"):
        embedder.embed(TEXTS, "passage")


def test_a_gpu_that_cannot_start_gives_way_to_the_cpu(embedder, caplog):
    loaded = load_embedder(DEFAULT_MODEL, "cuda:99", "auto", workers=1)
    assert np.allclose(loaded.embed(TEXTS, "query"), embedder.embed(TEXTS, "query"), atol=1e-4)
    assert loaded.description.endswith("after the GPU failed")
    assert "the CPU takes over" in caplog.text and "network" not in caplog.text


@pytest.mark.parametrize("fault", ["CUDA out of memory.", "CUDA error: unknown error"])
def test_a_gpu_that_fails_midway_gives_way_to_the_cpu(embedder, caplog, fault):
    first = bulk_embedder(DEFAULT_MODEL, "cpu", "torch")
    both = GpuOrCpuEmbedder(lambda: first, lambda: embedder)
    before = both.embed(TEXTS, "passage")

    def fail(*_):
        raise RuntimeError(fault)

    first._model[0].auto_model.embeddings.register_forward_pre_hook(fail)
    for _ in range(2):
        assert np.sum(both.embed(TEXTS, "passage") * before, 1).min() > 0.95
    assert caplog.text.count("the CPU takes over") == 1
