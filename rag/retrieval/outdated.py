"""Why a thread's fix no longer holds: an ancient version, a removed API, a build for older GPUs."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from rag.core.cache import cached
from rag.core.patterns import lazy
from rag.environment.api_changes import LIBRARIES, OLDEST_CURRENT, replacements, table
from rag.environment.compatibility import capability_of, first_build, has_dropped
from rag.environment.stack import Series, dotted, series
from rag.results import Environment
from rag.tracebacks import Error

_OLDEST_CURRENT_CUDA = (11, 7)
# The newest Python that only an ancient torch runs on.
_ANCIENT_PYTHON = (3, 7)
_LONGEST = 20_000
# In a longer answer, one command or call is an example and the explanation still holds.
_ESSAY = 1500
# A longer listing is a program, in which one old call is seldom the advice.
_SNIPPET_LINES = 4

_PACKAGE = (
    r"(?<![\w-])(pytorch[-_]lightning|torchvision|torchaudio|(?:py)?torch|transformers|numpy)"
)
_VERSION = lazy(r"\d\.\d|cu(?:da)?\d")
_COMMAND = lazy(r"(?im)\b(?:pip3?|conda|mamba|uv|poetry) +(?:install|add)\b(?:.*\\\n)*.*")
_WHEEL = lazy(r"\btorch\w*-\d[\w.+%-]*\.whl")
# "Install the wheels with CUDA 11", but not "with CUDA 11 or newer".
_TOLD_CUDA = lazy(
    r"(?i)(?:^|[.!:\n] *|\b(?:please|should|to) )(?:re)?install\b[^.\n]{0,40}"
    r"\b(?:binaries|wheels?|(?:py)?torch) (?:built )?(?:with|for) (?:the )?"
    r"CUDA ?(\d{1,2})(?:\.(\d))?\b(?!\.\d|\+|,? (?:or|and) (?:new|lat|high|above|up|CUDA|\d))"
)
_PIN = lazy(rf"(?i){_PACKAGE}(?:-cpu)?(?: ?={{1,3}} ?|<=|-)(\d+\.\d+)")
_GOING_BACK = lazy(
    r"(?i)\b(?:downgrad\w+|revert\w*|(?:roll|go|went|switch)\w* back)\b[^.\n]{0,30}?"
    rf"{_PACKAGE}(?: version)?(?: from v?[\d.]+)?(?: back| down)?(?: to)?(?: version)?"
    r"[ =`*]{1,4}v?(\d+\.\d+)"
)
_CUDA = lazy(r"(?:cudatoolkit|pytorch-cuda)={1,2}(\d+)\.(\d)|\bcu(?:da)?(\d{1,2})(\d)\b")
_CODE = lazy(r"(?s)```[^\n]*\n(.*?)```|`([^`\n]+)`")
# `np.float` as a dtype is incidental, so NumPy's names count only when they are called.
_CALL = lazy(r"(?<![\w.])(?:torch\w*(?:\.\w+)+|(?:np|numpy)\.\w+(?=\())")
_IMPORT = lazy(r"from ([\w.]+) import ([\w, ]+)")
_PIP_OUTPUT = lazy(r"Downloading|Using cached|not a supported wheel")
_KNOWS_BETTER = lazy(r"(?i)deprecat|removed|no longer|renamed|replaced")
_FAILED_GPU = lazy(r"(?:with )?CUDA capability sm_(\d{1,2})(\d)\b")
_ANY_GPU = lazy(r"\bsm_(\d{1,2})(\d)a?\b")


class _Advice(NamedTuple):
    """What a fix tells its reader to install and to call."""

    installs: dict[str, Series]
    cudas: list[Series]
    goes_back_to: dict[str, Series]
    names: list[str]
    # Named in a sentence, perhaps without the minor release.
    told_cudas: list[Series]


def outdated(fix_text: str, environment: Environment | None, error: Error | None) -> str | None:
    """The reason in one line, or None when the fix may still hold. `fix_text` is Markdown."""
    advice, environment = _advice(fix_text[:_LONGEST]), environment or Environment()
    if not any(advice):
        return None
    gpus = _capabilities(environment, error)
    reason = (
        _wrong_build(advice, gpus)
        or _ancient("Installs", advice.installs, environment)
        or _ancient("Goes back to", advice.goes_back_to, environment)
    )
    if reason or len(fix_text) > _ESSAY:
        return reason
    return _ancient_cuda(advice.cudas, environment) or _removed_api(
        advice.names, environment, error
    )


@lru_cache(maxsize=4096)
def _advice(text: str) -> _Advice:
    # Most fixes name no version, and are spared the slower patterns.
    versioned = text if _VERSION.search(text) else ""
    commands = [line for line in _COMMAND.findall(versioned) if "uninstall" not in line]
    # A wheel's name counts as advice, unless it is in pip's output.
    wheels = [] if commands or _PIP_OUTPUT.search(versioned) else _WHEEL.findall(versioned)
    cudas: list[Series] = sorted(
        (int(found[0] or found[2]), int(found[1] or found[3]))
        for line in commands
        if "torch" in line
        for found in _CUDA.findall(line)
    )
    told = _TOLD_CUDA.findall(text) if "cuda" in text.lower() else []
    names = [] if len(text) > _ESSAY else list(_advised_names(text))
    return _Advice(
        installs=_newest([pin for line in commands + wheels for pin in _PIN.findall(line)]),
        cudas=cudas,
        goes_back_to=_newest(_GOING_BACK.findall(versioned)),
        names=names if names and not _KNOWS_BETTER.search(text) else [],
        told_cudas=[tuple(int(part) for part in found if part) for found in told],
    )


def _newest(pins: list[tuple[str, str]]) -> dict[str, Series]:
    """An answer that was edited to add a later version is judged by that one."""
    versions = sorted((series(version), name.lower()) for name, version in pins)
    return {re.sub("^pytorch$", "torch", name).replace("_", "-"): one for one, name in versions}


def _capabilities(environment: Environment, error: Error | None) -> list[Series]:
    stated = (gpu.capability or capability_of(gpu.name) for gpu in environment.gpus)
    found = [capability for capability in map(series, stated) if capability]
    message = error.message if error else ""
    # The same message goes on to list the capabilities that the build does have.
    named = _FAILED_GPU.findall(message) or _ANY_GPU.findall(message)
    return found + [(int(major), int(minor)) for major, minor in named if len(set(named)) == 1]


def _wrong_build(advice: _Advice, gpus: list[Series]) -> str | None:
    torch, cuda = advice.installs.get("torch"), max(advice.cudas or advice.told_cudas, default=())
    for gpu in gpus:
        first = first_build(dotted(gpu))
        first_cuda, first_torch = (series(first.cuda), series(first.torch)) if first else ((), ())
        cannot = f"which cannot drive this GPU (sm_{gpu[0]}{gpu[1]})"
        too_new = advice.cudas and has_dropped(dotted(advice.cudas[0]), dotted(gpu))
        if cuda < first_cuda[: len(cuda)] or too_new:
            return f"Installs a CUDA {dotted(cuda)} build, {cannot}"
        if torch and torch < first_torch:
            return f"Installs torch {dotted(torch)}, {cannot}"
    return None


def _is_that_old(package: str, environment: Environment) -> bool:
    """Whether the user's own installation is from the same time."""
    for name in (package, "torch"):
        if own := series(environment.packages.get(name)):
            return own < OLDEST_CURRENT[name]
    python = series(environment.python)
    return bool(python) and python <= _ANCIENT_PYTHON


def _ancient(verb: str, pins: dict[str, Series], environment: Environment) -> str | None:
    for package, oldest in OLDEST_CURRENT.items():
        if package in pins and pins[package] < oldest and not _is_that_old(package, environment):
            return f"{verb} {package} {dotted(pins[package])}, which is years out of date"
    return None


def _ancient_cuda(cudas: list[Series], environment: Environment) -> str | None:
    if cudas and cudas[-1] < _OLDEST_CURRENT_CUDA and not _is_that_old("torch", environment):
        return f"Installs a CUDA {dotted(cudas[-1])} build, which only torch 1.x or older has"
    return None


def _removed_api(paths: list[str], environment: Environment, error: Error | None) -> str | None:
    for path in paths:
        library, name = path.partition(".")[0], path.rpartition(".")[2]
        # An answer to an error about this very name quotes it in order to replace it.
        if path not in _removals() or (error and re.search(rf"\b{name}\b", error.message)):
            continue
        version = environment.packages.get(LIBRARIES[library])
        if not version and _is_that_old("torch", environment):
            continue
        removed = _removals()[path]
        if not removed:
            change = table(library).name(path.rpartition(".")[0], name).change(version)
            removed = change.release if change and change.kind == "removed" else None
        if removed and (series(version) or (99, 0)) >= series(removed):
            return f"Uses `{path}`, which {LIBRARIES[library]} {removed} removed"
    return None


def _advised_names(text: str) -> Iterator[str]:
    """The dotted names in inline code and short snippets, each with the modules above it."""
    for block, inline in _CODE.findall(text):
        code = inline or block
        if code.count("\n") > _SNIPPET_LINES or not ("." in code or "import" in code):
            continue
        imported = [
            f"{module}.{name.strip().partition(' ')[0]}"
            for module, names in _IMPORT.findall(code)
            for name in names.split(",")
        ]
        for path in imported + _CALL.findall(code):
            parts = re.sub(r"^np\.", "numpy.", path).split(".")[:6]
            yield from (".".join(parts[:end]) for end in range(2, len(parts) + 1))


@cache
def _removals() -> dict[str, str | None]:
    """The removals that have been checked one by one, with the release if the table lacks it."""
    return cached("removals", _read_removals)


def _read_removals() -> dict[str, str | None]:
    return {
        key: kept.removed
        for library, entries in replacements().items()
        for key, kept in entries.items()
        if key.startswith(f"{library}.")
    }
