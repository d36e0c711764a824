"""The text that a command is given: as words, in a file, or through a pipe."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rag.cli.output import say
from rag.core.text import without_surrogates
from rag.errors import RagError, first_line


def read_pasted(words: Sequence[str], file: Path | None) -> str:
    from rag.tracebacks import read_paste

    if file and words:
        raise RagError("Both a text and --file were given. Give one of them.")
    if file and str(file) != "-":
        try:
            with file.open("rb") as stream:
                return read_paste(stream)
        except OSError as error:
            raise RagError(f"Cannot read {file}: {first_line(error)}. Check the path.") from error
    if words and list(words) != ["-"]:
        if len(words) == 1 and os.path.isfile(words[0]):  # noqa: PTH113 (Path fails on a long text.)
            say("The file's name was taken as the question. To ask about its content, use --file.")
        return without_surrogates(" ".join(words))
    if sys.stdin is None:
        raise RagError("There is nothing to ask. Give a text, a pipe or --file.")
    if sys.stdin.isatty():
        say("Paste the traceback, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    return read_paste(sys.stdin.buffer)
