import pytest

from rag.rules.templates import fill_line, fill_text


@pytest.mark.parametrize("fill", [fill_line, fill_text])
@pytest.mark.parametrize(
    ("template", "value", "filled"),
    [
        ("It is a {{x}}", "int", "It is an int"),
        ("A `{{x}}` is given", "OrderedDict", "An `OrderedDict` is given"),
        ("It is an {{x}}", "list", "It is a list"),
        ("It is a {{x}}", "ndarray", "It is an ndarray"),
        ("It is a {{x}}", "LSTM", "It is an LSTM"),
        ("It is a {{x}} tensor", "uint8", "It is a uint8 tensor"),
        ("It is a {{x}} by 3 matrix", 8, "It is an 8 by 3 matrix"),
        ("It has {{x}} input channels", 1, "It has 1 input channel"),
        ("It has {{x}} classes", 1, "It has 1 class"),
        ("It has {{x}} rows", 11, "It has 11 rows"),
        ("Layer {{x}} needs more", 1, "Layer 1 needs more"),
        ("Run `cp a {{x}}`", "out", "Run `cp a out`"),
        ("Run `head -n {{x}} rows`", 1, "Run `head -n 1 rows`"),
        ("Tensor a is {{x}}", "empty", "Tensor a is empty"),
    ],
)
def test_words_agree_with_the_value_beside_them(fill, template, value, filled):
    assert fill(template, {"x": value}) == filled
