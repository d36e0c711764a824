"""Gathers all that may be known of a failure: the paste, its source files and its environment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rag.core.patterns import lazy
from rag.core.settings import PathLike
from rag.core.source import Source
from rag.environment.moves import Move
from rag.environment.reading import local_sites, read_environment
from rag.evidence.derived import derived_facts
from rag.evidence.facts import gather_facts
from rag.evidence.guard import written_guard
from rag.evidence.library_model import library_model
from rag.evidence.ownership import with_owners
from rag.evidence.program import Program
from rag.evidence.source_files import Access, read_sources
from rag.evidence.survived import with_stated_exit
from rag.results import Environment
from rag.rules.expressions import Facts
from rag.rules.installs import install_functions
from rag.tracebacks import Paste, parse

if TYPE_CHECKING:
    from rag.environment.interpreter import Interpreter
    from rag.environment.setup import Setup
    from rag.evidence.stall import Stall

_SYSTEMS = {"windows": "win32", "macos": "darwin", "linux": "linux"}
# A name that the user's own file cannot import leaves no frame in the library, only this path.
_IMPORTED_FROM = lazy(
    r"^cannot import name '\w+' from '[\w.]+' \((.{1,400}-packages[/\\].{1,400}?\.py)\)"
)


@dataclass(frozen=True, slots=True)
class Failure:
    paste: Paste
    facts: Facts
    environment: Environment | None
    # Worked out only when a command needs it.
    setup: "Callable[[], Setup]"
    # The user's own files and cells that could be read, by name. Only these may be edited.
    sources: Mapping[str, Source]
    # The folders of the failed program's packages, if they are on this machine and may be read.
    sites: Callable[[], Sequence[Path]] = tuple
    access: Access | None = None
    # The packages that have changed since the command last ran well.
    moved: Sequence[Move] = ()
    # Who waits where, if the job has fallen silent.
    stall: "Stall | None" = None
    # All that the probe, the watch and `%rag` recorded.
    inspection: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return list(map(Path, self.sources))


def gather_evidence(
    text: str,
    access: Access | None = None,
    python: PathLike | None = None,
    inspection: Mapping[str, Any] | None = None,
) -> Failure:
    """With no `access`, no file is opened."""
    paste = with_owners(parse(with_stated_exit(text, access)), access) if access else parse(text)
    frames = paste.error.frames if paste.error else ()
    inspection = inspection or {}
    inspected = _inspected(inspection) if inspection else {}
    paths = [frame.path for frame in frames]
    if paste.error:
        paths += _IMPORTED_FROM.findall(paste.error.message)
    interpreter = None if python is None else _interpreter(python)
    environment = read_environment(
        text, paths, interpreter=interpreter, may_read=access.allows if access else None
    )
    if inspected.get("versions"):
        # What the process had loaded beats what lies on disk, though only the disk tells the build.
        environment = environment or Environment()
        packages = environment.packages | {
            name: loaded
            for name, loaded in inspected["versions"].items()
            if environment.packages.get(name, "").partition("+")[0] != loaded
        }
        environment = replace(environment, python=inspected.get("python"), packages=packages)
    sources = read_sources(frames, inspected.get("files", ()), access) if access else {}
    sources |= {name: Source(name, text) for name, text in inspected.pop("cells", {}).items()}
    program = Program(frames, paste.code, sources, inspection.get("stack", ()))
    facts = inspected | gather_facts(paste, program, environment)
    if frames and "guard" not in facts:
        facts |= written_guard(frames[-1], access)
    facts["library_model"] = library_model(frames, facts)
    facts |= derived_facts(facts)
    setup = cache(partial(_setup, environment, interpreter, paste.text, facts.get("platform", "")))
    facts |= {f"{name}()": function for name, function in install_functions(setup).items()}
    # A layer may have been built in a cell that is not on the stack.
    cells = {name: Source(name, text) for name, text in inspection.get("cells", {}).items()}
    return Failure(
        paste,
        facts,
        environment,
        setup,
        cells | sources,
        sites=cache(partial(_sites, interpreter, paths, access)),
        access=access,
        stall=_stall(inspection["stall"]) if "stall" in inspection else None,
        inspection=inspection,
    )


def _stall(record: Mapping[str, Any]) -> "Stall":
    from rag.evidence.stall import read_stall

    return read_stall(record)


def _interpreter(python: PathLike) -> "Interpreter":
    from rag.environment.interpreter import Interpreter

    return Interpreter.at(python)


def _sites(
    interpreter: "Interpreter | None", paths: list[str], access: Access | None
) -> list[Path]:
    if interpreter:
        return interpreter.path
    return local_sites(paths, access.allows) if access else []


def _setup(
    environment: Environment | None, interpreter: "Interpreter | None", text: str, platform: str
) -> "Setup":
    from rag.environment.setup import Setup

    if interpreter is None:
        return Setup.pasted(environment, text, _SYSTEMS.get(platform))
    from rag.environment.installed import installed_packages

    gpus = environment.gpus if environment else []
    return Setup.of(interpreter, installed_packages(interpreter.path), gpus)


def _inspected(inspection: Mapping[str, Any]) -> dict[str, Any]:
    from rag.evidence.inspected import inspected_facts

    return inspected_facts(inspection) | {"inspected": True}
