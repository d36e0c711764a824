from io import StringIO

import pytest

from rag.fronts.terminal.screen import INDENT, Screen


@pytest.mark.parametrize(
    ("mark", "indent"), [("- ", "  "), ("12. ", "    "), ("> ", "> "), ("-1 ", "")]
)
def test_a_wrapped_item_or_quotation_keeps_its_shape(monkeypatch, mark, indent):
    monkeypatch.setenv("COLUMNS", "40")
    Screen(shown := StringIO()).body(mark + "word " * 10)
    first, second = shown.getvalue().splitlines()
    assert first.startswith(f"{INDENT}{mark}word")
    assert second.startswith(f"{INDENT}{indent}word")
