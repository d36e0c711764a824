"""Follows a value backwards through the user's code, from where it is used to where it is made."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice

from rag.core.source import Node, callee, parameters
from rag.diagnosis.origin.code import (
    Code,
    Comprehension,
    Function,
    exits,
    is_self,
    keyword,
    last_name,
)

MOST_STEPS = 4000
_LONGEST_PATH = 6
# These give back what they are given, or the same items.
_COPIES = {"vars", "asdict", "dict", "deepcopy", "copy", "Namespace", "SimpleNamespace", "EasyDict"}
_SAME_ITEMS = {"list", "tuple", "sorted", "reversed", "iter", "tqdm", "cycle", "Subset"}
_ADDS_ONE = {"append", "add", "insert", "setdefault"}


class Item(Enum):
    ANY = auto()
    # What a loop gets: of a dict, a key.
    EACH = auto()


# An attribute or key, an index, or a call.
Key = str | int | Item | ast.Call


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """The value is what one gets by applying each key of `path` to `node`."""

    node: Node
    path: tuple[Key, ...] = ()
    previous: "Step | None" = None
    # False if the previous step's value is only computed from this one.
    is_same: bool = True
    # It only decides whether, or how often, the previous step runs.
    is_control: bool = False
    # The calls whose results were followed into their functions.
    entered: tuple[tuple[ast.AST, ast.Call], ...] = ()

    def to(self, node: Node, *keys: Key, drop: int = 0) -> "Step":
        return Step(node, (*keys, *self.path[drop:]), self, entered=self.entered)

    def into(self, node: Node, *keys: Key) -> "Step":
        return Step(node, keys, self, is_same=False, entered=self.entered)

    def trail(self) -> Iterator["Step"]:
        """From here to the failing line."""
        step: Step | None = self
        while step:
            yield step
            step = step.previous

    def same(self) -> Iterator["Step"]:
        """The part of the trail that holds this very value."""
        for step in self.trail():
            yield step
            if not step.is_same:
                return


class Flow:
    def __init__(self, code: Code, callers: Mapping[ast.AST, ast.Call]) -> None:
        """`callers` has, for a function on the stack, the call that is running it."""
        self._code, self._callers = code, callers

    def back_from(self, starts: Sequence[Step]) -> list[Step]:
        return list(islice(self.walk(starts), MOST_STEPS))

    def walk(self, starts: Sequence[Step]) -> Iterator[Step]:
        """Nearest first, and each value itself before the values that it is computed from."""
        seen: set[tuple[object, ...]] = set()
        level = list(starts)
        while level:
            computed: list[Step] = []
            for step in level:
                mark = step.node, step.path, step.entered[-1:]
                if mark in seen or len(step.path) > _LONGEST_PATH:
                    continue
                seen.add(mark)
                yield step
                for earlier in self.before(step):
                    (level if earlier.is_same else computed).append(earlier)
            level = computed

    def same_as(self, node: Node, *path: Key) -> list[Step]:
        """The places that hold this very value, nearest first."""
        steps = self.back_from([Step(node, path)])
        return [each for each in steps if not each.path and all(s.is_same for s in each.trail())]

    def before(self, step: Step) -> Iterator[Step]:
        node, path, code = step.node, step.path, self._code
        head = path[0] if path else None
        if isinstance(getattr(node, "ctx", None), ast.Store):
            yield from self._assigned(step)
            return
        match node:
            case ast.Name(id="self"):
                if (owner := code.owner(node)) and path:
                    yield from self._of_instance(step, owner, 0)
            case ast.Name():
                yield from map(step.to, code.reaching(node, node.id))
                yield from self._filled(step, node)
            case ast.Attribute():
                outside = (n for n in code.stored.get(node.attr, ()) if not is_self(n.value))
                yield from (step.to(n) for n in outside if _same_owner(n, node))
                yield step.to(node.value, node.attr)
                yield from self._filled(step, node)
            case ast.Subscript():
                is_slice = isinstance(node.slice, ast.Slice | ast.Tuple)
                yield step.to(node.value) if is_slice else step.to(node.value, key_of(node.slice))
                yield step.into(node.slice)
            case ast.Call():
                yield from self._result(step, node)
            case ast.arg():
                yield from self._passed(step, node)
            case ast.alias():
                yield from self._imported(step, node)
            case ast.ClassDef() if isinstance(head, ast.Call):
                yield from self._constructed(step, node, head)
            case ast.ClassDef() if isinstance(head, str):
                yield from self._of_instance(step, node, 0)
            case ast.FunctionDef() | ast.Lambda():
                if not path:  # Whoever is given a function may call it.
                    yield step.into(node, _IMPLICIT)
                yield from self._returned(step, node)
            case ast.IfExp():
                yield from (step.to(node.body), step.to(node.orelse))
                yield replace(step.into(node.test), is_control=True)
            case ast.BoolOp():
                yield step.to(node.values[-1])
            case ast.NamedExpr() | ast.Await() | ast.FormattedValue():
                yield step.to(node.value)
            case ast.Dict() if path:
                for name, value in zip(node.keys, node.values, strict=True):
                    if name is None:
                        yield step.to(value)
                    elif _fits(path[0], key_of(name)):
                        yield step.to(name if head is Item.EACH else value, drop=1)
            case ast.Tuple() | ast.List() if isinstance(head, int | Item):
                for at, item in enumerate(node.elts):
                    if head in (at, at - len(node.elts), *Item):
                        yield step.to(item, drop=1)
            case ast.DictComp() if path:
                yield step.to(node.key if head is Item.EACH else node.value, drop=1)
            case ast.ListComp() | ast.GeneratorExp() if isinstance(head, int | Item):
                yield step.to(node.elt, drop=1)
            case _:
                yield from (step.into(part) for part in operands(node))

    def _assigned(self, step: Step) -> Iterator[Step]:
        code, target = self._code, step.node
        keys: list[Key] = []
        holder = code.parent[target]
        while isinstance(holder, ast.Tuple | ast.List):
            keys.insert(0, list[ast.AST](holder.elts).index(target))
            target, holder = holder, code.parent[holder]
        match holder:
            case ast.Assign(value=v) | ast.AnnAssign(value=v) | ast.NamedExpr(value=v) if v:
                yield step.to(v, *keys)
            case ast.For(iter=items) | ast.comprehension(iter=items):
                yield step.to(items, Item.EACH, *keys)
            case ast.withitem():
                yield step.into(holder.context_expr)
            case ast.AugAssign():
                yield step.into(holder.value)
                if isinstance(target, ast.Name):
                    yield from map(step.to, code.reaching(target, target.id))
        yield from self.conditions(step, target)

    def conditions(self, step: Step, node: ast.AST) -> Iterator[Step]:
        for each in self._code.around(node):
            if isinstance(each, ast.For | ast.If):
                decides = each.iter if isinstance(each, ast.For) else each.test
                yield replace(step.into(decides), is_control=True)

    def fillings(self, use: ast.Name | ast.Attribute) -> Iterator[ast.Subscript | ast.Call]:
        """The statements that put something into this container."""
        code = self._code
        for each in code.filled.get(last_name(use), ()):
            if isinstance(use, ast.Attribute):
                if not is_self(use.value) or code.owner(use) is code.owner(each):
                    yield each
            elif code.bindings(each, use.id) == code.bindings(use, use.id):
                yield each

    def _filled(self, step: Step, use: ast.Name | ast.Attribute) -> Iterator[Step]:
        for each in self.fillings(use):
            keys: list[Key] = []
            value: ast.expr = each
            target: ast.expr = each
            if isinstance(each, ast.Call) and isinstance(each.func, ast.Attribute):
                if not each.args:
                    continue
                value, target = each.args[-1], each.func.value
                keys += [Item.ANY] * (each.func.attr in _ADDS_ONE)
            while isinstance(target, ast.Subscript):
                keys.insert(0, key_of(target.slice))
                target = target.value
            if all(map(_fits, step.path, keys)):
                is_reached = len(step.path) >= len(keys)
                yield step.to(value, drop=len(keys)) if is_reached else step.into(value)
                yield from self.conditions(step, each)

    def _result(self, step: Step, call: ast.Call) -> Iterator[Step]:
        name, path, given = callee(call), step.path, call.args
        head, second = (*path, None, None)[:2]
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
        if name in _COPIES and path:
            yield from self._by_keyword(step, call, 0)
            yield from (step.to(each) for each in given[:1] or filter(None, [receiver]))
        elif name in _SAME_ITEMS and given and isinstance(head, int | Item):
            yield step.to(given[0], Item.EACH, drop=1)
        elif name == "random_split" and given and len(path) > 1:
            yield step.to(given[0], drop=1)
        elif name == "next" and given:
            yield step.to(given[0], Item.EACH)
        elif name in ("get", "pop", "setdefault") and receiver and given:
            yield step.to(receiver, key_of(given[0]))
            yield from map(step.to, given[1:])
        elif receiver and (name == "values" or (name, second) == ("items", 1)) and path:
            yield step.to(receiver, Item.ANY, drop=1 + (name == "items"))
        elif (name, second) == ("enumerate", 1) and given:
            yield step.to(given[0], Item.EACH, drop=2)
        elif name == "zip" and given and isinstance(given[0], ast.Starred) and len(path) > 1:
            yield step.to(given[0].value, Item.EACH, path[0], drop=2)
        elif name in ("zip", "TensorDataset") and isinstance(second, int) and given[second:]:
            yield step.to(given[second], Item.EACH, drop=2)
        elif name == "DataLoader" and head is Item.EACH:
            if collate := keyword(call, "collate_fn"):
                yield step.to(collate, call, drop=1)
            if dataset := given[0] if given else keyword(call, "dataset"):
                yield step.into(dataset, Item.ANY, *path[1:])
        elif name == "field" and (factory := keyword(call, "default_factory")):
            yield step.to(factory, call)
        elif name == "load" and self._code.calls.get("save"):
            saves = (each for each in self._code.calls["save"] if len(each.args) > 1)
            yield from (step.into(each.args[0], *path) for each in saves)
        elif name in ("to", "cuda", "eval", "train") and receiver and path:
            yield step.to(receiver)
        else:
            yield step.to(call.func, call)
            for each in call.keywords:
                yield step.into(each.value, *([] if each.arg else [Item.ANY]))
            yield from map(step.into, [*filter(None, [receiver]), *given])

    def _by_keyword(self, step: Step, call: ast.Call, at: int) -> Iterator[Step]:
        """The argument that `path[at]` names."""
        for each in call.keywords:
            if each.arg is None:
                yield step.to(each.value, drop=at)
            elif step.path[at] in (each.arg, Item.ANY):
                yield step.to(each.value, drop=at + 1)

    def _constructed(self, step: Step, owner: ast.ClassDef, call: ast.Call) -> Iterator[Step]:
        if len(step.path) < 2:
            return
        builders = self._code.members(owner, "__init__")
        if not builders:  # A dataclass.
            yield from self._by_keyword(step, call, 1)
            if isinstance(step.path[1], str) and keyword(call, step.path[1]):
                return
        for each in self._of_instance(step, owner, 1):
            yield replace(each, entered=(*step.entered, *((f, call) for f in builders)))

    def _of_instance(self, step: Step, owner: ast.ClassDef, at: int) -> Iterator[Step]:
        code, key = self._code, step.path[at]
        if isinstance(key, ast.Call):
            methods = code.members(owner, "forward") or code.members(owner, "__call__")
            yield from (step.to(each, drop=at) for each in methods)
        elif isinstance(key, str):
            yield from (step.to(each, drop=at + 1) for each in code.members(owner, key))
        elif methods := code.members(owner, "__getitem__"):
            yield from (step.to(each, _IMPLICIT, drop=at + 1) for each in methods)
        elif methods := code.members(owner, "__iter__"):
            yield from (step.to(each, _IMPLICIT, drop=at) for each in methods)
        else:
            for name in (last_name(n.target) for n in owner.body if isinstance(n, ast.AnnAssign)):
                found = [*code.members(owner, name), *code.stored.get(name, ())]
                yield from (step.to(each, drop=at + 1) for each in found)

    def _returned(self, step: Step, function: ast.FunctionDef | ast.Lambda) -> Iterator[Step]:
        if "property" in map(last_name, getattr(function, "decorator_list", ())):
            step = replace(step, path=(_IMPLICIT, *step.path))
        if not step.path or not isinstance(call := step.path[0], ast.Call):
            return
        for decorator in getattr(function, "decorator_list", ()):
            yield step.to(decorator, _IMPLICIT)
        inside = replace(step, entered=(*step.entered[-3:], (function, call)))
        if isinstance(function, ast.Lambda):
            yield inside.to(function.body, drop=1)
        for each in exits(function):
            if each.value and (isinstance(each, ast.Return) or len(step.path) > 1):
                yield inside.to(each.value, drop=1 + isinstance(each, ast.Yield))

    def callers(self, step: Step, function: Function) -> list[ast.Call]:
        code = self._code
        known = dict(step.entered).get(function) or self._callers.get(function)
        if known and known is not _IMPLICIT:
            return [known]
        name, owner = getattr(function, "name", ""), code.owner(function)
        return code.calls.get(owner.name if owner and name == "__init__" else name, [])

    def _passed(self, step: Step, parameter: ast.arg) -> Iterator[Step]:
        function = self._code.function(parameter)
        assert function
        spec, names = function.args, parameters(function)
        by_position = [*spec.posonlyargs, *spec.args][::-1]
        defaults: dict[ast.arg, ast.expr | None] = {
            **dict(zip(by_position, spec.defaults[::-1], strict=False)),
            **dict(zip(spec.kwonlyargs, spec.kw_defaults, strict=True)),
        }
        default = defaults.get(parameter)
        calls = self.callers(step, function)
        for call in calls:
            at = names.index(parameter.arg) if parameter.arg in names else len(call.args)
            if parameter is spec.kwarg:
                yield from self._by_keyword(step, call, 0) if step.path else ()
            elif callee(call) == "DataLoader":  # A `collate_fn` gets a list of samples.
                yield from (step.to(each, Item.ANY, drop=1) for each in call.args[:1] if step.path)
            elif starred := [each for each in call.args[: at + 1] if isinstance(each, ast.Starred)]:
                yield step.to(starred[0].value, Item.ANY)
            elif given := call.args[at] if call.args[at:] else keyword(call, parameter.arg):
                yield step.to(given)
            else:
                spread = [each.value for each in call.keywords if each.arg is None]
                yield from (step.to(each, parameter.arg) for each in spread)
                yield from map(step.to, filter(None, [default]))
        if default and not calls:
            yield step.to(default)

    def _imported(self, step: Step, alias: ast.alias) -> Iterator[Step]:
        code = self._code
        package = getattr(code.parent[alias], "module", None)
        for module in code.modules(package) if package else ():
            yield from map(step.to, code.bound.get((module, alias.name), [])[::-1])
        if step.path and isinstance(name := step.path[0], str):
            for module in code.modules(alias.name):
                yield from (step.to(n, drop=1) for n in code.bound.get((module, name), [])[::-1])


# A call that Python makes, as of `__getitem__`.
_IMPLICIT = ast.Call(ast.Name(""), [], [])


def operands(node: ast.AST) -> list[ast.expr]:
    found = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
    if isinstance(node, Comprehension):
        found += (each.iter for each in node.generators)
    return found


def key_of(index: ast.expr) -> Key:
    match index:
        case ast.Constant(value=str(key) | int(key)):
            return key
    return Item.ANY


def _fits(wanted: Key, given: Key) -> bool:
    is_vague = isinstance(wanted, Item) or (given is Item.ANY and not isinstance(wanted, ast.Call))
    return is_vague or wanted == given


def _same_owner(store: ast.Attribute, use: ast.Attribute) -> bool:
    """Objects change names from scope to scope, so only `self.x` is kept from `other.x`."""
    return not is_self(use.value) or last_name(store.value) not in ("args", "cfg", "config")
