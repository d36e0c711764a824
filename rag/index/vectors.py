"""The FAISS index, and the table that says what each of its vectors stands for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from rag.embedding.base import Vectors

VECTORS_FILE = "vectors.faiss"
PASSAGES_FILE = "passages.npy"
# One record a vector, ordered by thread row. `key` is a hash of the model and the text.
PASSAGE = np.dtype([("key", "<i8"), ("row", "<i4"), ("part", "u1"), ("level", "u1")])
Positions = NDArray[np.int64]
_BLOCK = 16_384
_GPU_MOST_NEIGHBOURS = 2048


def write_vectors(
    generation: Path,
    passages: NDArray[np.void],
    dimensions: int,
    vectors_of: Callable[[Positions], Vectors],
) -> None:
    # Half precision needs no training, and a vector read back and stored again stays the same.
    index = faiss.IndexScalarQuantizer(
        dimensions, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
    )
    for start in range(0, len(passages), _BLOCK):
        index.add(vectors_of(passages["key"][start : start + _BLOCK]))
    np.save(generation / PASSAGES_FILE, passages, allow_pickle=False)
    try:
        faiss.write_index(index, str(generation / VECTORS_FILE))
    except RuntimeError as error:  # How FAISS reports a full disk.
        raise OSError(str(error).rpartition("(")[2].rstrip(")")) from error


class VectorIndex:
    """Mapped, not read: opening costs the same whatever the size."""

    def __init__(self, generation: Path) -> None:
        self.passages = np.load(generation / PASSAGES_FILE, mmap_mode="r", allow_pickle=False)
        self._index = faiss.read_index(str(generation / VECTORS_FILE), faiss.IO_FLAG_MMAP_IFC)
        self._rows = np.ascontiguousarray(self.passages["row"])
        self._bitmaps: dict[int, NDArray[np.uint8]] = {}
        self._on_gpu = _on_gpu(self._index)

    def nearest_rows(self, queries: Vectors, limit: int, least_level: int) -> list[list[int]]:
        """For each query, the threads that own its `limit` nearest vectors, nearest first."""
        found = self.nearest(queries, limit, least_level)
        return [list(dict.fromkeys(self._rows[line[line >= 0]].tolist())) for line in found]

    def nearest(self, queries: Vectors, limit: int, least_level: int) -> Positions:
        """Positions of vectors, a line a query, padded with -1."""
        if (
            self._on_gpu
            and (found := self._nearest_on_gpu(queries, limit, least_level)) is not None
        ):
            return found
        parameters = faiss.SearchParameters()
        if least_level:
            bitmap = self._bitmap(least_level)
            # Named, because the parameters do not keep it alive.
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            parameters.sel = selector
        # OpenMP's idle threads spin, and would take the cores from the embedding model.
        faiss.omp_set_num_threads(1)
        return np.asarray(self._index.search(queries, limit, params=parameters)[1])

    def positions_of(self, rows: Positions) -> tuple[Positions, Positions]:
        """The positions of these threads' vectors, and for each the index of its thread."""
        keys = rows.astype(self._rows.dtype)
        starts = np.searchsorted(self._rows, keys, side="left")
        counts = np.searchsorted(self._rows, keys, side="right") - starts
        owners = np.repeat(np.arange(len(rows)), counts)
        offsets = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        return starts[owners] + offsets, owners

    def at(self, positions: Positions) -> Vectors:
        return np.asarray(self._index.reconstruct_batch(positions))

    def _bitmap(self, least_level: int) -> NDArray[np.uint8]:
        if least_level not in self._bitmaps:
            allowed = self.passages["level"] >= least_level
            self._bitmaps[least_level] = np.packbits(allowed, bitorder="little")
        return self._bitmaps[least_level]

    def _nearest_on_gpu(self, queries: Vectors, limit: int, least_level: int) -> Positions | None:
        """A GPU index takes no filter, so fetch plenty; None if too few of them pass."""
        found = self._on_gpu(queries, min(_GPU_MOST_NEIGHBOURS, len(self._rows)))
        kept = [line[self.passages["level"][line] >= least_level][:limit] for line in found]
        return np.stack(kept) if all(len(line) == limit for line in kept) else None


def _on_gpu(index: Any) -> Any:
    """A search function over a copy on the GPU, if this build of FAISS has one."""
    if not hasattr(faiss, "StandardGpuResources") or faiss.get_num_gpus() == 0:
        return None
    import threading

    try:
        resources = faiss.StandardGpuResources()
        resources.noTempMemory()
        copy = faiss.index_cpu_to_gpu(resources, 0, index)
    except RuntimeError:  # The user's job may hold all of the GPU's memory.
        return None
    lock = threading.Lock()

    def search(queries: Vectors, limit: int) -> Any:
        with lock:  # GPU indexes are not thread-safe.
            return copy.search(queries, limit)[1]

    return search
