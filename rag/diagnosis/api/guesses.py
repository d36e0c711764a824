"""A missing name with no near one. All that shows is whose line it is, and whose object."""

import re
import sys
from dataclasses import replace

from rag.diagnosis.api.blame import (
    between_packages,
    inside,
    lacking_package,
    provider,
    report,
    upgrade,
)
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import Caller
from rag.diagnosis.api.modules import module_guess
from rag.diagnosis.api.names import mixed_releases
from rag.diagnosis.api.shadows import bare_folder
from rag.environment.api_changes import LIBRARIES, table
from rag.results import Cause

# An object of one of these is of the wrong type, not of the wrong release.
PLAIN_TYPES = {
    *("NoneType", "Tensor", "ndarray", "list", "dict", "tuple", "str", "int", "float", "bool"),
    *("set", "function", "method", "generator", "OrderedDict", "Parameter", "bytes"),
}
_PARAMETER = r"[\w.]+\.(?:weight|bias)|[\w.]*[a-z]\.\d+\.[a-z][\w.]+"


def lookup_guess(context: Context) -> Cause | None:
    missing, caller, failure = context.missing, context.caller, context.failure
    name, owner = missing.name, missing.owner
    if missing.kind == "key" and name != name.strip():
        advice = "Remove it, or call `.strip()` on the text where it is read or split."
        title, check = (
            f"The key `{name!r}` starts or ends with a blank",
            "Print the keys that exist.",
        )
        return _guess(title, advice, check, context)
    if missing.kind == "key":
        return _parameter_key(context) if re.fullmatch(_PARAMETER, name) else None
    if missing.kind == "variable":
        fact = f"uses `{name}` without defining or importing it"
        return inside(provider(caller.package, failure), fact, failure) if caller.package else None
    if not owner:
        return module_guess(context) if missing.kind == "module" else None
    if "partially initialized" in context.error.message:
        return None
    if "(unknown location)" in context.error.message:
        return replace(bare_folder(owner), location=caller.location)
    if missing.kind == "attribute" and not caller.is_remote_code:
        return _attribute(context)
    package, path = lacking_package(context), f"{owner}.{name}"
    if owner in PLAIN_TYPES:
        return _wrong_type(context)
    if missing.kind == "name" and package in sys.stdlib_module_names:
        return _other_python(context)
    if package and package == caller.package:
        own = provider(package, failure)
        if package in LIBRARIES and not table(package).name(owner, name):
            return _never_there(context)
        if own.distribution:
            return mixed_releases(own.distribution, path)
    if caller.is_foreign:
        return between_packages(f"needs `{path}`, which is not there", context)
    return _other_version(context)


def _attribute(context: Context) -> Cause | None:
    owner, name = context.missing.owner, context.missing.name
    if owner in PLAIN_TYPES:
        return _wrong_type(context)
    if "_OpNamespace" in context.error.message:
        advice = (
            f"The compiled part of `{owner}` did not load, or is from another release than the "
            "code that calls it. Install a build that fits both your torch and that code."
        )
        title = f"No compiled extension has registered the operator `{name}`"
        check = "This cause fits if the log has an earlier warning about its import."
        return _guess(title, advice, check, context)
    is_users = context.seen.get("is_user") or context.defines(owner)
    if owner.endswith("Config") and not is_users:
        advice = (
            f"Print the config. If `{name}` is inside a part of it, such as `text_config`, read it "
            "there. Otherwise check that the checkpoint is of the architecture that this code "
            "loads, and that the code is recent enough for it: fields get renamed between releases."
        )
        title = f"The code expects another model's config, or another version of `{owner}`"
        check = "Compare the config's `model_type` with the code's: they should be the same."
        return _guess(title, advice, check, context)
    if context.caller.package:
        return _unexpected_object(context, bool(is_users))
    # Only a method call shows that the object is the right one, and not if a tensor has the name.
    is_common = table("torch").member("Tensor", name) or name in dir(dict) + dir(list)
    is_called = re.search(rf"(?<!\bself)\.{name}\(", context.caller.code)
    return _other_version(context) if is_called and not (is_users or is_common) else None


def _unexpected_object(context: Context, is_users: bool) -> Cause:
    owner, name, failure = context.missing.owner, context.missing.name, context.failure
    asker, package = provider(context.caller.package or "", failure), lacking_package(context)
    whose = f" of {provider(package, failure)}" if package and package != asker.module else ""
    if is_users:
        advice = f"Give your `{owner}` that attribute, or pass what {asker.name} documents there."
    elif f"self.{name}" in context.caller.code:
        advice = (
            f"If `{owner}` is your subclass, call `super().__init__()` in it. If it was pickled by "
            f"another release, build it anew. Otherwise it is a bug. {report(asker, failure)}"
        )
    else:
        advice = (
            f"If you pass or build that `{owner}`, check that {asker.name} takes such an object "
            f"there. If it does, the two are from releases that do not fit, or it is a bug. "
            f"{report(asker, failure)}"
        )
    title = f"{asker} needs `{name}`, which the `{owner}`{whose} does not have"
    check = "Print the types of what you pass to it: they should be those that it documents."
    return _guess(title, advice, check, context)


def _never_there(context: Context) -> Cause:
    """A library that looks up a name of its own that it never had is following its caller."""
    missing, failure = context.missing, context.failure
    own = context.caller.package
    outer = [each for each in context.error.frames if Caller(each).package != own]
    frame = outer[-1] if outer else None
    package = Caller(frame).package
    where = f" in {provider(package, failure)}" if package else ""
    call = f" `{frame.code}`" if frame and frame.code and "`" not in frame.code else ""
    advice = (
        f"No release has `{missing.name}` there, so another version will not help. The call{call}"
        f"{where} is not meant for this device or setting. Make it only where it applies, or "
        "ask its authors to."
    )
    title = f"A call{where} needs something that `{missing.owner}` does not offer"
    return _guess(title, advice, "It works with another device or setting.", context)


def _other_version(context: Context) -> Cause | None:
    missing, package = context.missing, lacking_package(context)
    if context.seen.get("is_user") or package in sys.stdlib_module_names:
        return None
    found = provider(package or "", context.failure)
    name = found.name if package else f"the package of `{missing.owner}`"
    # With a known version the command would ask for a newer one, which may not exist.
    newer = f"If the code is newer than your install, upgrade {name}"
    newer = f"{newer}." if found.version else upgrade(found, newer, context.failure)
    advice = (
        f"If the code is older, `{missing.name}` was renamed, moved or removed: look up its "
        f"present name, or pin an older {name if package else 'release'}."
    )
    if not found.distribution and missing.kind != "attribute":
        advice += " If it is your own package, check which copy of it Python imports."
    title = f"The code may be written for another version of {found if package else name}"
    check = f"`dir()` of `{missing.owner}` lists the names that yours has."
    return _guess(title, f"{newer} {advice}", check, context, "versions/name-skew")


def _other_python(context: Context) -> Cause:
    owner, name, caller = context.missing.owner, context.missing.name, context.caller
    asker = provider(caller.package, context.failure) if caller.package else None
    if owner == "typing":
        title = f"This Python is too old for `typing.{name}`"
        advice = f"Use a newer Python, or import `{name}` from `typing_extensions`."
    else:
        title = f"`{owner}.{name}` is not in this version of Python"
        advice = f"Look it up in Python's documentation of `{owner}`: it was removed, or is newer."
    if asker:
        advice += f" The line is in {asker}, so install a release of that which suits your Python."
    check = "Run `python --version`: this cause fits if that version's docs lack the name."
    return _guess(title, advice, check, context)


def _parameter_key(context: Context) -> Cause:
    advice = (
        f"`{context.missing.name}` is a parameter's name that one side has and the other lacks. "
        "Check that the checkpoint is of the same architecture, size and quantisation as the model "
        "that loads it, and that no wrapper has added a prefix to its names."
    )
    title = "The checkpoint and the model name their weights differently"
    check = "Print the keys of both: this cause fits if the same weight has two names."
    return _guess(title, advice, check, context)


def _wrong_type(context: Context) -> Cause | None:
    """What usually puts a plain value there. With the source, another diagnoser traces it."""
    owner, name = context.missing.owner, context.missing.name
    is_tensors = owner in ("str", "dict") and table("torch").member("Tensor", name)
    if owner == "str" and is_tensors:
        title = "A string stands where a tensor is expected"
        advice = (
            "Looping over a dict, or unpacking one, gives its keys. If a model or a loader returns "
            "a dict where this code expects a tuple, take the values by key. Otherwise a text or a "
            "path has not been turned into a tensor."
        )
    elif owner == "dict" and not is_tensors and name not in dir(list) + dir(str):
        title = f"A plain dict stands where an object with `.{name}` is expected"
        advice = (
            f"In your own code, write `[{name!r}]`. Otherwise a config was read from JSON or YAML "
            "and not turned into its class, as happens when the checkpoint is for another model "
            "class or another version of the library."
        )
    else:
        return None
    check = "Print the value where it is made: if it is right there, a later line replaces it."
    return _guess(title, advice, check, context)


def _guess(
    title: str, advice: str, check: str, context: Context, key: str = "rule/missing-name"
) -> Cause:
    place = context.caller.location
    return Cause(title=title, advice=advice, confidence="low", key=key, check=check, location=place)
