"""rag fix"""

import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rag.cli import options
from rag.cli.output import NO_MATCH, say
from rag.core.settings import load_settings
from rag.errors import RagError

if TYPE_CHECKING:
    from rag.repair.runner import Runner

_UNCONFINED = (
    "This system cannot confine a trial. Trials will run in a copy of this folder, but they can "
    "still write to any absolute path, and through the links that stand for its large files and "
    "folders."
)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--apply", "applies", is_flag=True, help="Make the change that is proved.")
@click.option("--check", metavar="COMMAND", help="A test of your own that must pass too.")
@click.option(
    "--tries",
    type=click.IntRange(min=1),
    default=16,
    show_default=True,
    metavar="N",
    help="The most changes to try.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="The longest that one run may take.",
)
@click.option("--report", type=options.PATH, metavar="FILE", help="Write the answer as JSON.")
@options.language_model
@options.index_and_config
def fix(
    command: tuple[str, ...],
    applies: bool,
    check: str | None,
    tries: int,
    timeout: float,
    report: Path | None,
    index: Path | None,
    config: Path | None,
    **flags: object,
) -> int:
    """Find a change that mends a failing job, and prove it.

    Each change is tried on a throwaway view of the project.

    \b
      rag fix -- python train.py
      rag fix --apply --check "pytest -q" -- python train.py

    Exits 0 if a change is proved or nothing is wrong, 1 if no change is proved, and 2 on a
    failure of its own.
    """
    from rag.fronts.run.report import Report
    from rag.fronts.terminal.repair import RepairProgress, show_repair
    from rag.repair.applying import apply
    from rag.repair.confinement import best_confinement
    from rag.repair.mending import mend
    from rag.repair.observer import TrialJob
    from rag.repair.runner import Runner

    settings = load_settings(index, config).overridden(**flags)
    kept, started, project = Report(report), time.time_ns(), Path.cwd().resolve()
    job = TrialJob(command=command, settings=settings, check=check, timeout=timeout)
    import tempfile

    for name in ("SIGTERM", "SIGHUP"):  # They clean up as Ctrl-C does.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="rag-fix-") as folder:
        scratch = Path(folder).resolve()
        runner = Runner(job, project, best_confinement(project, scratch), scratch)
        _ask_if_unconfined(runner)
        uses_model = bool(flags["llm"] or flags["llm_url"])
        repair = mend(runner, tries, RepairProgress(say), uses_model)
    kept.keep(repair.answer)
    kept.write()
    show_repair(repair, applies)
    if repair.proved and applies:
        apply(repair.proved.draft, started, print)
    return 0 if repair.proved or repair.is_healthy else NO_MATCH


def _ask_if_unconfined(runner: "Runner") -> None:
    from rag.repair.confinement import Confinement

    if runner.confinement is not Confinement.NONE:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise RagError(f"{_UNCONFINED} Run this in a terminal to agree to that, or use `rag run`.")
    if not click.confirm(f"{_UNCONFINED} Go on?", err=True):
        raise RagError("Nothing was run. `rag run` explains a failure without trials.")
