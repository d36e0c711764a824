"""The file that names an index's current generation and says how it was made."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

from rag.core.settings import Coverage
from rag.embedding.spec import ModelSpec, OnnxExport
from rag.errors import RagError, first_line

MANIFEST = "manifest.json"
FORMAT = "rag-index"
# The version of the folder's layout and the stored threads. Raising it needs a migration.
FORMAT_VERSION = 2
# Raise this when cleaning, chunking, statuses, keywords or the derived files' layout change, or the
# facts that a thread is diagnosed by.
DERIVED_VERSION = 17


class DamagedIndexError(RagError):
    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(
            f"The index in {folder} is damaged: {cause}. "
            f"Run `rag build-index --index {folder}` to repair it."
        )


@dataclass(frozen=True, slots=True)
class Recipe:
    """The choices that decide the derived layer."""

    model: ModelSpec
    embed: Coverage = "lean"
    until: str | None = None


@dataclass(frozen=True, slots=True)
class Manifest:
    generation: str
    built_at: str
    recipe: Recipe
    parser_version: int
    derived_version: int
    keyword_engine: str
    counts: dict[str, int]
    # Each file of the generation: its size and CRC-32.
    files: dict[str, list[int]]
    # The start of a fixed text's vector. It reveals a different model under the same name.
    probe: list[float]
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT} | asdict(self), indent=1) + "\n"


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        version = fields["format_version"]
        if version > FORMAT_VERSION:
            raise RagError(
                f"The index in {folder} is from a newer release (format {version}; this one reads "
                f"{FORMAT_VERSION}). Upgrade rag, or build another index with --index DIR."
            )
        recipe, model = fields["recipe"], fields["recipe"]["model"]
        export = model["onnx"] and OnnxExport(**model["onnx"])
        fields["recipe"] = Recipe(**recipe | {"model": ModelSpec(**model | {"onnx": export})})
        manifest = Manifest(**{name: fields[name] for name in Manifest.__dataclass_fields__})
        if not manifest.generation.replace("-", "").isalnum() or not manifest.files.items():
            raise ValueError("it names no generation")
    except PermissionError as error:
        raise RagError(f"Cannot read {folder / MANIFEST}. Check its permissions.") from error
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{MANIFEST} cannot be read ({first_line(error)})"
        raise DamagedIndexError(folder, cause) from error
    return manifest


def is_stale(manifest: Manifest) -> bool:
    """Whether this release would derive something else from the same threads."""
    from rag.store.keywords import ENGINE
    from rag.tracebacks import PARSER_VERSION

    made_by = (manifest.parser_version, manifest.derived_version, manifest.keyword_engine)
    is_older = manifest.format_version < FORMAT_VERSION
    return is_older or made_by != (PARSER_VERSION, DERIVED_VERSION, ENGINE)


def fingerprint_files(generation: Path) -> dict[str, list[int]]:
    return {
        path.relative_to(generation).as_posix(): [path.stat().st_size, _checksum(path)]
        for path in sorted(generation.rglob("*"))
        if path.is_file() and path.suffix != ".lock"
    }


def damaged_files(folder: Path, manifest: Manifest, *, checksums: bool) -> list[str]:
    """Sizes alone are quick, and catch the cut-off files that would crash a memory map."""

    def intact(path: Path, size: int, checksum: int) -> bool:
        if not path.is_file() or path.stat().st_size != size:
            return False
        return not checksums or _checksum(path) == checksum

    generation = folder / manifest.generation
    return [name for name, marks in manifest.files.items() if not intact(generation / name, *marks)]


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
