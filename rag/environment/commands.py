"""Commands as data, and as Markdown."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from rag.core.document import backticks_around

Command = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    """The commands that change an environment, to run in order, or why none fits."""

    commands: tuple[Command, ...] = ()
    # Whole sentences. With no command, they say what conflicts.
    remarks: tuple[str, ...] = ()
    windows: bool = False

    @property
    def lines(self) -> list[str]:
        return [shell_line(command, windows=self.windows) for command in self.commands]

    def markdown(self, lead: str, *, block: bool = False) -> str:
        """`lead` says what the commands do, as in "Upgrade peft". A conflict replaces both."""
        remarks = " ".join(self.remarks)
        if not self.commands:
            return remarks
        if block:
            return f"{lead}:\n\n{fenced(self.lines)}\n\n{remarks}".rstrip()
        return f"{lead}: `{inline(self.lines)}`. {remarks}".rstrip()


def shell_line(words: Sequence[str], *, windows: bool = False) -> str:
    return " ".join(_quoted(word, windows) for word in words)


def inline(lines: Sequence[str]) -> str:
    """Commands for a sentence, without the outer backticks. Windows PowerShell has no `&&`."""
    return "`, then `".join(lines)


def fenced(lines: Sequence[str]) -> str:
    text = "\n".join(lines)
    fence = backticks_around(text, at_least=3)
    return f"{fence}sh\n{text}\n{fence}"


def _quoted(word: str, windows: bool) -> str:
    # Double quotes keep a requirement whole in every shell, and a paste seldom tells the shell.
    if windows or re.fullmatch(r"(?:[\w.,+=<>~*\[\]-]|!=)+", word):
        return f'"{word}"' if re.search(r"[ <>&|^,;()*\[!~]", word) else word
    return shlex.quote(word)
