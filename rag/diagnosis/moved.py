"""What has changed in the environment since the command last ran well."""

import re
from collections.abc import Iterator, Sequence

from rag.core.findings import Basis, Finding
from rag.environment.moves import Move
from rag.environment.stack import MODULES
from rag.evidence.failure import Failure
from rag.results import Cause

_KEY = "moved-package"
_MOST_NAMED = 8


def observed_moves(failure: Failure, causes: Sequence[Cause]) -> list[str]:
    is_told = len(failure.moved) == 1 and any(each.key == _KEY for each in causes)
    if not failure.moved or is_told:
        return []
    involved = _involved(failure)
    moved = sorted(failure.moved, key=lambda each: (each not in involved, each.name not in MODULES))
    more = f"; and {len(moved) - _MOST_NAMED} more" if moved[_MOST_NAMED:] else ""
    return [f"Since this command last ran well: {'; '.join(map(str, moved[:_MOST_NAMED]))}{more}"]


def moved_package(failure: Failure) -> Iterator[Finding]:
    """Never sure, since the user's code or data may have changed as well."""
    if not (involved := _involved(failure)):
        return
    first = involved[0]
    if first.before is None:
        advice = f"Try the command without {first.name}, which the last good run did not have."
    else:
        advice = _going_back(failure, first, first.before)
    cause = Cause(
        title=f"{first} since this command last ran well",
        advice=advice,
        confidence="low",
        key=_KEY,
        evidence=[f"The error involves {each.name}: {each}" for each in involved[1:_MOST_NAMED]],
        check="If it still fails with the earlier packages, the code or the data has changed too.",
    )
    yield Finding(cause, Basis.RULE)


def _going_back(failure: Failure, move: Move, before: str) -> str:
    from rag.environment.installer import install

    lead = f"Go back to {move.name} {before}, with which it worked"
    release, _, build = before.partition("+")
    is_torch_build = move.name == "torch" and re.fullmatch(r"cpu|cu\d+", build)
    # Any other package or build may be private, and an index could hold a stranger's of that name.
    if move.name not in MODULES or (build and not is_torch_build):
        return f"{lead}."
    return install(failure.setup(), f"{move.name}=={release}", build=build or None).markdown(lead)


def _involved(failure: Failure) -> list[Move]:
    """Those that the message names, then those on the stack, the innermost first."""
    error = failure.paste.error
    if not (error and failure.moved):
        return []
    by_module = {
        MODULES.get(each.name, each.name.replace("-", "_")).partition(".")[0]: each
        for each in failure.moved
    }
    quoted = re.findall(r"['\"`](\w+)[\w.]*['\"`]", error.message)
    words = [each for each in re.findall(r"[\w-]+", error.message) if each in MODULES]
    is_import = (error.type or "").endswith(("ImportError", "ModuleNotFoundError"))
    named = [*(quoted if is_import or "module" in error.message else ()), *words]
    on_stack = [frame.package for frame in reversed(error.frames)]
    modules = dict.fromkeys(each.replace("-", "_") for each in (*named, *on_stack))
    return [by_module[each] for each in modules if each in by_module]
