"""A top-level module that Python does not find, or a module that is called.

A module's name says nothing of a distribution's.
"""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from rag.core.changes import change_of
from rag.core.source import calls_in
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.spelling import nearest
from rag.results import Cause

_COMPILED = r"(?:^|_)(?:cuda|C|cpp|ext|ops?|kernels?)$"
_SOURCES = ("{}.py", "{}/__init__.py")
_INSTALLED = ("lib/python*/site-packages", "Lib/site-packages")


def module_nearby(context: Context) -> Cause | None:
    """In the project but not on the path, or in another environment of the project."""
    name = context.missing.name
    for folder in _folders(context):
        for file in _found(context, folder, [f"*/{site}/" for site in _INSTALLED]):
            environment = folder / file.relative_to(folder).parts[0]
            if not any(site.is_relative_to(environment) for site in context.failure.sites()):
                return Cause(
                    title=f"`{name}` is installed in another environment, `{environment.name}`",
                    key="rule/module-in-another-environment",
                    advice=f"Activate `{environment}`, or run the program with its Python.",
                    confidence="low",
                    evidence=[f"{file} exists"],
                    check="Print `sys.executable` in the job: it should be in that environment.",
                )
        for file in _found(context, folder, ["", "*/"]):
            root = file.parents[file.stem == "__init__"]
            return Cause(
                title=f"`{name}` is in your project, in a folder that Python does not search",
                key="rule/module-not-on-path",
                advice=(
                    f"Add `{root}` to `PYTHONPATH`, or install the project in editable mode. "
                    "Python searches the script's own folder, not the working folder."
                ),
                confidence="low",
                evidence=[f"{file} exists"],
                check="Print `sys.path` in the job: this cause fits if it lacks that folder.",
                location=context.caller.location,
            )
    return None


def _folders(context: Context) -> list[Path]:
    """Each script's folder and the one above it, unless that is shared with other projects."""
    own = [file.absolute().parent for file in context.failure.files if os.path.isfile(file)]  # noqa: PTH113
    above = [each.parent for each in own if len(each.parts) > 3 and each.parent != Path.home()]
    return list(dict.fromkeys([*own, *above]))


def _found(context: Context, folder: Path, prefixes: list[str]) -> Iterator[Path]:
    access, name = context.failure.access, context.missing.name
    if access and access.allows(folder):
        patterns = (prefix + form.format(name) for prefix in prefixes for form in _SOURCES)
        files = (file for pattern in patterns for file in sorted(folder.glob(pattern)))
        yield from filter(access.allows, files)


def module_guess(context: Context) -> Cause:
    name = context.missing.name
    if re.search(_COMPILED, name):
        title = f"`{name}` looks like a compiled extension that is not built or installed"
        advice = (
            "It comes with the package or the repository that imports it. Follow that project's "
            "build step, or install its wheel for your torch and CUDA, and read the output: a "
            "failed or skipped build leaves the Python files without the extension."
        )
    else:
        title = f"`{name}` is not installed for this Python, or is not on its path"
        advice = (
            "If it is a file or folder of the project, add the folder that holds it to "
            "`PYTHONPATH`. Otherwise find which package provides it in the project's requirements "
            "or README, and install that for the Python that runs the program. Do not guess the "
            "package from the module's name, which on PyPI may be anyone's."
        )
    return Cause(
        title=title,
        key="rule/missing-module",
        advice=advice,
        confidence="low",
        check="Print `sys.executable` in the job: it should be the Python that you install into.",
        location=context.caller.location,
    )


def called_module(context: Context) -> Cause | None:
    written, source = context.seen.get("expression", ""), context.source
    if not (
        written
        and context.caller.is_user
        and (meant := _namesake(written.rpartition(".")[2], context.candidates))
    ):
        return Cause(
            title="A module is called in place of the function or class inside it",
            key="rule/module-called",
            advice=(
                "They often share a name. Import the inner one, as in `from tqdm import tqdm` in "
                "place of `import tqdm`, and mind its capitals."
            ),
            confidence="low",
            check="Print what the last line calls: this cause fits if it is a module.",
            location=context.own_line,
        )
    calls = calls_in(source.tree) if source else []
    uses = [call.func for call in calls if ast.unparse(call.func) == written]
    edits = [source.replace(use, f"{written}.{meant}") for use in uses if source]
    return Cause(
        title=f"`{written}` is a module, and `{meant}` is inside it",
        key="rule/module-called",
        advice=f"Call `{written}.{meant}`, or import `{meant}` from the module.",
        confidence="high",
        location=context.caller.location,
        change=change_of(context.failure.sources, edits),
    )


def _namesake(name: str, names: list[str]) -> str | None:
    return name if name in names else nearest(name, names, cutoff=1)
