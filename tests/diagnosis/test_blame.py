"""Whose bug it is, in a real environment of made-up packages."""

import subprocess

import pytest

from rag import Assistant
from rag.diagnosis.api.suspects import suspects
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from support.environments import Venv


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "env")


def failed(venv, source):
    """The first cause, and the suspects."""
    script = venv.folder.parent / "project/main.py"
    script.parent.mkdir(exist_ok=True)
    script.write_text(source)
    text = subprocess.run([venv.python, script], capture_output=True, text=True, check=False).stderr
    found = suspects(gather_evidence(text, Access(), venv.python))
    answer = Assistant.open().ask(text, read_files=True, python=venv.python)
    return answer.causes[0], [(each.distribution, each.side) for each in found]


def test_a_broken_requirement_settles_which_is_too_old(venv):
    venv.add("base", "1.0").add("top", "3.0", requires=["base>=2"], __init__="from base import x")
    cause, found = failed(venv, "import top")
    assert (cause.title, cause.confidence) == ("base 1.0 is too old for top 3.0", "high")
    assert found == [("base", "too old"), ("top", "too new")]


def test_a_release_past_the_lower_bound_is_likely_too_new(venv):
    venv.add("base", "5.0").add("top", "3.0", requires=["base>=2"], __init__="from base import x")
    cause, found = failed(venv, "import top")
    assert (cause.title, cause.confidence) == ("base 5.0 is most likely too new for top 3.0", "low")
    assert found == [("base", "too new"), ("top", "too old")]
    # With no public home, its name on an index may be anyone's.
    assert cause.change is None
    assert "pip install" not in cause.advice


def test_a_fault_inside_a_package_gives_its_tracker(venv):
    venv.add("top", "3.0", __init__="forgotten()")
    with (venv.site / "top-3.0.dist-info/METADATA").open("a") as metadata:
        metadata.write("Project-URL: Bug Tracker, https://bugs.example.org/top\n")
    cause, found = failed(venv, "import top")
    assert "https://bugs.example.org/top" in cause.advice
    assert found == [("top", None)]


def test_a_module_of_the_project_is_found_and_nothing_is_installed(venv, tmp_path):
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/src/loaders.py").touch()
    cause, found = failed(venv, "import loaders")
    assert f"`{tmp_path / 'project/src'}` to `PYTHONPATH`" in cause.advice
    assert found == []


def test_no_distribution_is_made_up_from_an_import(venv):
    cause, _ = failed(venv, "import frobnicate")
    assert "find which package provides it" in cause.advice
    assert "pip install" not in cause.advice


@pytest.mark.parametrize(("extra", "confidence"), [("sql", "high"), ("dev", "low")])
def test_the_bound_of_an_optional_dependency_counts(venv, extra, confidence):
    wanted = f'base>=2; extra == "{extra}"'
    venv.add("base", "1.0").add("top", "3.0", requires=[wanted], __init__="from base import x")
    assert failed(venv, "import top")[0].confidence == confidence


def test_a_notes_advice_on_code_says_when_none_of_the_code_is_the_users():
    def advice(first_file):
        text = (
            f'Traceback (most recent call last):\n  File "{first_file}", line 3, in serve\n'
            '  File "/v/lib/python3.11/site-packages/engine/rows.py", line 9, in pick\n'
            "TypeError: only integer tensors of a single element can be converted to an index"
        )
        return Assistant.open().ask(text).causes[0].advice

    assert "in engine, do not edit it" in advice("/v/lib/python3.11/site-packages/engine/main.py")
    assert "do not edit it" not in advice("main.py")


def test_advice_that_is_not_on_code_is_not_hedged():
    text = (
        "Traceback (most recent call last):\n"
        '  File "/v/lib/python3.11/site-packages/engine/rows.py", line 9, in pick\n'
        "RuntimeError: Found no NVIDIA driver on your system."
    )
    [cause] = [c for c in Assistant.open().ask(text).causes if "driver is not" in c.title]
    assert "do not edit it" not in cause.advice


def test_a_missing_package_is_not_taken_for_a_missing_part_of_it():
    def notes(module):
        answer = Assistant.open().ask(f"ModuleNotFoundError: No module named '{module}'")
        return {cause.note for cause in answer.causes}

    assert notes("vllm") == {"builtin/missing-package"}
    assert "builtin/compiled-kernels-missing" in notes("vllm._C")
