"""What names a model. Reading an index's manifest needs this, and must not load NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

TextRole = Literal["query", "passage"]


@dataclass(frozen=True, slots=True)
class OnnxExport:
    repository: str
    revision: str | None
    file: str


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """Everything that decides a vector space. A hub name has a revision; a folder has none."""

    name: str
    revision: str | None
    pooling: str
    max_tokens: int
    query_prefix: str = ""
    passage_prefix: str = ""
    onnx: OnnxExport | None = None

    def prefixed(self, texts: Sequence[str], role: TextRole) -> list[str]:
        prefix = self.query_prefix if role == "query" else self.passage_prefix
        return [prefix + text for text in texts]
