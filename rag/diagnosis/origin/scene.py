"""What the failure says about the bad value: where it was used, and what it was then."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from rag.core.source import Node, Source, Span, callee
from rag.diagnosis.origin.code import Code, Comprehension, Function
from rag.diagnosis.origin.flow import MOST_STEPS, Flow, Item, Step, operands
from rag.evidence.failure import Failure
from rag.evidence.source_files import read_configs
from rag.evidence.spans import running_at
from rag.results import Edit, Location
from rag.tracebacks import Error

Live = Mapping[str, Any]
EMPTY = r"empty|\bzero\b|ZeroDivision|StopIteration|not enough|at least one|Unbound|NameError|\b0\b"
# Look-ups for one failure. In tangled code, their number grows with the square of its size.
_MOST_WORK = 100_000
_MOST_FRAMES = 6
# How messages name a type, where that is not by its name.
_WORDS = {"None": "NoneType", "string": "str", "strings": "str", "floats": "float"}
_WORDS |= {"True": "bool", "False": "bool"}


@dataclass(frozen=True, slots=True)
class Blame:
    """What is wrong at a line that the value came through."""

    key: str
    at: Node | Location
    title: str
    advice: str
    edits: Sequence[Edit | None] = ()
    # The line gives a value of one of these types, so it counts only if the failure met one.
    gives: Sequence[str] = ()
    # Whether the live values bear it out. For a line that `gives`, False means never sure.
    is_sure: bool = True
    # It explains the value and not the mistake, so a note that knows the message says more.
    is_plain: bool = False


class Scene:
    def __init__(self, failure: Failure, error: Error) -> None:
        self.failure, self.type = failure, error.type or ""
        self.message = error.message[:2000]
        self.code = code = Code(failure.sources.values())
        self.is_in_library = not (error.frames and error.frames[-1].is_editable)
        self.frames = error.frames
        # What each of the user's frames was running, innermost first.
        self.running: list[Node] = []
        self._live: dict[ast.AST, Mapping[str, Live]] = {}
        callers: dict[ast.AST, ast.Call] = {}
        recorded = failure.inspection
        probed = {(f["file"], f["line"]): f.get("node") for f in recorded.get("stack", ())}
        named = {(f["file"], f["line"]): f["values"] for f in recorded.get("named", ())}
        below: Function | None = None
        above, caller = {id(inner): outer for outer, inner in pairwise(error.frames)}, None
        own = [frame for frame in reversed(error.frames) if frame.path in failure.sources]
        for frame in own[:_MOST_FRAMES]:
            source, place = failure.sources[frame.path], (frame.path, frame.line)
            span = running_at(source, frame, probed.get(place))
            if not span or not (nodes := list(source.around(Span(*span)))):
                continue
            node = nodes[-1]
            if isinstance(node, ast.Constant | ast.FormattedValue):  # Of an f-string, in 3.11.
                node = next((each for each in nodes if isinstance(each, ast.JoinedStr)), node)
            function = code.function(node)
            self._live.setdefault(function or source.tree, named.get(place, {}))
            calls = [each for each in (node, *operands(node)) if isinstance(each, ast.Call)]
            if below and below is not function and calls:
                is_direct = frame is caller and self._is_held(calls[0].func)
                if is_direct or self._may_call(calls[0], below):
                    callers[below] = calls[0]
            self.running.append(node)
            below, caller = function, above.get(id(frame))
        self.flow = Flow(code, callers)
        code.work_left = _MOST_WORK
        # False once that limit has cut the search short.
        self.is_whole = True

    def _is_held(self, called: ast.expr) -> bool:
        """A variable may hold any function, as in `for step in steps: x = step(x)`."""
        bindings = self.code.bindings(called, called.id) if isinstance(called, ast.Name) else []
        is_variable = any(isinstance(each, ast.Name | ast.arg) for each in bindings)
        return is_variable or isinstance(called, ast.Subscript)

    def _may_call(self, call: ast.Call, function: Function) -> bool:
        """A library's frames may lie between the two, as when a layer calls its own layers."""
        name, owner = getattr(function, "name", None), self.code.owner(function)
        is_named = callee(call) in (name, owner and owner.name)
        return is_named or name in ("forward", "__call__")

    @cached_property
    def configs(self) -> list[Source]:
        failure = self.failure
        given = failure.inspection.get("configs", ())
        return (
            read_configs(failure.sources.values(), given, failure.access) if failure.access else []
        )

    @property
    def editable(self) -> dict[str, Source]:
        return {**self.failure.sources, **{each.file: each for each in self.configs}}

    @cached_property
    def named_types(self) -> set[str]:
        found = {_WORDS.get(word, word) for word in re.findall(r"\w+", self.message)}
        # A KeyError names no type, but `'1'` among integer keys shows one.
        if self.type == "KeyError" and (digits := re.fullmatch(r"'(\d{1,9})'\s*", self.message)):
            found |= {"str" for each in self.raised_on if int(digits[1]) in each.get("keys", ())}
        return found

    @cached_property
    def raised_on(self) -> list[Live]:
        """The values in the expression that raised, be it the user's or a library's."""
        return [each for each in self.failure.facts.get("operands", ()) if each.get("direct")]

    @cached_property
    def blamed(self) -> Sequence[Node]:
        """The parts of the failing expression that Python's own message is about."""
        if self.is_in_library or not self.running:
            return []
        here = self.running[0]
        header = operands(here) if isinstance(here, ast.stmt) else [here]
        nodes = [here, *(node for part in header for node in ast.walk(part))]
        if lacks := re.search(r"object has no attribute '(\w+)'", self.message):
            return [n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr == lacks[1]]
        if "not callable" in self.message:
            return [n.func for n in nodes if isinstance(n, ast.Call)][:1]
        if "not subscriptable" in self.message:
            return [n.value for n in nodes if isinstance(n, ast.Subscript)][:1]
        return []

    @cached_property
    def steps(self) -> list[Step]:
        """Every place that the failing expression's values may have come through."""
        if not self.running:
            return []
        here = self.running[0]
        starts = [Step(each) for each in self.blamed] or list(self._starts(here))
        if not self.blamed:
            starts += self.flow.conditions(Step(here), here)
        steps: list[Step] = []
        for step in islice(self.flow.walk(starts), MOST_STEPS):
            # Half of the work is kept for checking the steps.
            if self.code.work_left < _MOST_WORK / 2:
                self.is_whole = False
                break
            steps.append(step)
        return steps

    def _starts(self, node: Node) -> Iterator[Step]:
        holder = self.code.parent[node]
        if isinstance(getattr(node, "ctx", None), ast.Store) and isinstance(node, ast.Tuple):
            node = self.code.statement(holder)  # Unpacking failed.
        match node:
            case ast.Call():
                yield from map(Step, [*node.args, node.func])
                yield from (Step(k.value, () if k.arg else (Item.ANY,)) for k in node.keywords)
                if isinstance(node.func, ast.Attribute):
                    yield Step(node.func.value)
                for each in node.args:
                    yield Step(each, (Item.ANY,))
            case ast.For():
                yield from (Step(node.iter), Step(node.iter, (Item.EACH,)))
            case ast.Name():
                yield Step(node)
            case ast.Assert() | ast.Raise():
                yield from (Step(node).into(each) for each in operands(node))
            case _:
                for each in operands(node):
                    is_target = isinstance(getattr(each, "ctx", None), ast.Store)
                    if isinstance(node, ast.AugAssign) or not is_target:
                        yield Step(each)

    def live(self, node: ast.AST) -> Live:
        """What the expression held at the failure. Empty if its function had returned."""
        if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.arg):
            return {}
        values = self._live.get(self.code.function(node) or self.code.module(node), {})
        return values.get(node.arg if isinstance(node, ast.arg) else ast.unparse(node), {})

    def held(self, step: Step) -> list[Live]:
        """What the probe saw of this very value, on its way to the failure."""
        return [live for each in step.same() if not each.path and (live := self.live(each.node))]

    def agrees(self, step: Step, types: Sequence[str]) -> bool | None:
        """Whether the failure met a value of such a type from this step. None if it may have."""
        is_named = not self.named_types.isdisjoint(types)
        was_met = any(each["type"] in types for each in self.raised_on)
        *_, first = same = list(step.same())
        is_direct = first.previous is None
        seen = [each["type"] in types for each in self.held(step)]
        if any(each.is_control for each in step.trail()) or (seen and not seen[-1]):
            return False
        if is_named and is_direct and (seen or first.node in self.blamed or len(same) > 1):
            return True if seen or was_met or not self.is_in_library else None
        if is_named and self.is_in_library:
            return True if seen and was_met else None
        return None if is_named or (was_met and self.is_type_error and seen) else False

    @property
    def is_type_error(self) -> bool:
        return self.type.endswith(("TypeError", "AttributeError"))

    def constant(self, node: Node) -> object:
        """The literal that the expression stands for, if there is just one."""
        same = (each.node for each in self.flow.same_as(node))
        found = {each.value for each in same if isinstance(each, ast.Constant)}
        return found.pop() if len(found) == 1 else None

    def is_repeated(self, definition: ast.AST) -> bool:
        """Whether a function is called, or a class built, more than once."""
        name = getattr(definition, "name", "")
        owner = self.code.owner(definition)
        calls = self.code.calls.get(owner.name if owner and name == "__init__" else name, [])
        outer = (self.code.function(call) for call in calls)
        return (
            len(calls) > 1
            or any(
                self.code.loops(call) or isinstance(self.code.scope(call), Comprehension)
                for call in calls
            )
            or any(len(self.code.calls.get(getattr(each, "name", ""), ())) > 1 for each in outer)
        )

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.type}: {self.message}", re.IGNORECASE))

    def text(self, node: Node) -> str:
        """Short enough to quote."""
        text = node.arg if isinstance(node, ast.arg) else ast.unparse(node)
        if len(text) > 60 and isinstance(node, ast.Call):
            text = f"{ast.unparse(node.func)}(...)"
        return text if len(text) <= 60 else f"{text[:57]}..."

    def name(self, step: Step) -> str:
        """What the user calls the value, nearest to where it is made."""
        kinds = ast.Name | ast.Attribute | ast.Subscript | ast.arg
        named = (s.node for s in step.same() if isinstance(s.node, kinds) and not s.path)
        found = next((each for each in named if each is not step.node), None)
        return f"`{self.text(found)}`" if found else "the value"

    def rewrite(self, node: Node, form: str) -> list[Edit | None]:
        """The edit that puts the node's code into `form`, at its `{}`."""
        source = self.code.source(node)
        return [source.wrap(node, form)]
