"""Errors that arrive cut, wrapped, or inside another program's record."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.tracebacks import parse

seeded = settings(derandomize=True, deadline=None, max_examples=30, database=None)
names = st.from_regex(r"[a-z]{2,8}_[a-z]{2,8}", fullmatch=True)
CODE = "out = layer(x)"
FRAME = f'  File "/srv/app/job.py", line 7, in step\n    {CODE}\n'


def stated(text):
    error = parse(text).error
    return error and (error.type, error.message)


@seeded
@given(names, st.sampled_from(["", "Reading the config\n"]))
def test_a_last_complaint_about_a_value_needs_no_class(name, before):
    for message in (f"Unknown scheduler '{name}'", f"Could not open the shard: {name}.tar"):
        assert stated(before + message) == (None, message)


@pytest.mark.parametrize(
    "text",
    [
        "Unable to install torch on a Mac",
        "Cannot understand 'detach'?",
        "Why is it so slow?\nUnknown layer 'a'",
        "Unknown layer 'a'\nEpoch 1 loss 0.3",
        '{"error": null, "loss": 0.3}',
        '{"error": "mse"}',
        "assert is slow in a training loop",
    ],
)
def test_a_title_or_a_setting_is_no_error(text):
    assert stated(text) is None


@seeded
@given(names, st.sampled_from([None, 2]), st.booleans(), st.sampled_from([None, "ValueError"]))
def test_an_error_field_gives_its_message(name, indent, nested, kind):
    message = f'the adapter "{name}" was never loaded'
    said = f"{kind}: {message}" if kind else message
    reply = {"id": 3, "error": {"code": 400, "message": said} if nested else said}
    assert stated(json.dumps(reply, indent=indent)) == (kind, message)


def test_an_error_field_does_not_hide_a_traceback():
    text = '{"error": "the request went wrong"}\nTraceback (most recent call last):\n'
    assert stated(f"{text}{FRAME}KeyError: 'a'") == ("KeyError", "'a'")


@seeded
@given(names, st.booleans())
def test_a_cell_output_of_vs_code_reads_as_its_traceback(name, real_breaks):
    stack = (
        f"{'-' * 75}\nKeyError{' ' * 30}Traceback (most recent call last)\nCell In[2], line 1\n"
        f"----> 1 row[\"{name}\"]\n\nKeyError: '{name}'"
    )
    copied = json.dumps({"name": "KeyError", "message": f"'{name}'", "stack": stack}, indent="\t")
    assert parse(copied.replace("\\n", "\n") if real_breaks else copied).error == parse(stack).error


@pytest.mark.parametrize("frames", ["", f"Traceback (most recent call last):\n{FRAME}"])
@pytest.mark.parametrize(
    "message",
    [
        "Net.forward() got an unexpected keyword argument|'labels'",
        "'Net' object has no|attribute 'fc'",
        "mat1 and mat2 shapes cannot be multiplied|(7x9 and 5x3)",
        "Expected all tensors to be on|the same device, but found at least|two devices",
    ],
)
def test_a_wrapped_message_is_joined(frames, message):
    text = f"{frames}TypeError: {message}".replace("|", "\n")
    assert stated(text) == ("TypeError", message.replace("|", " "))


@seeded
@given(names, st.sampled_from(["", "the sizes differ"]))
def test_a_lone_assert_is_a_failed_one(name, message):
    line = f"assert {name}.shape == (2, 3)" + (f', "{message}"' if message else "")
    assert stated(line) == ("AssertionError", message)
    assert parse(line).error.failing_line == line


@pytest.mark.parametrize("cut", [*range(FRAME.index("job.py") + 1), FRAME.index("\n") + 1])
def test_a_paste_that_starts_inside_a_frame_keeps_its_line(cut):
    assert parse(f"{FRAME[cut:]}KeyError: 'a'").error.failing_line == CODE


@pytest.mark.parametrize("http", ["requests.exceptions.HTTPError", "httpx.HTTPStatusError"])
def test_the_hubs_error_comes_before_the_http_error_under_it(http):
    text = (
        f"{http}: 404 Client Error: Not Found\n\n"
        "The above exception was the direct cause of the following exception:\n\n"
        "huggingface_hub.errors.RepositoryNotFoundError: 404 Client Error. Repository Not Found"
    )
    assert parse(text).error.type.endswith("RepositoryNotFoundError")
