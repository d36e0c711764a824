import pytest

from rag.diagnosis.diagnose import diagnose
from rag.diagnosis.stated import stated_remedy
from rag.evidence.failure import gather_evidence

VERSIONS = "I use torch 2.1.2 and transformers 4.40.2\n"


def advice(remedy):
    (finding,) = stated_remedy(gather_evidence(f"{VERSIONS}ImportError: It is too old. {remedy}"))
    return finding.cause.advice


@pytest.mark.parametrize(
    "remedy",
    [
        "Please run `pip install -U transformers`.",
        "Try: pip install --upgrade transformers.",
        "Run python -m pip install transformers -U and start again.",
        "Run 'pip install -U transformers' first.",
    ],
)
def test_a_messages_command_is_built_again_for_this_environment(remedy):
    assert advice(remedy).count("pip install") == 1
    assert '`pip install "transformers>=4.55,<4.56" torch==2.1.2`' in advice(remedy)


@pytest.mark.parametrize("name", ["sacremoses", "git+https://x.test/p.git"])
def test_any_other_package_is_named_without_a_command(name):
    said = advice(f"Please run `pip install -U {name}`.")
    assert name in said and "pip install" not in said


def test_a_command_with_a_blank_to_fill_in_is_not_a_change():
    first = diagnose(gather_evidence("ImportError: It is old. Run `pip install -U vllm`."))[0].cause
    assert "torch==VERSION" in first.advice and first.change is None
