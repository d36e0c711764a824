"""The list of commands. On click, not typer, whose imports would be a fifth of a cold question."""

from importlib import import_module

import click

from rag.core.version import __version__

# Each command, and its function in the file of the same name.
_COMMANDS = {
    "ask": "ask",
    "build-index": "build_index",
    "completion": "completion",
    "doctor": "doctor",
    "eval": "evaluate",
    "fetch": "fetch",
    "fix": "fix",
    "info": "info",
    "mcp": "mcp",
    "notes": "notes",
    "remember": "remember",
    "run": "run",
    "serve": "serve",
    "show": "show",
    "sync": "sync",
}


class _LazyGroup(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if " " in cmd_name and not ctx.resilient_parsing:
            ctx.fail("To ask about an error, put `ask` before it.")
        # For a misspelt name, click suggests one of those that are loaded.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            module = import_module(f"rag.cli.{name.replace('-', '_')}")
            self.add_command(getattr(module, _COMMANDS[name]))
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="rag %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Paste a traceback: see why it failed, what to change, and where that fix worked."""
    if context.invoked_subcommand is None:
        print(context.get_help())
