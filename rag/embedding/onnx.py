"""The CPU back end: ONNX Runtime and a Rust tokenizer, with no torch."""

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
from tokenizers import Tokenizer

from rag.embedding import hub
from rag.embedding.base import Embedder, Vectors, cpu_count, normalised
from rag.embedding.models import DEFAULT_MODEL, supplied_folder
from rag.embedding.onnx_session import start_session
from rag.embedding.spec import ModelSpec, OnnxExport, TextRole
from rag.errors import RagError, first_line

# Small batches keep the activations in the CPU's cache.
_BATCH_TOKENS = 256
_MAX_QUERY_THREADS = 4
# How protobuf encodes a tensor's external_data entry {key: "location", value: FILE}.
_WEIGHTS_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


class OnnxEmbedder(Embedder):
    """`workers` single-core threads give throughput. With 0, one run uses several cores."""

    description = "ONNX Runtime on cpu"
    # Enough to sort into even batches; few enough that a kill loses only seconds of work.
    texts_per_job = 1024

    def __init__(self, spec: ModelSpec, export: OnnxExport, workers: int) -> None:
        self.spec = spec
        self._workers = workers
        graph, vocabulary = _file(export, export.file), _file(export, "tokenizer.json")
        if export != DEFAULT_MODEL.onnx:
            for name in _external_weights(graph):
                _file(export, (PurePosixPath(export.file).parent / name).as_posix())
        # The runtime loads the graph without the GIL, so the caller can go on meanwhile.
        loader = ThreadPoolExecutor(1)
        self._loading = loader.submit(
            start_session,
            graph,
            1 if workers else _query_threads(),
            # Another model's copy could be gigabytes.
            keep_optimised=export == DEFAULT_MODEL.onnx,
        )
        loader.shutdown(wait=False)
        self._folder = vocabulary.parent
        with self._damage_named():
            self.tokenizer = Tokenizer.from_file(str(vocabulary))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(spec.max_tokens)

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        tokens = [self.tokenizer.encode(text).ids for text in self.spec.prefixed(texts, role)]
        order = sorted(range(len(tokens)), key=lambda position: len(tokens[position]))
        batches = _batches([tokens[position] for position in order])
        if self._workers > 1:
            with ThreadPoolExecutor(self._workers) as pool:
                pooled = list(pool.map(self._run, batches))
        else:
            pooled = [self._run(batch) for batch in batches]
        return normalised(np.concatenate(pooled)[np.argsort(order)])

    def _run(self, batch: list[list[int]]) -> Vectors:
        ids = np.array(batch, dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        with self._damage_named():
            session = self._loading.result()
        inputs = {node.name: feed[node.name] for node in session.get_inputs()}
        states: Vectors = session.run(None, inputs)[0]
        return states[:, 0] if self.spec.pooling == "cls" else states.mean(axis=1)

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Both libraries raise bare exceptions.
            raise RagError(
                f"The model in {self._folder} cannot be loaded ({first_line(error)}). "
                "Delete that folder and download the model again."
            ) from error


def _query_threads() -> int:
    is_limited = os.environ.get("OMP_NUM_THREADS") == "1"
    return 1 if is_limited else min(cpu_count(), _MAX_QUERY_THREADS)


def _batches(by_length: list[list[int]]) -> Iterator[list[list[int]]]:
    """Texts of equal length only: padding wastes work and shifts a quantised model's ranges."""
    batch: list[list[int]] = []
    for tokens in by_length:
        if batch and (len(tokens) > len(batch[0]) or len(tokens) * len(batch) >= _BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(tokens)
    yield batch


def _external_weights(graph: Path) -> set[str]:
    """The files beside a graph that hold its weights, as they must for a model over 2 GB."""
    if not graph.stat().st_size:
        return set()
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        spans = [(found.end(), found[1][0]) for found in _WEIGHTS_LOCATION.finditer(content)]
        return {content[at : at + size].decode(errors="replace") for at, size in spans}


def _file(export: OnnxExport, name: str) -> Path:
    location = supplied_folder() or export.repository
    path = hub.model_file(location, export.revision, name)
    if path is None:
        raise RagError(f"{location} has no {name}. Copy it there from {export.repository}.")
    return path
