"""Regenerate queries.jsonl and qrels.txt by running each program in programs.toml.

Run `python eval/builtin-errors/capture.py` on Linux, with the `dev` extra installed.
"""

import json
import multiprocessing
import os
import re
import sys
import tempfile
import textwrap
import tomllib
import traceback
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import torch._dynamo  # Optimizers import it on first use: pay once, before the forks.
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

HERE = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 60
TRUNCATED_LINES = 5
CUT_CHARACTERS = 9
# Anomaly detection prints the whole stack, which starts in this script.
OWN_FRAMES = re.compile(rf'  File "[^"\n]*{Path(__file__).name}".*in run_as_script\n[^\n]*\n', re.S)


@dataclass(frozen=True, slots=True)
class Program:
    id: str
    kind: str
    fix: str
    code: str
    note: str | None = None


def run_as_script(source: str) -> None:
    script = Path("train.py").resolve()
    script.write_text(source, encoding="utf-8")
    try:
        exec(compile(source, script, "exec"), {"__name__": "__main__"})
    except Exception as error:
        assert error.__traceback__ is not None
        # The first frame is this function's, which `python train.py` would not show.
        traceback.print_exception(type(error), error, error.__traceback__.tb_next)


def run_in_ipython(source: str) -> None:
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(Path.cwd()))
    shell.run_cell(source, store_history=True)  # type: ignore[no-untyped-call]


def run_in_pytest(source: str) -> None:
    Path("test_model.py").write_text(source, encoding="utf-8")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # Short, because the long form would copy whole functions of other projects into the set.
    pytest.main(["--no-header", "--color=no", "--tb=short", "test_model.py"])


def run_in_child(kind: str, source: str, project: Path) -> None:
    os.chdir(project)
    sys.path.insert(0, str(project))
    with Path("output.txt").open("w", encoding="utf-8") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    torch.manual_seed(0)
    {"ipython": run_in_ipython, "pytest": run_in_pytest}.get(kind, run_as_script)(source)


def output_of(kind: str, source: str, files: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder).resolve()
        for name, content in files.items():
            (project / name).write_text(content, encoding="utf-8")
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=run_in_child, args=(kind, source, project))
        child.start()
        child.join(TIMEOUT_SECONDS)
        if child.exitcode != 0:
            child.kill()
            sys.exit(f"This program hung or crashed:\n{source}")
        text = (project / "output.txt").read_text(encoding="utf-8")
    text = OWN_FRAMES.sub("", text)
    neutral = {
        str(project): "/home/user/project",
        os.path.relpath(sys.prefix, project): "/opt/venv",
        sys.prefix: "/opt/venv",
        str(Path(textwrap.__file__).parent.parent): "/usr/lib",
    }
    for path, replacement in neutral.items():
        text = text.replace(path, replacement)
    return text.strip()


def root_error(output: str) -> str:
    """The first line of the first error raised, or of the one inside a DataLoader worker."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", output)
    for match in re.finditer(r"^(?:E +)?([\w.]+Error: .*)", plain, re.MULTILINE):
        if "in DataLoader worker process" not in match[1]:
            return match[1].strip()
    sys.exit(f"This program raised no error:\n{output}")


def as_pasted(kind: str, output: str) -> str:
    if kind == "last_line":
        return root_error(output)
    if kind == "truncated":
        return "\n".join(output.splitlines()[-TRUNCATED_LINES:])[CUT_CHARACTERS:-CUT_CHARACTERS]
    return output


def main() -> None:
    torch.set_num_threads(1)
    spec = tomllib.loads((HERE / "programs.toml").read_text(encoding="utf-8"))
    queries, qrels = [], []
    for program in (Program(**entry) for entry in spec["program"]):
        code = program.code
        if wrapper := spec["wrappers"].get(program.kind):
            code = wrapper.replace("    BODY\n", textwrap.indent(code, "    "))
        output = output_of(program.kind, spec["imports"] + code, spec["files"])
        query = {
            "id": program.id,
            "text": as_pasted(program.kind, output),
            "kind": program.kind,
            "error": root_error(output),
            "fix": program.fix,
        }
        queries.append(json.dumps(query) + "\n")
        if program.note:
            qrels.append(f"{program.id} 0 builtin/{program.note} 2\n")
    (HERE / "queries.jsonl").write_text("".join(queries), encoding="utf-8")
    (HERE / "qrels.txt").write_text("".join(qrels), encoding="utf-8")
    print(f"{len(queries)} queries, {len(qrels)} with a note")


if __name__ == "__main__":
    main()
