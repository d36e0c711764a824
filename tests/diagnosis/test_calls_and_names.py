"""Real programs that fail on a call or a name. Each edit is applied, and the result is run."""

import json
import runpy
import sys
import traceback

import pytest

from rag import Assistant
from rag.core.source import Source
from rag.diagnosis.api.spelling import likely_rename
from rag.probe import snapshot

NET = """class Net(nn.Module):
    def forward(self, ids, attention_mask=None):
        return ids
"""


@pytest.fixture
def program(tmp_path):
    return tmp_path / "program.py"


def first_cause(program, source, python=None):
    program.write_text(f"import numpy as np, torch\nfrom torch import nn\n{source}\n")
    with pytest.raises(Exception) as caught:
        runpy.run_path(str(program), run_name="__main__")
    error = caught.value
    while error.__traceback__.tb_frame.f_code.co_filename != str(program):
        error.__traceback__ = error.__traceback__.tb_next
    inspection = json.loads(json.dumps(snapshot(error)))
    text = "".join(traceback.format_exception(error))
    answer = Assistant.open().ask(text, read_files=True, inspection=inspection, python=python)
    return answer.causes[0]


def mended(program, cause):
    text = Source(str(program), program.read_text()).edited(cause.change.edits)
    program.write_text(text)
    runpy.run_path(str(program))
    return text


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("nn.Conv2d(3, 4, kernel=3)", "kernel_size=3"),
        ("torch.sum(torch.ones(2, 2), dims=1)", "dim=1"),
        (NET + "batch = {'ids': 1, 'mask': 2}\nNet()(**batch)", "'attention_mask': 2"),
        (NET + "batch = {'ids': 1, 'y': 2}\nNet()(**batch) - batch['y']", 'not in ["y"]'),
        ("class A:\n    def step(x):\n        pass\nA().step(3)", "step(self, x)"),
        ("net = nn.ModuleDict({'classifier': nn.ReLU()})\nnet.clasifier", "net.classifier"),
        ("config = {'train': {'lr': 1}}\nconfig['lr']", "config['train']['lr']"),
        ("config = {'lr': 1}\nconfig['lr ']", "config['lr']"),
        ("config = {'lr ': 1}\nconfig['lr']", "config['lr ']"),
        ("config = {'top_k': 1}\nconfig['top k']", "config['top_k']"),
        ("ids = {'cat': 0}\nfor line in ['cat\\n']:\n    ids[line]", "ids[line.strip()]"),
        ("config = {'lr': 1}\nconfig.lr", 'config["lr"]'),
        ("from collections import Iterable, deque", "from collections.abc import Iterable"),
        ("import datetime\ndatetime.now()", "datetime.datetime.now()"),
        ("import glob\nglob('*.none')", "glob.glob("),
        ("F.relu(torch.ones(2))", "import torch.nn.functional as F"),
        ("np.zeros(1, dtype=np.float) + np.float(2)", "dtype=float) + float(2)"),
        ("np.zeros(1, dtype=np.unicode)", "dtype=str)"),
        ("np.asscalar(np.ones(1) + 1)", "(np.ones(1) + 1).item()"),
        ("from torch._six import string_classes", "string_classes = (str, bytes)"),
    ],
)
def test_the_edit_mends_the_program(program, source, written):
    assert written in mended(program, first_cause(program, source))


def test_the_carets_tell_which_of_two_tables_failed():
    text = (
        'Traceback (most recent call last):\n  File "model.py", line 9, in forward\n'
        "    return self.tokens(ids) + self.position(steps)\n"
        "{}\nIndexError: index out of range in self"
    )
    first, second = (
        Assistant.open().ask(text.format(carets)).causes[0].title
        for carets in (" " * 11 + "^" * 16, " " * 30 + "^" * 20)
    )
    assert ("position" in first, "position" in second) == (False, True)


def test_a_blank_in_a_pasted_key_is_pointed_out():
    [cause] = Assistant.open().ask("KeyError: 'lr '").causes
    assert cause.title == "The key `'lr '` starts or ends with a blank"


def test_a_key_that_may_be_meant_for_a_free_parameter_is_not_dropped(program):
    cause = first_cause(program, NET + "batch = {'ids': 1, 'keep': 2}\nNet()(**batch)")
    assert cause.change is None
    assert cause.evidence == [
        "`Net.forward` in your code takes `ids`, `attention_mask`",
        "the call gives `ids`, `keep` from `**batch`",
    ]


def test_an_argument_that_no_longer_exists_is_not_dropped(program):
    source = "from sklearn.metrics import mean_squared_error as mse\nmse([1], [2], squared=False)"
    cause = first_cause(program, source, sys.executable)
    assert cause.change is None
    assert "of scikit-learn" in cause.evidence[0]


def test_a_moved_name_is_found_in_the_installed_package(program):
    cause = first_cause(program, "import scipy.signal\nscipy.signal.hann(5)", sys.executable)
    assert "from scipy.signal.windows import hann" in mended(program, cause)


def test_a_removed_method_is_known_on_a_class_that_came_after_it():
    said = "AttributeError: TokenizersBackend has no attribute batch_encode_plus"
    (cause,) = Assistant.open().ask(said).causes
    assert "removed from transformers in 5.0" in cause.title


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def f(a, b):\n    pass\nf(1, a=2)", "gets `a` twice"),
        ("def f(a, b, c):\n    pass\nf(1)", "leaves out `b`, `c`"),
        ("torch.cat(torch.ones(2), torch.ones(2))", "in one list"),
        ("np.mean(torch.ones(2))", "is given a tensor"),
        ("torch.ones(2, 2).t().view(torch.uint8)", "not laid out in memory"),
    ],
)
def test_a_refused_call_is_named(program, source, said):
    assert said in first_cause(program, source).title


@pytest.mark.parametrize(
    ("name", "there", "meant"),
    [
        ("lr", ["learning_rate", "loss"], "learning_rate"),
        ("hidden_dim", ["hidden_size", "embed_dim"], "hidden_size"),
        ("generate", ["can_generate"], None),
        ("conv3", ["conv2"], None),
        ("encoder_layers", ["decoder_layers"], None),
        ("loss", ["train_loss", "val_loss"], None),
        ("encode", ["_encode"], None),
    ],
)
def test_a_name_with_another_meaning_is_not_offered(name, there, meant):
    assert likely_rename(name, there) == meant
