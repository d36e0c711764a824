import pytest

from rag import Assistant

SITE = "/venv/lib/python3.11/site-packages"
REMOTE = "/home/ada/.cache/huggingface/modules/transformers_modules/acme/modeling.py"


def causes(path, line, error):
    paste = (
        f'Traceback (most recent call last):\n  File "{path}", line 3, in f\n    {line}\n{error}'
    )
    return Assistant.open().ask(paste).causes


@pytest.mark.parametrize(
    ("path", "line", "error", "remedy"),
    [
        (
            "a.py",
            "import vllm.zed",
            "ModuleNotFoundError: No module named 'vllm.zed'",
            "upgrade vllm",
        ),
        (
            f"{SITE}/vllm/a.py",
            "import vllm.zed",
            "ImportError: No module named 'vllm.zed'",
            "again",
        ),
        (REMOTE, "self.zed()", "AttributeError: 'AcmeModel' object has no attribute 'zed'", "Pin"),
        (
            f"{SITE}/unsloth/a.py",
            "go(zed=1)",
            "TypeError: go() got an unexpected keyword argument 'zed'",
            "unsloth",
        ),
    ],
)
def test_a_name_outside_the_table_gets_a_doubtful_cause(path, line, error, remedy):
    (cause,) = causes(path, line, error)
    assert remedy in cause.advice
    assert cause.confidence == "low"


def test_the_users_own_package_gets_no_command():
    (cause,) = causes("a.py", "import acme.zed", "ModuleNotFoundError: No module named 'acme.zed'")
    assert "pip" not in cause.advice
