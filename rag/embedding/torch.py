"""The back end for GPUs, and for any sentence-transformers model."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from rag.embedding.base import Embedder, Vectors, normalised
from rag.embedding.models import supplied_folder
from rag.embedding.spec import ModelSpec, TextRole
from rag.embedding.torch_libraries import sentence_transformer, silence_transformers, torch
from rag.errors import RagError, first_line

log = logging.getLogger(__name__)
_CPU_BATCH = 32
_GPU_BATCH = 512


class TorchEmbedder(Embedder):
    def __init__(self, spec: ModelSpec, device: str) -> None:
        self.spec = spec
        self.description = f"sentence-transformers on {device}"
        self._batch_size = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        self.texts_per_job = 32 * self._batch_size
        self._device = device
        self._model = _load(spec)
        if device != "cpu":
            self._model.half().to(device)
        # The model reconfigures its tokenizer at each call, so counting uses a copy.
        tokenizer = getattr(self._model.tokenizer, "backend_tokenizer", self._model.tokenizer)
        self.tokenizer = type(tokenizer).from_str(tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(spec.max_tokens)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        prefixed = self.spec.prefixed(texts, role)
        with self._lock:
            vectors = np.asarray(self._encode(prefixed), dtype=np.float32)
            is_half = next(self._model.parameters()).dtype == torch.float16
            if is_half and not np.isfinite(vectors).all():
                log.info("The model overflows in half precision; going on in full precision.")
                # Loaded again, since the weights may have overflowed too.
                self._model = _load(self.spec).to(self._device)
                vectors = np.asarray(self._encode(prefixed), dtype=np.float32)
        return normalised(vectors)

    def _encode(self, texts: list[str]) -> object:
        while True:
            try:
                # The empty prompt stops the model from adding a prefix of its own.
                return self._model.encode(
                    texts, prompt="", batch_size=self._batch_size, show_progress_bar=False
                )
            except RuntimeError as error:
                # MPS has no exception class for this.
                if "out of memory" not in str(error):
                    raise
                if self._batch_size == 1:
                    raise RagError("Too little memory is free to embed even one text.") from error
            self._batch_size //= 2
            torch.cuda.empty_cache()
            log.info("The GPU ran out of memory; going on in batches of %d.", self._batch_size)


def _load(spec: ModelSpec) -> Any:
    """On the CPU, so that a GPU's failure is not taken for a missing download."""
    model = _open(spec)
    # A static model has a bare tokenizer, and no limit that can be set.
    if isinstance(model.tokenizer, Tokenizer):
        model.tokenizer.enable_truncation(spec.max_tokens)
    else:
        model.max_seq_length = spec.max_tokens
    return model


def _open(spec: ModelSpec) -> Any:
    silence_transformers()
    location = supplied_folder() or spec.name
    # Some models are stored in bfloat16, which most CPUs run slowly.
    options = {"revision": spec.revision, "device": "cpu", "model_kwargs": {"dtype": "float32"}}
    try:
        try:
            return sentence_transformer(location, local_files_only=True, **options)
        except Exception:  # Not cached, or cached in part.
            return sentence_transformer(location, **options)
    except Exception as error:
        raise RagError(
            f"The model {location} cannot be loaded ({first_line(error)}). Check the network, "
            "or copy the model to a folder and set RAG_MODEL_DIR to it."
        ) from error
