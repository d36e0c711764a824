"""The list of commands. On click, not typer, whose imports would be a fifth of a cold question."""

import click

from rag.cli import (
    ask,
    build_index,
    completion,
    doctor,
    eval,
    fetch,
    fix,
    info,
    mcp,
    notes,
    remember,
    run,
    serve,
    show,
    sync,
)
from rag.core.version import __version__


@click.group(
    commands=[
        ask.ask,
        run.run,
        fix.fix,
        doctor.doctor,
        show.show,
        notes.notes,
        remember.remember,
        serve.serve,
        sync.sync,
        fetch.fetch,
        build_index.build_index,
        info.info,
        eval.evaluate,
        mcp.mcp,
        completion.completion,
    ],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="rag %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Paste a traceback: see why it failed, what to change, and where that fix worked."""
    if context.invoked_subcommand is None:
        print(context.get_help())
