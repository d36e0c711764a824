"""A missing attribute, key or variable: what is there, and the name that was likely meant."""

import ast
import collections.abc
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from rag.core.changes import change_of
from rag.diagnosis.api.blame import between_packages, lacking_package, provider, unmet_side, upgrade
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import name_change, renamed
from rag.diagnosis.api.guesses import PLAIN_TYPES
from rag.diagnosis.api.modules import module_nearby
from rag.diagnosis.api.spelling import is_misspelling, likely_rename, listed
from rag.environment.api_changes import LIBRARIES, Replacement
from rag.environment.distributions import homes
from rag.environment.stack import MODULES
from rag.results import Cause, Edit

_COMMON = {*dir(dict), *dir(list), "to", "size", "shape", "device", "cuda", "cpu", "item", "dim"}
_USUAL_IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "plt": "import matplotlib.pyplot as plt",
    "nn": "from torch import nn",
    "optim": "from torch import optim",
    "F": "import torch.nn.functional as F",
    "DataLoader": "from torch.utils.data import DataLoader",
    "Path": "from pathlib import Path",
}


def lookup_cause(context: Context) -> Cause | None:
    """From the live object, the user's source or the installed package's."""
    missing, caller = context.missing, context.caller
    if missing.kind == "module" and not missing.owner:
        return module_nearby(context)
    if "partially initialized" in context.error.message:
        return None
    if missing.kind == "name" and (moved := _in_the_standard_library(context)):
        return moved
    if caller.is_foreign:
        # An object may be the wrong one, whoever made it. A module is the one that was named.
        other = provider(lacking_package(context) or "", context.failure)
        asker = provider(caller.package or "", context.failure)
        is_named = missing.kind in ("module", "name") and other.module != asker.module
        if not (is_named or unmet_side(asker, other)):
            return None
        fact = f"needs `{missing.owner}.{missing.name}`, which is not there"
        return between_packages(fact, context) if other.distribution and other.version else None
    if missing.kind == "key":
        return _key(context)
    if missing.kind == "variable":
        return _variable(context)
    return _held_elsewhere(context) if missing.kind == "attribute" else _moved(context)


def _in_the_standard_library(context: Context) -> Cause | None:
    """The modules whose names people look for one level too high."""
    owner, name, caller = context.missing.owner, context.missing.name, context.caller
    if owner == "datetime" and hasattr(datetime, name) and not caller.is_foreign:
        new = Replacement.of_name(f"datetime.datetime.{name}")
        title = f"`{name}` belongs to the class `datetime`, inside the module of that name"
    elif owner == "collections" and name in collections.abc.__all__:
        title = f"Python 3.10 removed `collections.{name}`, which is in `collections.abc`"
        new = Replacement.of_name(f"collections.abc.{name}")
        if "import name" in context.error.message:
            new = Replacement.of_import(f"from collections.abc import {name}")
        if caller.package:
            asker = provider(caller.package, context.failure)
            lead = f"Upgrade {asker}, which is too old for it"
            new = Replacement(upgrade(asker, lead, context.failure))
    else:
        return None
    return _replacing(title, new, context, sure=True)


def _held_elsewhere(context: Context) -> Cause | None:
    seen, name, owner = context.seen, context.missing.name, context.missing.owner
    source, uses = context.source, _uses(context)
    if name in seen.get("properties", ()):
        advice = (
            "Python takes an `AttributeError` inside a property for a missing attribute, and hides "
            f"it. To see the real error, call `type(obj).{name}.fget(obj)` on the object."
        )
        return _cause(f"The property `{owner}.{name}` fails inside", advice, context, sure=True)
    if name in seen.get("keys", ()):
        title = f"`{name}` is a key of the `{owner}`, not an attribute"
        edits = [source.replace(u, f'{source.code(u.value)}["{name}"]') for u in uses if source]
        return _cause(
            title, f'Write `["{name}"]` in place of `.{name}`.', context, edits, sure=True
        )
    if close := _misspelt(context):
        return close
    holders = [each for each in seen.get("holders", ()) if each.isidentifier() and each[0] != "_"]
    if len(holders) != 1 or owner in PLAIN_TYPES or name in _COMMON:
        return None
    path = f"{holders[0]}.{name}"
    title = f"The `{owner}` has no `{name}`, and its `{holders[0]}` has"
    edits = [renamed(source, use, path) for use in uses if source]
    return _cause(title, f"Write `.{path}` in place of `.{name}`.", context, edits)


def _misspelt(context: Context) -> Cause | None:
    seen, name, owner = context.seen, context.missing.name, context.missing.owner
    close = likely_rename(name, context.candidates)
    is_slip = bool(close and is_misspelling(name, close))
    # A name that is right for another type, as in `tensor.items()`, means the wrong object.
    if not close or name in _COMMON or (owner in PLAIN_TYPES and not is_slip):
        return None
    title = f"`{owner}` has no `{name}`; the nearest name that it has is `{close}`"
    new = Replacement(f"Write `{close}` in place of `{name}`.", name=close)
    is_assigned = context.source and re.search(rf"\.{name} *(?::.*)?=(?!=)", context.source.text)
    if is_assigned:  # Then it is no slip: the line that sets it has not run.
        return None
    fields = seen.get("fields", ())
    has = [f"the `{owner}` has {listed(fields)}"] if close in fields and len(fields) > 1 else []
    return replace(_replacing(title, new, context, sure=bool(seen) and is_slip), evidence=has)


def _moved(context: Context) -> Cause | None:
    missing, failure = context.missing, context.failure
    package, name = missing.owner.partition(".")[0], missing.name
    if missing.kind == "module":
        name = next(iter(context.caller.imported_from(f"{missing.owner}.{name}")[1]), "")
    # The tables know more of their libraries.
    found = homes(package, name, failure.sites()) if name and package not in LIBRARIES else []
    # A plain word means something else in a distant module.
    near = "" if re.search("[A-Z_]", name) else f"{missing.owner}."
    found = [home for home in found if home != missing.owner and home.startswith(near)]
    if not found or not all(home.startswith(found[0]) for home in found):
        return _misspelt(context)
    line = f"from {found[0]} import {name}"
    title = f"{provider(package, failure)} keeps `{name}` in `{found[0]}`"
    if "has no attribute" not in context.error.message:
        return _replacing(title, Replacement.of_import(line), context, sure=True)
    source, edits = context.source, []
    if source and name not in source.names and (uses := _uses(context)):
        edits = [source.add_import(line), *(source.replace(use, name) for use in uses)]
    return _cause(title, f"Add `{line}`, and write `{name}`.", context, edits, sure=True)


def _key(context: Context) -> Cause | None:
    seen, key, source = context.seen, context.missing.name, context.source
    if "index" not in seen:
        return None
    owner, index, holders = seen["expression"], seen["index"], seen["holders"]
    # Quotes show a blank at its end.
    shown = key if key == key.strip() else repr(key)
    if index != repr(key):  # It is data, so its spelling is not the code's to mend.
        if key.strip() not in seen["keys"]:
            return None
        new, title = f"{index}.strip()", f"`{index}` is `{shown}`, with a blank that the key lacks"
        otherwise = "strip it where it is read"
    else:
        otherwise = f"rename the key where `{owner}` is made"
        if len(holders) == 1:
            new = f"{holders[0]!r}][{key!r}"
            title = f"`{shown}` is one level down, in `{owner}[{holders[0]!r}]`"
        elif close := likely_rename(key, seen["keys"]):
            has = close if close == close.strip() else repr(close)
            new, title = repr(close), f"`{owner}` has the key `{has}`, not `{shown}`"
        else:
            return None
    edits = [
        source.replace(use.slice, new.replace("'", '"') if '"' in source.code(use.slice) else new)
        for use in context.nodes
        if source and isinstance(use, ast.Subscript) and ast.unparse(use) == f"{owner}[{index}]"
    ]
    cause = _cause(title, f"Write `{owner}[{new}]`, or {otherwise}.", context, edits)
    return replace(cause, evidence=[f"`{owner}` has the keys {listed(seen['keys'])}"])


def _variable(context: Context) -> Cause | None:
    name, source, code = context.missing.name, context.source, context.caller.code
    if source and name in source.names:
        return None
    is_module = name in sys.stdlib_module_names or name in MODULES.values()
    line = f"import {name}" if is_module and f"{name}." in code else _USUAL_IMPORTS.get(name)
    if line and code:
        advice = f"Add `{line}` at the top. In a notebook, run the cell that has it."
        edits = [source.add_import(line)] if source else []
        return _cause(f"`{name}` is used and has not been imported", advice, context, edits)
    close = likely_rename(name, context.candidates or (source.names if source else ()))
    if not (close and is_misspelling(name, close)):
        return None
    uses = [node for node in context.nodes if isinstance(node, ast.Name) and node.id == name]
    edits = [source.replace(use, close) for use in uses if source]
    title = f"`{name}` is not defined, and `{close}` is"
    return _cause(title, f"Write `{close}` in place of `{name}`.", context, edits)


def _cause(
    title: str,
    advice: str,
    context: Context,
    edits: Iterable[Edit | None] = (),
    *,
    sure: bool = False,
) -> Cause:
    return Cause(
        title=title,
        key="rule/missing-name",
        advice=advice,
        confidence="high" if sure else "low",
        location=context.caller.location,
        change=change_of(context.failure.sources, edits),
    )


def _replacing(title: str, new: Replacement, context: Context, *, sure: bool) -> Cause:
    return replace(_cause(title, new.advice, context, sure=sure), change=name_change(context, new))


def _uses(context: Context) -> list[ast.Attribute]:
    """Empty if the statement reads the name from two objects, of which one may have it."""
    name = context.missing.name
    uses = [node for node in context.nodes if isinstance(node, ast.Attribute) and node.attr == name]
    return uses if len(set(map(ast.unparse, uses))) == 1 else []
