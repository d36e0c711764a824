"""Lines and Markdown on a terminal. All text goes through `Text`, so none of it is markup."""

from textwrap import TextWrapper
from typing import TextIO

from rich.console import Console
from rich.text import Text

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
_TIE = "\0"  # A space at which no line may end. Printable text has none.


class Screen:
    def __init__(self, file: TextIO | None = None, *, plain: bool = False) -> None:
        self._console = Console(
            file=file,
            highlight=False,
            markup=False,
            emoji=False,
            force_jupyter=False,
            color_system=None if plain else "auto",
        )
        self.width = max(min(self._console.width, _WIDEST) - len(INDENT), 20)

    def line(self, text: str = "", style: str = "") -> None:
        """Never wrapped by us, so that a URL stays in one piece."""
        self.print(Text(printable(text), style))

    def print(self, text: Text) -> None:
        self._console.print(text, soft_wrap=True)

    def item(self, label: str, text: str, style: str = "") -> None:
        """Wrapped, with its later lines under its first word."""
        lines = self._wrapped(printable(text), self.width + len(INDENT) - len(label), style)
        self.print(Text(label, style) + Text("\n" + " " * len(label)).join(lines))

    def entry(self, text: str) -> None:
        """One of a list. Its later lines are indented further, so that the next one stands out."""
        lines = self._wrapped(printable(text), self.width - 2)
        self.print(Text(INDENT) + Text(f"\n{INDENT}  ").join(lines))

    def quote(self, markdown: str, most_lines: int) -> None:
        blocks = parse_markdown(printable(markdown)).blocks
        lines = [
            line
            for block in blocks
            for line in self._wrapped(block.text, self.width - 4, "dim")
            if line.plain.strip()
        ]
        for at, line in enumerate(lines[:most_lines], 1):
            self.print(Text(f"{INDENT}│ ", "dim") + line + (" …" * (at == most_lines < len(lines))))

    def body(self, markdown: str, most_lines: int | None = None, thread_id: str = "") -> None:
        lines: list[Text] = []
        for block in parse_markdown(printable(markdown)).blocks:
            if most_lines and len(lines) > 2 * most_lines:
                lines.append(Text())
                break
            lines += [Text(), *self._block(block)] if lines else self._block(block)
        # Hiding two lines to show a line that says so would help nobody.
        shown = lines if not most_lines or len(lines) <= most_lines + 2 else lines[:most_lines]
        if shown:
            self.print(Text("\n").join(Text(INDENT) + line if line else line for line in shown))
        if len(shown) < len(lines):
            self.line(f"{INDENT}… the rest: rag show {thread_id}", "dim")

    def _block(self, block: Block) -> list[Text]:
        if block.kind == "code":
            return [Text("    ") + line for line in self._highlighted(block).split("\n")]
        return self._wrapped(block.text, self.width)

    def _wrapped(self, text: str, width: int, style: str = "") -> list[Text]:
        wrapper = TextWrapper(max(width, 20), break_long_words=False, break_on_hyphens=False)
        # What is copied from two lines would run as two commands.
        tied = _UNBROKEN.sub(lambda found: found[0].replace(" ", _TIE), text)
        prose = Text("\n".join(map(wrapper.fill, tied.split("\n"))).replace(_TIE, " "), style)
        prose.highlight_regex(_INLINE_CODE.pattern, "cyan")
        return list(prose.split("\n"))

    def _highlighted(self, block: Block) -> Text:
        if self._console.color_system is None:
            return Text(block.text)
        from rich.syntax import Syntax

        language = "python" if block.language in (None, "auto") else str(block.language)
        # The terminal's own palette reads well on light and dark alike.
        return Syntax("", language, theme="ansi_dark").highlight(block.text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
