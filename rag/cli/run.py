"""rag run"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rag.cli import options
from rag.cli.output import say
from rag.core.settings import load_settings
from rag.errors import RagError, first_line

if TYPE_CHECKING:
    from rag.jobs.inspection import Probe
    from rag.jobs.job import Ending


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--inspect/--no-inspect",
    default=None,
    help="Look at the job's values if it fails. On by default.",
)
@click.option("--report", type=options.PATH, metavar="FILE", help="Write the answer as JSON.")
@options.k
@options.status
@click.option("--summarize", is_flag=True, help="Add a short answer with citations.")
@options.language_model
@options.everything
@options.online
@options.python
@options.index_and_config
def run(
    command: tuple[str, ...],
    inspect: bool | None,
    report: Path | None,
    summarize: bool,
    everything: bool,
    python: Path | None,
    index: Path | None,
    config: Path | None,
    **flags: object,
) -> None:
    """Run a command, and say why it failed if it does.

    \b
      rag run -- python train.py
      rag run -- torchrun --nproc-per-node 4 train.py
      rag run --report why.json -- pytest

    The output and the exit status are the command's. The answer goes to standard error.
    """
    from rag.fronts.run.report import Report
    from rag.jobs.cgroup import MemoryWatch
    from rag.jobs.job import CannotStartError, exit_as, run_job
    from rag.rules.team.last_error import forget_last

    if inspect is None:
        inspect = True
        with suppress(RagError):  # A bad config is reported if the job fails, and does not stop it.
            inspect = load_settings(index, config).inspect
    kept = Report(report)
    memory = MemoryWatch()
    probe = _probe() if inspect else None
    try:
        ending = run_job(command, probe.variables() if probe else None)
    except CannotStartError as error:
        say(f"rag: {error}")
        forget_last()
        kept.write()
        sys.exit(error.status)
    finally:
        snapshots = probe.collect() if probe else None
    if ending.status:  # After a good run, the last error is the one whose fix has just worked.
        forget_last()
    with _harmless():
        if sys.stderr and ending.status and (asked := _question(ending, command)):
            from rag.fronts.run.advice import FailedJob, advise

            advise(
                FailedJob(command, asked, snapshots, memory.facts()),
                load_settings(index, config).overridden(**flags),
                kept.keep,
                python=python,
                summarize=summarize or bool(flags["llm"] or flags["llm_url"]),
                everything=everything,
            )
    with _harmless():
        kept.write()
    exit_as(ending.status)


def _question(ending: "Ending", command: tuple[str, ...]) -> str | None:
    from rag.fronts.run.question import question

    return question(ending, command)


def _probe() -> "Probe | None":
    from rag.jobs.inspection import Probe

    with _harmless():
        return Probe()
    return None


@contextmanager
def _harmless() -> Iterator[None]:
    """Whatever happens to us, the job runs and the status is its own."""
    try:
        yield
    except BaseException as error:
        _complain(error)


def _complain(error: BaseException) -> None:
    if isinstance(error, RagError):
        say(f"rag: {error}")
    elif not isinstance(error, KeyboardInterrupt | SystemExit):
        say(f"rag: Cannot look for fixes: {first_line(error)}. Try `rag ask` with the error.")
