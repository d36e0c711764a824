"""Exact edits for renamed names, moved imports and changed keywords."""

import ast
import json
import re
from collections.abc import Iterator, Mapping

from rag.core.changes import change_of
from rag.core.source import Source, Span, calls_in
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import Missing
from rag.environment.api_changes import Replacement
from rag.results import Change, Edit


def keyword_change(context: Context, keywords: Mapping[str, Replacement]) -> Change | None:
    """Replaces each of these keywords of the failing call, or none."""
    source, call = context.source, context.call
    if not (source and context.nodes and call):
        return None
    if not keywords.keys() <= {each.arg for each in call.keywords}:
        return None  # One of them is in a `**`.
    return change_of(context.failure.sources, [_rewritten(source, call, keywords)])


def name_change(context: Context, new: Replacement | None) -> Change | None:
    """Replaces every use of the name in the failing file."""
    source, missing = context.source, context.missing
    if source is None or new is None:
        return None
    imports = [n for n in context.nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    if imports:
        edits = list(_import_edits(source, imports[-1], missing.name, new))
    else:
        edits = list(_attribute_edits(source, context.nodes, missing, new))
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
    source: Source, statement: ast.Import | ast.ImportFrom, name: str, new: Replacement
) -> Iterator[Edit | None]:
    first = statement.names[0]
    if isinstance(statement, ast.Import):
        if new.module and first.asname and len(statement.names) == 1:
            yield source.replace(first, f"{new.module} as {first.asname}")
        return
    alias = next((each for each in statement.names if each.name == name), None)
    bound = Source("", new.statement).names
    if new.module and not alias:
        text = re.sub(r"^from\s+[\w.]+", f"from {new.module}", source.code(statement))
        yield source.replace(statement, text)
    elif bound and bound <= {each.name for each in statement.names}:
        staying = [ast.unparse(each) for each in statement.names if each.name not in bound]
        other_name = next((e.asname for e in statement.names if e.name in bound), None)
        text = f"{new.statement} as {other_name}" if other_name else new.statement
        if staying:
            indent = source.line(statement.lineno)[: statement.col_offset]
            text = f"from {statement.module} import {', '.join(staying)}\n{indent}{text}"
        yield source.replace(statement, text)
        for call in calls_in(source.tree, other_name or name) if new.defaults else ():
            if isinstance(call.func, ast.Name):
                yield _rewritten(source, call, new.arguments, new.defaults)
    elif new.name and alias:
        owner, _, last = new.name.rpartition(".")
        if not owner or f".{statement.module}".endswith(f".{owner}"):
            yield source.replace(alias, f"{last} as {alias.asname}" if alias.asname else last)
            uses = (n for n in ast.walk(source.tree) if isinstance(n, ast.Name) and n.id == name)
            yield from (source.replace(use, last) for use in uses if not alias.asname)


def _attribute_edits(
    source: Source, nodes: list[ast.AST], missing: Missing, new: Replacement
) -> Iterator[Edit | None]:
    name = missing.name
    failed = {ast.unparse(n) for n in nodes if isinstance(n, ast.Attribute) and n.attr == name}
    if len(failed) != 1:
        return
    calls = {id(call.func): call for call in calls_in(source.tree)}
    for use in ast.walk(source.tree):
        if not (isinstance(use, ast.Attribute) and use.attr == name and ast.unparse(use) in failed):
            continue
        if new.calls_owner and (call := calls.get(id(use))):
            yield _rewritten(source, call, new.arguments, function=source.code(use.value))
        elif new.call and (call := calls.get(id(use))):
            yield _recast(source, call, *new.call)
        elif new.name and not isinstance(use.ctx, ast.Store):
            owner, _, last = new.name.rpartition(".")
            if new.is_builtin or (missing.kind == "name" and last == name):  # Or it moved.
                yield source.replace(use, new.name)
            elif missing.kind == "attribute" or _is_same(owner, missing.owner):
                yield renamed(source, use, last)


def _recast(source: Source, call: ast.Call, old: str, new: str) -> Edit | None:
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
    keywords: Mapping[str, Replacement],
    defaults: Mapping[str, str] | None = None,
    function: str | None = None,
) -> Edit | None:
    """The call is edited as a text of its own, a step at a time, since the steps may overlap."""
    part = Source("", f"({source.code(call)})")
    given = {each.arg for each in call.keywords}
    added = {name: value for name, value in (defaults or {}).items() if name not in given}
    if None in given and (function or added):
        return None  # A `**` may hold a keyword that must change.
    steps = [*(name for name in keywords if name in given), *added, *([""] if function else [])]
    for name in steps:
        now = calls_in(part.tree)[0]
        if not name:
            edit: Edit | None = part.replace(now.func, function or "")
        elif name in added:
            edit = part.set_keyword(now, name, added[name])
        else:
            edit = _keyword_edit(part, now, name, keywords[name])
        if edit is None or not calls_in((part := Source("", part.edited([edit]))).tree):
            return None
    return source.replace(call, part.text[1:-1])


def _keyword_edit(source: Source, call: ast.Call, name: str, new: Replacement) -> Edit | None:
    if new.name:
        return source.rename_keyword(call, name, new.name)
    given = {each.arg: each for each in call.keywords}
    value = source.code(given[name].value)
    written = new.values.get("N" if re.fullmatch(r"[1-9]\d*", value) else value)
    if new.drop or written == "":
        return source.remove_keyword(call, name)
    if written is None:
        return None
    written = next((new.without[other] for other in new.without if other not in given), written)
    parts = re.sub(r"\bN\b", value, written).split(", ")
    # The first carries the old meaning. The others are defaults that came with it.
    if parts[0].partition("=")[0] in given:
        return None
    fresh = [part for part in parts if part.partition("=")[0] not in given]
    return source.replace(given[name], ", ".join(fresh))
