import pytest

from rag.core.document import Block
from support.discourse import BASE_URL, code
from support.reading import cleaned


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<p>a  <em>b</em><br>\nc</p>\n<p>d&nbsp;&lt;e&gt;</p>", "a b\nc\n\nd <e>"),
        ("<p>Use <code>a`b</code> or <code>c</code></p>", "Use `` a`b `` or `c`"),
        ('<a href="/x_(1)">the [1] docs</a>', f"[the \\[1\\] docs]({BASE_URL}/x_%281%29)"),
        ('<a href="javascript:x">click</a> <a class="mention" href="/u/a">@a</a>', "click @a"),
        ("<ol><li><p>a</p><ul><li>b</li></ul></li><li>c</li></ol>d", "1. a\n   - b\n2. c\n\nd"),
        ("<blockquote><p>a</p><p>b</p></blockquote>c", "> a\n>\n> b\n\nc"),
        ("<table><tr>\n<th>a</th>\n<th>b</th></tr><tr><td>1</td><td>2</td></tr>", "a | b\n1 | 2"),
        ("<table><tr><td>a<br>\nb</td><td><p>c</p><ul><li>d</li></ul></td></tr>", "a b | c d"),
        ("<table><tr><td>a<br>b</td></tr><tr><td>c</td></tr></table>", "a\nb\nc"),
        ('<h2><a class="anchor" href="#x"></a>Title</h2>', "## Title"),
        ("<details><summary>Log</summary><p>boom</p></details>", "Log\n\nboom"),
        ('<div class="lightbox-wrapper"><a href="/a.png"><img>a.png 9 KB</a></div>', "[image]"),
        ('a<img class="emoji" alt=":x:"><div class="poll">0 voters</div>', "a"),
        ("a<script>b</script><style>c</style><!-- d -->", "a"),
        (
            "def <strong>init</strong>(self): a <strong>name</strong> b",
            "def __init__(self): a name b",
        ),
        ("<code>a\n  b</code>", "```\na\n  b\n```"),
        ("notes.txt", "notes.txt"),
        ("", ""),
    ],
)
def test_html_becomes_markdown(html, markdown):
    assert cleaned(html).markdown() == markdown


def test_code_keeps_its_whitespace_and_language():
    source = "  if a < b:\n\n\tprint('&amp;')"
    assert cleaned(f"<p>Try</p>{code(source, 'python')}{code('x')}").blocks == (
        Block("prose", "Try"),
        Block("code", source, "python"),
        Block("code", "x"),
    )
