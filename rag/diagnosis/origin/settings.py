"""Settings that arrive as text: from the command line, the environment or a config file."""

import ast
import re

from rag.core.source import Source, Span, callee
from rag.diagnosis.origin.code import keyword, last_name
from rag.diagnosis.origin.flow import Item, Step
from rag.diagnosis.origin.scene import Blame, Scene
from rag.results import Edit, Location

_PARSERS = {"parse_args", "parse_known_args"}
_LOADERS = {"safe_load", "full_load", "load", "loads"}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Text where a number, or nothing, was meant. YAML 1.1 wants a dot and a signed exponent.
_MISREAD = rf"""["']{_NUMBER}["']|\d+[eE][-+]?\d+|\d+\.\d*[eE]\d+|None"""
_DENIAL = r"""["'](?i:false|no|off)["']"""
# Words that YAML 1.1 reads as booleans, though they may be meant as names.
_BOOLEAN = r"(?i:on|off|yes|no)"
_SWITCHES = {"bidirectional", "batch_first", "bias", "affine", "drop_last", "keepdim", "enabled"}
_IS_TRUE = '{}.lower() in ("true", "1", "yes")'
_TEXT_SOURCES = {
    "getenv": "An environment variable",
    "environ": "An environment variable",
    "argv": "A command-line argument",
    "input": "What `input()` returns",
    "split": "Each part of a split string",
    "DictReader": "Each field of a CSV file",
    "reader": "Each field of a CSV file",
    "ConfigParser": "Each value of a ConfigParser",
}


def option(step: Step, scene: Scene) -> Blame | None:
    if callee(step.node) not in _PARSERS or len(step.path) != 1:
        return None
    for call in scene.code.calls.get("add_argument", ()):
        flags = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
        flag = max(flags, key=len, default="")
        name = getattr(keyword(call, "dest"), "value", flag.lstrip("-").replace("-", "_"))
        if name == step.path[0] and not keyword(call, "action"):
            return _option(step, scene, call, flag)
    return None


def _option(step: Step, scene: Scene, call: ast.Call, flag: str) -> Blame | None:
    kind, default = keyword(call, "type"), keyword(call, "default")
    source, held = scene.code.source(call), scene.held(step)
    if kind and last_name(kind) == "bool":
        if flag not in scene.failure.inspection.get("denied", ()):
            return None
        parser = 'lambda text: text.lower() in ("true", "1", "yes")'
        advice = (
            f"`bool()` of any text but the empty one is True. Use `type={parser}`, "
            "or `action=argparse.BooleanOptionalAction`."
        )
        title = f"`type=bool` turns `{flag} False` into True"
        edits: list[Edit | None] = [source.replace(kind, parser)]
        return Blame("bool-option", call, title, advice, edits, is_sure=_is_tested(step, scene))
    if (
        not default
        and (not held or held[0]["type"] == "NoneType")
        and "NoneType" in scene.named_types
    ):
        title = f"`{flag}` was not given and has no default, so it is None"
        advice = f"Pass `{flag}` on the command line, or give it a `default=`."
        return Blame("none", call, title, advice, gives=["NoneType"])
    number = _number(step, scene)
    if type(meant := getattr(default, "value", None)) in (int, float):
        number = type(meant).__name__
    if not number or (kind and last_name(kind) != "str"):
        return None
    title = f"`{flag}` arrives from the command line as a string"
    advice = f"Give this `add_argument` the argument `type={number}`."
    edits = [source.set_keyword(call, "type", number)]
    return Blame("text-setting", call, title, advice, edits, _unless_seen(step, scene))


def _unless_seen(step: Step, scene: Scene) -> list[str]:
    """A number as text that reaches a refused call needs no message that says `str`."""
    *_, first = step.same()
    is_refused = scene.type in ("ValueError", "AssertionError") and scene.is_in_library
    return [] if is_refused and not first.previous and _number(step, scene) else ["str"]


def _is_tested(step: Step, scene: Scene) -> bool:
    """Whether only the truth of the value counts, and changes what the program computes."""
    for each in step.same():
        holder = scene.code.parent[each.node]
        if not each.path and (
            getattr(holder, "test", None) is each.node
            or callee(holder) == "bool"
            or isinstance(getattr(holder, "op", None), ast.Not)
            or (isinstance(holder, ast.keyword) and holder.arg in _SWITCHES)
        ):
            return True
    return False


def _number(step: Step, scene: Scene) -> str | None:
    """`int` or `float`, if the live string spells one."""
    return next((each["spells"] for each in scene.held(step) if "spells" in each), None)


def _reading(step: Step) -> ast.expr | None:
    """The expression that takes the value out of its container."""
    way = [each.node for each in step.same() if not each.path]
    # `options[key] = text` stores values of every type, so the one that failed is read later.
    stores = [at for at, node in enumerate(way) if _is_any_item(node)]
    later = way[max(stores, default=-1) + 1 :]
    reads = (n for n in later if not isinstance(getattr(n, "ctx", None), ast.Store))
    return next((each for each in reads if isinstance(each, ast.expr)), None)


def _is_any_item(node: ast.AST) -> bool:
    is_stored = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    return is_stored and not isinstance(vars(node)["slice"], ast.Constant)


def config_value(step: Step, scene: Scene) -> Blame | None:
    wanted = step.path[-1] if step.path and callee(step.node) in _LOADERS else None
    if not isinstance(wanted, str) and wanted is not Item.ANY:
        return None
    name = re.escape(wanted) if isinstance(wanted, str) else r"\w+"
    misread = _DENIAL if isinstance(wanted, str) and _is_tested(step, scene) else _MISREAD
    if "bool" in scene.named_types and any(v["type"] == "bool" for v in scene.held(step)):
        misread = _BOOLEAN
    entry = rf"""(?<![\w-])["']?(?P<key>{name})["']?: *(?P<value>{misread}) *(?:[,}}#]|$)"""
    for config in scene.configs:
        for number, line in enumerate(config.lines, 1):
            found = re.search(entry, line.partition(" #")[0].rstrip())
            is_json = config.file.endswith(".json")
            if (
                found
                and not line.lstrip().startswith("#")
                and (found["value"][0] in "\"'" or not is_json)
            ):
                read = _reading(step) if isinstance(wanted, str) else None
                return _misread(scene, config, number, found, read)
    return None


def _misread(
    scene: Scene, config: Source, number: int, found: re.Match[str], read: ast.expr | None
) -> Blame:
    key, value = found["key"], found["value"]
    meant, gives = value.strip("\"'"), ["str"]
    why = "Quotes make it text." if meant != value else "PyYAML needs a dot and a signed exponent."
    form = "int({})" if meant.lstrip("+-").isdigit() else "float({})"
    kind, remedy = "string", ", or convert the value where it is read"
    if re.fullmatch(_BOOLEAN, value):
        meant, form, gives, kind, remedy = f'"{value}"', "", ["bool"], "boolean", ""
        why = "Without quotes, YAML reads on, off, yes and no as True and False."
    elif meant == "None":
        meant, form, why = "null", "", "YAML has no `None`."
    elif meant.isalpha():
        meant, form, gives, why = "false", _IS_TRUE, [], "Any text but the empty one is true."
    elif parts := re.fullmatch(r"([-+]?\d+)\.?(\d*)[eE]([-+]?)(\d+)", meant):
        meant = f"{parts[1]}.{parts[2] or 0}e{parts[3] or '+'}{parts[4]}"
    # The rest of the line may hold a secret, so it is neither shown nor put in a diff.
    edits = scene.rewrite(read, form) if read and form else []
    if found.string.count(":") == 1:
        start, end = (config.offset(number, each) for each in found.span("value"))
        edits = [config.replace(Span(start, end), meant)]
    return Blame(
        "text-setting",
        Location(config.file, number, f"{key}: {value}"),
        f"`{key}: {value}` in the config is read as a {kind}",
        f"Write `{meant}` there{remedy}. {why}",
        edits,
        gives,
    )


def text_input(step: Step, scene: Scene) -> Blame | None:
    name = callee(step.node) or last_name(step.node)
    read = _reading(step)
    if name not in _TEXT_SOURCES or not read or (not step.path and name not in ("getenv", "input")):
        return None
    default = str(getattr(next(iter(getattr(read, "args", [])[1:]), None), "value", "")).lower()
    held = scene.held(step)
    is_denied = any(each.get("denies") for each in held) if held else default in ("0", "false")
    if is_denied and _is_tested(step, scene):
        title = f'`{scene.text(read)}` is a string, and even "false" counts as true'
        advice = f"{_TEXT_SOURCES[name]} is text. Compare it: `{_IS_TRUE.format('text')}`."
        holder = scene.code.parent[read]
        test = _IS_TRUE.format(f"str({scene.code.source(read).code(read)})")
        is_alone = isinstance(holder, ast.Assign | ast.keyword | ast.Call | ast.If)
        edits: list[Edit | None] = [
            scene.code.source(read).replace(read, test if is_alone else f"({test})")
        ]
        return Blame("text-setting", read, title, advice, edits, is_sure=bool(held))
    number = _number(step, scene)
    if not number and (scene.held(step) or not scene.says(r"\b(int|integer|float|number)")):
        return None
    kind = number or ("float" if "float" in scene.named_types else "int")
    title = f"`{scene.text(read)}` is a string, where a number is needed"
    advice = f"{_TEXT_SOURCES[name]} is text. Convert it with `{kind}(...)`."
    edits = scene.rewrite(read, f"{kind}({{}})")
    return Blame("text-setting", read, title, advice, edits, _unless_seen(step, scene))


TRAPS = [option, config_value, text_input]
