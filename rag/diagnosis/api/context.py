"""What a question tells about the libraries in use: frames, versions and the user's imports."""

import ast
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rag.core.source import Source, callee, calls_in, keyword_of
from rag.diagnosis.api.errors import Caller, Missing, find_caller
from rag.environment.api_changes import LIBRARIES, Replacement
from rag.evidence.failure import Failure
from rag.evidence.spans import statement_at
from rag.results import Location
from rag.tracebacks import Error

_ALIASES = {
    "torch": "torch|nn|F|optim|lr_scheduler",
    "torchvision": "torchvision|transforms",
    "numpy": "numpy|np",
    "pytorch_lightning": "pytorch_lightning|pl",
    "lightning": "lightning|L",
}


class Context:
    """A `Failure`, as seen from the code that asked for what is missing."""

    def __init__(self, failure: Failure, error: Error, missing: Missing) -> None:
        self.failure, self.error, self.setup = failure, error, failure.setup
        self.missing, self.caller = missing, find_caller(error, missing)
        # What the probe saw of the function or the object. See probe/lookups.py.
        self.seen: Mapping[str, Any] = failure.facts.get("lookup", {})
        self.source = failure.sources.get(self.caller.frame.path) if self.caller.frame else None

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Those of the caller's statement, if its source is at hand."""
        source, line = self.source, self.caller.frame.line if self.caller.frame else None
        span = statement_at(source, line) if source and line else None
        if not (source and span):
            return []
        nodes = (node for node in ast.walk(source.tree) if isinstance(node, ast.expr | ast.stmt))
        return [node for node in nodes if span.holds(source.span(node))]

    @cached_property
    def call(self) -> ast.Call | None:
        """The one call there that passes the keyword. Without the source, from the paste's line."""
        nodes = self.nodes or ast.walk(Source("", self.caller.code).tree)
        calls = [
            node
            for node in nodes
            if isinstance(node, ast.Call) and keyword_of(node, self.missing.name)
        ]
        if len(calls) > 1:
            calls = [call for call in calls if callee(call) in self.missing.owner.split(".")]
        return calls[0] if len(calls) == 1 else None

    @property
    def keywords(self) -> list[str]:
        """All that the failing call passes, those in a `**` included."""
        written = [each.arg for each in self.call.keywords if each.arg] if self.call else []
        spread = self.arguments.get("spread", {}).values()
        return [*written, *(key for keys in spread for key in keys)]

    @property
    def arguments(self) -> Mapping[str, Any]:
        """What the probe saw the caller pass."""
        frame = self.caller.frame
        calls = reversed(self.seen.get("calls", ()))
        return next((call for call in calls if frame and call["line"] == frame.line), {})

    @property
    def candidates(self) -> list[str]:
        """The names that are there: all of them, or the one that Python's message suggests."""
        found = re.search(r"Did you mean:? '(\w+)'", self.error.message)
        return self.seen.get("names") or ([found[1]] if found else [])

    @property
    def own_line(self) -> Location | None:
        """The user's last line, even if a library made the failing call."""
        own = [frame for frame in self.error.frames if frame.is_editable]
        return Caller(own[-1]).location if own else None

    def version(self, library: str) -> str | None:
        environment = self.failure.environment
        written = environment.packages.get(LIBRARIES[library]) if environment else None
        return found[0] if (found := re.match(r"\d+\.\d+[\w.+]{0,30}", written or "")) else None

    def defines(self, name: str) -> bool:
        """Whether a class or a function of this name is the user's own."""
        return bool(re.search(rf"(?m)^(?:class|def) {re.escape(name)}\b", self._source))

    def bases(self, name: str) -> list[str]:
        """The bases of one of the user's classes."""
        found = re.search(rf"(?m)^class {re.escape(name)}\(([\w., ]+)\)", self._source)
        return [base.strip().rpartition(".")[2] for base in found[1].split(",")] if found else []

    def advice(self, kept: Replacement) -> str:
        """What to write now, and which arguments of the failing call must change with it."""
        code = self.caller.code
        if self.source:
            own = calls_in(self.source.tree, self.missing.name)
            code = " ".join(map(self.source.code, own)) or code
        passed = [name for name in kept.arguments if re.search(rf"\b{name}\s*=", code)]
        changes = [kept.arguments[name].advice for name in passed]
        # The traceback may show only the call's first line, or a `**` that hides its keywords.
        if (
            not code.rstrip().endswith((")", "]"))
            or code.count("(") > code.count(")")
            or "**" in code
        ):
            changes += [
                change.advice.replace("Remove", "Remove any", 1)
                if change.drop
                else f"If the call passes `{name}=`: {change.advice}"
                for name, change in kept.arguments.items()
                if name not in passed
            ]
        return " ".join([kept.advice, *changes])

    def names(self, library: str, name: str) -> bool:
        """Whether the failing line or an import shows that `name` is this library's."""
        name, prefix = re.escape(name), _ALIASES.get(library, library)
        imported = rf"from {library}[\w.]* import (?:\([^)]*|.*)\b{name}\b"
        qualified = rf"\b(?:{prefix})\.(?:\w+\.)*{name}\b"
        return bool(re.search(qualified, self.caller.code) or re.search(imported, self._source))

    def closeness(self, library: str) -> int:
        """How surely the program uses the library: 2 if it is seen in use, 1 if installed."""
        in_frames = any(frame.package == library for frame in self.error.frames)
        in_code = re.search(rf"\b(?:{_ALIASES.get(library, library)})\.", self.caller.code)
        imported = re.search(rf"(?m)^\s*(?:import|from) {library}\b", self._source)
        return 2 if in_frames or in_code or imported else int(bool(self.version(library)))

    @cached_property
    def in_use(self) -> list[str]:
        return [library for library in LIBRARIES if self.closeness(library) == 2]

    @cached_property
    def _source(self) -> str:
        return "\n".join("".join(each.lines) for each in self.failure.sources.values())
