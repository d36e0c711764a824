"""A file that is not where the program looks for it."""

import ast
from pathlib import Path

from rag.core.source import callee
from rag.diagnosis.origin.code import keyword
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import Blame, Scene

_WRITERS = {"save", "savez", "savez_compressed", "savetxt", "savefig", "write_text", "write_bytes"}


def wrong_path(step: Step, scene: Scene) -> Blame | None:
    missing, call = scene.failure.inspection.get("missing_path"), scene.running[0]
    if not missing or step is not scene.steps[0] or not isinstance(call, ast.Call):
        return None
    # Only `open` is known to take the path first.
    path = call.args[0] if call.args and ast.unparse(call.func) == "open" else None
    if missing["has_tilde"]:
        advice = "Only a shell expands it. Pass the path through `os.path.expanduser`."
        edits = scene.rewrite(path, "os.path.expanduser({})") if path else []
        return Blame("path", call, "The `~` in the path is not expanded", advice, edits)
    if "stripped" in missing["exists"]:
        advice = "The file exists without it. Call `.strip()` on the name where it is read."
        edits = scene.rewrite(path, "{}.strip()") if path and _is_text(path, scene) else []
        return Blame("path", call, "The path has a space or a line end in it", advice, edits)
    if "script" in missing["exists"]:
        title = "The file is beside the script, and the job runs in another folder"
        advice = (
            "A relative path starts from the working folder. Run the job from the script's "
            "folder, or start the path from `Path(__file__).parent`."
        )
        return Blame("path", call, title, advice)
    if missing["is_folder"] and _writes(call):
        made = "os.makedirs(os.path.dirname({}), exist_ok=True)"
        source, line = scene.code.source(call), scene.code.statement(call)
        edits = [source.insert(line, made.format(source.code(path)))] if path else []
        title = f"The folder `{missing['part']}` does not exist, and writing does not create it"
        return Blame("path", call, title, f"Create it first: `{made.format('path')}`.", edits)
    return None


def _is_text(path: ast.expr, scene: Scene) -> bool:
    return scene.live(path).get("type") == "str"


def _writes(call: ast.Call) -> bool:
    modes = [getattr(each, "value", None) for each in (*call.args[:2], keyword(call, "mode"))]
    is_opened = callee(call) == "open" and any(each in ("w", "wb", "a", "ab") for each in modes)
    return is_opened or callee(call) in _WRITERS


def absent(scene: Scene) -> tuple[Blame, Step] | None:
    """When no slip is known: what is there instead, and what led the program to look."""
    missing, code = scene.failure.inspection.get("missing_path"), scene.code
    if not missing or not scene.running:
        return None
    here = scene.running[0]
    near = ", ".join(f"`{name}`" for name in missing["near"])
    advice = [f"The nearest names there are {near}." if near else "No name there is like it."]
    branch = next((each for each in code.around(here) if isinstance(each, ast.If)), None)
    is_taken = branch and not {here, *code.above(here)}.isdisjoint(branch.body)
    if branch and is_taken and "__name__" not in (test := scene.text(branch.test)):
        advice.append(f"This line runs because `{test}` is true.")
    deletions = [*code.calls.get("unlink", ()), *code.calls.get("rmtree", ())]
    deletions += (c for c in code.calls.get("remove", ()) if ast.unparse(c.func) == "os.remove")
    if places := [code.location(each) for each in deletions[:3]]:
        lines = " and ".join(f"{Path(each.file).name}:{each.line}" for each in places)
        advice.append(f"The program itself deletes files, at {lines}.")
    advice.append("Correct the path, or first run the step that writes it.")
    title = f"There is no `{missing['part']}` in `{missing['folder']}`"
    return Blame("absent", here, title, " ".join(advice), is_sure=False), Step(here)


TRAPS = [wrong_path]
