"""A Python file or a notebook cell: where its nodes stand, and edits of them."""

import ast
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from rag.core.patterns import lazy
from rag.results import Edit, Location

_BOM = "\ufeff"
# Not `str.splitlines`: to Python, a form feed ends no line.
_LINE = lazy(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_TO_COLON = lazy(r"(?:#[^\r\n]*+|[^:])*+:")
# The brackets and the comma that may follow an argument.
_TO_COMMA = lazy(r"(?:#[^\r\n]*+|[\s)])*+,[ \t]*")
_BLOCKS = (ast.stmt, ast.excepthandler, ast.match_case)
_BODIES = ("body", "handlers", "orelse", "finalbody", "cases")
_LOOSE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda, ast.Await)
_DECORATED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

Node = ast.expr | ast.stmt | ast.keyword | ast.arg | ast.alias


class Span(NamedTuple):
    """`text[start:end]` of a source."""

    start: int
    end: int

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


class Source:
    """`text` is as it was saved, with its line ends and any byte order mark."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        # With their line ends.
        self.lines: list[str] = _LINE.findall(text.removeprefix(_BOM))
        self._starts = list(accumulate(map(len, self.lines), initial=int(text.startswith(_BOM))))

    @cached_property
    def tree(self) -> ast.Module:
        """Empty if this Python cannot parse the text."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(line.rstrip("\r\n") for line in self.lines) + "\n")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.Module([], [])

    def statements(self) -> Iterator[ast.AST]:
        """In the order of `ast.walk`, which is slower, since it enters expressions too."""
        blocks: list[ast.AST] = [self.tree]
        for block in blocks:
            blocks += (each for name in _BODIES for each in getattr(block, name, ()))
            yield block

    @cached_property
    def names(self) -> set[str]:
        """The variables that it assigns, defines or imports."""
        found = set()
        for node in ast.walk(self.tree):
            match node:
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    found.add(name)
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    found.add(name)
                case ast.alias(name=name, asname=alias):
                    found.add(alias or name.partition(".")[0])
        return found

    def line(self, number: int) -> str:
        """Without its line end. Empty if there is no such line."""
        return "".join(self.lines[number - 1 : number]).rstrip("\r\n")

    def location(self, line: int) -> Location:
        return Location(self.file, line, self.line(line).strip())

    def statements_at(self, line: int) -> list[ast.stmt]:
        """Those that hold the line, outermost first."""
        every = (each for each in self.statements() if isinstance(each, ast.stmt))
        return [each for each in every if each.lineno <= line <= (each.end_lineno or 0)]

    def offset(self, line: int, column: int = 0) -> int:
        return self._starts[line - 1] + column

    def position(self, offset: int) -> tuple[int, int]:
        line = max(1, bisect_right(self._starts, offset, hi=len(self.lines)))
        return line, offset - self._starts[line - 1]

    def span(self, node: Node) -> Span:
        end = node.end_lineno or node.lineno, node.end_col_offset or 0
        return self.span_at(node.lineno, node.col_offset, *end)

    def span_at(self, line: int, byte: int, end_line: int, end_byte: int) -> Span:
        """From a position as `ast` gives it, in bytes of UTF-8."""

        def offset(line: int, byte: int) -> int:
            return self.offset(line, len(self.line(line).encode()[:byte].decode(errors="ignore")))

        return Span(offset(line, byte), offset(end_line, end_byte))

    def code(self, part: Node | Span) -> str:
        return self.text[slice(*self._span_of(part))]

    def header(self, statement: ast.stmt) -> Span:
        """A compound statement from its decorators to its colon, or all of a simple one."""
        start, end = self.span(statement)
        children = list(ast.iter_child_nodes(statement))
        if not any(isinstance(child, _BLOCKS) for child in children):
            return Span(start, end)
        parts = [n for child in children if not isinstance(child, _BLOCKS) for n in ast.walk(child)]
        last = max([start, *(self.span(part).end for part in parts if isinstance(part, Node))])
        for decorator in getattr(statement, "decorator_list", [])[:1]:
            start = self.text.rindex("@", 0, self.span(decorator).start)
        colon = _TO_COLON.match(self.text, last)
        return Span(start, colon.end() if colon else end)

    def around(self, span: Span) -> Iterator[ast.expr | ast.stmt]:
        """The statements and expressions that hold the span, outermost first."""
        nodes: list[ast.AST] = [self.tree]
        line, _ = self.position(span.start)
        for parent in nodes:
            for node in _children_near(parent, line):
                if not isinstance(node, ast.expr | ast.stmt):
                    nodes.append(node)
                elif self.span(node).holds(span) or (
                    isinstance(node, _DECORATED) and self.header(node).holds(span)
                ):
                    nodes.append(node)
                    yield node

    def replace(self, part: Node | Span, text: str) -> Edit:
        """A line feed in `text` becomes the file's own line end."""
        start, end = self._span_of(part)
        if self.lines and self.lines[0].endswith("\r\n"):
            text = re.sub(r"\r?\n", "\r\n", text)
        return Edit(self.file, *self.position(start), *self.position(end), text)

    def cut(self, statements: Sequence[ast.stmt], instead: str = "") -> Edit:
        """The whole lines of statements that follow each other."""
        first, last = statements[0].lineno, statements[-1].end_lineno or 0
        return self.replace(Span(self.offset(first), self.offset(last + 1)), instead)

    def wrap(self, node: Node, form: str) -> Edit:
        """Puts its code into `form`, at each `{}`, in brackets where an operator would split it."""
        code = self.code(node)
        is_loose = isinstance(node, _LOOSE) and re.search(r"\{\}(?:[.\[]| [-+*/] )", form)
        is_sum = isinstance(node, ast.BinOp) and re.fullmatch(r"\{\} [-+] \w+", form)
        return self.replace(
            node, form.replace("{}", f"({code})" if is_loose and not is_sum else code)
        )

    def enclose(self, statements: Sequence[ast.stmt], header: str) -> list[Edit | None]:
        """Indents neighbouring statements under a new `with` or `if`."""
        nodes = [node for each in statements for node in ast.walk(each)]
        texts = (n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr))
        if any(each.lineno != each.end_lineno for each in texts):  # Indenting would change it.
            return [None]
        if not all(self.insert(each, "") for each in statements):
            return [None]
        first, last = statements[0].lineno, statements[-1].end_lineno or 0
        indent = self._before(self.span(statements[0]).start)
        step = "\t" if "\t" in indent else "    "
        lines = [self.line(number) for number in range(first, last + 1)]
        body = "\n".join(line and step + line for line in lines)
        span = Span(self.offset(first), self.offset(last, len(lines[-1])))
        return [self.replace(span, f"{indent}{header}:\n{body}")]

    def set_keyword(self, call: ast.Call, name: str, value: str) -> Edit | None:
        """None if a `**` argument may hold it already. The caller rules out a positional one."""
        if given := keyword_of(call, name):
            return self.replace(given.value, value)
        if keyword_of(call, None):
            return None
        arguments = self._arguments(call)
        closing = self.span(call).end - 1
        if not arguments:
            return self.replace(Span(closing, closing), f"{name}={value}")
        last = arguments[-1]
        if last.end > closing:  # A lone generator shares the call's brackets.
            return None
        if _TO_COMMA.match(self.text, last.end, closing):
            at = self.text.index(",", last.end)
        else:  # After any brackets around the last argument.
            gap = re.sub(r"#[^\r\n]*", lambda c: " " * len(c[0]), self.text[last.end : closing])
            at = last.end + len(gap.rstrip())
        lead = self._before(last.start)
        space = " " if lead.strip() else f"\n{lead}"
        return self.replace(Span(at, at), f",{space}{name}={value}")

    def remove_keyword(self, call: ast.Call, name: str) -> Edit | None:
        if not (given := keyword_of(call, name)):
            return None
        start, end = self.span(given)
        if comma := _TO_COMMA.match(self.text, end, self.span(call).end):
            end = comma.end()
            if not self._before(start).strip() and self.text[end] in "\r\n":
                start, end = self.offset(given.lineno), self.offset(self.position(end)[0] + 1)
        elif comma := re.search(r",[ \t]*\Z", self._before(start)):
            start -= len(comma[0])
        return self.replace(Span(start, end), "")

    def rename_keyword(self, call: ast.Call, old: str, new: str) -> Edit | None:
        if not (given := keyword_of(call, old)) or keyword_of(call, new):
            return None
        start = self.span(given).start
        return self.replace(Span(start, start + len(old)), new)

    def insert(self, statement: ast.stmt, code: str, *, after: bool = False) -> Edit | None:
        """On lines of its own. None if the statement shares its line, or is an `elif`."""
        start, last = self.header(statement).start, statement.end_lineno or statement.lineno
        indent = self._before(start)
        rest = self.text[self.span(statement).end : self.offset(last + 1)].partition("#")[0]
        if indent.strip() or rest.strip() or re.match(r"elif\b", self.code(statement)):
            return None
        lines = "\n".join(indent + line for line in code.split("\n"))
        at = self.offset(last, len(self.line(last))) if after else start - len(indent)
        return self.replace(Span(at, at), f"\n{lines}" if after else f"{lines}\n")

    def add_import(self, line: str) -> Edit | None:
        """Before the first statement that is no docstring and no `__future__` import."""
        for statement in self.tree.body:
            is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if not is_text and getattr(statement, "module", "") != "__future__":
                return self.insert(statement, line)
        return None

    def import_beside(self, old: str, new: str) -> Edit | None:
        """Adds `new` to the `from ... import` of `old`."""
        imports = (node for node in ast.walk(self.tree) if isinstance(node, ast.ImportFrom))
        found = [n for node in imports for n in node.names if (n.name, n.asname) == (old, None)]
        return self.replace(found[0], f"{old}, {new}") if len(found) == 1 else None

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after these edits. Raises ValueError if two overlap."""
        pieces, done = [], 0
        for edit in sorted(edits, key=lambda e: (e.line, e.column, e.end_line, e.end_column)):
            start = self.offset(edit.line, edit.column)
            if start < done:
                raise ValueError(f"Two edits of {self.file} overlap in line {edit.line}.")
            pieces += [self.text[done:start], edit.text]
            done = self.offset(edit.end_line, edit.end_column)
        return "".join([*pieces, self.text[done:]])

    def _span_of(self, part: Node | Span) -> Span:
        return part if isinstance(part, Span) else self.span(part)

    def _before(self, offset: int) -> str:
        """What precedes it on its line."""
        return self.text[offset - self.position(offset)[1] : offset]

    def _arguments(self, call: ast.Call) -> list[Span]:
        return sorted([*map(self.span, call.args), *map(self.span, call.keywords)])


def _children_near(parent: ast.AST, line: int) -> Iterator[ast.AST]:
    """Leaves out the statements on other lines, without a look at each: a block may be long."""
    for _, value in ast.iter_fields(parent):
        nodes = value if isinstance(value, list) else [value]
        if nodes and isinstance(nodes[0], ast.stmt):
            end = attrgetter("end_lineno")
            nodes = nodes[
                bisect_left(nodes, line, key=end) : bisect_right(nodes, line, key=end) + 1
            ]
        yield from (node for node in nodes if isinstance(node, ast.AST))


def callee(node: ast.AST) -> str | None:
    """`Linear` for `nn.Linear(...)`, and None for what is no call."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def keyword_of(call: ast.Call, name: str | None) -> ast.keyword | None:
    return next((keyword for keyword in call.keywords if keyword.arg == name), None)


def calls_in(node: ast.AST, *names: str) -> list[ast.Call]:
    """The calls of these functions, or all calls. The outermost come first."""
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return [each for each in calls if not names or callee(each) in names]


def variables_in(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def names_in(*nodes: ast.AST) -> set[str]:
    """Variables and attributes alike."""
    parts = (part for node in nodes for part in ast.walk(node))
    named = (part for part in parts if isinstance(part, ast.Name | ast.Attribute))
    return {part.id if isinstance(part, ast.Name) else part.attr for part in named}


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[str]:
    """Those that a caller can give by position."""
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names
