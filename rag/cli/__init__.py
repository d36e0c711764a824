"""The `rag` command: one file a command, each a thin front that imports its work late."""

import io
import logging
import os
import sys
from typing import NoReturn

import typer

from rag.cli.app import app
from rag.cli.output import FAILURE, Notices, say
from rag.errors import RagError, first_line


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    logger = logging.getLogger("rag")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    sys.exit(_run())


def _run() -> int:
    try:
        return int(app(prog_name="rag", standalone_mode=False) or 0)
    except RagError as error:
        say(f"rag: {error}")
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        if os.environ.get("RAG_DEBUG"):
            raise
        say(f"rag: {_explained(error)}")
    return FAILURE


def _explained(error: Exception) -> str:
    # Typer's usage errors have no public class.
    if usage := getattr(error, "format_message", None):
        context = getattr(error, "ctx", None)
        return f"{usage()} See `{context.command_path if context else 'rag'} --help`."
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {first_line(error)}. Check the path and its rights."
    if isinstance(error, MemoryError):
        return "Out of memory. Free some and try again."
    return (
        f"Unexpected {type(error).__name__}: {first_line(error)}. This is a fault in rag; "
        "set RAG_DEBUG=1 for the traceback, and please report it."
    )
