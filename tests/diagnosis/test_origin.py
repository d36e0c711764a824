"""Each program of `origin_programs.txt` is diagnosed at its faulty line, and its edit mends it."""

import json
import re
import runpy
import sys
import traceback
from pathlib import Path

import pytest
import torch

from rag.core.source import Source
from rag.probe import snapshot
from support.reproduce import findings

HEAD = (
    "import argparse, copy, json, os, random, numpy as np, torch, torch.nn.functional as F\n"
    "from torch import nn; from torch.utils.data import DataLoader, Dataset, TensorDataset\n"
)
MARK = "  # here"
PROGRAMS = re.findall(
    r"^=== (.+)\n((?s:.*?))(?=^=== |\Z)",
    Path(__file__).with_name("origin_programs.txt").read_text(),
    re.MULTILINE,
)


def files_of(program):
    main, *others = re.split(r"(?m)^--- (\S+)\n", program)
    files = {"main.py": main, **dict(zip(others[::2], others[1::2], strict=True))}
    return {name: HEAD * name.endswith(".py") + text for name, text in files.items()}


def failure_of(files, folder):
    """The traceback and the probe's record, or None if the program runs to its end."""
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    main = str(folder / "main.py")
    with pytest.MonkeyPatch.context() as patch, torch.enable_grad():
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        patch.setattr(sys, "argv", [main])
        torch.manual_seed(0)
        try:
            runpy.run_path(main)
        except Exception as error:
            while error.__traceback__.tb_frame.f_code.co_filename != main:
                error.__traceback__ = error.__traceback__.tb_next
            text = "".join(traceback.format_exception(error))
            return text, json.loads(json.dumps(snapshot(error)))
        finally:
            for name in files:
                sys.modules.pop(name.removesuffix(".py"), None)
    return None


@pytest.mark.parametrize(("header", "program"), PROGRAMS, ids=[each[0] for each in PROGRAMS])
def test_program(header, program, tmp_path):
    key, *flags = header.partition(":")[0].split()
    files = files_of(program)
    found = findings(*failure_of(files, tmp_path / "fails"), read_files=True)
    if key == "innocent":
        assert not [each for each in found if each.cause.key.startswith("origin/")]
        return
    cause = found[0].cause
    assert key in cause.key
    name = Path(cause.location.file).name
    assert MARK in files[name].split("\n")[cause.location.line - 1]
    assert bool(cause.change) == ("no-edit" not in flags)
    if cause.change:
        edits = cause.change.edits
        mended = {
            name: Source(name, text).edited(e for e in edits if Path(e.file).name == name)
            for name, text in files.items()
        }
        assert failure_of(mended, tmp_path / "mended") is None
