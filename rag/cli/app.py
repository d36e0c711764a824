"""The list of commands."""

from typing import Annotated

import typer

from rag import __version__
from rag.cli import ask, build_index, info, show

app = typer.Typer(
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("ask")(ask.ask)
app.command("show")(show.show)
app.command("build-index")(build_index.build_index)
app.command("info")(info.info)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Paste a traceback, get the forum post that fixed it."""
    if version:
        print(f"rag {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
