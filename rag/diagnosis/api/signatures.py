"""A call that does not fit its function's signature, in any library or in the user's code."""

import ast
import re
from dataclasses import replace

from rag.core.changes import change_of
from rag.core.source import Span
from rag.diagnosis.api.blame import between_packages, lacking_package, provider
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.edits import keyword_change, renamed, spread_change
from rag.diagnosis.api.overloads import numpy_on_a_tensor
from rag.diagnosis.api.spelling import is_misspelling, likely_rename, listed
from rag.environment.api_changes import Replacement
from rag.results import Cause, Location

_FACTS = {
    "keyword": "passes `{name}` to `{function}`, which does not take it",
    "required": "calls `{function}` without `{name}`",
    "doubled": "passes `{name}` to `{function}` twice",
    "surplus": "passes `{function}` more arguments than it takes",
}


class _Call:
    """What the function takes and what it got. Without the probe, little of either is known."""

    def __init__(self, context: Context) -> None:
        self.name, seen, site = context.missing.name, context.seen, context.arguments
        self.function = context.missing.owner.removesuffix(".__init__")
        if self.function == "__init__":  # Before Python 3.10 the message leaves out the class.
            classes = context.caller.classes
            self.function = classes[0] if len(classes) == 1 else self.function
        self.fact = _FACTS[context.missing.kind].format(name=self.name, function=self.function)
        quoted = re.findall(r"'(\w+)'", context.error.message.partition("\n")[0])
        self.lacking = listed(quoted or [self.name])
        self.is_known, self.is_users = "parameters" in seen, bool(seen.get("is_user"))
        self.takes = [name for name in seen.get("parameters", ()) if name not in ("self", "cls")]
        self.positional: int | None = site.get("positional")
        self.keywords: list[str] = site.get("keywords", [])
        written = re.findall(r"[(,] *\*\*([\w.]+) *[,)]", context.caller.code)
        self.spread: dict[str, list[str]] = site.get("spread") or {name: [] for name in written}
        self.given = [*self.keywords, *(key for keys in self.spread.values() for key in keys)]
        self.free = [name for name in self.takes[self.positional or 0 :] if name not in self.given]
        self.evidence = []
        if self.is_known:
            package = lacking_package(context)
            whose = f"of {provider(package, context.failure)}" if package else "in your code"
            self.evidence.append(f"`{self.function}` {whose} takes {listed(self.takes)}")
        if site:
            got = [f"{self.positional} by position"] if self.positional else []
            got += [f"{listed(self.keywords)} by name"] if self.keywords else []
            got += [f"{listed(keys)} from `**{name}`" for name, keys in self.spread.items() if keys]
            self.evidence += [f"the call gives {'; '.join(got)}"] if got else []

    def holder(self, context: Context) -> str | None:
        """The `**` argument that brings the keyword."""
        code = context.caller.code
        holders = [name for name, keys in self.spread.items() if self.name in keys]
        is_written = context.missing.kind == "keyword" and re.search(rf"\b{self.name} *=", code)
        if not (holders or self.given or is_written) and len(self.spread) == 1:
            holders = list(self.spread)
        return next(iter(holders), None)


def call_cause(context: Context) -> Cause | None:
    """From the function's signature, or from a line or a message that settles it alone."""
    if cause := numpy_on_a_tensor(context):
        return cause
    call, kind = _Call(context), context.missing.kind
    from_data = kind == "keyword" and call.holder(context) and "forward" in call.function
    if context.caller.is_foreign and not from_data:
        if not call.is_known:
            return None
        if call.is_users:
            return _callback(call, context)
        # torch calls whatever layers the user has put together.
        is_relay = context.caller.package == "torch" or call.spread
        return None if is_relay else between_packages(call.fact, context, call.evidence)
    explain = {"keyword": _unexpected, "required": _lacking, "doubled": _doubled}
    cause = explain.get(kind, _surplus)(call, context)
    if cause is None:
        return None
    location = cause.location or context.caller.location
    return replace(cause, evidence=call.evidence, location=location)


def call_guess(context: Context) -> Cause | None:
    """With no signature, all that shows is whose line it is."""
    call, caller, kind = _Call(context), context.caller, context.missing.kind
    if caller.is_foreign:
        is_unclear = caller.package == "torch" or call.function == "__init__"
        return None if is_unclear else between_packages(call.fact, context)
    check = f"`inspect.signature` of `{call.function}` lists what it takes."
    if kind == "required":
        title = f"The call leaves out {call.lacking}, for which `{call.function}` has no default"
        advice = f"Pass {call.lacking} in the call, or set a default if the function is yours."
    elif kind == "keyword" and call.function.startswith("Module."):
        title = f"The call reaches PyTorch's own `{call.function}`, which has no `{call.name}`"
        advice = (
            "The model's class has no method of that name. Its package may have renamed it: look "
            f"for the method that takes `{call.name}`, or install the version that the code is for."
        )
    elif kind == "keyword" and not context.defines(context.missing.owner.partition(".")[0]):
        title = f"The call may be written for another version of `{call.function}`"
        advice = (
            f"`{call.name}` was renamed or removed, is newer than the installed version, or is "
            "misspelt. Use the name in the installed signature, or install the version of its "
            "package that this code was written for."
        )
    else:
        return None
    cause = _cause(title, advice, sure=False)
    return replace(cause, check=check, location=caller.location)


def _cause(title: str, advice: str, *, sure: bool) -> Cause:
    return Cause(title=title, advice=advice, confidence="high" if sure else "low", key="rule/call")


def _unexpected(call: _Call, context: Context) -> Cause | None:
    name, function, holder = call.name, call.function, call.holder(context)
    extra = [key for key in call.given if key not in call.takes and key != name]
    unknown = [name, *extra] if call.is_known else [name]
    renames = {old: new for old in unknown if (new := likely_rename(old, call.free))}
    if not call.is_known and context.candidates:
        renames = {name: context.candidates[0]}
    if holder:
        steps = [f"Rename the key `{old}` to `{new}`." for old, new in renames.items()]
        if rest := [key for key in unknown if key not in renames]:
            steps += [f"Take {listed(rest)} out of `{holder}` before the call."]
            if call.is_users or not call.is_known:
                steps += ["If the function is yours and needs it, add it to the signature instead."]
        title = f"`**{holder}` brings {listed(unknown)}, which `{function}` does not take"
        cause = _cause(title, " ".join(steps), sure=call.is_known and context.caller.is_user)
        # A batch's key is spare if the code reads it elsewhere, or no parameter is left for it.
        text = context.source.text if context.source else ""
        is_read = all(
            re.search(rf"\[['\"]{re.escape(key)}['\"]\](?! *=[^=])", text) for key in rest
        )
        is_full = set(call.free) <= set(renames.values())
        is_spare = function.endswith(".forward") and (is_read or is_full)
        if call.is_known and (is_spare or not rest):
            return replace(cause, change=spread_change(context, holder, renames, rest))
        return cause
    methods = context.seen.get("methods", {}).items()
    fitting = [method for method, takes in methods if {name, *call.given} <= set(takes)]
    if len(fitting) == 1 and not renames:
        title = f"`{function}` does not take `{name}`, and the object's `{fitting[0]}` does"
        cause = _cause(title, f"Call `{fitting[0]}` in its place.", sure=False)
        source, method = context.source, context.call.func if context.call else None
        if not (source and context.nodes and isinstance(method, ast.Attribute)):
            return cause
        edit = renamed(source, method, fitting[0])
        return replace(cause, change=change_of(context.failure.sources, [edit]))
    if not (call.is_known or renames):
        return None
    keywords = {old: Replacement.of_keyword(old, new) for old, new in renames.items()}
    otherwise = (
        "add it to the signature"
        if call.is_users
        else "install a version of the package that has it"
    )
    keywords |= {
        old: Replacement(f"Remove `{old}=` from the call, or {otherwise}.")
        for old in unknown
        if old not in renames
    }
    title = f"`{function}` has no {listed(unknown)}"
    title += f"; it takes `{renames[name]}`" if name in renames else " among its arguments"
    sure = call.is_known and name in renames and is_misspelling(name, renames[name])
    cause = _cause(title, " ".join(each.advice for each in keywords.values()), sure=sure)
    return replace(cause, change=keyword_change(context, keywords))


def _lacking(call: _Call, context: Context) -> Cause | None:
    if call.name == "self":
        owner = call.function.partition(".")[0]
        advice = f"Build an object first, as in `{owner}(...)`, and call the method on that."
        return _cause(
            f"`{call.function}` is called on the class, not an object", advice, sure=False
        )
    if not call.is_known:
        return None
    strays = [key for key in call.given if key not in call.takes]
    advice = f"Pass {call.lacking} in the call."
    if near := likely_rename(call.name, strays):
        advice = f"Rename `{near}` to `{call.name}`: under its present name it goes to `**kwargs`."
    elif call.spread:
        advice += f" `{next(iter(call.spread))}` has no such key."
    title = f"The call leaves out {call.lacking}, for which `{call.function}` has no default"
    return _cause(title, advice, sure=bool(near))


def _doubled(call: _Call, context: Context) -> Cause:
    name, function = call.name, call.function
    if "for keyword argument" in context.error.message:
        holder = call.holder(context)
        where = f"`**{holder}`" if holder else "a `**` dictionary, such as `**kwargs`"
        title = f"`{function}` gets `{name}` twice: by name, and in {where}"
        advice = (
            f"Pass it once: remove `{name}` from the dictionary, or from the call. If a package "
            "makes the call and sets it itself, do not pass it to that package."
        )
        return _cause(title, advice, sure=bool(holder and call.given))
    title = f"`{function}` gets `{name}` twice: by position, and by name"
    advice = (
        f"A positional argument lands on `{name}`. Pass that argument by its own name, or remove "
        f"`{name}=`."
    )
    return _without_self(call, context) or _cause(title, advice, sure=call.is_known)


def _surplus(call: _Call, context: Context) -> Cause | None:
    if not call.is_known:
        return None
    title = f"The call passes `{call.function}` more positional arguments than it takes"
    advice = f"It takes {listed(call.takes)}. Remove the rest, or pass them by name."
    advice += " If it should take them, add them to its signature." if call.is_users else ""
    return _without_self(call, context) or _cause(title, advice, sure=False)


def _without_self(call: _Call, context: Context) -> Cause | None:
    is_method = re.fullmatch(r"[A-Z]\w*\.\w+", context.missing.owner)
    place = _definition(context)
    if not (is_method and place and call.takes == context.seen["parameters"]):
        return None
    if not place.code.startswith("def "):  # It may be a static method.
        return None
    advice = "Add `self` as its first parameter: Python passes the object there."
    cause = _cause(f"The method `{context.missing.owner}` lacks `self`", advice, sure=True)
    source = context.failure.sources[place.file]
    start = source.offset(place.line, source.line(place.line).index("(") + 1)
    edit = source.replace(Span(start, start), "self, " if call.takes else "self")
    return replace(cause, location=place, change=change_of(context.failure.sources, [edit]))


def _callback(call: _Call, context: Context) -> Cause:
    package = provider(context.caller.package or "", context.failure)
    advice = {
        "keyword": f"Add `{call.name}` to the signature of your `{call.function}`.",
        "required": f"Give `{call.name}` a default, or bind it with `functools.partial`.",
    }.get(context.missing.kind, f"Give your `{call.function}` the parameters that it documents.")
    cause = _without_self(call, context) or replace(
        _cause(f"{package} {call.fact}", advice, sure=False), location=_definition(context)
    )
    return replace(cause, evidence=call.evidence)


def _definition(context: Context) -> Location | None:
    source = context.failure.sources.get(context.seen.get("file", ""))
    return source.location(context.seen["line"]) if source else None
