"""Real checkpoints that torch refuses. None is ever loaded without `weights_only`."""

import argparse
import datetime
import decimal
import fractions
import io
import logging
import os
import pathlib
import pickle
import re
import shutil
import subprocess
import traceback
import types

import numpy as np
import pytest
import torch

from rag.core.guards import risks
from support.reproduce import findings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
each_format = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture(autouse=True)
def _allow_list_restored():
    before = torch.serialization.get_safe_globals()
    yield
    torch.serialization.clear_safe_globals()
    torch.serialization.add_safe_globals(before)


def saved(value, zipped=True, **options):
    file = io.BytesIO()
    torch.save({"value": value}, file, _use_new_zipfile_serialization=zipped, **options)
    return file.getvalue()


def load(checkpoint):
    return torch.load(io.BytesIO(checkpoint), weights_only=True)


def causes_of(checkpoint):
    with pytest.raises(pickle.UnpicklingError) as refusal:
        load(checkpoint)
    return [each.cause for each in findings("".join(traceback.format_exception(refusal.value)))]


def follow(advice):
    """Runs the code in the advice that allows types."""
    blocks = re.findall(r"```python\n(.*?)```", advice, re.DOTALL)
    imports = re.findall(r"`(import \w+)`", advice)
    exec(
        "\n".join(blocks or imports + re.findall(r"`(torch\S+add_safe\S+)`", advice)),
        {"torch": torch},
    )


def assert_forbids_loading(causes):
    (cause,) = causes
    assert cause.confidence == "high" and cause.advice.startswith("Do not load this file")
    assert not risks(cause.advice)


def assert_careful(causes):
    for cause in causes:
        assert "add_safe_globals" not in cause.advice and not cause.change
        assert not risks(re.split("Only if you made the file|Do not try", cause.advice)[0])


@each_format
@pytest.mark.parametrize(
    "payload",
    [
        Calls(exec, "pass"),
        Calls(eval, "1"),
        Calls(os.system, "true"),
        Calls(subprocess.check_output, ["true"]),
        Calls(open, os.devnull),
        Calls(getattr, "", "upper"),
        Calls(shutil.which, "true"),
        Calls(pickle.loads, b"N."),
    ],
    ids=lambda payload: payload.call[0].__name__,
)
def test_a_global_that_runs_code_means_do_not_load(payload, zipped):
    assert_forbids_loading(causes_of(saved(payload, zipped)))


@pytest.mark.parametrize("caller", ["fairseq/checkpoint_utils", "lightning/fabric/cloud_io"])
@pytest.mark.parametrize(
    "refusal",
    [
        "WeightsUnpickler error: Unsupported class __builtin__.exec",
        "WeightsUnpickler error: Unsupported class posix.system",
        "WeightsUnpickler error: Unsupported global: GLOBAL builtins.eval was not an allowed global"
        " by default. Please use `torch.serialization.add_safe_globals([eval])` to allowlist this.",
        "\nTrying to load unsupported GLOBAL nt.system whose module nt is blocked.",
    ],
)
def test_so_it_does_in_older_wordings_and_under_a_library(caller, refusal):
    paste = f"""Traceback (most recent call last):
  File "/venv/lib/python3.11/site-packages/{caller}.py", line 31, in read
    return torch.load(path)
  File "/venv/lib/python3.11/site-packages/torch/serialization.py", line 1024, in load
    raise pickle.UnpicklingError(UNSAFE_MESSAGE + str(e)) from None
_pickle.UnpicklingError: Weights only load failed. Re-running `torch.load` with `weights_only` \
set to `False` will likely succeed, but it can result in arbitrary code execution. {refusal}
"""
    assert_forbids_loading([each.cause for each in findings(paste)])


@each_format
@pytest.mark.parametrize(
    "value",
    [
        argparse.Namespace(lr=0.1),
        types.SimpleNamespace(lr=0.1),
        datetime.datetime(2024, 1, 2),
        datetime.timedelta(3),
        pathlib.PurePosixPath("runs"),
        decimal.Decimal("0.1"),
        fractions.Fraction(1, 3),
        range(3),
        slice(3),
        frozenset([1]),
        torch.__version__,
        np.float32(0.5),
        np.arange(1, dtype=np.uint32),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_allow_list_for_an_inert_type_loads_the_file(value, zipped):
    checkpoint = saved(value, zipped)
    follow(causes_of(checkpoint)[0].advice)
    assert load(checkpoint)["value"] == value


def test_the_allow_list_loads_what_numpy_1_saved():
    checkpoint = saved(np.float64(0.5), zipped=False).replace(b"numpy._core", b"numpy.core")
    follow(causes_of(checkpoint)[0].advice)
    assert load(checkpoint)["value"] == 0.5


@each_format
@pytest.mark.parametrize("front", [argparse.Namespace(), np.float64(1)], ids=["settings", "numpy"])
def test_code_behind_an_inert_type_is_still_refused(front, zipped):
    checkpoint = saved([front, Calls(exec, "pass")], zipped)
    (cause,) = causes_of(checkpoint)
    assert "weights_only=False" not in cause.advice
    follow(cause.advice)
    assert_forbids_loading(causes_of(checkpoint))


@each_format
@pytest.mark.parametrize(
    "value",
    [Calls(Calls, len), Calls(logging.FileHandler, os.devnull), Calls(np.memmap), torch.nn.ReLU()],
    ids=["own class", "unlisted", "in numpy", "model"],
)
def test_an_unknown_global_gets_no_allow_list(value, zipped):
    causes = causes_of(saved(value, zipped))
    assert "Only if you made the file" in causes[0].advice
    assert_careful(causes)


@each_format
@pytest.mark.parametrize("protocol", [0, 1, 4, 5])
def test_another_protocol_is_not_taken_for_safe(protocol, zipped):
    causes = causes_of(saved(Calls(exec, "pass"), zipped, pickle_protocol=protocol))
    assert any(re.search("cannot check|Do not load", cause.title) for cause in causes)
    assert_careful(causes)
