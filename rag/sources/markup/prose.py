"""Markdown prose, written piece by piece as a walk over HTML finds it."""

import re

from rag.core.document import backticks_around
from rag.sources.fields import printable

# Deeper lists and quotes are flattened: a prefix per level would make the output quadratic.
_MAX_LEVELS = 6
_SPACES = re.compile(r"[^\S\n]+")


def inline_code(code: str) -> str:
    marks = backticks_around(code, at_least=1)
    return f"{marks} {code} {marks}" if "`" in code else f"`{code}`"


def link(text: str, url: str) -> str:
    label = re.sub(r"[\[\]\\]", r"\\\g<0>", text)
    return f"[{label}]({url.replace('(', '%28').replace(')', '%29')})"


class ProseWriter:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pieces: list[str] = []
        self._quote_depth = 0
        # The last number given in each open list; None in a list of bullets.
        self._lists: list[int | None] = []
        self._marker = ""
        self._open_rows = 0

    def write(self, text: str) -> None:
        self._pieces.append(text.replace("\n", " ") if self._open_rows else text)

    def end_line(self) -> None:
        if self._open_rows:
            self.write(" ")
        else:
            self._flush()

    def start_row(self) -> None:
        """A table's row stays one line, whatever breaks its cells hold."""
        self.end_line()
        self._open_rows += 1

    def end_row(self) -> None:
        self._marker = ""
        self._open_rows -= 1
        self.end_line()

    def end_paragraph(self) -> None:
        self.end_line()
        if not (self._lists or self._open_rows) and self._in_paragraph():
            self._lines.append(self._quote_marks().rstrip())

    def start_list(self, first_number: int | None) -> None:
        self.end_paragraph()
        self._lists.append(None if first_number is None else first_number - 1)

    def start_item(self) -> None:
        self.end_line()
        if self._lists and (last := self._lists[-1]) is not None:
            self._lists[-1] = last + 1
            self._marker = f"{last + 1}. "
        else:
            self._marker = "- "

    def end_list(self) -> None:
        self.end_line()
        self._lists.pop()
        self._marker = ""
        self.end_paragraph()

    def start_quote(self) -> None:
        self.end_paragraph()
        self._quote_depth += 1

    def end_quote(self) -> None:
        self._drop_blank_lines()
        self._quote_depth -= 1
        self.end_paragraph()

    def take(self) -> str:
        """What was written since the last call. Open lists and quotes stay open."""
        self._flush()
        self._drop_blank_lines()
        text, self._lines = "\n".join(self._lines), []
        return text

    def _flush(self) -> None:
        if not self._pieces:
            return
        text = _SPACES.sub(" ", printable("".join(self._pieces)))
        self._pieces.clear()
        for line in filter(None, map(str.strip, text.split("\n"))):
            # An indented line that starts a paragraph would be read as code.
            depth = min(len(self._lists), _MAX_LEVELS) - bool(self._marker)
            indent = "   " * depth if self._in_paragraph() else ""
            self._lines.append(f"{self._quote_marks()}{indent}{self._marker}{line}")
            self._marker = ""

    def _quote_marks(self) -> str:
        return "> " * min(self._quote_depth, _MAX_LEVELS)

    def _in_paragraph(self) -> bool:
        return bool(self._lines and self._lines[-1].strip("> "))

    def _drop_blank_lines(self) -> None:
        self.end_line()
        while self._lines and not self._in_paragraph():
            self._lines.pop()
