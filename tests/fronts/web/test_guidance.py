import pytest

from rag.fronts.web.guidance import code_to_copy, inspecting_command
from rag.results import Answer, Cause, Location


def test_only_code_that_is_advised_and_safe_can_be_copied():
    cause = Cause(
        title="",
        advice="Write `load(state['model'])` for `load(state)`, and do not use `x.view(-1)`. "
        "`strict=False` would load nothing into `model`. Keep it out of `if rank == 0:`.",
        confidence="low",
        check="Print `state.keys()` and `config.json`: this cause fits if one is `net.weight`.",
        location=Location("job.py", 3, "net.load(state)"),
    )
    copied = {"advice": ["load(state['model'])"], "check": ["state.keys()"]}
    assert code_to_copy(cause, Answer()) == copied


@pytest.mark.parametrize(
    ("frame", "command"),
    [
        ('File "tools/fit.py", line 3, in <module>', "rag run -- python tools/fit.py"),
        ('File "/tmp/ipykernel_7/123.py", line 3, in <module>', "%rag"),
        ('File "<frozen runpy>", line 198, in _run_module_as_main', "rag run -- YOUR COMMAND"),
        ('File "model.py", line 3, in forward', "rag run -- YOUR COMMAND"),
    ],
)
def test_the_command_names_a_script_only_if_the_traceback_starts_in_it(frame, command):
    text = f"Traceback (most recent call last):\n  {frame}\n    fit()\nKeyError: 'label'"
    assert inspecting_command(text) == command
