"""rag run"""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from rag.cli import options
from rag.cli.output import say
from rag.core.settings import Settings, load_settings
from rag.errors import RagError


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--inspect/--no-inspect",
    default=None,
    help="Look at the job's values if it fails. On by default.",
)
@click.option(
    "--watch", is_flag=True, help="Check training as it runs, for faults that raise nothing."
)
@click.option(
    "--stall",
    type=click.FloatRange(min=1),
    metavar="SECONDS",
    help="Explain any silence of this length. By default, five minutes in one place.",
)
@click.option("--report", type=options.PATH, metavar="FILE", help="Write the answer as JSON.")
@options.markdown
@options.k
@options.status
@options.summarize
@options.language_model
@options.everything
@options.online
@options.python
@options.index_and_config
def run(
    command: tuple[str, ...],
    inspect: bool | None,
    watch: bool,
    stall: float | None,
    report: Path | None,
    markdown: bool,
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
      rag run --watch -- python train.py
      rag run -- torchrun --nproc-per-node 4 train.py
      rag run --report why.json -- pytest

    The output and the exit status are the command's. The answer goes to standard error.
    """
    from rag.cli.speaker import Speaker, harmless
    from rag.following.follow import Following, follow
    from rag.fronts.run.report import Report
    from rag.jobs.history import RunHistory
    from rag.jobs.job import CannotStartError, Launch, exit_as
    from rag.rules.team.last_error import forget_last

    if inspect is None:
        inspect = True
        with suppress(RagError):  # A bad config is reported if the job fails, and does not stop it.
            inspect = load_settings(index, config).inspect

    def settings() -> Settings:
        return load_settings(index, config).overridden(**flags)

    kept, history = Report(report), RunHistory(command, python)
    following = Following(
        settings=settings, python=python, inspect=inspect, watch=watch, stall=stall
    )
    speaker = Speaker(kept, everything)
    try:
        outcome = follow(Launch(command), following, speaker)
    except CannotStartError as error:
        say(f"rag: {error}")
        forget_last()
        kept.write()
        sys.exit(error.status)
    kept.keep(outcome.answer)
    with harmless():
        if not (outcome.ending.status or outcome.ending.cut_short or outcome.answer.causes):
            history.keep_as_good()
            if watch and not speaker.saw_training:
                say("rag: The watch saw no backward pass or step, so it checked no training.")
        if sys.stderr and markdown and (outcome.crash or outcome.answer.causes):
            from rag.fronts.run.advice import hand_on

            hand_on(outcome)
        elif sys.stderr and outcome.crash:
            from rag.fronts.run.advice import advise

            advise(
                outcome.crash,
                settings(),
                lambda summary: kept.keep(replace(outcome.answer, summary=summary)),
                summarize=summarize or bool(flags["llm"] or flags["llm_url"]),
                everything=everything,
            )
        if sys.stderr and not markdown and any(cause.change for cause in outcome.answer.causes):
            from rag.fronts.run.advice import offer_fix

            offer_fix(command)
    with harmless():
        kept.write()
    exit_as(outcome.ending.status)
