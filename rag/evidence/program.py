"""What is known of the user's code, and which of its lines lead to the failure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from rag.core.source import Source, Span
from rag.evidence.spans import running_at, statement_at
from rag.evidence.statements import Statement, statements_of
from rag.rules.expressions import UnknownError
from rag.tracebacks import Frame

PlaceRecord = dict[str, Any]
# What using an instance runs.
_ENTRY_POINTS = ("forward", "__call__", "__getitem__", "__iter__", "__len__")
_LONGEST_SLICE = 600


class Program:
    """With no source file, it is the traceback's lines and any code that was pasted with it."""

    def __init__(
        self,
        frames: Sequence[Frame],
        pasted: str,
        sources: Mapping[str, Source],
        probed: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        """`probed` is the stack as the probe recorded it."""
        self._frames = [frame for frame in reversed(frames) if frame.is_editable and frame.code]
        self._pasted = [Statement("", 0, (line,)) for line in pasted.split("\n") if line.strip()]
        self._sources = sources
        self._statements = [each for source in sources.values() for each in statements_of(source)]
        self._probed = {(each["file"], each["line"]): each.get("node") for each in probed}
        self._flows: dict[tuple[str, str | None], PlaceRecord | None] = {}

    @cached_property
    def stack(self) -> list[Statement]:
        """The statements of the user's frames, innermost first."""
        return list(map(self._statement_at, self._frames))

    @cached_property
    def text(self) -> str:
        return "\n".join(each.text for each in self._statements or [*self.stack, *self._pasted])

    def places(self) -> list[PlaceRecord]:
        places = []
        for frame, statement in zip(self._frames, self.stack, strict=True):
            at = max((frame.line or 0) - statement.line, 0)
            places.append(_place(statement, at, self._running(frame)))
            if frame.code and frame.marked:
                places[-1]["marked"] = frame.code[slice(*frame.marked)]
        return places

    def flow(self, pattern: str, name: str | None = None) -> PlaceRecord | None:
        """The nearest matching line that feeds the failing one, or feeds one name in it."""
        # A note may ask this again for each of many lines.
        if (pattern, name) not in self._flows:
            self._flows[pattern, name] = self._flow(pattern, name)
        return self._flows[pattern, name]

    def _flow(self, pattern: str, name: str | None) -> PlaceRecord | None:
        if name is None:
            return self._first(self._slice, pattern)
        key = _key(name)
        reader = next((each for each in self.stack if key in each.reads), None)
        return self._first(self._feeding(self._setters(key, reader)), pattern)

    def source(self, pattern: str) -> PlaceRecord | None:
        """A matching line anywhere, but for choice one that feeds the failing line."""
        return self._first([*self._slice, *self._statements], pattern)

    def all_matching(self, pattern: str) -> list[PlaceRecord]:
        known = self._statements or [*self.stack, *self._pasted]
        return list(self._matching(known, pattern))

    def source_in(self, function: str | None, pattern: str) -> list[PlaceRecord]:
        """The matching places in the functions of that name."""
        return [each for each in self.all_matching(pattern) if each["function"] == function]

    def above(self, pattern: str) -> list[PlaceRecord]:
        """The matching places above the failing line, in its function."""
        return [
            each
            for here in self.places()[:1]
            for each in self.source_in(here["function"], pattern)
            if each["line"] < here["line"]
        ]

    def feeds(self, place: PlaceRecord) -> bool:
        """Whether the statement at a place feeds the failing one."""
        is_fed = place["statement"] in self._slice_texts
        if not is_fed and not self._statements:
            raise UnknownError
        return is_fed

    def definition(self, name: str) -> PlaceRecord:
        """Where a variable or an attribute was last assigned."""
        key = _key(name)
        reader = next((each for each in self._slice if key in each.reads), None)
        assigns = rf"(?<!\w){re.escape(key.lstrip('.'))}\b[\w, ():\[\]]*(?:=(?!=)| in )"
        for place in self._matching([*self._setters(key, reader), *self._pasted], assigns):
            return place
        raise UnknownError

    @cached_property
    def _slice(self) -> list[Statement]:
        return [*self._feeding(self.stack), *self._pasted]

    @cached_property
    def _slice_texts(self) -> set[str]:
        return {each.text for each in self._slice}

    @cached_property
    def _by_name(self) -> dict[str, list[Statement]]:
        """The statements that set each name, or that run when it is called."""
        found = defaultdict(list)
        for each in self._statements:
            names = set(each.sets)
            if each.returns and each.function:
                names |= {each.function, f".{each.function}"}
                if each.owner and each.function in _ENTRY_POINTS:
                    names.add(each.owner)
            for name in names:
                found[name].append(each)
        return found

    def _feeding(self, start: Iterable[Statement]) -> list[Statement]:
        """A backward slice by name, breadth first."""
        order = list(dict.fromkeys(start))
        seen = set(order)
        # A function that is still running has returned nothing to its caller.
        running = {f"{dot}{each.function}" for each in self.stack for dot in ("", ".")}
        for statement in order:
            sources = [statement.parent] if statement.parent else []
            for name in sorted(statement.reads - (running if statement in self.stack else set())):
                sources += self._setters(name, statement)
            if statement.function and statement.text.startswith(("def ", "async def ", "@")):
                called = statement.owner if statement.function == "__init__" else statement.function
                sources += (s for s in self._statements if {called, f".{called}"} & s.reads)
            order += (each for each in dict.fromkeys(sources) if each not in seen)
            seen.update(sources)
            if len(order) > _LONGEST_SLICE:
                break
        return order

    def _setters(self, name: str, reader: Statement | None) -> list[Statement]:
        setters = self._by_name.get(name, [])
        if reader is None:
            return setters
        if name.startswith("."):
            return sorted(setters, key=lambda each: each.owner != reader.owner)
        scope = (reader.file, reader.owner, reader.function)
        local = [each for each in setters if (each.file, each.owner, each.function) == scope]
        earlier = [each for each in reversed(local) if each.line < reader.line]
        later = [s for s in local if s.line > reader.line and s.in_loop and reader.in_loop]
        outer = [s for s in setters if s.function is None and (s.file, s.owner, None) != scope]
        return [*([*earlier, *later] or outer), *(s for s in setters if name not in s.sets)]

    def _statement_at(self, frame: Frame) -> Statement:
        line = frame.line or 0
        for each in reversed(self._statements):
            if each.file == frame.path and each.line <= line < each.line + len(each.lines):
                return each
        return Statement(frame.path, line, (frame.code or "",), function=frame.function)

    def _first(self, statements: Iterable[Statement], pattern: str) -> PlaceRecord | None:
        """Only a program that was read can be known to lack something."""
        found = next(self._matching(statements, pattern), None)
        if found is None and not self._statements:
            raise UnknownError
        return found

    def _matching(self, statements: Iterable[Statement], pattern: str) -> Iterator[PlaceRecord]:
        compiled = re.compile(pattern)
        for statement in statements:
            if found := compiled.search(statement.text):
                at, offset = 0, found.start()
                while at + 1 < len(statement.lines) and offset > len(statement.lines[at].strip()):
                    offset -= len(statement.lines[at].strip()) + 1
                    at += 1
                source = self._sources.get(statement.file)
                span = statement_at(source, statement.line + at, offset) if source else None
                yield _place(statement, at, span)

    def _running(self, frame: Frame) -> Span | None:
        source = self._sources.get(frame.path)
        probed = self._probed.get((frame.path, frame.line))
        return running_at(source, frame, probed) if source else None


def _key(name: str) -> str:
    """`self.fc1` as ".fc1", and `batch[0]` as "batch"."""
    _, dot, last = re.split(r"[\[(]", name)[0].rpartition(".")
    return dot + last


def _place(statement: Statement, at: int, span: Span | None) -> PlaceRecord:
    headers, parent = [], statement.parent
    while parent:
        headers.append(parent.text)
        parent = parent.parent
    place: PlaceRecord = {
        "file": statement.file,
        "line": statement.line + at,
        "code": statement.lines[at].strip(),
        "statement": statement.text,
        "function": statement.function,
    }
    if span:
        place["span"] = list(span)
    if statement.sets or statement.reads:
        place |= {"in_loop": statement.in_loop, "inside": headers}
    return place
