"""Commands for torch and the libraries that are compiled for it, which keep its build."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.version import Version

from rag.environment import compatibility as facts
from rag.environment.commands import Command, Plan, inline
from rag.environment.compatibility import Build, admits, build_tag, cuda_of
from rag.environment.releases import both, floor_of, next_minor, satisfiable, tightest
from rag.environment.resolving import ConflictError, installed_release
from rag.environment.setup import Setup
from rag.environment.stack import dotted, series

AGAIN = ("--force-reinstall", "--no-deps")
_INDEXES = "https://download.pytorch.org/whl"
BUILDS = "https://pytorch.org/get-started/previous-versions/"
_NEWEST = "https://pytorch.org/get-started/locally/"
# Their versions carry the build, as torch's does.
_TAGGED = ("torchvision", "torchaudio")
_EXTENSIONS = ("flash-attn", "apex", "torch-scatter", "torch-sparse", "torch-cluster")


def index_options(setup: Setup, torch: str) -> list[str]:
    """Where a build such as "2.7.1+cu128" is, unless PyPI has it."""
    tag = build_tag(torch)
    on_pypi = setup.platform == "linux" and not setup.arm and tag == facts.tag_on_pypi(torch)
    if not tag or on_pypi or setup.platform == "darwin":
        return []
    return ["--index-url", f"{_INDEXES}/{tag}"]


def companions_plan(setup: Setup, wanted: Mapping[str, str], *, again: bool) -> Plan:
    """torchvision and its like, for the torch that is there."""
    torch = setup.versions.get("torch")
    if torch is None and setup.is_complete:
        return setup.plan(setup.tool.install(wanted, {}))
    if torch is None and again:
        # Neither the same release again nor the newest would mend a pair that does not match.
        raise ConflictError(
            f"Each release of {next(iter(wanted))} needs one release and build of torch. "
            "`rag doctor` gives the command that fits yours."
        )
    if torch is None:
        by_hand = with_unknown_torch(setup, wanted, {}, upgrade=False)
        raise ConflictError(f"{by_hand} If it has a `+`, add the `--index-url` from {BUILDS}.")
    pins = {name: _partner(name, asked, torch) for name, asked in wanted.items()}
    index = index_options(setup, torch)
    # pip does not replace another build of the same release unless it is forced to.
    if again or pins.keys() <= setup.versions.keys():
        return setup.plan(setup.tool.install(pins, {}, [*AGAIN, *index]))
    return setup.plan(setup.tool.install(pins, {"torch": setup.pin("torch")}, index))


def with_unknown_torch(
    setup: Setup, wanted: Mapping[str, str], held: Mapping[str, str], *, upgrade: bool
) -> str:
    """A command with a blank to fill in, since one that runs as it is may replace torch."""
    held = {"torch": "==VERSION", **held}
    commands = setup.tool.install(wanted, held, (), wanted if upgrade else ())
    # Not a `Plan`, whose command would be offered as a change that is ready to run.
    lines = [setup.line(*command) for command in commands]
    return (
        f"{'Upgrade' if upgrade else 'Install'} {' and '.join(wanted)}, and keep your torch: "
        f"`{inline(lines)}`, with the version that `pip show torch` gives."
    )


def torch_plan(
    setup: Setup, wanted: Mapping[str, str], *, newest: bool, again: bool, build: str | None
) -> tuple[Plan, str]:
    """Also returns the torch that is installed afterwards.

    `build` is a tag such as "cu128", or "cuda" for any.
    """
    old, asked = setup.versions.get("torch"), wanted["torch"]
    stays = bool(old and admits(asked, old) and not newest)
    if old and _is_foreign(old) and not (build or (stays and not again)):
        raise ConflictError(
            f"Your torch {old} is a nightly or a vendor's build, which an installer would replace "
            "with another kind. Take the one that you need from the same place."
        )
    if old and stays and not build:
        pins = {name: _partner(name, wanted[name], old) for name in wanted if name != "torch"}
        options = [*(AGAIN if again else ()), *index_options(setup, old)]
        if again and not build_tag(old) and setup.platform == "win32":
            return torch_plan(setup, wanted, newest=False, again=True, build="cuda")
        commands = setup.tool.install({"torch": setup.pin("torch")} | pins, {}, options)
        return setup.plan(commands, *(_build_remarks(setup, old) if again else ())), old
    if newest and not (build or _knows_which_builds_run(setup)):
        raise ConflictError(
            f"Upgrade torch to the newest build that your GPU driver runs: {_NEWEST} lists them. "
            "For the exact command, ask again with the output of "
            "`python -m torch.utils.collect_env` below the error."
        )
    new = _target(setup, asked, newest, build)
    replaces = bool(old or asked or newest or again or build)
    if not (replaces or build_tag(new) or any(map(facts.is_paired, setup.versions))):
        pins = {**wanted, "torch": f"<{next_minor(new)}"}
        return setup.plan(setup.tool.install(pins, {}), *_build_remarks(setup, new)), new
    names = [name for name in (*setup.versions, *wanted) if facts.is_paired(name)]
    if replaces and not setup.is_complete and not names:
        names = list(_TAGGED)
    pins = {n: f"=={release}" for n in names if (release := facts.partner(n, new))}
    held = dict(_dependents(setup, new))
    switches = bool(build or (build_tag(new) and build_tag(new) != build_tag(old or "")))
    commands = _commands(setup, new, pins, held, switches=switches)
    stale = [n for n in setup.versions if n in _EXTENSIONS or (n in names and n not in pins)]
    rebuild = [f"Then build {' and '.join(stale)} again for this torch."] if stale else []
    return setup.plan(commands, *_build_remarks(setup, new), *rebuild), new


def _commands(
    setup: Setup,
    torch: str,
    pins: dict[str, str],
    held: dict[str, str],
    switches: bool,
) -> list[Command]:
    tool, release, tag = setup.tool, Version(torch).public, build_tag(torch)
    if not (switches and tag and tag != "cpu") and "torch" in tool.for_conda:
        return tool.install({"torch": f"=={release}"} | pins, held)
    # PyTorch publishes its builds as wheels only, and pip must not write over conda's files.
    from_conda = [n for n in ("torch", *pins) if n in tool.for_conda and n in setup.versions]
    commands, tool = tool.uninstall(from_conda), replace(tool, for_conda=frozenset())
    if not (switches and tag) or setup.platform == "darwin":
        options = index_options(setup, torch)
        return commands + tool.install({"torch": f"=={release}"} | pins, held, options)
    # Without the tag, pip would keep another build of the same release.
    index = ["--index-url", f"{_INDEXES}/{tag}"]
    tagged = {n: f"{pin}+{tag}" for n, pin in pins.items() if n in _TAGGED and "*" not in pin}
    commands += tool.install({"torch": f"=={torch}"} | tagged, held, index)
    if untagged := {name: pins[name] for name in pins if name not in tagged}:
        commands += tool.install(untagged, {}, [*AGAIN, *index])
    return commands


def _target(setup: Setup, asked: str, newest: bool, build: str | None) -> str:
    """The release to move to, with the tag of its build if it must come from PyTorch's index."""
    old = setup.versions.get("torch")
    tag = None if build == "cuda" else build or build_tag(old or "")
    # PyPI's torch for Windows is the CPU build, and a CUDA build runs without a GPU too.
    may_have_gpu = bool(setup.gpus) or not setup.is_complete
    on_windows = not tag and setup.platform == "win32" and may_have_gpu
    needs_cuda = build == "cuda" or _is_cuda(tag) or on_windows
    if setup.arm and (needs_cuda or (setup.gpus and not tag)):
        raise ConflictError(
            f"rag knows torch's CUDA builds for x86-64 only. Take one for aarch64 from {BUILDS}, "
            "or from NVIDIA for a Jetson or a container."
        )
    on_gpu = bool(setup.gpus) and (needs_cuda or not tag)
    exact = re.fullmatch(r"==(\d+\.\d+\.\d+)", asked)
    within = f"=={dotted(series(exact[1]))}.*" if exact else asked
    candidates = [
        each
        for each in suitable_builds(setup, within, on_gpu=on_gpu)
        if not (newest and old and series(each.torch) <= series(old))
        and (each.tag == build or not _is_cuda(build))
    ]
    if not candidates:
        python = f" for Python {setup.python}" if setup.python else ""
        gpu = " that drives this GPU" if on_gpu else ""
        raise ConflictError(
            f"rag knows no {'newer ' if newest else ''}build of `torch{asked}`{python}{gpu}. "
            f"Look for one at {BUILDS}, and give it a separate environment."
        )
    # `pip list` shows no build for PyPI's, whose CUDA release is the one that the driver runs.
    on_linux = old and not tag and setup.platform == "linux" and not setup.arm
    assumed = facts.tag_on_pypi(old) if old and on_linux else None
    chosen = _best(candidates, None if newest else old or floor_of(asked), tag or assumed)
    release = exact[1] if exact else chosen.torch
    if needs_cuda or ((on_gpu or assumed) and chosen.tag != facts.tag_on_pypi(release)):
        return f"{release}+{chosen.tag}"
    return f"{release}+{tag}" if tag else release


def _knows_which_builds_run(setup: Setup) -> bool:
    """The driver tells, and so does the build that is installed."""
    old = setup.versions.get("torch")
    shows_build = old and (build_tag(old) or setup.platform == "linux")
    return bool(setup.driver or shows_build or setup.is_complete or setup.platform == "darwin")


def suitable_builds(setup: Setup, asked: str = "", *, on_gpu: bool = True) -> list[Build]:
    """Those that drive the GPUs with this driver, or else those that need a newer driver."""
    capabilities = [gpu.capability for gpu in setup.gpus if gpu.capability and on_gpu]
    wanted = [b for b in facts.serving(capabilities, setup.python) if admits(asked, b.torch)]
    return [b for b in wanted if facts.runs_on(b.cuda, setup.driver if on_gpu else None)] or wanted


def _is_cuda(tag: str | None) -> bool:
    return bool(tag and re.fullmatch(r"cu\d+", tag))


def _best(candidates: list[Build], start: str | None, tag: str | None) -> Build:
    # The driver that runs one CUDA release runs the others of its major number.
    cuda = cuda_of(f"0+{tag}")
    alike = [each for each in candidates if cuda and series(each.cuda)[0] == series(cuda)[0]]
    candidates = sorted(alike or candidates, key=lambda each: (series(each.torch), each.tag != tag))
    best = facts.nearest(candidates, start) if start else facts.newest(candidates)
    assert best is not None
    return best


def _partner(name: str, asked: str, torch: str) -> str:
    release = None if Version(torch).is_prerelease else facts.partner(name, torch)
    if release is None:
        raise ConflictError(
            f"rag knows no release of {name} for torch {torch}. Take both from the same place."
        )
    if not satisfiable(both(asked, f"=={release}")):
        raise ConflictError(f"torch {torch} needs {name} {release}, which is not `{name}{asked}`.")
    return f"=={release}"


def _dependents(setup: Setup, torch: str) -> Iterator[tuple[str, str]]:
    """The packages to hold, since they may insist on one torch."""
    for name, version in setup.versions.items():
        need = "" if facts.is_paired(name) else installed_release(setup, name).need("torch")
        if not admits(need, torch):
            raise ConflictError(
                f"No command installs torch {torch} and keeps the rest working: {name} {version} "
                f"needs `torch{tightest(need)}`. Change that first, or use a separate environment."
            )
        if "torch" in facts.limited_by(name):
            yield name, setup.pin(name)


def _is_foreign(torch: str) -> bool:
    return Version(torch).is_prerelease or bool(Version(torch).local and not build_tag(torch))


def _build_remarks(setup: Setup, torch: str) -> Iterator[str]:
    tag, old = build_tag(torch), setup.versions.get("torch", "")
    cuda, driver = cuda_of(torch), setup.driver
    is_same_major = cuda and series(cuda)[:1] == series(cuda_of(old))[:1]
    if cuda and not (facts.runs_on(cuda, driver) if driver else is_same_major):
        yield f"That build needs NVIDIA driver {facts.least_driver(cuda)} or newer."
    if tag and tag.startswith("rocm") and Version(torch).public != old.partition("+")[0]:
        yield f"If that index lacks this release, take the ROCm index that {BUILDS} gives for it."
    elif not (tag or setup.is_complete or setup.platform == "darwin"):
        which = (
            "ROCm or another CUDA" if setup.platform else "a GPU on Windows, ROCm or another CUDA"
        )
        yield f"For {which}, add the `--index-url` from {BUILDS}."
