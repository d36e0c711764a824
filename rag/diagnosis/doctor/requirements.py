"""Findings about requirements that the stack's libraries declare of each other."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from rag.diagnosis.doctor.versions import remedy_for
from rag.environment import compatibility as facts
from rag.environment.installer import install
from rag.environment.releases import both, satisfiable, tightest
from rag.environment.setup import Setup
from rag.environment.stack import MODULES
from rag.results import Cause


def broken_requirements(setup: Setup, known: Collection[str]) -> Iterator[Cause]:
    """`known` are the libraries already found to be built for another torch."""
    versions, declared = setup.versions, setup.declared or {}
    demands: dict[str, dict[str, str]] = {}
    for library, requires in declared.items():
        for name, specifier in requires.items():
            demands.setdefault(name, {})[library] = specifier
    broken = {name: _unmet(name, asked, versions) for name, asked in demands.items()}
    for name, blamers in broken.items():
        # Ignore a library that must itself be replaced, unless each rules the other out.
        moot = {lib for lib, own in broken.items() if own and name not in own} | set(known)
        asked = {lib: specifier for lib, specifier in demands[name].items() if lib not in moot}
        unmet = [library for library in blamers if library in asked]
        if not unmet or name in known:
            continue
        version = versions.get(name)
        state = f"{name} is {version}" if version else f"{name} is not installed"
        needs = [f"{lib} {versions[lib]} needs {name}{asked[lib]}" for lib in unmet]
        heard = replace(setup, declared={lib: declared[lib] for lib in declared if lib not in moot})
        yield Cause(
            title=f"{needs[0]}, and {state}",
            key="versions/unmet-requirement",
            advice=_remedy(name, asked, unmet, heard),
            confidence="high",
            evidence=[*needs, state],
        )


def _unmet(name: str, asked: Mapping[str, str], versions: Mapping[str, str]) -> list[str]:
    if name in versions:
        return [library for library in asked if not _met(asked[library], versions[name])]
    # Another distribution may provide the module, as opencv-python-headless does.
    return [] if any(MODULES[other] == MODULES[name] for other in versions) else list(asked)


def _remedy(name: str, asked: Mapping[str, str], unmet: list[str], setup: Setup) -> str:
    if name == "torch" and "torch" in setup.versions:
        if all(map(facts.is_paired, unmet)):
            return "\n\n".join(remedy_for(library, setup) for library in unmet)
        # They move along with torch.
        asked = {library: asked[library] for library in asked if not facts.is_paired(library)}
    if satisfiable(wanted := both(*asked.values())):
        plan = install(setup, name + wanted)
        return plan.markdown("Install a release that every library here accepts", block=True)
    needs = [f"{lib} needs `{name}{tightest(asked[lib])}`" for lib in asked if asked[lib]]
    return (
        f"No release of {name} suits them all: {'; '.join(needs)}. Move one of them to a release "
        "that agrees with the others, or give it a separate environment."
    )


def _met(specifier: str, version: str) -> bool:
    """A nightly or a vendor's 2.7.0a0 meets what 2.7.0 does."""
    exactly = SpecifierSet(specifier).contains(version, prereleases=True)
    return exactly or facts.admits(specifier, version)
