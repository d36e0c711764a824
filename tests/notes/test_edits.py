"""The edit is of the very code that failed, or there is none."""

import pytest

from rag.core.source import Source
from rag.diagnosis.diagnose import diagnose
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from rag.rules.notes import read_note
from support.reproduce import Example, findings, preload, run

HEAD = "import torch\nfrom torch import nn\nfrom torch.utils.data import DataLoader\n"
VIEWS = "a, b = torch.ones(2, 3), torch.ones(2, 3).t()\nprint(a.view(-1), b.view(-1), a.view(6))\n"
LOADERS = """def epoch(loader):
    for x in loader:
        model(x).sum().backward()
model = nn.BatchNorm1d(4)
train = DataLoader(
    torch.randn(33, 4),
    batch_size=16,
)
test = DataLoader(torch.randn(17, 4), batch_size=16)
epoch(train)
epoch(test)
"""
METER = """import numpy as np
def record(history, value):
    history.append(value)
losses, rates = [], []
record(rates, 0.1)
record(losses, torch.ones(1, requires_grad=True).sum())
np.mean(losses)
"""
NAN = """x = torch.ones(8, 2)
x = (x - x.mean(dim=0)) / x.std(dim=0)
net = nn.Sequential(nn.Linear(2, 1), nn.Sigmoid())
nn.functional.binary_cross_entropy(net(x), torch.ones(8, 1))
"""
LAYERS = "h = 8\nnn_ = nn.Sequential(nn.Linear(h, 4), nn.Linear(h, 3))\nnn_(torch.ones(2, h))\n"
LOOPED = "net = nn.Sequential(*[nn.Linear(8, 4) for _ in range(2)])\nnet(torch.ones(2, 8))\n"


@pytest.fixture(scope="module", autouse=True)
def _preloaded():
    preload([Example("", None, HEAD, HEAD)])


def edited(program, found):
    change = found[0].cause.change
    return change and Source("", program).edited(change.edits)


@pytest.mark.parametrize(
    ("program", "old", "new", "needs_probe"),
    [
        (VIEWS, "b.view", "b.reshape", False),
        ("é = 'ü'; " + VIEWS.replace("\n", "; ", 1), "b.view", "b.reshape", True),
        (LAYERS, "Linear(h, 3)", "Linear(4, 3)", True),
        (LOADERS, "16,\n", "16,\n    drop_last=True,\n", True),
        (NAN, "x.std(dim=0)", "(x.std(dim=0) + 1e-8)", True),
        (LOOPED, None, None, True),
        (METER, None, None, True),
    ],
    ids=["carets", "shared line", "layers", "loaders", "nan", "loop", "helper"],
)
def test_the_edit_is_of_the_code_at_fault(program, old, new, needs_probe, tmp_path):
    program = HEAD + program
    failed = run(program, tmp_path / "fails")
    expected = old and program.replace(old, new)
    assert edited(program, findings(failed.output, failed.inspection, read_files=True)) == expected
    unprobed = edited(program, findings(failed.output, read_files=True))
    assert unprobed == expected or (needs_probe and unprobed is None)
    assert edited(program, findings(failed.output)) is None


@pytest.mark.parametrize(
    ("program", "at", "edit", "expected"),
    [
        ("f(n=1); g(2)\n", "source(r'f\\(')", r"\)$ => , k=1)", "f(n=1, k=1); g(2)\n"),
        ("f(\n  n=1,\n)\n", "source('n=')", r"^n=\d,$ => n=2,", "f(\n  n=2,\n)\n"),
        ("f(g(n=1), n=1)\n", "here", r"n=1 => n=2", None),
        ("f(g(n=1), n=1)\n", "here", r"\bf\( => unset n", "f(g(n=1))\n"),
        ("f(n='a')\n", "here", "'a' => '{{name}}'", None),
        ("f(1)\nfrom m import f\n", "here", r"f\( => g(", "g(1)\nfrom m import f, g\n"),
    ],
)
def test_a_teams_edit(program, at, edit, expected, tmp_path):
    file = tmp_path / "job.py"
    file.write_text(program)
    body = f"```cause\nat: {at}\nedit: {edit}\n```\nMend it."
    note = read_note("note/x", {"errors": ["ValueError: no shard is called {{name}} here"]}, body)
    paste = (
        f'Traceback (most recent call last):\n  File "{file}", line 1, in <module>\n'
        f"    {program.splitlines()[0]}\nValueError: no shard is called a'+exit()+'b here"
    )
    found = diagnose(gather_evidence(paste, Access()), [note])
    assert (found[0].cause.note, edited(program, found)) == ("note/x", expected)


def test_an_install_command_is_data_only_if_it_is_the_first_remedy():
    def command(advice):
        note = read_note("note/x", {"errors": ["ValueError: the shards are gone"]}, advice)
        change = diagnose(gather_evidence("ValueError: the shards are gone"), [note])[
            0
        ].cause.change
        return change and change.command

    block = "```cause\nweight: 1\n```\n"
    assert command(block + 'Run `{{install("einops")}}`.')[-2:] == ["install", "einops"]
    assert command(block + 'Mount the disk. Then run `{{install("einops")}}`.') is None
    assert command(block + 'Mount the disk, or run `{{install("einops")}}`.') is None
    assert command(block + "Run `pip install einops`.") is None


def test_a_command_with_a_version_to_fill_in_is_no_change():
    body = '```cause\nweight: 1\n```\nRun `{{install("torchcodec")}}`.'
    note = read_note("note/x", {"errors": ["ValueError: the shards are gone"]}, body)
    cause = diagnose(gather_evidence("ValueError: the shards are gone"), [note])[0].cause
    assert "==VERSION" in cause.advice and cause.change is None


def test_the_carets_name_the_tensor_in_a_paste(tmp_path):
    failed = run(HEAD + VIEWS, tmp_path / "fails")
    assert "`b.reshape(...)`" in findings(failed.output)[0].cause.advice
    cause = findings(failed.output, read_files=True)[0].cause
    assert "+print(a.view(-1), b.reshape(-1), a.view(6))" in cause.change.diff
