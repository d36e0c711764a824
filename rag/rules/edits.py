"""A note's `edit`, made at the place that its `at` names. docs/notes.md describes it."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rag.core.changes import change_of, undefined
from rag.core.patterns import lazy
from rag.core.source import Source, Span, calls_in, parameters
from rag.results import Change, Edit, Location
from rag.rules.expressions import Facts, evaluate
from rag.rules.templates import PLACEHOLDER, fill_line

# None of these is Python, so none can be meant as a replacement.
_KEYWORD = lazy(r"set (?P<name>\w+)=(?P<value>.+)|unset (?P<unset>\w+)")
_STATEMENT = lazy(r"(?P<how>before|after|within|rest within) (?P<code>.+)")
_ARGUMENT = lazy(r"(?P<source>source of )?(?P<which>input|target) argument")
_CONDITION = lazy(r"(?:\{\{if (.+?)\}\} )?(.*)")
# A value may come from a paste, so it must not be able to close a string or to call anything.
_INERT = lazy(r"[\w .,/+\[\]-]+")


class Wrapping(NamedTuple):
    """An edit of an argument of the failing call. A form has `{}` for the code that is there."""

    position: int
    # Whether to follow the argument back to where its data is made.
    at_source: bool
    form: str
    sample_form: str


Wrapper = Callable[[Wrapping], list[Edit | None]]


class _Fit(NamedTuple):
    # The code that the edit rests on.
    span: Span
    edits: list[Edit | None]


def noted_change(
    edits: Sequence[str],
    place: Location | None,
    span: Sequence[int] | None,
    facts: Facts,
    sources: Mapping[str, Source],
    wrap: Wrapper,
) -> tuple[Change | None, Location | None]:
    """The first edit that fits, if it fits in one way, and the place that the cause then has."""
    for edit in edits if sources else ():
        condition, pattern, template = edit_parts(edit)
        if (condition and not evaluate(condition, facts)) or (
            text := _filled(template, facts)
        ) is None:
            continue
        if argument := _ARGUMENT.fullmatch(pattern):
            form, _, sample_form = text.partition(" | ")
            position, at_source = int(argument["which"] == "target"), bool(argument["source"])
            change = change_of(
                sources, wrap(Wrapping(position, at_source, form, sample_form or form))
            )
            if change:
                made = sources[change.edits[0].file].location(change.edits[0].line)
                return change, made if at_source or not place else place
        elif place and span and (source := sources.get(place.file)):
            around = list(source.around(Span(*span)))
            fits = _fits_at(source, around, Span(*span), place.line, pattern, text)
            if len(fits) == 1 and not _serves_others(source.code(fits[0].span), around, sources):
                return change_of(sources, _with_import(source, fits[0])), place
            if fits:
                break
    return None, place


def edit_parts(edit: str) -> tuple[str | None, str, str]:
    """Its condition, its pattern and its text."""
    condition, rest = _CONDITION.findall(edit)[0]
    pattern, _, template = rest.partition(" =>")
    return condition, pattern, template.strip()


def _fits_at(
    source: Source,
    around: Sequence[ast.expr | ast.stmt],
    span: Span,
    number: int,
    pattern: str,
    text: str,
) -> list[_Fit]:
    statements = [node for node in around if isinstance(node, ast.stmt)]
    if not statements:
        return []
    # A pattern may be written for the statement, or for one line of a long one.
    statement, line = source.header(statements[-1]), _line(source, number)
    texts = [statement, line] if statement.holds(line) else [statement]
    try:
        if added := _STATEMENT.fullmatch(text):
            match = re.search(pattern, source.code(statement))
            edits = match and _beside(source, statements, added["how"], match.expand(added["code"]))
            return [_Fit(Span(span.start, span.start), edits)] if edits else []
        found = (_fits(source, within, re.compile(pattern), text) for within in texts)
        near = ([fit for fit in fits if fit.span.overlaps(span)] for fits in found)
        fits: list[_Fit] = next(filter(None, near), [])
    except (re.error, IndexError):
        return []
    if len(fits) > 1 and source.span(around[-1]) == span:
        return [fit for fit in fits if fit.span.overlaps(_head(source, around[-1]))] or fits
    return fits


def _beside(source: Source, statements: list[ast.stmt], how: str, code: str) -> list[Edit | None]:
    statement = statements[-1]
    if how == "within":
        return source.enclose([statement], f"with {code}")
    body = getattr(statements[-2], "body", []) if statements[1:] else []
    if how == "rest within":
        rest = body[body.index(statement) + 1 :] if statement in body else []
        if not rest or not source.insert(statement, ""):
            return [None]
        return [source.cut([statement]), *source.enclose(rest, f"with {code}")]
    if how == "after" and isinstance(statement, ast.FunctionDef):  # After its header.
        return [source.insert(statement.body[bool(ast.get_docstring(statement))], code)]
    return [source.insert(statement, code, after=how == "after")]


def _with_import(source: Source, fit: _Fit) -> list[Edit | None]:
    """A class or a function that replaces an imported one is imported beside it."""
    if not all(fit.edits):
        return [None]
    edited = source.edited(filter(None, fit.edits))
    new = undefined(Source(source.file, edited)) - undefined(source)
    # The pattern may hold only a part of the name.
    start = re.sub(r"(?s).*\W", "", source.text[: fit.span.start][-100:])
    old = re.split(r"\W", start + source.text[fit.span.start :][:100])[0]
    return [*fit.edits, *(source.import_beside(old, name) for name in new)]


def _line(source: Source, number: int) -> Span:
    """Without its indent and its comment."""
    code = source.line(number).partition("#")[0].rstrip()
    return Span(
        source.offset(number, len(code) - len(code.lstrip())), source.offset(number, len(code))
    )


def _filled(template: str, facts: Facts) -> str | None:
    for blank in PLACEHOLDER.finditer(template):
        value = fill_line(blank[0], facts)
        if value is None or not (_INERT.fullmatch(value) or value in blank[1]):
            return None
    return fill_line(template, facts)


def _fits(source: Source, within: Span, pattern: re.Pattern[str], text: str) -> Iterator[_Fit]:
    keyword = _KEYWORD.fullmatch(text)
    for match in pattern.finditer(source.code(within)):
        span = Span(within.start + match.start(), within.start + match.end())
        if keyword:
            first = Span(span.start, span.start + 1)
            calls = [node for node in source.around(first) if isinstance(node, ast.Call)]
            if calls and source.span(calls[-1].func).holds(first):
                edit = (
                    source.remove_keyword(calls[-1], keyword["unset"])
                    if keyword["unset"]
                    else source.set_keyword(calls[-1], keyword["name"], keyword["value"])
                )
                yield _Fit(source.span(calls[-1]), [edit])
        elif (new := match.expand(text)) != match[0]:
            edit = source.replace(span, new)
            # An empty match, as of `$`, belongs to the code on either side.
            yield _Fit(span if match[0] else Span(span.start - 1, span.end + 1), [edit])


def _head(source: Source, node: ast.expr | ast.stmt) -> Span:
    """The operation without its operands: `.view(` of `x.view(2).view(3)`, the second."""
    match node:
        case ast.Call(func=ast.Attribute(value=owner) as function):
            return Span(source.span(owner).end, source.span(function).end + 1)
        case ast.Call(func=function):
            return source.span(function)
        case ast.Subscript(value=owner) | ast.Attribute(value=owner):
            return Span(source.span(owner).end, source.span(node).end)
        case ast.BinOp(left=left, right=right):
            return Span(source.span(left).end, source.span(right).start)
    return source.span(node)


def _serves_others(
    code: str, around: Sequence[ast.expr | ast.stmt], sources: Mapping[str, Source]
) -> bool:
    """Whether the code reads a parameter for which callers pass different things.

    What mends one of them, such as `.item()` for a tensor, may break the other.
    """
    scopes = [node for node in around if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    if not scopes or not isinstance(function := scopes[-1], ast.FunctionDef):
        return False
    name = scopes[-2].name if function.name == "__init__" and len(scopes) > 1 else function.name
    calls = [call for source in sources.values() for call in calls_in(source.tree, name)]
    passed: dict[str | None, set[str]] = {}
    for call in calls:
        named = [(keyword.arg, keyword.value) for keyword in call.keywords]
        for parameter, value in [*zip(parameters(function), call.args, strict=False), *named]:
            passed.setdefault(parameter, set()).add(ast.dump(value))
    read = re.findall(r"(?<![\w.])\w++(?!=[^=])", code)
    return any(len(passed.get(word, ())) > 1 for word in read)
