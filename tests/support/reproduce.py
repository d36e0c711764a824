"""Runs the examples in the built-in notes, each in a process of its own."""

import json
import multiprocessing
import os
import re
import runpy
import signal
import sys
import traceback
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing import forkserver
from unittest import mock

from rag.diagnosis.diagnose import diagnose
from rag.diagnosis.rank import shortlist
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from rag.probe import snapshot
from rag.rules.builtin import builtin_note

BLOCK = re.compile(r"^(Fails|Fixed|Example):\n+```(.*)\n((?s:.*?))^```$", re.MULTILINE)


OPTIONAL = {"bitsandbytes", "datasets", "diffusers", "einops", "lightning", "pytorch_lightning"}
OPTIONAL |= {"onnx", "onnxscript", "peft", "PIL", "sentencepiece", "trl", "torchmetrics"}
# Importing these takes seconds, which every process forked after them is spared.
PRELOADED = ["torch", "torch._dynamo", "transformers.modeling_utils", "transformers.trainer"]
SECONDS = 600
CRASHES = {signal.SIGKILL: "Killed", signal.SIGSEGV: "Segmentation fault (core dumped)"}
CRASHES |= {signal.SIGABRT: "Aborted (core dumped)", signal.SIGBUS: "Bus error (core dumped)"}


@dataclass
class Example:
    note: str
    cause: object
    # A program that fails and the same mended, or a paste with `fixed` None.
    text: str
    fixed: str | None = None
    slow: bool = False

    @property
    def key(self):
        return builtin_note(self.note).key_of(self.cause)

    @property
    def imports(self):
        return set(re.findall(r"^ *(?:import|from) (\w+)", self.text + (self.fixed or ""), re.M))

    @property
    def needs_libraries(self):
        return self.fixed is not None and (self.slow or bool(self.imports & OPTIONAL))


@dataclass
class Outcome:
    status: int
    output: str
    inspection: dict | None


def examples_of(note_id):
    examples = []
    for cause in builtin_note(note_id).causes:
        for label, language, text in BLOCK.findall(cause.examples):
            if label == "Fixed":
                last = examples[-1]
                last.fixed = patched(last.text, text) if language == "diff" else text
            else:
                fixed = "" if label == "Fails" else None
                examples.append(Example(note_id, cause, text, fixed, "slow" in language))
    return examples


def patched(program, diff):
    """Blank lines part the hunks. Each must fit exactly one place."""
    for hunk in diff.strip("\n").split("\n\n"):
        lines = hunk.split("\n")
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] != skip) for skip in "+-")
        assert f"\n{program}".count(f"\n{old}") == 1, f"This hunk fits no one place:\n{hunk}"
        program = f"\n{program}".replace(f"\n{old}", f"\n{new}")[1:]
    return program


def preload(examples):
    wanted = set().union(*(each.imports for each in examples if each.fixed is not None))
    modules = [name for name in PRELOADED if name.partition(".")[0] in wanted]
    modules += [name for name in sorted(wanted & OPTIONAL) if find_spec(name)]
    multiprocessing.set_forkserver_preload([*modules, "pytest", "support.reproduce"])
    # The server does not inherit sys.path, and passes over what it cannot import.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), HF_HUB_OFFLINE="1"):
        forkserver.ensure_running()


def run(program, folder):
    folder.mkdir()
    (folder / "train.py").write_text(program)
    process = multiprocessing.get_context("forkserver").Process(target=_child, args=(folder,))
    # Even for local files, the Hugging Face libraries call home unless told not to.
    with mock.patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        process.start()
    process.join(SECONDS)
    assert process.exitcode is not None or process.kill(), "The program hangs."
    output = (folder / ".output").read_text(errors="replace") + CRASHES.get(-process.exitcode, "")
    recorded = folder / ".inspection"
    inspection = json.loads(recorded.read_text()) if recorded.exists() else None
    return Outcome(process.exitcode, output, inspection)


def _child(folder):
    os.chdir(folder)
    output = os.open(".output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.path.insert(0, str(folder))
    sys.argv = [str(folder / "train.py")]
    multiprocessing.set_start_method("fork", force=True)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
        torch.set_num_threads(1)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        while (
            error.__traceback__.tb_next
            and error.__traceback__.tb_frame.f_code.co_filename != sys.argv[0]
        ):
            error.__traceback__ = error.__traceback__.tb_next
        traceback.print_exception(error)
        (folder / ".inspection").write_text(json.dumps(snapshot(error)))
        sys.exit(1)


def findings(text, inspection=None, *, read_files=False):
    evidence = gather_evidence(text, Access() if read_files else None, inspection=inspection)
    return shortlist(diagnose(evidence))
