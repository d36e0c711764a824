"""Install commands. Some are run by a real pip, on small wheels that play the libraries' parts."""

import shlex
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from rag.environment.compatibility import admits
from rag.environment.installed import installed_packages
from rag.environment.installer import install, uninstall
from rag.environment.interpreter import Interpreter
from rag.environment.releases import has_ceiling, release_of, releases
from rag.environment.setup import Setup
from rag.environment.tools import Tool
from rag.evidence.failure import gather_evidence
from rag.results import Gpu
from rag.rules.templates import fill_text
from support.environments import Venv

INDEX = "--index-url https://download.pytorch.org/whl"


def pasted(platform="linux", python=None, gpus=(), **versions):
    named = {name.replace("_", "-"): version for name, version in versions.items()}
    return Setup(named, python, gpus, platform)


def line(setup, *requirements, **how):
    (only,) = install(setup, *requirements, **how).lines
    return only.removeprefix("pip install ")


def wheel(folder, name, version, *requires, source=""):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    with zipfile.ZipFile(folder / f"{module}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{module}/__init__.py", f"version = {version!r}\n{source}")
        archive.writestr(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *fields, ""]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


def pip(venv, wheels, *arguments):
    command = [sys.executable, "-m", "pip", "--isolated", "--python", venv.python, *arguments]
    return subprocess.run([*command, "--no-index", "-f", wheels], capture_output=True, text=True)


def test_pip_makes_the_least_move_and_leaves_torch_alone(tmp_path):
    for torch in ("2.3.1+cu121", "2.13.0"):
        wheel(tmp_path, "torch", torch)
    wheel(tmp_path, "transformers", "4.40.2")
    wheel(tmp_path, "transformers", "4.43.4", source="EncoderDecoderCache = 1")
    wheel(tmp_path, "transformers", "5.27.1", source="raise ImportError('torch is too old')")
    importing = "from transformers import EncoderDecoderCache"
    wheel(tmp_path, "peft", "0.14.0", "torch", "transformers", source=importing)
    wheel(tmp_path, "unlisted", "1.0", "torch")
    wheel(tmp_path, "unlisted", "2.0", "torch>=2.6")
    venv = Venv(tmp_path / "env")
    pip(venv, tmp_path, "install", "torch==2.3.1", "transformers==4.40.2", "peft")
    interpreter = Interpreter.at(venv.python)
    setup = Setup.of(interpreter, installed_packages(interpreter.path), [])

    (command,) = install(setup, "transformers>=4.43", "unlisted").commands
    assert command[:3] == (str(venv.python), "-m", "pip")
    done = pip(venv, tmp_path, *command[3:])

    use = "import peft, torch, unlisted; print(torch.version, unlisted.version)"
    used = subprocess.run([venv.python, "-c", use], capture_output=True, text=True)
    assert used.stdout == "2.3.1+cu121 1.0\n", done.stderr + used.stderr


def test_pip_refuses_to_break_a_package_whose_needs_a_paste_does_not_show(tmp_path):
    wheel(tmp_path, "transformers", "4.50.3")
    wheel(tmp_path, "transformers", "4.53.3")
    wheel(tmp_path, "vllm", "0.8.0", "transformers<4.52")
    venv = Venv(tmp_path / "env")
    pip(venv, tmp_path, "install", "vllm")
    (command,) = install(pasted(vllm="0.8.0", transformers="4.50.3"), "transformers>=4.53").commands
    assert "conflict" in pip(venv, tmp_path, *command[1:]).stderr
    assert (venv.site / "transformers-4.50.3.dist-info").exists()


def test_the_least_move_holds_torch_and_what_limits_it():
    setup = pasted(torch="2.3.1", transformers="4.40.2", peft="0.14.0", pandas="2.2.0")
    assert (
        line(setup, "transformers>=4.43") == '"transformers>=4.43,<4.44" torch==2.3.1 peft==0.14.0'
    )


def test_a_dependency_moves_too_but_no_further_than_the_others_allow():
    setup = pasted(transformers="4.40.2", huggingface_hub="0.22.2", diffusers="0.25.0")
    assert '"huggingface-hub>=0.23,<0.24" diffusers==0.25.0' in line(setup, "transformers>=4.43")


def test_the_newest_release_is_the_newest_for_this_torch_and_python():
    setup = pasted(torch="2.1.2", transformers="4.40.2")
    assert line(setup, "transformers", upgrade=True) == '"transformers>=4.55,<4.56" torch==2.1.2'
    assert "<4.47" in line(replace(setup, python="3.8.10"), "transformers", upgrade=True)


@pytest.mark.parametrize(
    ("setup", "wanted", "said"),
    [
        (pasted(transformers="4.57.1"), "huggingface-hub<0.26", "transformers 4.57.1 needs"),
        (pasted(torch="2.1.2"), "transformers>=5", "needs `torch>=2.2`, and yours is 2.1.2"),
        (pasted(python="3.13.1"), "numpy<2", "Python 3.13.1"),
        (pasted(python="3.13.1"), "transformers<4.44", "Python 3.13.1"),
        (pasted(torch="2.5.0a0+872d972e41.nv24.8"), "torch>=2.6", "vendor's build"),
        (replace(pasted(torch="2.5.1+cu124"), arm=True), "torch>=2.6", "aarch64"),
    ],
)
def test_a_conflict_gives_no_command(setup, wanted, said):
    plan = install(setup, wanted)
    assert not plan.commands and said in plan.markdown("Run")


@pytest.mark.parametrize(
    ("platform", "torch", "wanted"),
    [
        ("win32", "2.5.1+cu124", f"torch==2.6.0 torchvision==0.21.0 {INDEX}/cu124"),
        ("win32", "2.5.1+cu121", f"torch==2.6.0+cu124 torchvision==0.21.0+cu124 {INDEX}/cu124"),
        ("win32", "2.5.1", f"torch==2.6.0+cu124 torchvision==0.21.0+cu124 {INDEX}/cu124"),
        ("linux", "2.5.1+cu118", f"torch==2.6.0 torchvision==0.21.0 {INDEX}/cu118"),
        ("linux", "2.5.1+cpu", f"torch==2.6.0 torchvision==0.21.0 {INDEX}/cpu"),
        ("linux", "2.5.1+rocm6.1", f"torch==2.6.0 torchvision==0.21.0 {INDEX}/rocm6.1"),
        ("linux", "2.5.1", "torch==2.6.0 torchvision==0.21.0"),
        ("darwin", "2.5.1", "torch==2.6.0 torchvision==0.21.0"),
    ],
)
def test_torch_keeps_its_build_and_companions(platform, torch, wanted):
    assert line(pasted(platform, torch=torch, torchvision="0.20.1"), "torch>=2.6") == wanted


def test_a_newer_torch_keeps_to_the_driver():
    gpus = [Gpu("A100", "8.0", "535.104.05")]
    for setup in (pasted(torch="2.5.1"), pasted(gpus=gpus)):
        assert "+cu126" in install(setup, "torch>=2.12").lines[0]


def test_with_nothing_known_a_command_is_bounded_and_says_what_it_needs():
    plan = install(Setup(), "transformers>=4.43")
    assert plan.commands == (("pip", "install", "transformers>=4.43,<5"),)
    assert "needs torch 2.2" in plan.markdown("Upgrade")


def test_the_newest_torch_is_pinned_only_where_it_is_known_to_run():
    for setup in (Setup(), pasted("win32"), pasted(None, torch="2.5.1")):
        plan = install(setup, "torch", upgrade=True)
        assert not plan.commands and "collect_env" in plan.markdown("Upgrade")
    unlisted = pasted(gpus=[Gpu("NVIDIA Unlisted", None, "535.104.05")])
    assert "+cu12" in install(unlisted, "torch", upgrade=True).lines[0]


@pytest.mark.parametrize(
    ("name", "upgrade"), [("torchvision", False), ("vllm", True), ("triton", True)]
)
def test_no_command_that_runs_as_it_is_may_replace_an_unknown_torch(name, upgrade):
    plan = install(Setup(), name, upgrade=upgrade)
    assert not plan.commands and f"{name} torch==VERSION" in plan.markdown("Run")
    assert install(Setup(declared={}), name, upgrade=upgrade).commands


def test_an_upgrade_outside_the_table_holds_the_known_libraries():
    setup = pasted(torch="2.6.0", torchvision="0.21.0", peft="0.14.0")
    assert line(setup, "unsloth", upgrade=True).endswith("peft==0.14.0 torchvision==0.21.0")


def test_a_new_package_does_not_bring_numpy_2_to_an_old_torch():
    assert line(pasted(torch="2.1.2"), "opencv-python") == 'opencv-python torch==2.1.2 "numpy<2"'
    assert "numpy" not in line(pasted(torch="2.6.0"), "opencv-python")


def test_going_back_keeps_the_stated_ceiling_unless_a_release_lies_between():
    assert line(pasted(numpy="2.4.6"), "numpy<2") == '"numpy>=1.26,<2"'
    assert "<4.56" in line(pasted(torch="2.1.2", transformers="5.0.0"), "transformers<5")


def test_going_back_blind_says_what_it_breaks():
    assert "breaks transformers 4.49 and" in install(Setup(), "huggingface-hub<0.26").markdown(
        "Pin"
    )


def test_a_library_that_is_broken_already_neither_blocks_nor_widens_a_move():
    setup = pasted(torch="2.3.1", transformers="4.40.2", sentence_transformers="6.3.0")
    assert line(setup, "transformers>=4.43") == '"transformers>=4.43,<4.44" torch==2.3.1'
    assert "sentence" not in line(setup, "huggingface-hub>=0.30")


def test_the_newest_release_takes_no_other_library_to_a_new_major_version():
    setup = pasted(torch="2.3.1", transformers="4.40.2", huggingface_hub="0.23.4")
    assert "transformers==4.40.2" in line(setup, "datasets", upgrade=True)
    assert line(pasted(numpy="2.4.6"), "numpy<2", upgrade=True) == '"numpy>=1.26,<2"'


@pytest.mark.parametrize("name", ["torch", "numpy"])
def test_an_unknown_version_is_not_swapped_for_the_newest_to_reinstall_it(name):
    plan = install(Setup(), name, reinstall=True)
    assert not plan.commands and f"pip show {name}" in plan.markdown("Reinstall")


def test_a_release_that_is_newer_than_the_table_is_no_conflict():
    assert line(pasted(transformers="7.1.0"), "transformers>=4.43") == '"transformers>=4.43,<8"'
    assert ">=4.57,<5" in line(pasted(transformers="4.57.1"), "transformers<5", upgrade=True)


def test_a_version_in_words_is_held_by_its_series():
    assert line(pasted(torch="2.6"), "einops") == 'einops "torch==2.6.*"'


def test_nothing_reinstalls_or_upgrades_a_dependency():
    assert line(pasted(timm="1.0.9"), "timm", reinstall=True).endswith(
        "--force-reinstall --no-deps"
    )
    uv = Setup(tool=Tool(uv=True))
    assert "--upgrade-package peft" in install(uv, "peft", upgrade=True).lines[0]
    assert uninstall(uv, "apex").lines == ["uv pip uninstall apex"]


def release(name):
    return st.sampled_from([each.version for each in releases(name)])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.fixed_dictionaries(
        {name: release(name) for name in ("transformers", "huggingface-hub", "peft", "diffusers")}
        | {"torch": st.sampled_from(["1.13.1", "2.3.1", "2.13.0"])}
    ),
    release("transformers").filter(lambda version: version != releases("transformers")[0].version),
    st.sampled_from(["<", ">="]),
)
def test_what_a_command_moves_suits_every_known_package(versions, bound, operator):
    wanted = operator + bound.rpartition(".")[0]
    plan = install(Setup(versions), f"transformers{wanted}")
    assert plan.commands or plan.remarks
    for command, written in zip(plan.commands, plan.lines, strict=True):
        assert shlex.split(written) == list(command)
        asked = {each.name: str(each.specifier) for each in map(Requirement, command[2:])}
        assert all(map(has_ceiling, asked.values())) and asked["torch"] == f"=={versions['torch']}"
        moved = {
            name: [r.version for r in releases(name) if admits(asked[name], r.version)][-1]
            for name in asked
            if "==" not in asked[name]
        }
        after = versions | moved
        # One that was broken before has no say.
        sound = {
            name
            for name in versions.keys() - {"torch"}
            for requires in [release_of(name, versions[name]).requires]
            if all(admits(requires.get(other, ""), versions[other]) for other in versions)
        }
        assert admits(wanted, after["transformers"])
        for name in sound | moved.keys():
            for other in after if name in moved else moved:
                assert admits(release_of(name, after[name]).need(other), after[other])


def test_a_note_gets_the_command_inline_and_in_a_block():
    facts = gather_evidence("I use torch 2.3.1 and transformers 4.40.2").facts | {"least": 4.43}
    command = 'pip install "transformers>=4.43,<4.44" torch==2.3.1'
    call = '{{install("transformers>=", least)}}'
    assert fill_text(f"Run `{call}`. Restart.", facts) == f"Run `{command}`. Restart."
    assert fill_text(f"Run:\n\n```sh\n{call}\n```", facts) == f"Run:\n\n```sh\n{command}\n```"


@pytest.mark.parametrize(
    "template", ["Run `CALL`. Restart.", "Run:\n\n```sh\nCALL\n```\n\nRestart."]
)
def test_a_notes_command_gives_way_to_a_conflict(template):
    facts = gather_evidence("I use torch 2.1.2").facts
    text = fill_text(template.replace("CALL", '{{install("transformers>=5")}}'), facts)
    assert text.startswith("No command installs") and text.endswith("Restart.")


@pytest.mark.parametrize(
    "said",
    [
        "unheard-of",
        "peft; id",
        "peft @ https://x.test/p.whl",
        "--index-url=x",
        "-e.",
        "peft>=$HOME",
    ],
)
def test_a_paste_chooses_no_package_or_option(said):
    for call in (
        "install(said)",
        'install("peft", said)',
        'install("peft>=", said)',
        "uninstall(said)",
    ):
        assert fill_text(f"Mend it. Run `{{{{{call}}}}}`.", {"said": said}) == "Mend it."
    assert "peft" in fill_text("Run `{{install(said)}}`.", {"said": "peft"})
