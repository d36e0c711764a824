"""Lines and Markdown on a terminal. Styled with click: rich would add a tenth to a question."""

import os
import re
import sys
from contextlib import suppress
from textwrap import fill
from typing import TextIO

import click

from rag.core.document import Block, parse_markdown
from rag.core.patterns import lazy
from rag.core.text import printable

INDENT = "   "
_WIDEST = 110
_INLINE_CODE = lazy(r"(`++)[^\n]{1,1000}?\1")
# Inline code, or an install command that a message or a post gives without backticks.
_UNBROKEN = lazy(
    r"(`++)[^\n]{1,1000}?\1|(?:python[\d.]* -m |uv )?\b(?:(?:pip3?|conda|mamba|apt|apt-get) install"
    r"|(?:uv|poetry|pixi) add)"
    r"(?: (?!(?:and|or|to|then|if|for|in|with) )[^\s`]++(?<![.,;)]))*+(?: \S+)?"
)
_LINE_MARK = lazy(r" {0,8}(?:[-*>]|\d{1,2}[.)]) ")
_TIE = "\0"  # A space at which no line may end. Printable text has none.


class Screen:
    def __init__(self, file: TextIO | None = None, *, plain: bool = False) -> None:
        self._file = file or sys.stdout
        self._has_colour = not plain and _takes_colour(self._file)
        self.width = max(min(_columns(), _WIDEST) - len(INDENT), 20)

    def line(self, text: str = "", style: str = "") -> None:
        """Never wrapped by us, so that a URL stays in one piece."""
        self.print(self.styled(text, style))

    def styled(self, text: str, style: str = "") -> str:
        """Safe to print. `style` may name a colour, "bold" and "dim"."""
        text, words = printable(text), set(style.split())
        if not (self._has_colour and words):
            return text
        colour = next(iter(words - {"bold", "dim"}), None)
        bold, dim = ("bold" in words or None), ("dim" in words or None)
        lines = text.split("\n")
        return "\n".join(each and click.style(each, colour, bold=bold, dim=dim) for each in lines)

    def print(self, styled: str) -> None:
        """Only for what has been through `styled`."""
        click.echo(styled.expandtabs(), self._file, color=self._has_colour)

    def item(self, label: str, text: str, style: str = "") -> None:
        """Wrapped, with its later lines under its first word."""
        lines = self._wrapped(printable(text), self.width + len(INDENT) - len(label), style)
        self.print(self.styled(label, style) + ("\n" + " " * len(label)).join(lines))

    def entry(self, text: str) -> None:
        """One of a list. Its later lines are indented further, so that the next one stands out."""
        lines = self._wrapped(printable(text), self.width - 2)
        self.print(INDENT + f"\n{INDENT}  ".join(lines))

    def quote(self, markdown: str, most_lines: int) -> None:
        blocks = parse_markdown(printable(markdown)).blocks
        lines = [
            line
            for block in blocks
            for line in self._wrapped(block.text, self.width - 4, "dim")
            if line.strip()
        ]
        bar = self.styled(f"{INDENT}│ ", "dim")
        for at, line in enumerate(lines[:most_lines], 1):
            self.print(bar + line + (" …" * (at == most_lines < len(lines))))

    def body(self, markdown: str, most_lines: int | None = None, thread_id: str = "") -> None:
        lines: list[str] = []
        for block in parse_markdown(printable(markdown)).blocks:
            if most_lines and len(lines) > 2 * most_lines:
                lines.append("")
                break
            lines += ["", *self._block(block)] if lines else self._block(block)
        # Hiding two lines to show a line that says so would help nobody.
        shown = lines if not most_lines or len(lines) <= most_lines + 2 else lines[:most_lines]
        if shown:
            self.print("\n".join(line and INDENT + line for line in shown))
        if len(shown) < len(lines):
            self.line(f"{INDENT}… the rest: rag show {thread_id}", "dim")

    def _block(self, block: Block) -> list[str]:
        if block.kind == "code":
            return [f"    {line}" for line in _lines(self._highlighted(block))]
        return self._wrapped(block.text, self.width)

    def _wrapped(self, text: str, width: int, style: str = "") -> list[str]:
        # What is copied from two lines would run as two commands.
        tied = _UNBROKEN.sub(lambda found: found[0].replace(" ", _TIE), text)
        lines = (_filled(line, max(width, 20)) for line in tied.split("\n"))
        prose = "\n".join(lines).replace(_TIE, " ")
        code_style = " ".join(["cyan", *{"bold", "dim"}.intersection(style.split())])
        pieces, done = [], 0
        for found in _INLINE_CODE.finditer(prose):
            pieces += [(prose[done : found.start()], style), (found[0], code_style)]
            done = found.end()
        return _lines("".join(self.styled(*each) for each in [*pieces, (prose[done:], style)]))

    def _highlighted(self, block: Block) -> str:
        if not self._has_colour:
            return block.text
        from pygments import highlight
        from pygments.formatters.terminal import TerminalFormatter
        from pygments.lexers import get_lexer_by_name
        from pygments.util import ClassNotFound

        language = "python" if block.language in (None, "auto") else str(block.language)
        try:
            lexer = get_lexer_by_name(language, stripnl=False, tabsize=4)
        except ClassNotFound:
            return block.text
        # The terminal's own palette reads well on light and dark alike.
        return highlight(block.text, lexer, TerminalFormatter(bg="dark"))


def _filled(line: str, width: int) -> str:
    """A list's item goes on under its first word, and a quotation behind its mark."""
    mark = _LINE_MARK.match(line)
    indent = re.sub(r"[^>]", " ", mark[0]) if mark else ""
    return fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _takes_colour(file: TextIO | None) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return bool(os.environ.get("FORCE_COLOR") or (file and file.isatty()))


def _columns() -> int:
    """Of whichever standard stream is a terminal: the others may be a job's pipes."""
    if (given := os.environ.get("COLUMNS", "")).isdecimal():
        return int(given)
    for descriptor in range(3):
        with suppress(OSError):
            return os.get_terminal_size(descriptor).columns or 80
    return 80


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
