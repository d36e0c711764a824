from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.core.html_text import markdown_to_html, note_to_html

PIECES = [
    *("<script>x</script>", "<img src=x onerror=y>", "[a](javascript:x)", "[a](//host/x)"),
    *("![a](https://host/a.png)", '[a](https://host/"onclick="x)', "<data:text/html,x>"),
    *("```", '```"><b>', "\n", "\n\n", "    ", "`", "> ", "- ", "&lt;b&gt;"),
]
HARMLESS = {"p", "br", "a", "pre", "code", "span", "blockquote", "ul", "li", "hr", "h2"}


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_no_text_becomes_a_script_an_image_or_an_unsafe_link(markdown):
    html = markdown_to_html(markdown) + note_to_html(markdown)
    for tag in BeautifulSoup(html, "html.parser").find_all(True):
        assert tag.name in HARMLESS
        assert set(tag.attrs) <= {"class", "href", "rel", "target"}
        assert tag.get("href", "https://").startswith("https://")


def test_code_is_highlighted_and_unfenced_code_keeps_its_stars():
    page = BeautifulSoup(markdown_to_html("a*b*c __init__\n\n```\nimport os\n```"), "html.parser")
    assert page.p.text == "a*b*c __init__"
    assert (page.pre.text, page.pre.span.text) == ("import os", "import")
