"""Whose bug it is: the user's, a seam between two packages, or a fault inside one."""

import re
from typing import Literal

from packaging.specifiers import SpecifierSet

from rag.diagnosis.api.context import Context
from rag.environment.api_changes import libraries_defining
from rag.environment.distributions import Provider, installed_provider
from rag.environment.installer import install
from rag.environment.releases import floor_of
from rag.environment.repositories import BY_MODULE
from rag.environment.stack import MODULES, series
from rag.evidence.failure import Failure
from rag.results import Cause

Side = Literal["too new", "too old"]

# Replacing these is too large a step for a guess.
_HELD = ("torch", "triton")
_DISTRIBUTIONS = {module: name for name, module in reversed(MODULES.items())}


def provider(module: str, failure: Failure) -> Provider:
    """A distribution's name comes from its metadata or our list, never from the import's."""
    if found := installed_provider(module, failure.sites()):
        return found
    module = module.partition(".")[0]
    name = _DISTRIBUTIONS.get(module, "")
    version = failure.environment.packages.get(name, "") if failure.environment else ""
    tracker = f"https://github.com/{BY_MODULE[module]}/issues" if module in BY_MODULE else ""
    return Provider(module, name, version, tracker, is_published=bool(name))


def lacking_package(context: Context) -> str | None:
    """The import name of the package that lacks what was asked of it. None if it is the user's."""
    missing, seen = context.missing, context.seen
    if "module" in seen:
        return None if seen["is_user"] else str(seen["module"]).partition(".")[0]
    if missing.kind in ("module", "name"):
        return missing.owner.partition(".")[0] or None
    # Only a class with a name of several words is unlikely to have a namesake.
    owner = missing.owner.partition(".")[0]
    is_distinctive = re.fullmatch(r"[A-Z]\w*[a-z][A-Z]\w+", owner) and not context.defines(owner)
    libraries = libraries_defining(owner) if is_distinctive else []
    return libraries[0] if len(libraries) == 1 else None


def unmet_side(asker: Provider, other: Provider) -> Side | None:
    """How `other` breaks the requirement that `asker` declares."""
    wanted = SpecifierSet(asker.asks_of(other))
    for limit in wanted if series(other.version) else ():
        if limit.operator != "!=" and not limit.contains(other.version, prereleases=True):
            is_below = series(other.version) < series(limit.version) or limit.operator[0] == ">"
            return "too old" if is_below else "too new"
    return None


def likely_side(asker: Provider, other: Provider) -> Side | None:
    """A package is tested with its lower bounds, and cannot foresee the releases after it."""
    floor = floor_of(asker.asks_of(other))
    is_later = floor and series(other.version) > series(floor)
    return unmet_side(asker, other) or ("too new" if is_later else None)


def between_packages(fact: str, context: Context, evidence: list[str] | None = None) -> Cause:
    """For a caller that is not the user's. `fact` follows its name: "passes `x` to `f`, ..."."""
    failure, lacking = context.failure, lacking_package(context)
    if context.caller.is_remote_code:
        return _remote_code(fact)
    asker = provider(context.caller.package or "", failure)
    if lacking == asker.module:
        return inside(asker, fact, failure, evidence)
    if lacking:
        return _seam(asker, provider(lacking, failure), fact, failure, evidence or [])
    owner = context.missing.owner.removesuffix(".__init__")
    return Cause(
        title=f"{asker} {fact}",
        key="versions/between-packages",
        advice=(
            f"The line is in {asker.name}. If `{owner}` is another package's, install the version "
            f"of it that {asker.name} was written for. If it is yours, change it to match. "
            f"Otherwise it is a bug in {asker.name}. {report(asker, failure)}"
        ),
        confidence="low",
        check="`python -m pip check` lists the packages whose versions do not fit.",
    )


def _seam(asker: Provider, other: Provider, fact: str, failure: Failure, seen: list[str]) -> Cause:
    name = other.name
    asked, unmet = asker.asks_of(other), unmet_side(asker, other)
    if unmet:
        title = f"{other} is {unmet} for {asker}"
        advice = install(failure.setup(), name + asked).markdown(f"Install a {name} that fits")
    elif likely_side(asker, other):
        title = f"{other} is most likely too new for {asker}"
        advice = (
            f"{asker} {fact}. {upgrade(asker, f'Upgrade {asker.name}', failure)} If it has no "
            f"newer release, pin an older {name}, from its time. It accepts `{name}{asked}`."
        )
    else:
        title = f"{asker} and {other} may be from releases that do not fit"
        advice = (
            f"{asker} {fact}. If {name} has dropped that, upgrade {asker.name} or pin an older "
            f"{name}. If your {name} is from before it came, upgrade {name}."
        )
    return Cause(
        title=title,
        key="versions/between-packages",
        advice=" ".join(advice.split()),
        confidence="high" if unmet else "low",
        evidence=[f"{asker} {fact}", f"it asks for {name}{asked}", *seen] if unmet else seen,
        check=None if unmet else f"This cause fits if {asker} and {other} came out far apart.",
    )


def inside(
    package: Provider, fact: str, failure: Failure, evidence: list[str] | None = None
) -> Cause:
    return Cause(
        title=f"{package} {fact}, all in its own code",
        key="versions/inside-a-package",
        advice=(
            "If you upgraded it while Python was running, restart. If it was installed over "
            "another release, uninstall it and install it again. Otherwise it is a bug, which one "
            f"of your settings leads to. {report(package, failure)}"
        ),
        confidence="low",
        evidence=evidence or [],
        check="This cause fits if it fails the same way in a new environment.",
    )


def upgrade(package: Provider, lead: str, failure: Failure) -> str:
    """A package with no public home may be a private one, whose name on PyPI is anyone's."""
    is_public = package.is_published and (package.tracker or package.distribution in MODULES)
    if not is_public or package.distribution in _HELD:
        return f"{lead}."
    plan = install(failure.setup(), package.distribution, upgrade=True)
    return plan.markdown(lead) if plan.commands else f"{lead}."


def report(package: Provider, failure: Failure) -> str:
    where = f"at {package.tracker}" if package.tracker else "in its issue tracker"
    return f"Look for it {where}. {upgrade(package, 'Or try its newest release', failure)}"


def _remote_code(fact: str) -> Cause:
    return Cause(
        title=f"The model's own code {fact}",
        key="versions/remote-code-skew",
        advice=(
            "Code that is loaded with `trust_remote_code=True` is written for one release of its "
            "libraries. Pin transformers to the version on the model's page, or load a newer "
            "revision of the model."
        ),
        confidence="low",
        check="This cause fits if it works with the `transformers_version` in its `config.json`.",
    )
