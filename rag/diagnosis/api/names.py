"""A module that is missing, or a name that is missing from a module."""

import re
import typing
from fnmatch import fnmatchcase

from rag.diagnosis.api.advice import ApiFinding, explain, upgrade
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import name_change
from rag.diagnosis.api.errors import Missing
from rag.diagnosis.api.shadows import hidden_project, own_namesake
from rag.diagnosis.api.spelling import nearest
from rag.environment.api_changes import (
    LIBRARIES,
    ApiChange,
    Replacement,
    Table,
    libraries_defining,
    replacements,
    table,
)
from rag.environment.stack import series
from rag.results import Cause

# These repeat the main API's names for other purposes.
_LOOK_ALIKES = re.compile(
    r"\.(ao|onnx|testing|fx|jit|quantiz\w+|masked|nested|sparse|prototype|ma|matlib|char|strings"
    r"|distutils|f2py|polynomial|array_api|app|commands|cli|scripts|legacy|deprecated)\b"
)

# Each device, back end and model has names of its own, which are spelt like those of the others.
_VARIANT = re.compile(r"\b(cpu|cuda|mps|xpu|mtia|(?:backends|transformers\.models)\.\w+)\b")


def name_cause(missing: Missing, context: Context) -> Cause | None:
    library = missing.owner.partition(".")[0]
    # torch._C has submodules only in a build that includes them, whatever its release.
    if library not in LIBRARIES or (missing.kind, missing.owner) == ("module", "torch._C"):
        return None
    api, path = table(library), f"{missing.owner}.{missing.name}"
    history = (
        api.module(path) if missing.kind == "module" else api.name(missing.owner, missing.name)
    )
    version = context.version(library)
    if context.caller.package == library:
        is_circular = "partially initialized" in context.error.message
        return mixed_releases(LIBRARIES[library], path) if history and not is_circular else None
    kept = _kept_replacement(missing, context)
    change = stated_removal(kept, version) or history.change(version)
    if change:
        new = kept or _kept_for_family(library, path) or _rewrite(api, missing, context)
        rewrite, edit = context.advice(new) if new else None, name_change(context, new)
        return explain(ApiFinding(library, f"`{path}`", change, rewrite, edit=edit), context)
    if "partially initialized" in context.error.message:
        return None
    if history:
        # A build without distributed support has the module and none of its names.
        return (
            None if missing.owner == "torch.distributed" else _should_exist(api, missing, context)
        )
    if context.caller.is_foreign:
        return _unknown_to_every_release(api, missing, context)
    return _never_existed(api, missing, context, kept)


def stated_removal(kept: Replacement | None, version: str | None) -> ApiChange | None:
    """A removal that the wheels do not show, unless `version` is from before it."""
    removed = series(kept.removed) if kept else None
    if not (kept and kept.removed and removed) or (series(version) or removed) < removed:
        return None
    return ApiChange("removed", kept.removed, kept.removed)


def is_successor(new: str, old: str) -> bool:
    """A private name does not count: it may skip what the public one did, or disappear."""
    return bool(new) and new != old and (_is_private(old) or not _is_private(new))


def _is_private(path: str) -> bool:
    return "._" in f".{path}"


def _kept_replacement(missing: Missing, context: Context) -> Replacement | None:
    kept = replacements()[missing.owner.partition(".")[0]]
    path = f"{missing.owner}.{missing.name}"
    module, names = context.caller.imported_from(path)
    keys = [*(f"{module}.{name}" for name in names if len(names) == 1), module, path]
    return next((kept[key] for key in keys if key in kept), None)


def _kept_for_family(library: str, path: str) -> Replacement | None:
    kept = replacements()[library]
    return next((kept[key] for key in kept if "*" in key and fnmatchcase(path, key)), None)


def _may_replace(module: str, asked: str) -> bool:
    """Whether a name in `module` can mean what it would mean in `asked`."""
    theirs, ours = (set(_VARIANT.findall(one)) for one in (module, asked))
    return (
        is_successor(module, asked)
        and set(_LOOK_ALIKES.findall(module)) <= set(asked.split("."))
        and not (ours and theirs - ours)
    )


def _home(api: Table, name: str, asked: str, bit: int) -> str | None:
    """The module to import `name` from: public, like the one that was asked, and short."""
    homes = [module for module in api.homes(name, bit) if _may_replace(module, asked)]
    # With one for each device or model, nothing shows which is meant.
    if len({variant for module in homes for variant in _VARIANT.findall(module)[:1]}) > 1:
        homes = [module for module in homes if not _VARIANT.search(module)]

    def distance(module: str) -> tuple[bool, bool, int, int]:
        last = module.rpartition(".")[2]
        return "._" in module, last != asked.rpartition(".")[2], module.count("."), len(module)

    return min(homes, key=distance, default=None)


def _use(module: str, name: str, context: Context) -> Replacement:
    if "has no attribute" not in context.error.message:
        return Replacement.of_import(f"from {module} import {name}")
    if "." in module:
        return Replacement(f"Write `{module}.{name}`, after `import {module}`.")
    return Replacement(f"Write `{module}.{name}`.", name=f"{module}.{name}")


def _rewrite(api: Table, missing: Missing, context: Context) -> Replacement | None:
    bit = api.bit(context.version(api.library))
    if missing.kind == "module" or api.module(f"{missing.owner}.{missing.name}"):
        return _moved_module(api, f"{missing.owner}.{missing.name}", bit, context)
    # A plain word such as `log` means something else in a distant module.
    near = missing.owner.rpartition(".")[0] if re.fullmatch("[a-z]+", missing.name) else ""
    if (home := _home(api, missing.name, missing.owner, bit)) and home.startswith(near):
        return _use(home, missing.name, context).after("It has moved.")
    if is_successor(new := api.successor(missing.name) or "", missing.name):
        if "." in new:
            return Replacement(f"Use `{new}` instead.", name=new)
        here = api.name(missing.owner, new).mask & bit
        if home := missing.owner if here else _home(api, new, missing.owner, bit):
            return Replacement(f"Use `{new}` instead, from `{home}`.")
    return None


def _moved_module(api: Table, path: str, bit: int, context: Context) -> Replacement | None:
    module, names = context.caller.imported_from(path)
    homes = [_home(api, name, module, bit) for name in names[:3]]
    if homes and all(homes):
        lines = {
            home: [n for n, h in zip(names, homes, strict=False) if h == home] for home in homes
        }
        imports = [f"from {home} import {', '.join(each)}" for home, each in lines.items()]
        new = Replacement.of_import("` and `".join(imports))
        return Replacement(new.advice) if imports[1:] else new
    last = module.rpartition(".")[2].lstrip("_")
    old = set(api.listing("names", module, api.module(module).mask))
    for other in api.modules(bit):
        if other.rpartition(".")[2].lstrip("_") == last and _may_replace(other, module):
            shared = old.intersection(api.listing("names", other, bit))
            if len(shared) * 2 > len(old):
                return Replacement(f"It has moved: import from `{other}` instead.", module=other)
    return None


def _should_exist(api: Table, missing: Missing, context: Context) -> Cause:
    library, path = api.library, f"{missing.owner}.{missing.name}"
    version = context.version(library)
    if "has no attribute" in context.error.message and api.module(path):
        names = api.listing("names", missing.owner, api.bit(version))
        called = f"{missing.name}(" in context.caller.code and not context.caller.is_foreign
        if called and (meant := nearest(missing.name, names, 1)):
            advice = f"Write `{missing.owner}.{meant}`: the capitals must match."
            return Cause(
                title=f"`{path}` is a module; the class is `{meant}`",
                key="versions/module-for-class",
                advice=advice,
                confidence="high",
                location=context.caller.location,
                change=name_change(context, Replacement(advice, name=f"{missing.owner}.{meant}")),
            )
        return Cause(
            title=f"`{path}` is a submodule that has not been imported",
            key="versions/submodule-not-imported",
            advice=(
                f"Add `import {path}` to your script. Importing `{missing.owner}` does not always "
                "load it."
            ),
            confidence="low",
            check=f'This cause fits if `python -c "import {path}"` succeeds.',
            location=context.caller.location,
        )
    restart = (
        "the kernel if you installed anything since it started, and rename any file or folder of "
        f"yours called `{library}`."
    )
    if version:
        title = f"{api.distribution} {version} should have `{path}`, so another copy may be loaded"
        advice = f"Restart {restart} If the error stays, uninstall it and install it again."
    else:
        title = f"`{path}` is in {api.distribution} {api.releases[0]} and later: yours may be older"
        advice = f"{upgrade(library, 'Upgrade', context)} If it is recent, restart {restart}"
    return Cause(
        title=title,
        key="versions/unknown-name",
        advice=advice,
        confidence="low",
        check=_where(library),
    )


def mixed_releases(distribution: str, path: str) -> Cause:
    library = path.partition(".")[0]
    return Cause(
        title=f"{distribution} cannot find its own `{path}`: two releases may be mixed",
        key="versions/mixed-releases",
        advice=(
            "Restart the kernel or the process, since an upgrade leaves the old modules loaded. If "
            f"the error stays, run `pip uninstall {distribution}` until none is left, delete "
            f"what remains of `{library}` in `site-packages`, and install the same version again."
        ),
        confidence="low",
        check=_where(library),
    )


def _where(library: str) -> str:
    return (
        f'`python -c "import {library} as m; print(m.__file__, m.__version__)"` shows which copy '
        "is loaded."
    )


def _unknown_to_every_release(api: Table, missing: Missing, context: Context) -> Cause | None:
    if not api.listing("names", missing.owner, api.bit(context.version(api.library))):
        return None
    asker = f"`{context.caller.package}`" if context.caller.package else "The downloaded code"
    return Cause(
        title=f"{asker} asks for `{missing.owner}.{missing.name}`, which does not exist",
        key="versions/name-never-existed",
        advice=(
            f"No release of {api.distribution} from {api.releases[0]} to {api.releases[-1]} lists "
            "it, and the line that asks is not yours. Look for a newer release of that code, or "
            "for a setting of yours, such as the device, that leads to this line. Otherwise "
            "report it to the authors."
        ),
        confidence="low",
        check=_where(api.library),
    )


def _never_existed(
    api: Table, missing: Missing, context: Context, kept: Replacement | None
) -> Cause | None:
    owner, name, library = missing.owner, missing.name, api.library
    bit = api.bit(context.version(library))
    names = api.listing("names", owner, bit)
    if not names and not kept:
        return None
    if local := own_namesake(library, context.failure.files):
        return hidden_project(library, missing, f"{local} exists")
    submodules = [m.rpartition(".")[2] for m in api.modules(bit) if m.rpartition(".")[0] == owner]
    candidates = submodules if missing.kind == "module" else names + submodules
    sure, new = True, kept
    if not new and (same := nearest(name, candidates, cutoff=1)):
        new = Replacement(f"Write `{same}`: the spelling and the capitals must match.", name=same)
    new = new or _elsewhere(api, missing, bit, context)
    # A new model's name is often one digit from an old one's.
    numbered = [one for one in candidates if re.findall(r"\d", one) == re.findall(r"\d", name)]
    if not new and (close := nearest(name, numbered)):
        misspelt = close[0] == name[0] and nearest(name, [close], cutoff=0.87)
        sure = close.startswith(name) or bool(misspelt)
        new = Replacement(f"The nearest real name is `{owner}.{close}`.", name=f"{owner}.{close}")
    if not new and library == "datasets" and owner == library:
        return hidden_project(library, missing, None)
    if not new:
        sure = False
        new = Replacement(
            f"No release from {api.releases[0]} to {api.releases[-1]} lists it. "
            f"{upgrade(library, 'If it is very new, upgrade', context)} "
            "Otherwise check the name against the "
            "documentation; the code may be written for a fork, or for a much older release."
        )
    return Cause(
        title=f"There is no `{name}` in `{owner}`",
        key="versions/misspelt-name",
        advice=context.advice(new),
        confidence="high" if sure else "low",
        evidence=[f"it is in no release of {api.distribution} up to {api.releases[-1]}"],
        check=None
        if sure
        else f'`python -c "import {owner} as m; print(dir(m))"` lists the names that yours has.',
        location=context.caller.location,
        change=name_change(context, new),
    )


def _elsewhere(api: Table, missing: Missing, bit: int, context: Context) -> Replacement | None:
    """Where a name does live: another module, another library, or among a tensor's methods."""
    owner, name = missing.owner, missing.name
    if missing.kind == "module":
        module, names = context.caller.imported_from(f"{owner}.{name}")
        if names and (home := _home(api, names[0], module, bit)):
            return _use(home, names[0], context)
        name, homes = f".{name}", api.modules(bit)
        same = [one for one in homes if one.endswith(name) and _may_replace(one, owner)]
        return Replacement(f"The module is `{same[0]}`.") if len(same) == 1 else None
    if name in typing.__all__ and name[0].isupper() and "cannot import" in context.error.message:
        return Replacement.of_import(f"from typing import {name}").after("It is Python's own.")
    if owner == "torch" and api.member("Tensor", name).mask & bit:
        return Replacement(f"It is a method of tensors: write `tensor.{name}(...)`.")
    if home := _home(api, name, owner, bit):
        alias = re.search(rf"(?<![\w.])([A-Z]{{1,2}})\.{name}\b", context.caller.code)
        if alias:
            return Replacement(
                f"`{alias[1]}` is the wrong module: write `import {home} as {alias[1]}`."
            )
        return _use(home, name, context).after(f"It is in `{home}`.")
    # A short word is in every library, and means something else in each.
    distinctive = re.search(r"[a-z](_\w|[A-Z])", name) and not _VARIANT.search(owner)
    for other in libraries_defining(name) if distinctive else []:
        found = _home(table(other), name, other, table(other).bit(context.version(other)))
        top = other if table(other).name(other, name).mask & table(other).bit(None) else found
        if top and other not in (api.library, "numpy") and top.count(".") < 3:
            return _use(top, name, context).after(f"It belongs to {LIBRARIES[other]}.")
    return None
