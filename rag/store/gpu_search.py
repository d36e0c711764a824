"""Nearest neighbours on the GPU, where the installed FAISS has one."""

import logging
import threading
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from rag.embedding.base import Vectors
from rag.errors import first_line

log = logging.getLogger(__name__)
_MOST_NEIGHBOURS = 2048


def has_gpu() -> bool:
    try:
        return hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0
    except RuntimeError as error:  # A driver that does not work.
        _give_up(error)
        return False


class GpuSearch:
    def __init__(self, index: Any) -> None:
        self._resources = faiss.StandardGpuResources()
        self._resources.noTempMemory()
        self._index = faiss.index_cpu_to_gpu(self._resources, 0, index)
        # GPU indexes are not thread-safe.
        self._lock = threading.Lock()

    @classmethod
    def of(cls, index: Any) -> "GpuSearch | None":
        try:
            return cls(index)
        except RuntimeError as error:  # The user's job may hold all of the GPU's memory.
            _give_up(error)
            return None

    def nearest(self, queries: Vectors) -> NDArray[np.int64]:
        """As many as the GPU gives, or none once it has failed. Its indexes take no filter."""
        with self._lock:
            if self._index is not None:
                try:
                    wanted = min(_MOST_NEIGHBOURS, self._index.ntotal)
                    return np.asarray(self._index.search(queries, wanted)[1])
                except RuntimeError as error:
                    _give_up(error)
                    self._index = None
        return np.empty((len(queries), 0), np.int64)


def _give_up(error: RuntimeError) -> None:
    # FAISS's message starts with a C++ signature and a source line.
    cause = RuntimeError(str(error).rpartition("failed: ")[2])
    log.warning("FAISS cannot use the GPU (%s), so it searches on the CPU.", first_line(cause))
