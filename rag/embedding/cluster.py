"""The same embedder, on a Ray cluster's CPUs or GPUs."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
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
    spec: ModelSpec, device: str, backend: Backend, role: TextRole, texts: Sequence[str]
) -> Vectors:
    return _worker_embedder(spec, device, backend).embed(texts, role)


def cluster_task(
    function: Callable[[Any], Any], name: str, gpus: int = 0
) -> Callable[[Any], Callable[[], Any]]:
    """Calling the task starts a job on the cluster, and returns a function that awaits its result.

    Tasks, not actors: any node can redo a lost task, while an actor must first be replaced.
    """
    import ray

    def result(reference: Any) -> Any:
        try:
            return ray.get(reference)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().rpartition("\n")[2][:200] or first_line(error)
            raise RagError(
                f"{name} on the cluster failed ({cause}). "
                "Check that every node has this release of rag and can load the model."
            ) from error

    # max_calls=0 keeps a GPU's process, and so its loaded model, from one job to the next.
    task = ray.remote(num_gpus=gpus, max_calls=0)(lambda function, job: function(job))
    shared = ray.put(function)
    return lambda job: partial(result, task.options(name=name).remote(shared, job))


class ClusterEmbedder(Embedder):
    def __init__(self, local: Embedder, device: str, backend: Backend, workers: int) -> None:
        self.spec = local.spec
        self.tokenizer = local.tokenizer
        self.description = f"Ray, on up to {workers} {'CPUs' if device == 'cpu' else 'GPUs'}"
        self.texts_per_job = workers * _BLOCKS_PER_WORKER * _TEXTS_PER_BLOCK[device]
        self._local = local
        self._device = device
        self._backend = backend

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        if len(texts) <= _TEXTS_PER_BLOCK["cpu"]:
            return self._local.embed(texts, role)
        (expected,) = self._local.embed(texts[:1], role)
        embed = partial(_embed_block, self.spec, self._device, self._backend, role)
        start = cluster_task(embed, "Embedding", gpus=int(self._device == "cuda"))
        size = _TEXTS_PER_BLOCK[self._device]
        jobs = [start(texts[at : at + size]) for at in range(0, len(texts), size)]
        vectors: Vectors = np.concatenate([wait() for wait in jobs])
        if vectors[0].shape != expected.shape or vectors[0] @ expected < _SAME_MODEL_COSINE:
            raise RagError(
                f"The cluster and this machine have different models named {self.spec.name}. "
                "Check RAG_MODEL_DIR on every node."
            )
        return vectors


@contextmanager
def cluster_embedder(
    address: str, local: Embedder, device: Device, backend: Backend
) -> Iterator[ClusterEmbedder]:
    _check_reachable(address)
    log.info("Joining the Ray cluster...")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise RagError(
            f"Cannot join the Ray cluster at {address} ({first_line(error)}). "
            "Run the build on one of its nodes, with the same releases of Ray and Python."
        ) from error
    try:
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
