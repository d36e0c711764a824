import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.tracebacks import Frame, parse
from rag.tracebacks.parser import MAX_ERRORS, MAX_TEXT_CHARS
from rag.tracebacks.signatures import MAX_SIGNATURE_CHARS

MESSAGE = "mat1 and mat2 shapes cannot be multiplied (8x12 and 16x4)"
LINEAR = "/env/lib/python3.11/site-packages/torch/nn/modules/linear.py"
PLAIN = f"""\
Traceback (most recent call last):
  File "/home/ada/fit.py", line 9, in step
    scores = head(batch)
             ^^^^^^^^^^^
  File "{LINEAR}", line 125, in forward
    return F.linear(input, self.weight, self.bias)
RuntimeError: {MESSAGE}
"""
OLD_IPYTHON = f"""\
---------------------------------------------------------------------------
RuntimeError                              Traceback (most recent call last)
<ipython-input-4-0a1b2c> in step(batch)
      8     head.train()
----> 9     scores = head(batch)

1 frames
{LINEAR} in forward(self, input)
    124     def forward(self, input):
--> 125         return F.linear(input, self.weight, self.bias)
    126         raise ValueError("never reached")

RuntimeError: {MESSAGE}
"""
IPYTHON = f"""\
\x1b[31mRuntimeError\x1b[39m                  Traceback (most recent call last)
\x1b[36mCell\x1b[39m In[4], line 9
\x1b[32m----> \x1b[39m9 scores = \x1b[30;43mhead\x1b[39;49m(batch)

File {LINEAR}:125, in Linear.forward(self, input)
--> 125     return F.linear(input, self.weight, self.bias)

\x1b[31mRuntimeError\x1b[39m: {MESSAGE}
"""
PYTEST = f"""\
F                                                          [100%]
=========================== FAILURES ===========================
__________________________ test_head ___________________________

    def test_head():
>       scores = head(batch)

test_fit.py:9:
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _

    def forward(self, input):
>       return F.linear(input, self.weight, self.bias)
E       RuntimeError: {MESSAGE}

{LINEAR}:125: RuntimeError
=================== short test summary info ====================
FAILED test_fit.py::test_head - RuntimeError: mat1 and mat2 sh...
"""
RICH = f"""\
╭──────────── Traceback (most recent call last) ────────────╮
│ /home/ada/fit.py:9 in step                                │
│    8 │   head.train()                                     │
│ ❱  9 │   scores = head(batch)                             │
│                                                           │
│ {LINEAR[:-4]}  │
│ r.py:125 in forward                                       │
│ ❱ 125 │   return F.linear(input, self.weight, self.bias)  │
╰───────────────────────────────────────────────────────────╯
RuntimeError: mat1 and mat2 shapes cannot be multiplied
(8x12 and 16x4)
"""


def prefixed(prefix, text=PLAIN):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


STYLES = {
    "plain": PLAIN,
    "old ipython": OLD_IPYTHON,
    "ipython": IPYTHON,
    "colours without escapes": IPYTHON.replace("\x1b", ""),
    "pytest": PYTEST,
    "rich": RICH,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "fenced": f"```text\n{PLAIN}```\n",
    "quoted": prefixed("> "),
    "rank": prefixed("[rank3]: "),
    "tee": prefixed("[default0]:[rank0]: "),
    "docker": prefixed("trainer_1  | "),
    "srun": prefixed("12: "),
    "ray": prefixed("(Trainer pid=812) "),
    "timestamps": prefixed("2024-03-01T10:00:00.123Z "),
    "logger": prefixed("2024-03-01 10:00:00,123 - fit - ERROR - "),
    "json log": json.dumps({"level": "error", "exc_info": PLAIN}),
    "no header": PLAIN.partition("\n")[2],
    "forum": "\n".join(line.strip() for line in PLAIN.replace('"', "”").splitlines()),
    "one line": " ".join(PLAIN.replace("^", "").split()),
    "after a bar": " 10%|█   | 1/10 [00:01<00:09, 1it/s]\r 20%|█| 2/10 [00:02<00:08]" + PLAIN,
    "then logs": PLAIN + "2024-03-01 10:00:00 INFO Closing the run cleanly and saving.\n",
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_same_error(style):
    paste = parse(STYLES[style])
    assert paste.errors == (paste.error,)
    assert (paste.error.type, paste.error.message) == ("RuntimeError", MESSAGE)
    assert paste.error.failing_line == "scores = head(batch)"
    assert [frame.module for frame in paste.error.frames] == [None, "torch.nn.modules.linear"]
    assert (paste.prose, paste.code) == ("", "")
    assert "\x1b" not in paste.text


def test_a_post_is_split_into_prose_code_and_error():
    paste = parse(
        "My `head` layer fails at once.\n```python\nhead = nn.Linear(16, 4)\n```\n"
        f"{PLAIN}What should the input size be?\nfor batch in loader:\n    step(batch)"
    )
    assert paste.prose == "My `head` layer fails at once.\nWhat should the input size be?"
    assert paste.code == "head = nn.Linear(16, 4)\nfor batch in loader:\n    step(batch)"
    assert paste.error.message == MESSAGE
    assert paste.error.frames[0] == Frame("/home/ada/fit.py", "step", "scores = head(batch)", None)


@pytest.mark.parametrize(
    ("text", "type_", "message", "kind"),
    [
        (
            "PyTorch: RuntimeError: size mismatch when using LSTM",
            "RuntimeError",
            "size mismatch",
            "exception",
        ),
        ("I see `KeyError: 'mask'` in epoch two.", "KeyError", "'mask'", "exception"),
        (
            "It says “TypeError: ‘int’ isn’t a Module” and stops.",
            "TypeError",
            "'int' isn't a Module",
            "exception",
        ),
        (
            "It can raise a ValueError: bad lr. How do I avoid that?",
            "ValueError",
            "bad lr.",
            "exception",
        ),
        ("Runtime error: tensors differ", "RuntimeError", "tensors differ", "exception"),
        ("ValueErrorValueError: : bad lr", "ValueError", "bad lr", "exception"),
        (
            "sqlite3.IntegrityError: NOT NULL failed",
            "sqlite3.IntegrityError",
            "NOT NULL failed",
            "exception",
        ),
        (
            '  File "a.py", line 1, in f\n    g()\nshop.SoldOut: no pears',
            "shop.SoldOut",
            "no pears",
            "exception",
        ),
        (
            '  File "a.py", line 1, in f\n    raise OSError("disk is full")',
            "OSError",
            "disk is full",
            "exception",
        ),
        ("a.py:3: UserWarning: slow path\n  y = f(x)", "UserWarning", "slow path", "warning"),
        ("Cloning...\nfatal: bad object HEAD", None, "fatal: bad object HEAD", "message"),
        ("op.cu:4:2: error: no such type", None, "error: no such type", "message"),
        (
            "CUDA out of memory. Tried to allocate 2 GiB",
            None,
            "CUDA out of memory. Tried to allocate 2 GiB",
            "message",
        ),
        (
            "expected scalar type Long but found Int",
            None,
            "expected scalar type Long but found Int",
            "message",
        ),
        (
            "I get this error:\n\nweights cannot be empty\n\nWhy?",
            None,
            "weights cannot be empty",
            "message",
        ),
        ('Why the "too many open files" error?', None, "too many open files", "message"),
        ("$ nvcc\nbash: nvcc: command not found", None, "bash: nvcc: command not found", "message"),
        ("epoch 3\nKilled", None, "Killed", "crash"),
        (
            "run.sh: line 4:  77 Bus error (core dumped) python a.py",
            None,
            "Bus error (core dumped)",
            "crash",
        ),
        (
            "[E ProcessGroupNCCL.cpp:5] Watchdog caught collective timeout",
            None,
            "Watchdog caught collective timeout",
            "crash",
        ),
    ],
)
def test_errors_outside_a_whole_traceback(text, type_, message, kind):
    error = parse(text).error
    assert (error.type, error.message, error.kind) == (type_, message, kind)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "try:\n    f()\nexcept ValueError:\n    pass",
        "try:\n    f()\nexcept (KeyError, OSError): pass\nexcept TypeError: return None",
        'if n < 0:\n    raise ValueError("error: n must not be negative")',
        'print("RuntimeError: not really")',
        '```\n"""\nRaises:\n    ValueError: n is negative\n"""\n```',
        "Epoch 1\nTest Error: 0.25\nerror: 0.31",
        "This line causes the error:\nYour labels must be integers.",
    ],
)
def test_what_only_looks_like_an_error(text):
    assert parse(text).error is None


@pytest.mark.parametrize("question", ["How do I freeze a layer?", "why must labels be long"])
def test_a_plain_question_is_prose(question):
    paste = parse(question)
    assert (paste.error, paste.errors, paste.prose) == (None, (), question)


@pytest.mark.parametrize(
    ("message", "trailer"),
    [
        (
            'Error(s) in loading state_dict for Net:\n\tMissing key(s) in state_dict: "a.bias".',
            "The checkpoint came from a colleague",
        ),
        (
            "CUDA error: an illegal memory access was encountered",
            "CUDA kernel errors might be asynchronously reported at some other API call.\n"
            "For debugging consider passing CUDA_LAUNCH_BLOCKING=1\n"
            "Exception raised from check at a.cpp:4 (most recent call first):\n"
            "frame #0: c10::Error",
        ),
        ("NCCL error\nncclSystemError: call failed.\nLast error:\nsocket refused", "Epoch 3: done"),
        ("f() got (str), but expected one of:\n * (int dim)\n * (Tensor other)", "x = f('a')"),
        (
            '\nundefined value y:\n  File "a.py", line 2\n    return y\n       ~ <--- HERE',
            "Thanks",
        ),
    ],
)
def test_a_message_has_its_detail_and_nothing_after(message, trailer):
    error = parse(PLAIN.replace(MESSAGE, f"{message}\n{trailer}")).error
    assert error.message.split() == message.split()


def test_a_quoted_start_merges_with_the_full_error():
    paste = parse(f"I hit RuntimeError: mat1 and mat2 shapes\n\nHere is all of it.\n{PLAIN}")
    assert [(error.message, len(error.frames)) for error in paste.errors] == [(MESSAGE, 2)]


def test_progress_bars_collapse_to_the_last():
    bars = "".join(f"\r{n}%|##  | {n}/99 [00:01<00:09, 9it/s]" for n in range(99))
    assert parse(bars).text == "98%|##  | 98/99 [00:01<00:09, 9it/s]"


@pytest.mark.parametrize("noise", ["step 1 loss 0.5\n", "x", "[1, ", "a.", '"', "/a"])
def test_an_error_survives_a_flood(noise):
    flood = noise * (300_000 // len(noise))
    paste = parse(f"{flood}\n{PLAIN}{'INFO bye' * 9}\n{flood}")
    assert paste.error.message == MESSAGE
    assert MESSAGE in paste.text
    assert len(paste.text) <= MAX_TEXT_CHARS


@pytest.mark.parametrize("style", ["long", "short"])
def test_real_pytest_output(tmp_path, style):
    (tmp_path / "test_it.py").write_text("import json\ndef test_it():\n    json.loads('{')\n")
    command = [sys.executable, "-m", "pytest", f"--tb={style}", "test_it.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    error = parse(output).error
    assert error.type == "json.decoder.JSONDecodeError"
    assert error.failing_line == "json.loads('{')"


PIECES = sorted({line for text in STYLES.values() for line in text.splitlines(keepends=True)})


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=12), max_size=25).map("".join))
def test_any_jumble_gives_a_bounded_printable_result(text):
    paste = parse(text)
    assert paste.error == (paste.errors[0] if paste.errors else None)
    assert len(paste.errors) <= MAX_ERRORS
    assert all(len(error.signature) <= MAX_SIGNATURE_CHARS for error in paste.errors)
    assert not {"\x1b", "\r", "\x00"} & set(paste.text + paste.prose + paste.code)


@pytest.mark.parametrize("last", ["KeyError: 'a'", "OSError: two causes:\n  first\n  second"])
def test_a_fence_at_the_end_of_the_last_line_is_not_part_of_the_message(last):
    paste = f'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n{last}'
    assert parse(f"{paste}```").error == parse(paste).error


def test_an_exceptions_repr_is_an_error_but_code_that_makes_one_is_not():
    shown = "RuntimeError('CUDA error: out of memory')"
    for line in (shown, f"Trial 3 failed: {shown}"):
        assert parse(line).error.message == "CUDA error: out of memory"
    assert parse("def f():\n    raise ValueError('no such layer')").error is None
