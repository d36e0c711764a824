"""The user's source files that a traceback names, where the caller allows them to be read."""

import ast
import logging
import os
import tokenize
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from rag.core.changes import CONFIGS
from rag.core.source import Source
from rag.tracebacks import Frame

log = logging.getLogger(__name__)

# Of one file, and of all that are read for a question. A megabyte takes a few seconds to follow.
_LARGEST_FILE, _MOST_BYTES = 500_000, 1_000_000
_MOST_FILES = 20
_TOO_LARGE = (
    "%s not read, so the answer uses only the lines that the traceback quotes. "
    "rag reads up to %d source files, of %d kB each and %d kB in all."
)


@dataclass(frozen=True, slots=True)
class Access:
    """Permission to read local files: under `folder`, or else anywhere."""

    folder: Path | None = None

    def allows(self, path: Path) -> bool:
        # Merely looking at a Windows share sends it the user's credentials.
        if str(path).replace("\\", "/").startswith("//") or "\0" in str(path):
            return False
        real = Path(os.path.realpath(path))
        return self.folder is None or real.is_relative_to(os.path.realpath(self.folder))


def read_sources(frames: Iterable[Frame], more: Iterable[str], access: Access) -> dict[str, Source]:
    """The files of the frames, `more`, and then the user's files that these import.

    One that no longer holds its frames' lines is some other program.
    """
    own = [frame for frame in frames if frame.is_editable]
    vouched = [path for path in more if Frame(path, None, None, None).is_editable]
    quoted = [frame.path for frame in reversed(own) if frame.line and frame.code]
    sources = {}
    paths = list(dict.fromkeys([*quoted, *vouched]))
    seen = set(map(os.path.realpath, paths))
    script_folders = [Path(frame.path).parent for frame in own[:1]]
    room, left_out = _MOST_BYTES, []
    for number, path in enumerate(paths):
        size = _size(Path(path), access)
        if size > min(room, _LARGEST_FILE) or number >= _MOST_FILES:
            left_out += [path] if size and path in quoted else []
            continue
        room -= size
        text = read_source(Path(path), access)
        source = Source(path, text or "")
        if text and all(holds(source, frame) for frame in own if frame.path == path):
            sources[path] = source
            for file in map(str, _imported(source, script_folders, access)):
                if os.path.realpath(file) not in seen and Frame(file, None, None, None).is_editable:
                    seen.add(os.path.realpath(file))
                    paths.append(file)
    if left_out:
        first, *rest = left_out
        named = f"{first} and {len(rest)} more were" if rest else f"{first} was"
        log.warning(_TOO_LARGE, named, _MOST_FILES, _LARGEST_FILE // 1000, _MOST_BYTES // 1000)
    return sources


def _size(path: Path, access: Access) -> int:
    try:
        return path.stat().st_size if access.allows(path) else 0
    except (OSError, ValueError):
        return 0


def _imported(source: Source, script_folders: list[Path], access: Access) -> Iterator[Path]:
    here = Path(source.file).parent
    for node in source.statements():
        match node:
            case ast.Import():
                folders, names = script_folders, [each.name for each in node.names]
            case ast.ImportFrom(module=module, level=level):
                folders = [here, *here.parents][level - 1 : level] if level else script_folders
                names = [module or "", *(f"{module or ''}.{each.name}" for each in node.names)]
            case _:
                continue
        for folder, name in product(folders, filter(None, names)):
            stem = folder.joinpath(*name.split("."))
            files = (Path(f"{stem}.py"), stem / "__init__.py")
            yield from (file for file in files if access.allows(file) and os.path.isfile(file))  # noqa: PTH113


def read_configs(sources: Iterable[Source], given: Iterable[str], access: Access) -> list[Source]:
    """The YAML and JSON files that the command line or the user's code names."""
    paths = list(map(Path, given))
    for source in sources:
        texts = (getattr(node, "value", None) for node in ast.walk(source.tree))
        for name in (each for each in texts if isinstance(each, str) and each.endswith(CONFIGS)):
            paths.append(Path(source.file).parent / name)
    texts = ((path, read_source(path, access, CONFIGS)) for path in dict.fromkeys(paths))
    return [Source(str(path), text) for path, text in islice(texts, _MOST_FILES) if text]


def read_source(path: Path, access: Access, suffixes: tuple[str, ...] = (".py",)) -> str | None:
    """With its own line ends and byte order mark, which a diff must repeat."""
    try:
        if path.suffix not in suffixes or not access.allows(path) or not path.is_file():
            return None
        if path.stat().st_size > _LARGEST_FILE:
            return None
        with path.open("rb") as file:
            encoding, _ = tokenize.detect_encoding(file.readline)
            file.seek(0)
            return file.read(_LARGEST_FILE).decode(encoding.removesuffix("-sig"))
    except (OSError, ValueError, SyntaxError):
        return None


def holds(source: Source, frame: Frame) -> bool:
    if not (frame.line and frame.code):
        return True
    return "".join(source.line(frame.line).split()).startswith("".join(frame.code.split()))
