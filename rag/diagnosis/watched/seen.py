"""A record of the watch, joined to the user's source."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rag.core.source import Source, Span, callee
from rag.results import Edit, Location

_FROZEN = re.compile(
    r"freez|frozen|fixed|pre.?train|probe|teacher|reservoir|random.?(feat|proj)|prior|stop.?grad"
    r"|(?<![a-z])(ema|target)(_net\w*|_model|_enc\w*)?[.(]|momentum_|_k\(",
    re.IGNORECASE,
)
_MODULE = re.compile(r"(^|\.)(F|functional|torch|self|np|numpy)$")


@dataclass(frozen=True, slots=True)
class SeenPlace:
    """`source` is empty if the file could not be read."""

    source: Source
    line: int
    node: ast.expr | ast.stmt | None = None

    def location(self) -> Location:
        return self.source.location(self.line)

    def at(self, node: ast.expr | ast.stmt) -> "SeenPlace":
        return SeenPlace(self.source, node.lineno, node)

    @property
    def code(self) -> str:
        return self.source.code(self.node) if self.node else ""

    def around(self) -> list[ast.expr | ast.stmt]:
        """Innermost first, beginning with its own node."""
        return list(self.source.around(self.source.span(self.node)))[::-1] if self.node else []

    @property
    def statement(self) -> ast.stmt | None:
        return next((each for each in self.around() if isinstance(each, ast.stmt)), None)

    @property
    def loops(self) -> list[ast.For | ast.While]:
        return [each for each in self.around() if isinstance(each, ast.For | ast.While)]

    @property
    def scope(self) -> ast.AST:
        functions = (each for each in self.around() if isinstance(each, ast.FunctionDef))
        return next(functions, self.source.tree)

    def call(self, *names: str) -> ast.Call | None:
        """Its node, if that calls one of these."""
        return self.node if isinstance(self.node, ast.Call) and callee(self.node) in names else None

    def receiver(self, *methods: str) -> str | None:
        """`optimizer` for `optimizer.step()`."""
        match self.call(*methods):
            case ast.Call(func=ast.Attribute(value=value)):
                return self.source.code(value)
        return None

    def value_of(self, node: ast.expr) -> ast.expr:
        """For a variable, what was last assigned to it above."""
        name, found = ast.unparse(node), []
        for each in ast.walk(self.scope):
            match each:
                case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                    pairs = list(zip(targets, values, strict=False))
                case ast.Assign(targets=[target, *_], value=value):
                    pairs = [(target, value)]
                case _:
                    continue
            if each.lineno < node.lineno:
                found += [value for target, value in pairs if ast.unparse(target) == name]
        return max(found, key=lambda each: each.lineno, default=node)

    def argument(self, *names: str) -> ast.expr | None:
        """`x` for `torch.sqrt(x, ...)` and for `x.sqrt(...)`."""
        match self.call(*names):
            case ast.Call(func=ast.Attribute(value=owner)) if not _MODULE.search(
                ast.unparse(owner)
            ):
                return owner
            case ast.Call(args=[given, *_]):
                return given
        return None

    def spelt(self, name: str) -> str:
        """`nn.Linear` or `torch.nn.Linear` for "Linear", as the file's imports allow."""
        if name.startswith("functional.") and "F" in self.source.names:
            return name.replace("functional", "F")
        return f"nn.{name}" if "nn" in self.source.names else f"torch.nn.{name}"

    def renamed(self, name: str) -> Edit | None:
        """Its call, of another function of the same module or tensor."""
        match self.node:
            case ast.Call(func=ast.Attribute(value=owner) as function):
                return self.source.replace(function, f"{self.operand(owner)}.{name}")
        return None

    def operand(self, node: ast.expr) -> str:
        """Its code, such that a method may follow."""
        is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        return self.source.code(node) if is_atom else f"({self.source.code(node)})"

    def append(self, node: ast.expr, suffix: str) -> Edit:
        return self.source.replace(node, self.operand(node) + suffix)

    def moved(self, to: ast.stmt | None, *, after: bool) -> list[Edit | None]:
        """Moves its statement, if that is one whole line."""
        statement, source = self.statement, self.source
        if not (to and statement and statement.lineno == statement.end_lineno):
            return []
        line = source.line(statement.lineno).strip()
        if line.partition("#")[0].strip() != source.code(statement):
            return []
        # With the line end before it, since the new place may begin where this line ends.
        ends = (
            source.offset(n, len(source.line(n))) for n in (statement.lineno - 1, statement.lineno)
        )
        whole = Span(*ends)
        return [source.replace(whole, ""), source.insert(to, line, after=after)]


@dataclass(frozen=True, slots=True)
class Reading:
    """What the source adds to a record."""

    edits: Sequence[Edit | None] = ()
    place: SeenPlace | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    evidence: Sequence[str] = ()
    # Another entry of the wording, if the source shows a narrower cause.
    key: str = ""


@dataclass(frozen=True, slots=True)
class Seen:
    record: Mapping[str, Any]
    sources: Mapping[str, Source]

    def places(self, name: str = "at") -> Iterator[SeenPlace]:
        for site in self.record.get(name, ()):
            source = self.sources.get(site["file"]) or Source(site["file"], "")
            yield SeenPlace(source, site["line"], _node(source, site))

    def place(self, name: str = "at") -> SeenPlace | None:
        return next(self.places(name), None)

    def everywhere(self) -> Iterator[SeenPlace]:
        """Each expression and statement of the files that the record names."""
        for source in self.sources.values():
            for node in ast.walk(source.tree):
                if isinstance(node, ast.expr | ast.stmt):
                    yield SeenPlace(source, node.lineno, node)

    def only_call(self, *names: str) -> SeenPlace | None:
        found = [each for each in self.everywhere() if each.call(*names)]
        return found[0] if len(found) == 1 else None

    def has_gradient(self, at: SeenPlace) -> bool:
        """Whether one of its lines computed something that had one."""
        last = getattr(at.node, "end_lineno", at.line)
        return any(
            file == at.source.file and at.line <= n <= last for file, n in self.record["lines"]
        )

    def labels(self) -> dict[str, str]:
        """`train.py:12` for each fact that holds sites."""
        return {
            name: f"{Path(sites[0]['file']).name}:{sites[0]['line']}" if sites else "a library"
            for name in ("at", "loss_at", "made", "stepped", "used", "call")
            if (sites := self.record.get(name)) is not None
        }


# None means that the source shows the job to be healthy.
FindingReader = Callable[[Seen], Reading | None]


def is_meant_frozen(*texts: str) -> bool:
    """Whether a name or a comment speaks of a part that is not to be trained."""
    return any(map(_FROZEN.search, texts))


def _node(source: Source, site: Mapping[str, Any]) -> ast.expr | ast.stmt | None:
    """Before Python 3.11 a site has only its line, and we take that line's statement."""
    if site["line"] > len(source.lines):
        return None
    if "span" in site and site["span"][2] <= len(source.lines):
        span = source.span_at(*site["span"])
        return next(reversed(list(source.around(span))), None)
    start = source.offset(site["line"], len(source.line(site["line"]).split("#")[0].rstrip()))
    found = [each for each in source.around(Span(start - 1, start)) if isinstance(each, ast.stmt)]
    if found and isinstance(found[-1], ast.Expr | ast.Assign | ast.Return):
        return found[-1].value
    return found[-1] if found else None
