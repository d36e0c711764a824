"""Everything known about a failure, under the names that notes use. See rag/rules/schema.py."""

import re
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from rag.evidence.loops import loop_around, made_before_loop
from rag.evidence.program import Program
from rag.results import Environment
from rag.rules.functions import FUNCTIONS
from rag.tracebacks import Paste

_PLATFORMS = {
    "windows": r"\b[A-Za-z]:\\|\\site-packages\\|WinError|\.dll\b",
    "macos": r"(?<![\w:])/Users/|/opt/homebrew/|\.dylib\b|Python\.framework",
    "linux": r"/home/|/usr/(?:local/)?lib|/opt/conda|/root/|/content/|/kaggle/|/workspace/|\.so\b",
}
_NOTEBOOK = r"ipython-input|ipykernel|Cell In ?\[|Input In ?\[|-{20}\n\w+ +Traceback"


def gather_facts(paste: Paste, program: Program, environment: Environment | None) -> dict[str, Any]:
    """A fact that is unknown is left out."""
    error = paste.error
    frames = error.frames if error else ()
    functions = FUNCTIONS | {
        "flow": program.flow,
        "source": program.source,
        "source_all": program.all_matching,
        "definition": program.definition,
        "source_in": program.source_in,
        "above": program.above,
        "feeds": program.feeds,
        "loop_around": loop_around,
        "made_before_loop": partial(made_before_loop, program),
    }
    facts: dict[str, Any] = {f"{name}()": function for name, function in functions.items()}
    facts |= {
        "type": (error.type or "").rpartition(".")[2] if error else "",
        "message": error.message if error else paste.text,
        "log": paste.text,
        "prose": paste.prose,
        "code": program.text,
        "calls": [f"{frame.module or 'user'}.{frame.function or ''}" for frame in frames],
        "frame_lines": [frame.code for frame in frames if frame.code],
        "libraries": list(dict.fromkeys(frame.package for frame in frames if frame.package)),
        "notebook": re.search(_NOTEBOOK, paste.text) is not None,
        "stack": program.places(),
    }
    # A line that lost its heading may be anyone's.
    if frames and frames[-1].path:
        facts["raised_in"] = frames[-1].package or "user"
    if program.stack:
        facts |= {"line": program.stack[0].text, "here": facts["stack"][0]}
    # The frames' own paths first: a wheel's messages name the machine that built it.
    for text in ("\n".join(frame.path for frame in frames), paste.text):
        for name, pattern in _PLATFORMS.items():
            if "platform" not in facts and re.search(pattern, text):
                facts["platform"] = name
    return facts | (_installed(environment) if environment else {})


def _installed(environment: Environment) -> dict[str, Any]:
    versions, builds = {}, {}
    for name, text in {**environment.packages, "python": environment.python or ""}.items():
        with suppress(ValueError):
            versions[name.replace("-", "_")] = FUNCTIONS["version"](text)
        if build := text.partition("+")[2]:
            builds[name.replace("-", "_")] = build
    gpus = {"gpus": list(map(asdict, environment.gpus))} if environment.gpus else {}
    return {"versions": versions, "builds": builds} | gpus
