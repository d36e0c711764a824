"""The same embedder, on a Ray cluster's CPUs or GPUs."""

import logging
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from rag.core.settings import Backend, Device
from rag.embedding.base import Embedder, Vectors
from rag.embedding.loading import load_embedder
from rag.embedding.spec import ModelSpec, TextRole
from rag.errors import RagError, first_line

log = logging.getLogger(__name__)
# Many blocks for each worker, so that waiting for the last block is a small part of a job.
_BLOCKS_PER_WORKER = 16
_TEXTS_PER_BLOCK = {"cpu": 128, "cuda": 2048}
_SAME_MODEL_COSINE = 0.9
_CONNECT_SECONDS = 5


@cache
def _worker_embedder(spec: ModelSpec, device: str, backend: Backend) -> Embedder:
    return load_embedder(spec, device, backend, workers=1)


def _embed_block(
    block: dict[str, Any], role: TextRole, spec: ModelSpec, device: str, backend: Backend
) -> dict[str, Any]:
    vectors = _worker_embedder(spec, device, backend).embed(list(map(str, block["text"])), role)
    return {"position": block["position"], "vector": vectors}


class ClusterEmbedder:
    def __init__(self, local: Embedder, device: str, backend: Backend, workers: int) -> None:
        self.spec = local.spec
        self.tokenizer = local.tokenizer
        self.description = f"Ray, on up to {workers} {'CPUs' if device == 'cpu' else 'GPUs'}"
        self.texts_per_job = workers * _BLOCKS_PER_WORKER * _TEXTS_PER_BLOCK[device]
        self._local = local
        self._device = device
        self._backend = backend

    def count_tokens(self, text: str) -> int:
        return self._local.count_tokens(text)

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        if len(texts) <= _TEXTS_PER_BLOCK["cpu"]:
            return self._local.embed(texts, role)
        (expected,) = self._local.embed(texts[:1], role)
        vectors = np.full((len(texts), len(expected)), np.nan, np.float32)
        try:
            for block in self._embedded(texts, role).iter_batches(batch_size=None):
                vectors[block["position"]] = block["vector"]
        except Exception as error:  # Ray wraps whatever a worker raised.
            cause = str(error).strip().rpartition("\n")[2][:200] or first_line(error)
            raise RagError(
                f"Embedding on the cluster failed ({cause}). "
                "Check that every node has this release of rag and can load the model."
            ) from error
        if np.isnan(vectors).any() or vectors[0] @ expected < _SAME_MODEL_COSINE:
            raise RagError(
                f"The cluster's {self.spec.name} is not this machine's. "
                "Check RAG_MODEL_DIR on its nodes."
            )
        return vectors

    def _embedded(self, texts: Sequence[str], role: TextRole) -> Any:
        import pyarrow
        import ray

        size = _TEXTS_PER_BLOCK[self._device]
        table = pyarrow.table({"position": np.arange(len(texts)), "text": list(texts)})
        starts = range(0, len(texts), size)
        blocks = [table.take(np.arange(start, min(start + size, len(texts)))) for start in starts]
        # Tasks, not actors: any node can redo a lost task, while an actor must first be replaced.
        return ray.data.from_arrow(blocks).map_batches(
            _embed_block,
            fn_args=(role, self.spec, self._device, self._backend),
            batch_size=size,
            # Keeps a GPU's process, and so its loaded model, from one task to the next.
            max_calls=0,
            num_cpus=1,
            num_gpus=int(self._device == "cuda"),
        )


@contextmanager
def cluster_embedder(
    address: str, local: Embedder, device: Device, backend: Backend
) -> Iterator[ClusterEmbedder]:
    _check_reachable(address)
    log.info("Joining the Ray cluster...")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray
    import ray.data

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise RagError(
            f"Cannot join the Ray cluster at {address} ({first_line(error)}). "
            "Run the build on one of its nodes, with the same releases of Ray and Python."
        ) from error
    try:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        ray.data.DataContext.get_current().enable_progress_bars = False
        # Ray announces a lost node on standard output, which is for results.
        with redirect_stdout(sys.stderr):
            yield ClusterEmbedder(local, *_placement(ray.cluster_resources(), device, backend))
    finally:
        ray.shutdown()


def _placement(
    resources: dict[str, float], device: Device, backend: Backend
) -> tuple[str, Backend, int]:
    on_gpus = device == "cuda" or (device == "auto" and backend != "onnx" and "GPU" in resources)
    kind = "GPU" if on_gpus else "CPU"
    if device == "mps" or resources.get(kind, 0) < 1:
        wanted = "MPS device" if device == "mps" else kind
        raise RagError(f"The Ray cluster has no {wanted}. Add a node, or change --device.")
    return "cuda" if on_gpus else "cpu", backend, int(resources[kind])


def _check_reachable(address: str) -> None:
    """Ray itself retries a dead address for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        if "/" in address or not parts.port:
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise RagError(
            f"Cannot reach a Ray cluster at {address} ({first_line(error)}). "
            "Give the HOST:PORT that `ray start --head` printed, or `auto`."
        ) from error
