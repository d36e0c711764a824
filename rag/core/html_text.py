"""Other people's Markdown as HTML that can run nothing and loads nothing."""

import re
from html import escape
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from rag.core.document import Block, Document
from rag.core.text import printable

# Some lexers are slow on long input.
_MOST_HIGHLIGHTED = 20_000


def safe_url(url: str | None) -> str | None:
    try:
        parts = urlsplit(url or "")
    except ValueError:
        return None
    return url if parts.scheme in ("http", "https") and parts.netloc else None


def code_to_html(code: str, language: str | None = None) -> str:
    return markdown_to_html(Document((Block("code", code.rstrip("\n"), language),)).markdown())


def words_to_html(line: str) -> str:
    """For a line that quotes the user's data, where only backticks count as Markdown."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(printable(line)))


def markdown_to_html(markdown: str) -> str:
    return str(_MARKDOWN.render(printable(markdown)))


def note_to_html(markdown: str) -> str:
    """A team's note was written as a Markdown file, so all of Markdown counts."""
    return str(_NOTE.render(printable(markdown)))


def code_css(dark: bool) -> str:
    formatter = HtmlFormatter(style="github-dark" if dark else "default")
    return "\n".join(formatter.get_token_style_defs("pre.code"))  # type: ignore[no-untyped-call]


def _code_block(renderer: Any, tokens: Any, at: int, *rest: Any) -> str:
    code, language = tokens[at].content, tokens[at].info.strip()
    try:
        lexer = get_lexer_by_name("python" if language in ("", "auto") else language, stripnl=False)
        short = len(code) <= _MOST_HIGHLIGHTED
        inner = highlight(code, lexer, HtmlFormatter(nowrap=True)) if short else escape(code)
    except ClassNotFound:
        inner = escape(code)
    return f'<pre class="code"><code>{inner.rstrip()}</code></pre>\n'


def _link(renderer: Any, tokens: Any, at: int, *rest: Any) -> str:
    address = escape(safe_url(tokens[at].attrs["href"]) or "")
    if not address:  # In a note, a link to the file beside it.
        return "<a>"
    return f'<a href="{address}" target="_blank" rel="noopener noreferrer nofollow">'


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return safe_url(url) is not None


# No emphasis: in forum prose, * and _ are nearly always code that nobody fenced.
_MARKDOWN = _Markdown("commonmark", {"html": False, "breaks": True})
_MARKDOWN.disable(["image", "emphasis", "lheading", "entity", "reference"])
_NOTE = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_NOTE.add_render_rule("image", lambda renderer, tokens, at, *rest: escape(tokens[at].content))
# Without the inline style of an aligned column, which a content policy refuses.
_NOTE.add_render_rule("th_open", lambda *_: "<th>")
_NOTE.add_render_rule("td_open", lambda *_: "<td>")
for _parser in (_MARKDOWN, _NOTE):
    _parser.add_render_rule("fence", _code_block)
    _parser.add_render_rule("code_block", _code_block)
    _parser.add_render_rule("link_open", _link)
