"""The cause is the first line of the message, whichever tool stood between it and the user."""

import json
import shutil
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.tracebacks import parse

LIB = "/env/lib/python3.12/site-packages"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
LAZY = "Failed to import {} because of the following error (look up to see its traceback):\n"
SHAPES = "mat1 and mat2 shapes cannot be multiplied (7x9 and 5x3)"
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def trace(error, function="<module>", path="job.py", code="work()"):
    frame = f'  File "{path}", line 3, in {function}\n    {code}\n'
    return f"Traceback (most recent call last):\n{frame}{error}\n"


def library(error, module):
    return trace(error, "load", f"{LIB}/{module}.py", "raise error")


def indented(text):
    return "".join(f"      {line}\n" for line in text.splitlines())


def pip(output):
    return (
        "  error: subprocess-exited-with-error\n\n"
        "  × python setup.py bdist_wheel did not run successfully.\n  │ exit code: 1\n"
        f"  ╰─> [9 lines of output]\n{indented(output)}      [end of output]\n\n"
        "  ERROR: Failed building wheel for ops\n"
    )


def uv(output):
    return (
        "  × Failed to build `ops==1.0`\n  ├─▶ The build backend returned an error\n"
        "  ╰─▶ Call to `setuptools.build_meta.build_wheel` failed (exit status: 1)\n\n"
        f"      [stderr]\n{indented(output)}\n      hint: This usually indicates a problem.\n"
    )


def extension(output):
    ninja = "subprocess.CalledProcessError: Command '['ninja']' returned non-zero exit status 1."
    return (
        f"[1/2] c++ -c op.cpp\nFAILED: op.o\n{output}\nninja: build stopped: subcommand failed.\n"
        + library(ninja, "torch/utils/cpp_extension")
        + CAUSED
        + trace("RuntimeError: Error building extension 'op'")
    )


def summary(text):
    error = parse(text).error
    return f"{error.type}: {error.message}".splitlines()[0]


WRAPPED = {
    "hydra.errors.InstantiationException: Error in call to target 'a.Net':\n"
    "TypeError(\"f() got 'depth' twice\")\nfull_key: model": "TypeError: f() got 'depth' twice",
    "hydra.errors.InstantiationException: Error in call to target 'a.Data':\n"
    "FileNotFoundError(2, 'No such file')": "FileNotFoundError: No such file",
    "hydra.errors.InstantiationException: Error in call to target 'a.Net':\n"
    "RuntimeError('bad keys:\\n\\tone')": "RuntimeError: bad keys:",
    "hydra.errors.InstantiationException: Error in call to target 'a.Net':\n"
    "KeyError(3)": "KeyError: 3",
    "TypeError: Error instantiating 'a.Net' : f() needs depth": "TypeError: f() needs depth",
    "torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n"
    "LoweringException: AssertionError: odd\n  target: aten.mm": "AssertionError: odd",
    "torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n"
    "RuntimeError: Cannot find a working triton": "RuntimeError: Cannot find a working triton",
    "torch._inductor.exc.InductorError: OutOfResources: no room": "OutOfResources: no room",
    "torch._inductor.exc.InductorError: CppCompileError: C++ compile error\n\nCommand:\ng++ a.cpp\n"
    "\nOutput:\na.h:3:1: fatal error: omp.h: missing": "None: fatal error: omp.h: missing",
    "torch._dynamo.exc.InternalTorchDynamoError: KeyError: 'x'": "KeyError: 'x'",
    "torch._dynamo.exc.TorchRuntimeError: Failed running call_function add(*(1, 2), **{}):\n"
    "sizes differ": "torch._dynamo.exc.TorchRuntimeError: sizes differ",
    "torch._dynamo.exc.TorchRuntimeError: Dynamo failed to run FX node with fake tensors: "
    "call_function add(*(1, 2), **{}): got RuntimeError('odd')": "RuntimeError: odd",
    f"RuntimeError: {LAZY.format('diffusers.a')}{LAZY.format('transformers.b')}"
    "No module named 'ops'": "RuntimeError: No module named 'ops'",
    f"RuntimeError: {LAZY.format('transformers.b')}\n"
    "C:\\ops.dll is not valid": "RuntimeError: C:\\ops.dll is not valid",
    "RuntimeError: Worker failed with error 'no room', please check the stack trace above for the"
    " root cause": "RuntimeError: no room",
    "huggingface_hub.errors.GatedRepoError: 403 Client Error. (Request ID: 1)\n\n"
    "Cannot access gated repo.": "huggingface_hub.errors.GatedRepoError: Cannot access gated repo.",
}  # fmt: skip


@pytest.mark.parametrize("wrapper", WRAPPED)
def test_a_quoted_cause_comes_before_its_wrapper_and_keeps_the_users_line(wrapper):
    paste = parse(trace(wrapper))
    assert summary(trace(wrapper)) == WRAPPED[wrapper]
    assert paste.error.failing_line == "work()"
    assert wrapper.partition(":")[0] in [error.type for error in paste.errors[1:]]


def test_a_wrapper_stays_in_the_message_but_not_in_the_signature():
    error = parse(trace(f"RuntimeError: {LAZY.format('transformers.b')}{SHAPES}")).error
    assert error.message.splitlines()[1].startswith("Failed to import transformers.b")
    assert error.signature == parse(trace(f"RuntimeError: {SHAPES}")).error.signature


@pytest.mark.parametrize(
    "wrapper",
    [
        f"RuntimeError: {LAZY.format('transformers.b')}no ops",
        "ModuleNotFoundError: Could not import module 'Net'.",
        "DatasetGenerationError: An error occurred while generating the dataset",
    ],
)
def test_a_cause_inside_a_library_gets_the_users_line_from_its_wrapper(wrapper):
    paste = parse(library("ImportError: no ops", "lib/a") + CAUSED + trace(wrapper))
    assert (paste.error.type, paste.error.message) == ("ImportError", "no ops")
    assert (paste.error.failing_line, len(paste.errors)) == ("work()", 2)


def test_the_hubs_chain_gives_the_explanation_and_the_reason_below_it():
    chain = [
        library("requests.exceptions.HTTPError: 401 Client Error: Unauthorized", "requests/models"),
        library("GatedRepoError: 401 Client Error.\n\nCannot access gated repo.", "hub/http"),
        library("OSError: You are trying to access a gated repo.", "transformers/utils/hub"),
    ]
    message = parse(CAUSED.join(chain)).error.message
    assert message == "You are trying to access a gated repo.\nCannot access gated repo."


@pytest.mark.parametrize(
    "reason",
    ["403 Forbidden: no rights.", "429 Too Many Requests for url: a", "User Access Token a"],
)
def test_the_hubs_reason_below_a_blank_line_is_part_of_the_message(reason):
    assert reason in parse(trace(f"HfHubHTTPError: (Request ID: 1)\n\n{reason}")).error.message


DIAGNOSTICS = {
    "/a/op.h:2:10: fatal error: cuda.h: No such file": "fatal error: cuda.h: No such file",
    'op.cu(12): error: identifier "half" is undefined': 'error: identifier "half" is undefined',
    "op.cpp(3): fatal error C1083: Cannot open it": "fatal error C1083: Cannot open it",
    "nvcc fatal   : Unsupported gpu architecture": "nvcc fatal   : Unsupported gpu architecture",
    "c++: fatal error: Killed signal ended cc1plus": "fatal error: Killed signal ended cc1plus",
    "/usr/bin/ld: cannot find -laio\ncollect2: error: ld returned 1": "ld: cannot find -laio",
    "/bin/sh: 1: /cuda/bin/nvcc: not found": "/cuda/bin/nvcc: not found",
    "CMake Error at a.txt:3 (find):\n  No\n  CUDA": "CMake Error at a.txt:3 (find): No CUDA",
}  # fmt: skip


@pytest.mark.parametrize("tool", [extension, pip, uv, lambda text: pip(extension(text))])
@pytest.mark.parametrize("output", DIAGNOSTICS)
def test_a_failed_build_gives_the_compilers_first_error(tool, output):
    text = tool(f"fatal: not a git repository\n{output}\nb.cpp:9:1: error: a later one")
    assert summary(text) == f"None: {DIAGNOSTICS[output]}"


@pytest.mark.parametrize("tool", [pip, uv])
def test_an_installer_gives_what_the_setup_script_said(tool):
    assert summary(tool(trace("OSError: CUDA_HOME is unset"))) == "OSError: CUDA_HOME is unset"
    assert summary(tool("running build\nInstall torch first")) == "None: Install torch first"


NUMPY = (
    "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.1.0 as it may crash.\n\n"
)
GPU = "Card with CUDA capability sm_120 is not compatible with the current PyTorch installation."
GPU_WARNING = (
    f"{LIB}/torch/cuda/__init__.py:2: UserWarning: \n{GPU}\nSee more.\n\n  warnings.warn(\n"
)
LAUNCHER = trace("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:")
OUTPUT = {
    "  × No solution found when resolving dependencies:\n  ╰─▶ Because a, and\n      "
    "b is gone.": "No solution found when resolving dependencies: Because a, and b is gone.",
    "error: Failed to download a\n  Caused by: timed out": "Failed to download a: timed out",
    "ERROR: Ignored the following yanked versions: 1\nERROR: Could not find a version of it\n"
    "ERROR: No matching distribution found": "ERROR: Could not find a version of it",
    "ERROR: pip's dependency resolver does not currently take into account all the packages.\n"
    "a 1.0 requires b==2, but you have b 3.": "a 1.0 requires b==2, but you have b 3.",
    "Error occurred when executing Sampler:\n\nodd size\n\n  File \"a.py\", line 1": "odd size",
    "got prompt\n!!! Exception during processing !!! odd size\nPrompt executed": "odd size",
    f"Sampler\n{SHAPES}": SHAPES,
    f"step 3\nSkipped a batch: {SHAPES}\nstep 4": SHAPES,
    "10:00:00-123456 INFO  Starting\n10:00:01-123456 ERROR    Unable to read the\n"
    "                         model folder": "Unable to read the model folder",
    "step 1\nplugin: cannot map it\nAborted (core dumped)": "plugin: cannot map it",
    "step 1\nstep 2\nAborted (core dumped)": "Aborted (core dumped)",
    "Unable to load any of {libcudnn.so.9}\nInvalid handle. Cannot load symbol f\n"
    "Aborted": "Unable to load any of {libcudnn.so.9}",
    f"Could not load library libz.so.1. Error: gone\nfailed (exitcode: -6) local_rank: 0\n"
    f"{LAUNCHER}": "Could not load library libz.so.1. Error: gone",
    "OMP: Error #15: two runtimes\nOMP: Hint This is bad\nzsh: abort  python":
        "OMP: Error #15: two runtimes",
    "[2024-01-01 10:00:00,000] [INFO] [launch.py:3:kill] Killing subprocess 7\n"
    "[2024-01-01 10:00:00,001] [ERROR] [launch.py:4:kill] ['python', 'a.py'] exits with return "
    "code = -9": "exits with return code = -9",
    f"E0101 10:00:00.1 7 api.py:8] failed (exitcode: -9) local_rank: 0 (pid: 7) of binary: python\n"
    f"{LAUNCHER}": "failed (exitcode: -9)",
    trace("subprocess.CalledProcessError: Command '['python']' died with <Signals.SIGKILL: 9>."):
        "Command '['python']' died with <Signals.SIGKILL: 9>.",
    "srun: error: node1: task 0: Out Of Memory": "Out Of Memory",
    NUMPY:
        "A module that was compiled using NumPy 1.x cannot be run in NumPy 2.1.0 as it may crash.",
    f"a.py:1: FutureWarning: old\n  f()\n{GPU_WARNING}": GPU,
    "a.py:1: UserWarning: \n    The cache is full.\n    Empty it.\n  warnings.warn(":
        "The cache is full.",
}  # fmt: skip


@pytest.mark.parametrize("text", OUTPUT)
def test_output_with_no_telling_exception(text):
    assert parse(text).error.message.splitlines()[0] == OUTPUT[text]


@pytest.mark.parametrize(
    ("warning", "error"),
    [(NUMPY, "Numpy is not available"), (GPU_WARNING, "CUDA error: no kernel image is available")],
)
def test_an_error_keeps_the_warning_that_explains_it(warning, error):
    paste = parse(warning + trace(f"RuntimeError: {error}"))
    explanation = paste.errors[1].message.splitlines()[0]
    assert paste.error.message == f"{error}\n{explanation}"
    assert [seen.kind for seen in paste.errors] == ["exception", "warning"]


def test_a_report_names_its_error_whatever_else_its_log_holds():
    error = parse(
        "# ComfyUI Error Report\n- **Exception Type:** torch.OutOfMemoryError\n"
        "- **Exception Message:** Allocation on device\nLower the batch size.\n## Stack Trace\n"
        '```\n  File "nodes.py", line 1, in run\n    sample()\n\n```\n## Devices\nName: cuda\n'
        f"## Logs\n```\n{trace('ImportError: an optional node')}```\n"
    ).error
    assert (error.type, error.failing_line) == ("torch.OutOfMemoryError", "sample()")
    assert error.message == "Allocation on device\nLower the batch size."


def survived(between):
    return trace("OSError: tracker is down", "report") + between


PRINTS = ["Saving checkpoint to out/9\n", "Epoch 2: loss 0.3\n", "INFO step done\n", "all good\n",
          "{'loss': 0.3}\n", "Upload failed, retrying in 5s\n",
          " 20%|█| 2/10 [00:02<00:08]\n"]  # fmt: skip


@pytest.mark.parametrize("between", PRINTS)
def test_an_exception_that_the_program_outlived_gives_way(between):
    paste = parse(survived(between) + trace(f"RuntimeError: {SHAPES}"))
    assert [error.message for error in paste.errors] == [SHAPES, "tracker is down"]


@pytest.mark.parametrize(
    ("ending", "root"),
    [
        ("Killed", "None: Killed"),
        (textwrap.indent(trace("KeyError: 1"), "[rank0]: "), "KeyError: 1"),
        (extension("op.cpp:1:1: error: no such type"), "None: error: no such type"),
        (
            trace("RuntimeError: Caught KeyError in replica 0.") + trace("KeyError: 1"),
            "KeyError: 1",
        ),
        (trace("RuntimeError: Engine core initialization failed."), "OSError: tracker is down"),
        (trace("RuntimeError: Launch failed, see above"), "OSError: tracker is down"),
    ],
)
def test_what_follows_a_survived_exception(ending, root):
    assert summary(survived(PRINTS[0]) + ending) == root


@pytest.mark.parametrize(
    "between", ["", "Shutting down\n", "With two workers:\n", "=====\n", "$ python job.py\n"]
)
def test_without_signs_of_life_the_first_exception_stays(between):
    assert parse(survived(between) + trace("KeyError: 1")).error.type == "OSError"


def test_a_crash_on_the_way_out_is_not_the_cause():
    assert parse(trace("KeyError: 1") + PRINTS[0] + "Segmentation fault").error.type == "KeyError"


ENCODINGS = [
    lambda text: json.dumps({"level": "error", "exc_info": text, "pid": 7}),
    lambda text: json.dumps({"detail": text.replace("\n", "\r\n")}, indent=2),
    lambda text: json.dumps({"body": json.dumps({"error": text})}),
    lambda text: json.dumps({"traceback": text.splitlines()}, indent=1),
    lambda text: "\n".join(
        json.dumps({"log": line, "stream": "stderr"}) for line in text.splitlines(keepends=True)
    ),
    lambda text: repr({"status": 500, "error": text}),
    lambda text: "\0" * 300_000 + text,
]
WORDS = st.sampled_from(
    ["size", "'key'", '"name"', "C:\\new\\table", "größe", "(3, 4)", "{}", "#2"]
)


@seeded
@given(st.sampled_from(ENCODINGS), st.lists(WORDS, min_size=1, max_size=6).map(" ".join))
def test_a_stored_traceback_reads_as_the_printed_one(encode, words):
    text = trace(f"ValueError: bad {words}")
    assert parse(encode(text)).error == parse(text).error


def test_json_fields_give_the_error_that_their_frames_lack():
    frames = ['  File "job.py", line 3, in run\n    work()\n']
    record = {"exception_message": SHAPES, "exception_type": "RuntimeError", "traceback": frames}
    error = parse(json.dumps(record)).error
    assert (error.type, error.message, error.failing_line) == ("RuntimeError", SHAPES, "work()")


@pytest.mark.parametrize(
    "line",
    [
        "Trial 0 failed because of the following error: {}.",
        "future: <Task finished name='Task-1' exception={}>",
        "(<class 'RuntimeError'>, {}, <traceback object at 0x7f>)",
        '{{"error": "{}", "job": 3}}',
    ],
)
def test_a_repr_inside_a_line(line):
    text = line.format(repr(RuntimeError(SHAPES)))
    assert summary(f"step 1\n{text}") == f"RuntimeError: {SHAPES}"


def test_a_stray_logged_error_does_not_take_over_a_question():
    log = "10:00:01 ERROR Unable to read the icon theme"
    assert parse(f"How do I export a mesh? Here is my log.\n{log}").error is None


def test_a_servers_reply_does_not_hide_the_traceback_in_its_log():
    reply = json.dumps({"type": "ServerException", "message": "Prediction failed"})
    assert parse(f"{reply}\n{trace('KeyError: 1')}").error.type == "KeyError"


LAYERS = [LAZY.format("a.b"), "backend='inductor' raised:\n", "Capture cuda graph failed: "]


@seeded
@given(st.lists(st.sampled_from(LAYERS), max_size=4), st.lists(st.sampled_from(PRINTS), max_size=3))
def test_any_stack_of_wrappers_after_any_survived_errors_has_the_same_root(layers, prints):
    wrapped = "".join(f"RuntimeError: {layer}" for layer in layers)
    text = "".join(map(survived, prints)) + trace(f"{wrapped}ValueError: {SHAPES}")
    assert summary(text) == f"ValueError: {SHAPES}"


COMPILED = """\
import traceback, torch
def product(x):
    return x @ torch.ones(3, 4)
def branch(x):
    if x.sum() > 0:
        return x
for function in product, branch:
    try:
        torch.compile(function, backend="eager", fullgraph=True)(torch.ones(2, 5))
    except Exception:
        print(traceback.format_exc(), end="\\f")
"""


def test_real_torch_compile_errors(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "job.py").write_text(COMPILED)
    run = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True)
    product, branch = (parse(text).error for text in run.stdout.split("\f")[:2])
    assert product.message.startswith("a and b must have same reduction dim")
    assert product.failing_line == "return x @ torch.ones(3, 4)"
    assert "torch.cond" in branch.message
    assert branch.failing_line == "if x.sum() > 0:"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a compiler")
def test_a_real_compilers_output(tmp_path):
    (tmp_path / "op.cpp").write_text("#include <absent.h>\n")
    script = "import subprocess; subprocess.check_call(['g++', '-c', 'op.cpp'])"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "absent.h" in parse(run.stderr).error.message.splitlines()[0]


def test_a_message_without_its_type_completes_ipythons_header():
    header = "AttributeError          Traceback (most recent call last)"
    message = "'Net' object has no attribute 'head'"
    error = parse(f"{header}\nCell In[3], line 1\n----> 1 net.head\n\n{message}\n").error
    assert (error.type, error.message, error.failing_line) == (
        "AttributeError",
        message,
        "net.head",
    )


def test_a_librarys_listed_source_is_neither_an_error_nor_part_of_the_log():
    paste = parse(
        f"KeyError    Traceback (most recent call last)\nFile {LIB}/lib/net.py:3, in get(key)\n"
        "      1 kinds = {\n      2     OSError: LostError,\n----> 3 }[key]\n"
        "      4 warn('The cache is full')\n\nKeyError: 'a'"
    )
    assert [error.type for error in paste.errors] == ["KeyError"]
    assert "}[key]" in paste.text and "cache is full" not in paste.text


def test_a_spawned_process_gets_the_users_line_from_its_parent():
    child = library("OSError: no device", "torch/multiprocessing/spawn")
    parent = trace("ProcessRaisedException: \n\n-- Process 1 terminated with the following error:")
    error = parse(parent + child).error
    assert (error.message, error.failing_line) == ("no device", "work()")


def test_tritons_position_gives_way_to_the_reason():
    reason = library("ValueError: the range must be a power of 2", "triton/language/core")
    position = library("CompilationError: at 4:13:\n    n = tl.arange(0, 3)", "triton/compiler/run")
    assert parse(reason + CAUSED + position).error.type == "ValueError"


def test_pydantics_fields_are_part_of_its_message():
    fields = "lr\n  Field required [type=missing]\n    For further information visit https://errors.pydantic.dev/2\nseed\n  Not a number [type=int_parsing]"  # noqa: E501
    error = parse(trace(f"ValidationError: 2 validation errors for Run\n{fields}\nBye")).error
    assert error.message.splitlines()[1::2] == ["lr", "seed"]


def test_the_backtick_that_closes_a_posted_traceback_is_dropped():
    assert parse(f"`{trace('KeyError: 3').rstrip()}`").error.message == "3"
