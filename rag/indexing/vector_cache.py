"""Vectors already made: those of the previous index, and those of builds that did not finish."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rag.core.scratch_database import delete_database, open_or_replace
from rag.embedding.base import Vectors
from rag.embedding.spec import ModelSpec
from rag.store.vectors import Positions, VectorIndex

PENDING_FILE = "pending-vectors.sqlite"
# The build already holds the folder's lock, and SQLite's own would take most of each lookup's time.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE IF NOT EXISTS vectors (key INTEGER UNIQUE, vector BLOB NOT NULL);
"""


def vector_key(model: ModelSpec, text: str) -> int:
    space = (model.name, model.revision, model.pooling, model.max_tokens, model.passage_prefix)
    hashed = hashlib.blake2b(f"{space!r}{text}".encode(), digest_size=8).digest()
    return int.from_bytes(hashed, "little", signed=True)


class VectorCache:
    def __init__(self, folder: Path, model: ModelSpec, previous: VectorIndex | None) -> None:
        self._path = folder / PENDING_FILE
        self._model = model
        self._previous = previous
        keys = previous.passages["key"] if previous else np.empty(0, np.int64)
        self._previous_keys, self._previous_positions = np.unique(keys, return_index=True)
        self._database = open_or_replace(self._path, _SETUP)

    def key(self, text: str) -> int:
        return vector_key(self._model, text)

    def __contains__(self, key: int) -> bool:
        place = self._previous_keys.searchsorted(key)
        if place < len(self._previous_keys) and self._previous_keys[place] == key:
            return True
        return self._pending(key) is not None

    def add(self, keys: Sequence[int], vectors: Vectors) -> None:
        with self._database:
            rows = zip(keys, (vector.tobytes() for vector in vectors.astype("<f2")), strict=True)
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def get(self, keys: Positions, dimensions: int) -> Vectors:
        vectors = np.empty((len(keys), dimensions), np.float32)
        known = np.zeros(len(keys), bool)
        if self._previous:
            places = self._previous_keys.searchsorted(keys).clip(max=len(self._previous_keys) - 1)
            known = self._previous_keys[places] == keys
            if known.any():
                vectors[known] = self._previous.at(self._previous_positions[places[known]])
        for place in np.flatnonzero(~known):
            vectors[place] = np.frombuffer(self._pending(int(keys[place])) or b"", "<f2")
        return vectors

    def close(self) -> None:
        self._database.close()

    def discard(self) -> None:
        self.close()
        delete_database(self._path)

    def _pending(self, key: int) -> bytes | None:
        row = self._database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None
