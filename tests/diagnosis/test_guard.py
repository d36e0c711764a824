"""The check that raised, the rule that a message states, and the values that were seen."""

import json
import runpy
import textwrap
import traceback

import pytest

from rag import Assistant
from rag.core.source import Source
from rag.probe import snapshot


@pytest.fixture
def answer(tmp_path):
    def run(source, *, live=True):
        program = tmp_path / "program.py"
        program.write_text("import numpy as np, torch\n" + textwrap.dedent(source).strip())
        with pytest.raises(Exception) as caught:
            runpy.run_path(str(program))
        error = caught.value
        while error.__traceback__.tb_frame.f_code.co_filename != str(program):
            error.__traceback__ = error.__traceback__.tb_next
        inspection = json.loads(json.dumps(snapshot(error))) if live else None
        text = "".join(traceback.format_exception(error))
        return Assistant.open().ask(text, read_files=True, inspection=inspection)

    return run


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (
            "from collections import UserDict\nb = UserDict(ids=1, y=2)\nb['labels']",
            "b is a UserDict with the keys ids, y",
        ),
        (
            "import argparse\nargs = argparse.Namespace(lr=1)\nargs['lr']",
            "args is a Namespace with the attribute lr",
        ),
        ("rows = (i for i in 'a')\nlist(rows)\nnext(rows)", "rows is a generator that is used up"),
        ("ids = {1, 2}\nids[0]", "ids is a set of 2 items"),
        (
            "rows = [{'w': 1.0}] * 6 + [{'w': None}]\ntorch.utils.data.default_collate(rows)",
            "rows[0]['w'] is a float, but rows[6]['w'] is None",
        ),
        ("a, b = np.ones(3), np.ones(4)\nnp.cov(a, b)", "b is a float64 array of shape [4]"),
    ],
)
def test_the_values_are_shown(answer, source, said):
    assert said in " ".join(answer(source).observed)


def test_the_users_strings_stay_out(answer):
    found = answer("""
        def check(token, rows):
            if token.isdigit() or rows[0].isdigit():
                return
            assert token in rows
        check("".join(["pri", "vate"]), ["".join(["hid", "den"])])
    """)
    said = json.dumps(found.to_dict())
    assert "rows is a list of 1 item" in said
    assert "private" not in said and "hidden" not in said


def test_a_refused_literal_is_sure_and_has_its_own_line(answer):
    source = "torch.optim.Adam(\n  [torch.ones(1)],\n  lr=-0.5,\n)"
    (cause,) = answer(source).causes
    assert (cause.key, cause.confidence, cause.location.line) == ("rule/guard", "high", 4)
    assert "0.0 <= lr" in cause.advice and cause.evidence == ["lr is -0.5"]
    cause = answer(source, live=False).causes[0]
    assert (cause.key, cause.confidence, cause.location.line) == ("rule/guard", "low", 4)


def test_the_users_own_assert_leads_to_the_argument_and_repeats_nothing(answer):
    found = answer("""
        def patches(image, side):
            height = image.shape[0]
            assert height % side == 0
        photo = torch.ones(100, 64)
        patches(photo, 16)
    """)
    (cause,) = [each for each in found.causes if each.key == "rule/guard"]
    assert "`photo`" in cause.title and "96 and 112" in cause.advice
    assert (cause.confidence, cause.location.line, found.observed) == ("low", 6, [])


def test_a_check_on_no_argument_leaves_only_the_values(answer):
    found = answer("count = 3\nif count > 2:\n  raise ValueError('odd')")
    assert (found.causes, found.observed) == ([], ["count is 3"])


@pytest.mark.parametrize(
    ("message", "title"),
    [
        ("ValueError: Please set fan_mode to 'in' first.", "Set fan_mode to 'in' first"),
        ("ValueError: fan_size must be odd, got 4", "Change fan_size to be odd"),
        ("ValueError: Width 30 is not divisible by 8", "Change the width 30 to be divisible by 8"),
        ("ValueError: Expected a widget, got a sprocket", None),
        ("ValueError: fan_size must be odd, got None", None),
        ("TypeError: fan_size must be int, not str", None),
        ("RuntimeError: Widget error: Call to the sprocket broke", None),
    ],
)
def test_a_stated_rule_becomes_an_instruction_and_a_restatement_does_not(message, title):
    titles = [c.title for c in Assistant.open().ask(message).causes if "stated" in c.key]
    assert titles == ([title] if title else [])


def test_a_keyword_that_the_message_asks_for_becomes_the_edit(answer, tmp_path):
    pytest.importorskip("sklearn")
    program = tmp_path / "program.py"
    found = answer("""
        import scipy.sparse, sklearn.preprocessing
        scaler = sklearn.preprocessing.StandardScaler(with_mean=True)
        scaler.fit(scipy.sparse.eye(3).tocsr())
    """)
    program.write_text(Source("", program.read_text()).edited(found.causes[0].change.edits))
    assert runpy.run_path(str(program))["scaler"].with_mean is False
