"""Rebuild the table of what each release needs: python eval/api_changes/needs.py FOLDER

Run it after build.py, whose tables say which releases have the names that a library imports.
"""

import ast
import gzip
import json
import re
import sys
from collections.abc import Iterator
from email import message_from_bytes
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from rag.environment.api_changes import LIBRARIES, table
from rag.environment.releases import TABLE, both, floor_of, tightest
from rag.environment.stack import MODULES

# Each library, and the modules that it loads lazily though nearly every program needs them.
ENTRIES = {
    "transformers": ["modeling_utils", "trainer"],
    "huggingface-hub": [],
    "diffusers": [
        "pipelines.pipeline_utils",
        "pipelines.stable_diffusion.pipeline_stable_diffusion",
    ],
    "peft": [],
    "trl": ["trainer.sft_trainer"],
    "accelerate": [],
    "datasets": [],
    "lightning": ["pytorch"],
    "pytorch-lightning": [],
    "sentence-transformers": [],
    "timm": [],
}
MARKERS = {"python_version": "3.11", "python_full_version": "3.11.0", "sys_platform": "linux"}
# Extras that whoever uses the library with torch has.
EXTRAS = ("torch",)
PRESENT = ("is_torch_available()", "is_transformers_available()")
IMPORT = re.compile(r"\nfrom (\w[\w.]*) import (\([^)]*|.*)")


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that run on import where torch and transformers are installed."""
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) in PRESENT:
            yield from statements(node.body)
        else:
            yield node


def imports(archive: ZipFile, package: str, entries: list[str]) -> Iterator[tuple[str, str]]:
    """The modules and names of other libraries that importing it needs."""
    files = set(archive.namelist())
    reached = [package, *(f"{package}.{entry}" for entry in entries)]
    for module in reached:
        stem = module.replace(".", "/")
        file = next((f for f in (f"{stem}/__init__.py", f"{stem}.py") if f in files), None)
        if file is None:
            continue
        found = [module.rpartition(".")[0]]
        for node in statements(ast.parse(archive.read(file)).body):
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parents = file.split("/")[: -node.level] if node.level else []
                origin = ".".join(filter(None, [*parents, node.module]))
                found += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
                if origin.partition(".")[0] in LIBRARIES.keys() - {package}:
                    yield from ((origin, alias.name) for alias in node.names)
        reached += sorted({m for m in found if m.partition(".")[0] == package} - {*reached})


@cache
def having(module: str, name: str) -> str:
    """The range of releases that have a name. A name that the table misses sets no limit."""
    api = table(module.partition(".")[0])
    mask = api.name(module, name).mask
    found = [i for i in range(len(api.releases)) if mask >> i & 1]
    if not found:
        return ""
    floor = f">={api.releases[found[0]]}" if found[0] else ""
    return both(floor, *(f"<{gone}" for gone in api.releases[found[-1] + 1 :][:1]))


def removed_later(archive: ZipFile, package: str) -> Iterator[str]:
    """What any of its modules imports, in no condition, that the other library has since lost."""
    for file in archive.namelist():
        source = archive.read(file).decode(errors="replace") if file.endswith(".py") else ""
        for module, listed in IMPORT.findall(source):
            if module.partition(".")[0] in LIBRARIES.keys() - {package}:
                names = re.findall(r"\w+", re.sub(r"#.*|\bas \w+", "", listed))
                yield from (f"{module}.{name}" for name in names if "<" in having(module, name))


def row(name: str, wheel: Path) -> dict[str, Any]:
    requires: dict[str, str] = {}
    limits: dict[str, str] = {}
    with ZipFile(wheel) as archive:
        file = next(each for each in archive.namelist() if each.endswith(".dist-info/METADATA"))
        metadata = message_from_bytes(archive.read(file))
        for module, imported in imports(archive, MODULES[name], ENTRIES[name]):
            other = LIBRARIES[module.partition(".")[0]]
            # The tables of compiled libraries come from stubs, which trail the code.
            if other in ENTRIES:
                limits[other] = both(limits.get(other, ""), having(module, imported))
        doomed = sorted(set(removed_later(archive, MODULES[name])))
    for line in metadata.get_all("Requires-Dist", []):
        # Old wheels say ">=1.9.*", which is no longer valid.
        requirement = Requirement(re.sub(r"([<>]=?[\d.]+)\.\*", r"\1", line))
        other, marker = canonicalize_name(requirement.name), requirement.marker
        if other not in MODULES or other == name:
            continue
        if not marker or marker.evaluate(MARKERS | {"extra": ""}):
            requires[other] = both(requires.get(other, ""), str(requirement.specifier))
        elif any(marker.evaluate(MARKERS | {"extra": extra}) for extra in EXTRAS):
            floor = floor_of(str(requirement.specifier))
            limits[other] = both(limits.get(other, ""), f">={floor}" if floor else "")
    return {
        "version": metadata["Version"],
        "python": metadata.get("Requires-Python", ""),
        "requires": {other: tightest(requires[other]) for other in sorted(requires)},
        "limits": {other: tightest(limits[other]) for other in sorted(limits) if limits[other]},
        "doomed": doomed,
    }


def main(folder: Path) -> None:
    wheels = sorted((parse_wheel_filename(path.name)[:2], path) for path in folder.glob("*.whl"))
    stored = {
        name: [row(name, path) for (library, _), path in wheels if library == name]
        for name in ENTRIES
    }
    TABLE.write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
