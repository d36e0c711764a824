"""The one builder of commands that install or remove a package. It runs none of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rag.environment import compatibility as facts
from rag.environment.commands import Plan
from rag.environment.compatibility import admits
from rag.environment.releases import both, floor_of, releases, tightest
from rag.environment.resolving import ConflictError, resolve
from rag.environment.setup import Setup
from rag.environment.stack import ON_TORCH, dotted, series
from rag.environment.torch_builds import (
    AGAIN,
    BUILDS,
    companions_plan,
    index_options,
    torch_plan,
    with_unknown_torch,
)

_FROM_SOURCE = ("--no-build-isolation", "--no-cache-dir")


def install(
    setup: Setup,
    *requirements: str,
    upgrade: bool = False,
    reinstall: bool = False,
    from_source: bool = False,
    build: str | None = None,
    options: Sequence[str] = (),
) -> Plan:
    """The least change that meets the requirements and keeps the known packages working.

    `upgrade` is for a fix whose release is unknown: it takes the newest that fits. `from_source`
    compiles against the installed torch. `build` is torch's: "cu128", "cpu", or "cuda" for any
    that suits the GPUs. `options` go to pip as they are.
    """
    wanted, extras = _parsed(requirements)
    for name, asked in wanted.items():
        # The newest release might not suit this Python, this GPU or the other packages.
        is_unknown = not (asked or build or name in setup.versions or setup.is_complete)
        if reinstall and is_unknown and (name == "torch" or releases(name)):
            return setup.plan([], _reinstall_by_hand(name))
    compiled = {n: wanted.pop(n) for n in list(wanted) if n == "torch" or facts.is_paired(n)}
    if from_source:
        wanted, compiled = compiled | wanted, {}
        options = [*_FROM_SOURCE, *options]
    plans = []
    try:
        if compiled:
            plan, setup = _compiled_plan(setup, compiled, upgrade, reinstall, build)
            plans.append(plan)
        if wanted and reinstall:
            plans.append(_reinstall_plan(setup, wanted, options))
        elif wanted:
            plans.append(_library_plan(setup, wanted, extras, upgrade, options))
    except ConflictError as conflict:
        return setup.plan([], str(conflict))
    commands = [command for plan in plans for command in plan.commands]
    return setup.plan(commands, *(remark for plan in plans for remark in plan.remarks))


def uninstall(setup: Setup, *names: str) -> Plan:
    return setup.plan(setup.tool.uninstall(names))


def restore_dependencies(setup: Setup, name: str, *, damaged: bool = False) -> Plan:
    """For an installed package. `damaged` ones have lost their files but kept their metadata."""
    torch = setup.versions.get("torch", "") if name == "torch" else ""
    held = {"torch": setup.pin("torch")} if not torch and "torch" in setup.versions else {}
    options = ["--force-reinstall", *index_options(setup, torch)] if damaged else []
    return setup.plan(setup.tool.install({name: setup.pin(name)}, held, options))


def outgrow(setup: Setup, name: str, module: str, imported: str, since: str) -> Plan | None:
    """Moves a library past its import of something that another library removed in `since`.

    None if the table does not show that it stopped importing it.
    """
    path, rows = f"{module}.{imported}.", releases(name)
    using = [i for i, row in enumerate(rows) if any(f"{d}.".startswith(path) for d in row.doomed)]
    rows = rows[using[-1] + 1 :] if using else []
    own = setup.versions.get(name)
    if not rows or (own and series(own) >= series(rows[0].version)):
        return None
    dependency = str(canonicalize_name(module.partition(".")[0]))
    first = rows[0]
    if dependency not in setup.versions:
        # It may be any release from `since` on, so take the first that works with most of them.
        later = [r.version for r in releases(dependency) if admits(f">={since}", r.version)]
        rows = [row for row in rows if not later or admits(row.need(dependency), later[0])] or rows
        first = max(rows, key=lambda row: sum(admits(row.need(dependency), v) for v in later))
    return install(setup, f"{name}>={dotted(series(first.version))}")


def _parsed(requirements: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    wanted: dict[str, str] = {}
    extras = {}
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        asked = f" @ {requirement.url}" if requirement.url else str(requirement.specifier)
        wanted[name] = both(wanted.get(name, ""), asked)
        if requirement.extras:
            extras[str(name)] = f"[{','.join(sorted(requirement.extras))}]"
    return wanted, extras


def _compiled_plan(
    setup: Setup, wanted: dict[str, str], upgrade: bool, reinstall: bool, build: str | None
) -> tuple[Plan, Setup]:
    """Also returns the setup as it is after the commands have run."""
    torch = setup.versions.get("torch")
    if "torch" not in wanted:
        # A release of torchvision that this torch cannot have takes torch with it.
        ranges = [
            facts.torch_range(name, asked)
            for name, asked in wanted.items()
            if asked and not reinstall
        ]
        needed = both(*filter(None, ranges))
        if not (
            build or (needed and not (torch and admits(needed, torch))) or (upgrade and not needed)
        ):
            return companions_plan(setup, wanted, again=reinstall), setup
        wanted = {"torch": needed} | wanted
    plan, torch = torch_plan(setup, wanted, newest=upgrade, again=reinstall, build=build)
    return plan, replace(setup, versions={**setup.versions, "torch": torch})


def _reinstall_by_hand(name: str) -> str:
    index = f" If it has a `+`, add the `--index-url` from {BUILDS}." if name == "torch" else ""
    return (
        f"Reinstall the {name} that you have: `pip install {name}==VERSION {' '.join(AGAIN)}`, "
        f"with the version that `pip show {name}` gives.{index}"
    )


def _reinstall_plan(setup: Setup, wanted: Mapping[str, str], options: Sequence[str]) -> Plan:
    """Never with dependencies, which would all be replaced by their newest, torch among them."""
    pins = {}
    for name, asked in wanted.items():
        stays = name in setup.versions and admits(asked, setup.versions[name])
        pins[name] = setup.pin(name) if stays else resolve(setup, {name: asked}).moved[name]
    return setup.plan(setup.tool.install(pins, {}, [*AGAIN, *options]))


def _library_plan(
    setup: Setup,
    wanted: Mapping[str, str],
    extras: Mapping[str, str],
    upgrade: bool,
    options: Sequence[str],
) -> Plan:
    urls = {name: asked for name, asked in wanted.items() if asked.startswith(" @")}
    ranges = {name: "" if name in urls else tightest(wanted[name]) for name in wanted}
    found = resolve(setup, ranges, newest=upgrade)
    knows_torch = setup.is_complete or "torch" in setup.versions
    newer = [name for name in wanted if upgrade or floor_of(ranges[name])]
    if not knows_torch and any(map(_may_move_torch, newer)):
        raise ConflictError(with_unknown_torch(setup, found.moved, found.held, upgrade=True))
    moved = {name: extras.get(name, "") + asked for name, asked in (found.moved | urls).items()}
    # A known version is outside its new range, so only an unknown one needs `-U`.
    upgraded = [name for name in wanted if upgrade and name not in setup.versions]
    return setup.plan(setup.tool.install(moved, found.held, options, upgraded), *found.remarks)


def _may_move_torch(name: str) -> bool:
    """Whether its newest release may need another torch, and the table cannot say which."""
    return name in (*ON_TORCH, "triton") and not releases(name)
