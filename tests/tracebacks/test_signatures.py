import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.tracebacks import mask, parse

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def signature(message):
    return parse(f"RuntimeError: {message}").error.signature


@pytest.mark.parametrize(
    "text",
    [
        "mat1 conv2d float32 4D 4-dimensional sm_86 utf-8 libcudart.so.10.2",
        "[Errno 28] and [WinError 126] and runtime error (59) and exit code -9",
        "'Net' object has no attribute 'fc2' and/or torch.nn.functional on cpu",
    ],
)
def test_names_and_codes_are_kept(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("got torch.Size([2, 3]) on cuda:1", "got [N] on cuda:N"),
        ("<Net at 0x7f3a2c> (pid 4411)", "<Net at N> (pid N)"),
        (r"open 'C:\My Data\a.png' or /srv/runs/b or last.ckpt", "open 'PATH' or PATH or PATH"),
        ("bad index at /src/aten/Index.cpp:41", "bad index"),
        ("/opt/lib/libtorch.so: undefined", "libtorch.so: undefined"),
        ("name ‘x’ in `f`", "name 'x' in f"),
    ],
)
def test_volatile_parts_are_masked(text, masked):
    assert mask(text) == masked


@seeded
@given(st.lists(st.integers(-1, 10**9), min_size=1, max_size=6), st.integers(1, 10**9))
def test_sizes_do_not_change_a_signature(shape, n):
    message = f"shape '{shape}' or {tuple(shape)} is invalid for size {n} ({n}x{n})"
    assert signature(message) == "shape '[N]' or (N) is invalid for size N (N)"


@seeded
@given(st.floats(0.01, 999), st.sampled_from(["MiB", "GiB"]))
def test_out_of_memory_drops_its_statistics(size, unit):
    message = f"CUDA out of memory. Tried to allocate {size:.2f} {unit} (GPU 0; 8 GiB total)"
    assert signature(message) == "CUDA out of memory. Tried to allocate N bytes"


@seeded
@given(st.integers(1, 600))
def test_key_lists_keep_only_a_wrappers_prefix(count):
    keys = ", ".join(f"“module.block{n}.weight”" for n in range(count))
    message = f"Error(s) in loading state_dict for Net:\nUnexpected key(s) in state_dict: {keys}."
    assert signature(message).endswith("Net: Unexpected key(s) in state_dict: module.KEYS")
