"""The FAISS indexes, and the table that says what each vector stands for."""

import math
import mmap
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from rag.embedding.base import Vectors
from rag.store.gpu_search import GpuSearch, has_gpu

VECTORS_FILE = "vectors.faiss"
# Replaces VECTORS_FILE in an index with a sketch. One byte per dimension; a CPU never scans it.
BYTES_FILE = "vectors.npy"
SKETCH_FILE = "sketch.faiss"
PASSAGES_FILE = "passages.npy"
# One record a vector, ordered by thread row. `key` is a hash of the model and the text.
PASSAGE = np.dtype([("key", "<i8"), ("row", "<i4"), ("part", "u1"), ("status", "u1")])
Positions = NDArray[np.int64]
# From this many vectors, a search scans a 4-bit sketch and rescores its best hits exactly.
SKETCH_FROM = 10_000
_DIMENSIONS_A_CODE = 2
_TRAINING_VECTORS = 4096
_TRAINING_ROUNDS = 8
_CHECKED_FOR_EACH = 2
_BLOCK = 4096
_SKETCH_TAKES_A_FILTER = [int(part) for part in faiss.__version__.split(".")[:2]] >= [1, 16]


def write_vectors(
    generation: Path,
    passages: NDArray[np.void],
    dimensions: int,
    vectors_of: Callable[[Positions], Vectors],
) -> None:
    keys = passages["key"]
    np.save(generation / PASSAGES_FILE, passages, allow_pickle=False)
    if len(keys) < SKETCH_FROM or dimensions % _DIMENSIONS_A_CODE:
        _write_index(
            _flat_index(map(vectors_of, _blocks(keys)), dimensions), generation / VECTORS_FILE
        )
        return
    layout = f"PQ{dimensions // _DIMENSIONS_A_CODE}x4fs"
    sketch = faiss.index_factory(dimensions, layout, faiss.METRIC_INNER_PRODUCT)
    sketch.pq.cp.niter = _TRAINING_ROUNDS
    sample = np.linspace(0, len(keys) - 1, _TRAINING_VECTORS, dtype=np.int64)
    # The sketch is of the vectors as they are stored, so that an update makes the same one.
    sketch.train(_from_bytes(_to_bytes(vectors_of(keys[sample]))))
    with (generation / BYTES_FILE).open("wb") as file:
        header = {"descr": "|i1", "fortran_order": False, "shape": (len(keys), dimensions)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in _blocks(keys):
            codes = _to_bytes(vectors_of(block))
            file.write(codes.tobytes())
            sketch.add(_from_bytes(codes))
    _write_index(sketch, generation / SKETCH_FILE)


class VectorIndex:
    """The vectors are mapped, not read, and a question touches only its candidates'."""

    def __init__(self, generation: Path) -> None:
        self.passages = np.load(generation / PASSAGES_FILE, mmap_mode="r", allow_pickle=False)
        if (generation / BYTES_FILE).exists():
            stored = np.load(generation / BYTES_FILE, mmap_mode="r", allow_pickle=False)
            content = _content(generation / BYTES_FILE)[stored.offset :]
            self._codes = content.view(np.int8).reshape(stored.shape)
        else:
            self._exact = _mapped(generation / VECTORS_FILE)
            # A view of the map: FAISS's own decoding takes several times as long.
            codes = faiss.rev_swig_ptr(self._exact.codes.data(), self._exact.codes.size())
            self._codes = codes.view(np.float16).reshape(len(self.passages), self._exact.d)
        self._gpu = GpuSearch.of(self._exact) if has_gpu() else None
        has_sketch = (generation / SKETCH_FILE).exists()
        self._sketch = _mapped(generation / SKETCH_FILE) if has_sketch else None
        self._rows = np.ascontiguousarray(self.passages["row"])
        self._bitmaps: dict[int, NDArray[np.uint8]] = {}

    def nearest_rows(self, queries: Vectors, limit: int, least_status: int) -> list[list[int]]:
        """For each query, the threads that own its `limit` nearest vectors, nearest first."""
        found = self.nearest(queries, limit, least_status)
        return [list(dict.fromkeys(self._rows[line].tolist())) for line in found]

    def nearest(
        self, queries: Vectors, limit: int, least_status: int, *, exact: bool = False
    ) -> list[Positions]:
        limit = min(limit, len(self._rows))
        if self._gpu and (found := self._sifted(self._gpu.nearest(queries), limit, least_status)):
            return found
        rough = None if exact else self._rough(queries, limit * _CHECKED_FOR_EACH, least_status)
        if not rough:
            return self._search(self._exact, queries, limit, least_status)
        return [
            line[np.argsort(-(self.at(line) @ query), kind="stable")[:limit]]
            for line, query in zip(rough, queries, strict=True)
        ]

    def positions_of(self, rows: Positions) -> tuple[Positions, Positions]:
        """The positions of these threads' vectors, and for each the index of its thread."""
        keys = rows.astype(self._rows.dtype)
        starts = np.searchsorted(self._rows, keys, side="left")
        counts = np.searchsorted(self._rows, keys, side="right") - starts
        owners = np.repeat(np.arange(len(rows)), counts)
        offsets = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        return starts[owners] + offsets, owners

    def at(self, positions: Positions) -> Vectors:
        codes = self._codes[positions]
        return _from_bytes(codes) if codes.dtype == np.int8 else np.asarray(codes, np.float32)

    @cached_property
    def _exact(self) -> Any:
        """A copy that FAISS can scan, for vectors that are stored as bytes."""
        count, dimensions = self._codes.shape
        return _flat_index(map(self.at, _blocks(np.arange(count))), dimensions)

    def _rough(self, queries: Vectors, limit: int, least: int) -> list[Positions] | None:
        if self._sketch is None:
            return None
        if _SKETCH_TAKES_A_FILTER or not least:
            return self._search(self._sketch, queries, limit, least)
        share = max(int((self.passages["status"] >= least).sum()), 1) / len(self._rows)
        wanted = min(math.ceil(2 * limit / share), len(self._rows))
        return self._sifted(self._search(self._sketch, queries, wanted, 0), limit, least)

    def _sifted(self, lines: Iterable[Positions], limit: int, least: int) -> list[Positions] | None:
        """For a search that takes no filter. None if too few of what it found have the status."""
        found = [line[self.passages["status"][line] >= least][:limit] for line in lines]
        return found if all(len(line) == limit for line in found) else None

    def _search(self, index: Any, queries: Vectors, limit: int, least: int) -> list[Positions]:
        parameters = None
        if least:
            if least not in self._bitmaps:
                allowed = self.passages["status"] >= least
                self._bitmaps[least] = np.packbits(allowed, bitorder="little")
            bitmap = self._bitmaps[least]
            # Held in a variable, because `parameters` does not keep it alive.
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            parameters = faiss.SearchParameters()
            parameters.sel = selector
        # OpenMP's idle threads spin, and would take the cores from the embedding model.
        faiss.omp_set_num_threads(1)
        return [line[line >= 0] for line in index.search(queries, limit, params=parameters)[1]]


def _to_bytes(vectors: Vectors) -> NDArray[np.int8]:
    """Each vector fills the range. Its scale is not kept, since its length is known to be 1."""
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-12)
    return np.asarray(np.rint(vectors * (127 / largest)), np.int8)


def _from_bytes(codes: NDArray[np.int8]) -> Vectors:
    vectors = codes.astype(np.float32)
    vectors /= np.sqrt(np.einsum("...i,...i", vectors, vectors).clip(min=1))[..., None]
    return vectors


def _blocks(positions: Positions) -> Iterator[Positions]:
    return (positions[start : start + _BLOCK] for start in range(0, len(positions), _BLOCK))


def _flat_index(blocks: Iterator[Vectors], dimensions: int) -> Any:
    # Half precision needs no training, and a vector read back and stored again stays the same.
    index = faiss.index_factory(dimensions, "SQfp16", faiss.METRIC_INNER_PRODUCT)
    for block in blocks:
        index.add(block)
    return index


def _write_index(index: Any, path: Path) -> None:
    # Through Python's own file, which reports a full disk; FAISS can miss one on closing.
    with path.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))


def _content(path: Path) -> NDArray[np.uint8]:
    """Mapped for random reads, so that the system does not read ahead."""
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if hasattr(mmap, "MADV_RANDOM"):
        mapping.madvise(mmap.MADV_RANDOM)
    return np.frombuffer(mapping, np.uint8)


def _mapped(path: Path) -> Any:
    """FAISS's own mapping lacks macOS in older releases, and on Windows needs an ASCII path."""
    content = _content(path)
    index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(content), len(content)))
    index.referenced_objects = [content]
    return index
