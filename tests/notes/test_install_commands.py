"""The built-in notes leave install commands to the builder, and each one suits its environment."""

import re
import shlex
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from rag.environment.commands import Plan
from rag.environment.setup import Setup
from rag.environment.tools import Tool
from rag.results import Gpu
from rag.rules.builtin import builtin_note, listings
from rag.rules.expressions import evaluate
from rag.rules.installs import install_functions
from rag.rules.templates import expressions_in, fill_text
from support.reproduce import findings

COMMAND = re.compile(
    r"\b(?:uv )?(?:pip3?|conda|(?:micro)?mamba|poetry|uv) "
    r"(?:(?:un)?install|update|add|remove)\b[^`\n]*"
)
BY_HAND = re.compile(
    # A checkout.
    r"pip install (?:-v |--no-build-isolation |-e )+\."
    # A system library.
    r'|conda install (?:-c conda-forge )?"?(?:ffmpeg|libstdcxx-ng|gxx_linux-64|mkl|nomkl)[<=\d."]*'
    r"|conda update vc14_runtime"
    # A pin in a uv project, whose lock failed before anything was installed.
    r'|uv add torch==2\.2\.2 "numpy<2"'
    # A server, in a new environment.
    r"|uv pip install (?:vllm --torch-backend=auto|--prerelease=allow sglang)"
)
STACK = {"torchvision": "0.21.0", "transformers": "4.46.3", "numpy": "1.26.4"}
GPUS = [Gpu(name="NVIDIA GeForce RTX 3090", capability="8.6", driver="570.86")]


def machine(torch, platform, **tool):
    return Setup({"torch": torch, **STACK}, "3.11.9", GPUS, platform, tool=Tool(**tool))


SETUPS = {
    "unknown": Setup(),
    "linux": machine("2.6.0+cu126", "linux"),
    "windows": machine("2.6.0+cu126", "win32"),
    "conda": machine("2.6.0", "linux", prefix=Path("env"), for_conda=frozenset({"torch", *STACK})),
    "uv": machine("2.6.0+cu126", "linux", uv=True),
}


def texts(note_id):
    note = builtin_note(note_id)
    yield from (note.introduction, listings()[note_id].title)
    for cause in note.causes:
        yield from (cause.heading, cause.advice)
    for rules in (note.rules, *(cause.rules for cause in note.causes)):
        yield from (expression for _, expression in rules.names)
        yield from (each.say or "" for each in rules.conditions)
        for key in ("title", "check", "show"):
            yield from rules.texts[key]


def hand_written(text):
    return [found for found in COMMAND.findall(text) if not BY_HAND.fullmatch(found)]


def plans(setup):
    """With each note's id, and the expression."""
    facts = {f"{name}()": each for name, each in install_functions(lambda: setup).items()}
    for note_id in listings():
        for text in texts(note_id):
            for expression in expressions_in(text):
                if isinstance(plan := evaluate(expression, facts), Plan):
                    yield note_id, expression, plan


@pytest.mark.parametrize(
    "command",
    ["pip install -U torch", "uv add peft", "conda install pytorch", "pip install -e . torch"],
)
def test_a_hand_written_command_is_noticed(command):
    assert hand_written(f"Run `{command}`.") == [command]


def test_no_note_writes_its_own_command():
    found = [(name, each) for name in listings() for t in texts(name) for each in hand_written(t)]
    assert found == []


def test_a_command_that_is_spelled_out_needs_no_facts():
    spelled_out = re.compile(r'(?:un)?install\((?:"[^"]*[^<>=/"]"(?:, )?)+\)')
    expressions = {
        expression
        for note_id in listings()
        for text in texts(note_id)
        for expression in expressions_in(text)
        if spelled_out.fullmatch(expression)
    }
    assert len(expressions) > 50
    assert [
        each for each in expressions if "`" not in fill_text("Run `{{" + each + "}}`.", {})
    ] == []


def torch_specifiers(command):
    words = (word for word in command if re.fullmatch(r"(?:py)?torch(?:[<>=].*)?", word))
    return [str(Requirement(word).specifier) for word in words]


@pytest.mark.parametrize("name", SETUPS)
def test_commands_suit_the_environment(name):
    setup, built = SETUPS[name], list(plans(SETUPS[name]))
    assert sum(bool(plan.commands) for *_, plan in built) > 150
    tools = {"uv": ["uv"], "conda": ["conda", "pip"]}.get(name, ["pip"])
    for note_id, expression, plan in built:
        assert plan.commands or plan.remarks, note_id
        assert plan.commands or "--build=" not in expression, (note_id, plan.remarks)
        assert [tuple(shlex.split(line)) for line in plan.lines] == list(plan.commands)
        assert all(command[0] in tools for command in plan.commands), plan.lines
        installs = [command for command in plan.commands if "install" in command]
        assert all("" not in torch_specifiers(each) for each in installs), (note_id, plan.lines)
        if name == "unknown" or not installs:
            continue
        if re.search(r'"torch(?:vision>|[">=])', expression):
            assert name != "windows" or "/whl/cu" in plan.lines[0], (note_id, plan.lines)
            continue
        for command in installs:
            alone = "--force-reinstall" in command and (name == "conda" or "--no-deps" in command)
            if not alone and command[0] == tools[0]:
                assert torch_specifiers(command) == [setup.pin("torch")], (note_id, plan.lines)


UNKNOWN_MODEL = (
    "ValueError: The checkpoint you are trying to load has model type `{}` but Transformers does "
    "not recognize this architecture."
)


@pytest.mark.parametrize(
    ("error", "wanted"),
    [
        (UNKNOWN_MODEL.format("qwen3"), '"transformers>=4.51,<5"'),
        (UNKNOWN_MODEL.format("gemma3_text"), '"transformers>=4.50,<5"'),
        (UNKNOWN_MODEL.format("unheard_of"), "pip install -U"),
        ("ValueError: Tokenizer class Qwen2Tokenizer is not currently imported.", ">=4.37,<5"),
        ("RuntimeError: Dynamo is not supported on Python 3.12+", "torch==2.4.1"),
        ("ModuleNotFoundError: No module named 'cv2'", "pip install opencv-python"),
        ("ModuleNotFoundError: No module named 'einops'", "pip install einops"),
        ("ModuleNotFoundError: No module named 'clip'", "github.com/openai/CLIP"),
        ("ImportError: cannot import name 'runtime_version' from 'google.protobuf'", ">=5.27,<6"),
        ("torch 2.6.0+cu126\nImportError: No module named 'torch_scatter'", "/torch-2.6.0+cu126."),
        # This transformers passes arguments that accelerate 1.0 removed.
        ("TypeError: __init__() got an unexpected keyword argument 'use_seedable_sampler'", ",<1"),
        ("RuntimeError: operator torchvision::nms does not exist\ntorch 2.6.0+cu126", "==0.21.0"),
    ],
)
def test_the_error_chooses_the_release(error, wanted):
    assert wanted in findings(error)[0].cause.advice


def test_torchvision_is_not_reinstalled_for_an_unknown_torch():
    advice = findings("RuntimeError: operator torchvision::nms does not exist")[0].cause.advice
    assert "rag doctor" in advice
    assert "pip install" not in advice
