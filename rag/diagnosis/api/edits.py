"""Exact edits for renamed names, moved imports and changed keywords.

An edit is read from the sentence that advises it, so the two cannot disagree. Advice in any other
form gets no edit.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping

from rag.core.changes import change_of
from rag.core.patterns import lazy
from rag.core.source import Source, Span, callee, calls_in
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import Missing
from rag.environment.api_changes import Replacement
from rag.results import Change, Edit

_RENAME = lazy(r"(?:Replace `\w+=` with|Write) `(\w+)=`")
_REPLACE = lazy(
    r"Replace `\w+=(\w+)` with `([^`]+)`(?:, or with `([^`]+)` if there is no `(\w+)=`)?"
)
_INSTEAD = lazy(r"For `\w+=(\w+)`(?: or `(\w+)`)?, write `([^`]+)`")
# Dropping an argument whose purpose is unknown would hide the error, and lose what it asked for.
_REMOVE = lazy(r"Remove `\w+=`(?!.*(?:The nearest|knows no replacement|, or ))")
_IMPORT = lazy(
    r"(?:Change the import to|Import PyTorch's:|write) `((?:from |import |\w+ = )[^`]+)`\."
)
_MODULE = lazy(r"[Ii]mport (?:the \w+ )?from `([\w.]+)` instead(?!, which)")
_NAME = lazy(
    r"(?:Write|Use|The nearest real name is) `([\w.]+?)(?:\(\))?`"
    r"(?:(?: or `[\w.]+`)? in (?:its place(?:\.|, with )|place of `[\w.]+`\.)| instead\.|: the|\.$)"
)
_CALL = lazy(r"Write `([^`]+)` in place of `([\w.]+\([\w, ]*\))`\.")
_CALL_ITSELF = lazy(r"Call the \w+ itself")


def keyword_change(context: Context, advice: Mapping[str, str]) -> Change | None:
    """Follows the advice for each keyword of the failing call, or for none."""
    source, call = context.source, context.call
    if not (source and context.nodes and call):
        return None
    if not advice.keys() <= {each.arg for each in call.keywords}:
        return None  # One of them is in a `**`.
    return change_of(context.failure.sources, [_rewritten(source, call, advice)])


def name_change(context: Context, advice: str, kept: Replacement | None = None) -> Change | None:
    """Follows the advice for every use of the name in the failing file."""
    source, missing = context.source, context.missing
    if source is None:
        return None
    imports = [n for n in context.nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    if imports:
        edits = list(_import_edits(source, imports[-1], missing.name, advice, kept))
    else:
        edits = list(_attribute_edits(source, context.nodes, missing, advice, kept))
    try:
        return change_of(context.failure.sources, edits)
    except ValueError:  # One use lies inside another.
        return None


def spread_change(
    context: Context, holder: str, renames: Mapping[str, str], dropped: list[str]
) -> Change | None:
    """A key is renamed where it is written, if that is its one mention, or else on its way in."""
    source = context.source
    given = [k for n in context.nodes if isinstance(n, ast.Call) for k in n.keywords if not k.arg]
    spreads = [each.value for each in given if ast.unparse(each.value) == holder]
    if not source or len(spreads) != 1:
        return None
    edits, passing = [], {}
    for old, new in renames.items():
        mentions = [(s, n) for s in context.failure.sources.values() for n in _strings(s, old)]
        file, node = mentions[0] if len(mentions) == 1 else (source, None)
        if node and any(node in d.keys for d in ast.walk(file.tree) if isinstance(d, ast.Dict)):
            edits.append(file.replace(node, file.code(node).replace(old, new)))
        else:
            passing[old] = new
    key = f"{json.dumps(passing)}.get(k, k)" if passing else "k"
    test = f" if k not in {json.dumps(dropped)}" if dropped else ""
    if passing or dropped:
        edits.append(source.replace(spreads[0], f"{{{key}: v for k, v in {holder}.items(){test}}}"))
    return change_of(context.failure.sources, edits)


def _strings(source: Source, text: str) -> list[ast.Constant]:
    return [n for n in ast.walk(source.tree) if isinstance(n, ast.Constant) and n.value == text]


def renamed(source: Source, node: ast.Attribute, new: str) -> Edit:
    end = source.span(node).end
    return source.replace(Span(end - len(node.attr), end), new)


def _import_edits(
    source: Source,
    statement: ast.Import | ast.ImportFrom,
    name: str,
    advice: str,
    kept: Replacement | None,
) -> Iterator[Edit | None]:
    module, line, new = _MODULE.search(advice), _IMPORT.search(advice), _NAME.match(advice)
    first = statement.names[0]
    if isinstance(statement, ast.Import):
        if module and first.asname and len(statement.names) == 1:
            yield source.replace(first, f"{module[1]} as {first.asname}")
        return
    alias = next((each for each in statement.names if each.name == name), None)
    if module and not alias:
        text = re.sub(r"^from\s+[\w.]+", f"from {module[1]}", source.code(statement))
        yield source.replace(statement, text)
    elif line and (bound := Source("", line[1]).names) <= {each.name for each in statement.names}:
        staying = [ast.unparse(each) for each in statement.names if each.name not in bound]
        other_name = next((e.asname for e in statement.names if e.name in bound), None)
        text = f"{line[1]} as {other_name}" if other_name else line[1]
        if staying:
            indent = source.line(statement.lineno)[: statement.col_offset]
            text = f"from {statement.module} import {', '.join(staying)}\n{indent}{text}"
        yield source.replace(statement, text)
        for call in calls_in(source.tree) if kept and kept.defaults else ():
            if kept and callee(call) == (other_name or name) and isinstance(call.func, ast.Name):
                yield _rewritten(source, call, kept.arguments, kept.defaults)
    elif new and alias:
        owner, _, last = new[1].rpartition(".")
        if not owner or f".{statement.module}".endswith(f".{owner}"):
            yield source.replace(alias, f"{last} as {alias.asname}" if alias.asname else last)
            uses = (n for n in ast.walk(source.tree) if isinstance(n, ast.Name) and n.id == name)
            yield from (source.replace(use, last) for use in uses if not alias.asname)


def _attribute_edits(
    source: Source, nodes: list[ast.AST], missing: Missing, advice: str, kept: Replacement | None
) -> Iterator[Edit | None]:
    name = missing.name
    failed = {ast.unparse(n) for n in nodes if isinstance(n, ast.Attribute) and n.attr == name}
    if len(failed) != 1:
        return
    calls = {id(call.func): call for call in calls_in(source.tree)}
    new = _NAME.match(advice.removeprefix("It has moved. "))
    for use in ast.walk(source.tree):
        if not (isinstance(use, ast.Attribute) and use.attr == name and ast.unparse(use) in failed):
            continue
        if kept and _CALL_ITSELF.match(advice) and (call := calls.get(id(use))):
            yield _rewritten(source, call, kept.arguments, function=source.code(use.value))
        elif (forms := _CALL.match(advice)) and (call := calls.get(id(use))):
            yield _recast(source, call, forms[2], forms[1])
        elif new and not isinstance(use.ctx, ast.Store):
            owner, _, last = new[1].rpartition(".")
            if missing.kind == "name" and last == name:  # It moved, or it is a built-in.
                yield source.replace(use, new[1])
            elif missing.kind == "attribute" or _is_same(owner, missing.owner):
                yield renamed(source, use, last)


def _recast(source: Source, call: ast.Call, old: str, new: str) -> Edit | None:
    """`old` and `new` are calls with stand-ins for the arguments, as `a.ptp()` and `np.ptp(a)`."""
    form = calls_in(Source("", old).tree)[0]
    if call.keywords or len(call.args) != len(form.args):
        return None
    pairs = list(zip(form.args, call.args, strict=True))
    if isinstance(form.func, ast.Attribute) and isinstance(call.func, ast.Attribute):
        pairs.append((form.func.value, call.func.value))
    plain = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List
    codes = {
        ast.unparse(name): source.code(given)
        if isinstance(given, plain) or f"{ast.unparse(name)}." not in new
        else f"({source.code(given)})"
        for name, given in pairs
    }
    return source.replace(
        call, re.sub(r"(?<![.\w])\w+\b(?!=)", lambda n: codes.get(n[0], n[0]), new)
    )


def _is_same(written: str, module: str) -> bool:
    return not written or f".{module}".endswith(f".{'numpy' if written == 'np' else written}")


def _rewritten(
    source: Source,
    call: ast.Call,
    advice: Mapping[str, str],
    defaults: Mapping[str, str] | None = None,
    function: str | None = None,
) -> Edit | None:
    """The call is edited as a text of its own, a step at a time, since the steps may overlap."""
    part = Source("", f"({source.code(call)})")
    given = {each.arg for each in call.keywords}
    added = {name: value for name, value in (defaults or {}).items() if name not in given}
    if None in given and (function or added):
        return None  # A `**` may hold a keyword that must change.
    steps = [*(name for name in advice if name in given), *added, *([""] if function else [])]
    for name in steps:
        now = calls_in(part.tree)[0]
        if not name:
            edit: Edit | None = part.replace(now.func, function or "")
        elif name in added:
            edit = part.set_keyword(now, name, added[name])
        else:
            edit = _keyword_edit(part, now, name, advice[name])
        if edit is None or not calls_in((part := Source("", part.edited([edit]))).tree):
            return None
    return source.replace(call, part.text[1:-1])


def _keyword_edit(source: Source, call: ast.Call, name: str, advice: str) -> Edit | None:
    given = {each.arg: each for each in call.keywords}
    if found := _RENAME.match(advice):
        return source.rename_keyword(call, name, found[1])
    if _REMOVE.match(advice):
        return source.remove_keyword(call, name)
    if not (found := _REPLACE.match(advice)):
        return None
    value, wanted = source.code(given[name].value), found[1]
    if (special := _INSTEAD.search(advice)) and value in special.groups()[:2]:
        return source.replace(given[name], special[3])
    if (wanted, value) == ("True", "False"):
        return source.remove_keyword(call, name)
    if value != wanted and not (wanted == "N" and value.isdigit() and int(value)):
        return None
    written = found[3] if found[4] and found[4] not in given else found[2]
    parts = re.sub(r"\bN\b", value, written).split(", ")
    # The first carries the old meaning. The others are defaults that came with it.
    if parts[0].partition("=")[0] in given:
        return None
    fresh = [part for part in parts if part.partition("=")[0] not in given]
    return source.replace(given[name], ", ".join(fresh))
