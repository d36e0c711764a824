import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.rules.expressions import evaluate, parse_expression
from rag.rules.functions import FUNCTIONS

FACTS = {f"{name}()": function for name, function in FUNCTIONS.items()} | {
    "got": 256,
    "layer": {"name": "fc1", "input": {"shape": [32, 16, 4, 4]}},
    "tensors": [{"name": "x", "min": -1}, {"name": "y"}, {"name": "z", "min": 0}],
    "versions": {"torch": FUNCTIONS["version"]("2.10.0+cu128")},
    "message": "Tried to allocate 512.00 MiB for torch.Size([3, 4])",
    "len": 7,
}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("prod(layer.input.shape[1:]) == got", True),
        ("0 < got < 10", False),
        ("missing > 1", None),
        ("not missing", None),
        ("missing or got", 256),
        ("missing or got == 1", None),
        ("missing and got == 1", False),
        ("known(layer.bias) or known(layer.name)", True),
        ("[t.name for t in tensors if t.min < 0]", ["x"]),
        ("versions.torch > '2.9'", True),
        ("gib(find(message, r'allocate ([\\d.]+ \\w+)'))", 0.5),
        ("find(message, r'for (.*)')", [3, 4]),
        ("len(tensors) + len", 10),
        ("got // 0", None),
        ("got.shape", None),
        ("has(message, '(')", None),
    ],
)
def test_values(expression, value):
    assert evaluate(expression, FACTS) == value


@pytest.mark.parametrize("text", ["message.upper()", "lambda: 1", "2 ** 9", "(x := 1)", "f'{got}'"])
def test_what_is_outside_the_language_is_refused(text):
    with pytest.raises(SyntaxError):
        parse_expression(text)


@pytest.mark.parametrize(
    "text", ["open('x')", "__import__('os')", "message.__class__", "message * 9999999999"]
)
def test_python_itself_is_out_of_reach(text):
    assert evaluate(text, FACTS) is None


NUMBERS = st.recursive(
    st.integers(-9, 9).map(str),
    lambda inner: st.tuples(
        inner, st.sampled_from(["+", "-", "*", "<", "==", "and", "or"]), inner
    ).map(lambda parts: f"({' '.join(parts)})"),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(NUMBERS)
def test_known_values_behave_as_in_python(text):
    assert evaluate(text, {}) == eval(text)
