"""What both back ends have in common."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rag.embedding.spec import ModelSpec, TextRole
from rag.errors import RagError

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    spec: ModelSpec
    # How many texts a build should hand over at once.
    texts_per_job: int
    # A `tokenizers.Tokenizer` that stops at the model's limit, to count tokens in other processes.
    tokenizer: Any
    # The back end and the device, for a build's report.
    description: str

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        """One unit vector per text, in order. Text past the model's limit is ignored."""

    def count_tokens(self, text: str) -> int:
        """Stops counting at the model's limit."""
        return len(self.tokenizer.encode(text, add_special_tokens=False))


def normalised(vectors: Vectors) -> Vectors:
    if not np.isfinite(vectors).all():
        raise RagError("The embedding model gives NaN. Download it again, or use another model.")
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, dtype=np.float32)


def cpu_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
