"""The `rag` command: one file a command, each a thin front that imports its work late."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
from typing import NoReturn

import click

from rag.cli.app import app
from rag.cli.output import FAILURE, Notices, say
from rag.core import cache
from rag.core.settings import home
from rag.errors import RagError, first_line

_INTERRUPTED, _READER_LEFT = 130, 141


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if sys.platform != "win32":
        # If our parent left it ignored, every child of ours would seem to exit with 0.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    logger = logging.getLogger("rag")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Imports make many objects and no garbage; collecting would only slow the start.
    gc.set_threshold(100_000)
    finished: list[int] = []
    # Registered before any command's handlers, so it runs after them.
    atexit.register(_skip_teardown, finished)
    cache.keep_under(home)
    finished.append(_run())
    sys.exit(finished[0])


def _skip_teardown(finished: list[int]) -> None:
    """Freeing every module and model is 6% of a question's time. Every file is closed by now."""
    if finished:
        _flush_or_discard()
        os._exit(finished[0])


def _run() -> int:
    stdout = sys.stdout
    try:
        status = int(app(prog_name="rag", standalone_mode=False) or 0)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        return _READER_LEFT
    except RagError as error:
        say(f"rag: {error}")
    except (KeyboardInterrupt, click.Abort):
        # Clean-up has run. A normal exit would wait for the batch that is being embedded.
        _flush_or_discard()
        os._exit(_INTERRUPTED)
    except SystemExit as stop:
        # click and rich exit 1 when the reader of a pipe leaves, and 1 means "no match".
        # click's only trace of it is the wrapper that it puts around the stream.
        if sys.stdout is not stdout or isinstance(stop.__context__, BrokenPipeError):
            return _READER_LEFT
        raise
    except Exception as error:
        if os.environ.get("RAG_DEBUG"):
            raise
        say(f"rag: {_explained(error)}")
    return FAILURE


def _flush_or_discard() -> None:
    """Python would try again as it exits, complain, and change the status to 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _explained(error: Exception) -> str:
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "rag"
        return f"{error.format_message()} See `{command} --help`."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        target = error.filename or "the output"
        return f"Cannot write {target}: {first_line(error)}. Free some space, or write elsewhere."
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {first_line(error)}. Check the path and its rights."
    if isinstance(error, MemoryError):
        return "Out of memory. Free some and try again."
    return (
        f"Unexpected {type(error).__name__}: {first_line(error)}. This is a fault in rag; "
        "set RAG_DEBUG=1 for the traceback, and please report it."
    )
