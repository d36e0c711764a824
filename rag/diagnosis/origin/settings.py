"""Settings that arrive as text: from the command line, the environment or a config file."""

import ast
import re

from rag.core.source import callee
from rag.diagnosis.origin.code import keyword, last_name
from rag.diagnosis.origin.flow import Item, Step
from rag.diagnosis.origin.scene import Blame, Scene
from rag.results import Edit, Location

_PARSERS = {"parse_args", "parse_known_args"}
_LOADERS = {"safe_load", "full_load", "load", "loads"}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Text where a number, or nothing, was meant. YAML 1.1 wants a dot and a signed exponent.
_MISREAD = rf"""(?P<quoted>["']{_NUMBER}["'])|(?P<bare>\d+[eE][-+]?\d+|\d+\.\d*[eE]\d+)|None"""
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
        return Blame("bool-option", call, title, advice, edits, is_sure=False)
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
    return Blame("text-setting", call, title, advice, edits, ["str"])


def _number(step: Step, scene: Scene) -> str | None:
    """`int` or `float`, if the live string spells one."""
    return next((each["spells"] for each in scene.held(step) if "spells" in each), None)


def _reading(step: Step) -> ast.expr | None:
    """The expression that takes the value out of its container."""
    found = (each.node for each in step.same() if not each.path)
    node = next(found, None)
    is_read = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)
    return node if is_read and isinstance(node, ast.expr) else None


def config_value(step: Step, scene: Scene) -> Blame | None:
    if callee(step.node) not in _LOADERS or not step.path:
        return None
    wanted = step.path[-1]
    if not isinstance(wanted, str) and wanted is not Item.ANY:
        return None
    name = re.escape(wanted) if isinstance(wanted, str) else r"\w+"
    entry = re.compile(
        rf"""(?<![\w-])["']?(?P<key>{name})["']?: *(?P<value>{_MISREAD}) *(?:[,}}#]|$)"""
    )
    for config in scene.configs:
        for number, line in enumerate(config.lines, 1):
            found = entry.search(line.partition(" #")[0].rstrip())
            if (
                not found
                or line.lstrip().startswith("#")
                or (found["bare"] and config.file.endswith(".json"))
            ):
                continue
            key, value = found["key"], found["value"]
            # The rest of the line may hold a secret.
            at = Location(config.file, number, f"{key}: {value}")
            if value == "None":
                title = f"YAML reads `{key}: None` as the string 'None'"
                return Blame("text-setting", at, title, f"Write `{key}: null`.", gives=["str"])
            meant = value.strip("\"'")
            kind = "int" if meant.lstrip("+-").isdigit() else "float"
            if parts := re.fullmatch(r"([-+]?\d+)\.?(\d*)[eE]([-+]?)(\d+)", meant):
                meant = f"{parts[1]}.{parts[2] or 0}e{parts[3] or '+'}{parts[4]}"
            why = (
                "Quotes make it text."
                if found["quoted"]
                else "PyYAML needs a dot and a signed exponent."
            )
            read = _reading(step) if isinstance(wanted, str) else None
            return Blame(
                "text-setting",
                at,
                f"`{key}: {value}` in the config is read as a string, not a number",
                f"Write `{meant}` there, or convert it with `{kind}(...)` where it is read. {why}",
                scene.rewrite(read, f"{kind}({{}})") if read else [],
                ["str"],
            )
    return None


def text_input(step: Step, scene: Scene) -> Blame | None:
    name = callee(step.node) or last_name(step.node)
    read = _reading(step)
    if name not in _TEXT_SOURCES or not read or (not step.path and name not in ("getenv", "input")):
        return None
    number = _number(step, scene)
    if not number and (scene.held(step) or not scene.says(r"\b(int|integer|float|number)")):
        return None
    kind = number or ("float" if "float" in scene.named_types else "int")
    title = f"`{scene.text(read)}` is a string, where a number is needed"
    advice = f"{_TEXT_SOURCES[name]} is text. Convert it with `{kind}(...)`."
    return Blame("text-setting", read, title, advice, scene.rewrite(read, f"{kind}({{}})"), ["str"])


TRAPS = [option, config_value, text_input]
