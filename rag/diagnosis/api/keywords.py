"""A keyword that a function does not take."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rag.diagnosis.api.advice import ApiFinding, explain, pin_before, version_check
from rag.diagnosis.api.classes import (
    ApiPath,
    classes_named,
    is_theirs,
    kept_for,
    likely_libraries,
)
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import keyword_change
from rag.diagnosis.api.errors import Missing
from rag.diagnosis.api.names import is_successor, stated_removal
from rag.diagnosis.api.spelling import longer_form, nearest
from rag.environment.api_changes import (
    LIBRARIES,
    ApiChange,
    Replacement,
    libraries_defining,
    replacements,
    table,
)
from rag.environment.stack import series
from rag.results import Cause

# Every model has these, each with arguments of its own.
_EVERYWHERE = ("__init__", "__call__", "forward")
_FROM_PRETRAINED = "PreTrainedModel.from_pretrained"
_MOST_LISTED = 14


def keyword_cause(missing: Missing, context: Context) -> Cause | None:
    keyword, candidates = missing.name, list(_functions(missing, context))
    for library, function in candidates:
        kept = _kept_keyword(library, function, keyword)
        change = _change(library, function, keyword, context)
        if change and context.caller.package != library:
            as_printed = "." in missing.owner and function != _FROM_PRETRAINED
            shown = _as_called(library, missing.owner if as_printed else function, context)
            if _is_named(function, missing, context):
                certain = bool(kept) or is_theirs(library, function, context)
            else:
                # That torch is installed says nothing: it always is.
                certain = context.closeness(library) >= (2 if library == "torch" else 1)
            subject = f"the `{keyword}` argument of `{shown}`"
            finding = ApiFinding(library, subject, change, certain=certain)
            return explain(_with_rewrites(finding, function, context), context)
    named = [one for one in candidates if _is_named(one[1], missing, context)]
    return _outgrown_override(missing, context) or _unknown_keyword(named, keyword, context)


def _change(library: str, function: str, keyword: str, context: Context) -> ApiChange | None:
    kept, version = _kept_keyword(library, function, keyword), context.version(library)
    history = table(library).argument(function, keyword)
    return stated_removal(kept, version) or history.change(version)


def _with_rewrites(finding: ApiFinding, function: str, context: Context) -> ApiFinding:
    """Python names only the first keyword that it refuses. The call may have more."""
    library, first = finding.library, context.missing.name
    version, taken = context.version(library), context.seen.get("parameters", ())
    gone = {first: finding.change}
    for keyword in context.keywords:
        change = _change(library, function, keyword, context)
        if change and change.kind == "removed" and keyword not in taken:
            gone.setdefault(keyword, change)
    new = {
        keyword: _kept_keyword(library, function, keyword)
        or _new_keyword(library, function, keyword, version)
        for keyword in gone
    }
    rewrite = new[first].advice
    if rest := [f"- `{k}` ({gone[k].release}): {new[k].advice}" for k in gone if k != first]:
        lead = "More of this call's arguments " + ("are gone" if version else "go in some release")
        rewrite += "\n\n".join(["", f"{lead}:", "\n".join(rest)])
    # An unknown version may still have what was removed later, and lack its successor.
    due = [k for k in gone if version or series(gone[k].release) <= series(gone[first].release)]
    return replace(
        finding,
        rewrite=rewrite,
        edit=keyword_change(context, {keyword: new[keyword] for keyword in due}),
        earliest=min(gone.values(), key=lambda change: series(change.release)),
    )


def _is_named(function: str, missing: Missing, context: Context) -> bool:
    """Whether the error shows which class it is about, or that was guessed from the keyword."""
    owner, _, method = function.partition(".")
    return not method or "." in missing.owner or owner in context.caller.code


def _shown(function: str) -> str:
    return function.removesuffix(".__init__")


def _as_called(library: str, function: str, context: Context) -> str:
    """The message names the class that defines `__init__`: `RNNBase` for the user's `LSTM`."""
    called = context.caller.classes
    heirs = (name for name in called if _shown(function) in table(library).ancestors(name))
    return _shown(function) if _shown(function) in called else next(heirs, _shown(function))


def _functions(missing: Missing, context: Context) -> Iterator[ApiPath]:
    owner, _, method = missing.owner.rpartition(".")
    # `from_pretrained` gives the model every keyword that it does not know itself.
    loads = any(
        frame.module == "transformers.modeling_utils" for frame in context.error.frames[-2:]
    )
    if method == "__init__" and (loads or re.search(r"\wFor[A-Z]\w+$", owner)):
        yield "transformers", _FROM_PRETRAINED
    if owner:
        # A method that the message puts in another class is not the library's.
        if libraries_defining(owner) and not context.defines(owner):
            yield from (
                (library, f"{one}.{method}") for library, one in classes_named(owner, context)
            )
        return
    if context.defines(method):
        return
    yield from ((library, method) for library in likely_libraries(method, context))
    # Before Python 3.10 the message leaves out the class.
    called = context.caller.classes if method == "__init__" else []
    for name in called:
        yield from ((library, f"{one}.{method}") for library, one in classes_named(name, context))
    if called or method in _EVERYWHERE[1:]:
        return
    suffix = f"({missing.name})" if method == "__init__" else f".{method}({missing.name})"
    for library in sorted(LIBRARIES, key=context.closeness, reverse=True):
        for key in replacements()[library]:
            if key.endswith(suffix) and key[0].isupper() and key.count(".") == suffix.count("."):
                yield library, f"{key.removesuffix(suffix)}.{method}"
    for library in context.in_use if method != "__init__" else []:
        yield from ((library, path) for path in table(library).methods(method))


def _kept_keyword(library: str, function: str, keyword: str) -> Replacement | None:
    owner, dot, method = function.partition(".")
    paths = [_shown(f"{one}{dot}{method}") for one in [owner, *table(library).ancestors(owner)]]
    if kept := kept_for(library, [f"{path}({keyword})" for path in paths]):
        return kept
    api, general = table(library), kept_for(library, [f"*({keyword})"])
    if general and method == "__init__" and not api.argument(function, keyword):
        # This class never took it, so no pin helps. The advice must name an argument that it has.
        fits = general.name in api.listing("arguments", function, -1)
        return replace(general, removed=None) if fits else None
    return general


def _new_keyword(library: str, function: str, keyword: str, version: str | None) -> Replacement:
    api = table(library)
    bit, (owner, dot, method) = api.bit(version), function.partition(".")
    for one in [owner, *api.ancestors(owner)]:
        new = (api.successor(f"{one}{dot}{method}({keyword})") or "").rpartition(".")[2]
        if is_successor(new, keyword) and api.argument(function, new).mask & bit:
            return Replacement.of_keyword(keyword, new)
    if moved := _in_its_config(library, function, keyword, bit):
        return moved
    close = nearest(keyword, api.listing("arguments", function, bit))
    hint = (
        f" The nearest argument now is `{close}`: check whether it does the same."
        if close
        else " rag knows no replacement, so check that you do not rely on what it did."
    )
    return Replacement(f"Remove `{keyword}=` from the call.{hint}")


def _in_its_config(library: str, function: str, keyword: str, bit: int) -> Replacement | None:
    """A trainer's settings go in the object that it takes as `args`."""
    if not function.endswith("Trainer.__init__"):
        return None
    own = function.replace("Trainer.", "Config.")
    for config in (own, function.replace("Trainer.", "TrainingArguments.")):
        api = table(library)
        inherited = "TrainingArguments" in api.foreign_bases(_shown(config)) and (
            table("transformers").member("TrainingArguments", keyword).mask
            & table("transformers").bit(None)
        )
        if inherited or api.argument(config, keyword).mask & bit:
            return Replacement(
                f"Move `{keyword}=` into `{_shown(config)}(...)`, and pass that as `args=`."
            )
    return None


def _outgrown_override(missing: Missing, context: Context) -> Cause | None:
    """A library has begun to pass a keyword to a method that a subclass overrides."""
    keyword, method = missing.name, missing.owner.rpartition(".")[2]
    library = context.error.frames[-1].package if context.error.frames else ""
    if method in _EVERYWHERE or context.caller.is_user:
        return None
    libraries = [library] if library in LIBRARIES else []
    if not context.error.frames and re.search(r"Trainer\.|^[a-z]+_\w+$", missing.owner):
        libraries = ["transformers"]
    for api in map(table, libraries):
        histories = [api.argument(path, keyword) for path in api.methods(method)]
        changes = [history.change(None) for history in histories]
        if added := [one for one in changes if one and one.kind == "added" and not one.until]:
            first = min(added, key=lambda change: api.releases.index(change.release))
            return _add_keyword(missing, api.library, first, context)
    return None


def _add_keyword(missing: Missing, library: str, change: ApiChange, context: Context) -> Cause:
    keyword, distribution = missing.name, LIBRARIES[library]
    sure = bool(context.error.frames) or "." in missing.owner
    return Cause(
        title=f"`{missing.owner}` lacks `{keyword}`, which {distribution} added {change.when}",
        key="versions/override-lacks-argument",
        advice=(
            f"Add `{keyword}=None` to the signature of your override, and pass it on if you call "
            "`super()`. If the class comes from a package, upgrade that package. "
            + pin_before(library, change, context).markdown("Or pin")
        ),
        confidence="high" if sure else "low",
        evidence=[f"the method takes `{keyword}` from {distribution} {change.release} on"],
        check=None if sure else version_check(library, replace(change, kind="removed")),
    )


def _unknown_keyword(candidates: list[ApiPath], keyword: str, context: Context) -> Cause | None:
    if context.caller.is_foreign:
        return None
    for library, function in candidates:
        api, shown = table(library), _as_called(library, function, context)
        bit = api.bit(context.version(library))
        taken = api.listing("arguments", function, bit)
        kept = _kept_keyword(library, function, keyword)
        if not taken or api.argument(function, keyword) or function.endswith(".forward"):
            continue
        is_bare = "." not in function
        named = context.names(library, shown.partition(".")[0])
        if not (named or kept or (not is_bare and is_theirs(library, function, context))):
            continue
        new = kept or _in_its_config(library, function, keyword, bit)
        known = _inherited(candidates, bit, library)
        if not new and (close := nearest(keyword, known) or longer_form(keyword, known)):
            new = Replacement(f"Write `{close}=`, the nearest argument that it has.", name=close)
        sure = new is not None
        # Functions are stored by their bare name, so their arguments may be a namesake's.
        listed = len(taken) <= _MOST_LISTED and not is_bare
        takes = f" It takes {', '.join(f'`{one}`' for one in sorted(taken))}." if listed else ""
        return Cause(
            title=f"`{shown}` has no `{keyword}` argument in {api.distribution}",
            key="versions/misspelt-argument",
            advice=new.advice if new else f"Remove `{keyword}=` from the call.{takes}",
            confidence="high" if sure else "low",
            evidence=[f"no release from {api.releases[0]} to {api.releases[-1]} lists it"],
            check=None if sure else f"`help({shown})` shows that it is {api.distribution}'s.",
            location=context.caller.location,
            change=keyword_change(context, {keyword: new}) if new else None,
        )
    return None


def _inherited(candidates: list[ApiPath], bit: int, library: str) -> list[str]:
    """The keywords of a function, with the fields that a dataclass takes from another library."""
    return [
        keyword
        for other, function in candidates
        for keyword in table(other).listing(
            "arguments", function, bit if other == library else table(other).bit(None)
        )
    ]
