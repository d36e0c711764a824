"""Embeds on a GPU for as long as that works, then on the CPU."""

import logging
from collections.abc import Callable, Sequence

from rag.embedding.base import Embedder, Vectors
from rag.embedding.spec import TextRole
from rag.errors import first_line

log = logging.getLogger(__name__)


class GpuOrCpuEmbedder(Embedder):
    """Drivers and libraries fail with exceptions of every type, so any is blamed on the GPU.

    If it has another cause, the CPU raises it again, and that is reported.
    """

    def __init__(self, on_gpu: Callable[[], Embedder], on_cpu: Callable[[], Embedder]) -> None:
        self._on_cpu: Callable[[], Embedder] | None = on_cpu
        try:
            self._use(on_gpu())
        except Exception as error:
            self._leave_gpu(error)

    def embed(self, texts: Sequence[str], role: TextRole) -> Vectors:
        try:
            return self._current.embed(texts, role)
        except Exception as error:
            self._leave_gpu(error)
        return self._current.embed(texts, role)

    def _leave_gpu(self, error: Exception) -> None:
        if self._on_cpu is None:
            raise error
        log.warning("The GPU cannot be used (%s), so the CPU takes over.", first_line(error))
        self._use(self._on_cpu())
        self._on_cpu = None
        self.description += ", after the GPU failed"

    def _use(self, embedder: Embedder) -> None:
        self._current = embedder
        self.spec = embedder.spec
        self.tokenizer = embedder.tokenizer
        self.texts_per_job = embedder.texts_per_job
        self.description = embedder.description
