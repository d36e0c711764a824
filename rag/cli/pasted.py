"""The text that a command is given: as words, in a file, or through a pipe."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from rag.cli.output import say
from rag.core.text import without_surrogates
from rag.errors import RagError, first_line


def read_pasted(words: Sequence[str], files: Sequence[Path]) -> str:
    if files and words:
        raise RagError("Both a text and --file were given. Give one of them.")
    if files:
        # Among several logs, that of a rank which never spoke may be empty.
        texts = [_read_file(file, len(files) > 1) for file in dict.fromkeys(files)]
        if not any(texts):
            raise RagError("The files are empty. Give the logs that hold the job's output.")
        return "\n".join(texts)
    if words and list(words) != ["-"]:
        if len(words) == 1 and os.path.isfile(words[0]):  # noqa: PTH113 (Path fails on a long text.)
            say("The file's name was taken as the question. To ask about its content, use --file.")
        return without_surrogates(" ".join(words))
    return _read_input()


def _read_file(file: Path, may_be_empty: bool) -> str:
    from rag.tracebacks.reading import EMPTY_FILE

    if str(file) == "-":
        return _read_input()
    try:
        with file.open("rb") as stream:
            text = _read(stream, may_be_empty=True)
    except OSError as error:
        raise RagError(f"Cannot read {file}: {first_line(error)}. Check the path.") from error
    except RagError as error:
        raise RagError(f"{file}: {error}") from error
    if not (text or may_be_empty):
        raise RagError(f"{file}: {EMPTY_FILE}")
    return text


def _read_input() -> str:
    if sys.stdin is None:
        raise RagError("There is nothing to ask. Give a text, a pipe or --file.")
    if sys.stdin.isatty():
        say("Paste the traceback, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    return _read(sys.stdin.buffer, may_be_empty=False)


def _read(stream: BinaryIO, may_be_empty: bool) -> str:
    from rag.fronts.saved_report import opens_as_report
    from rag.tracebacks import read_paste

    return read_paste(stream, may_be_empty, stays_whole=opens_as_report)
