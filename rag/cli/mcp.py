"""rag mcp"""

from pathlib import Path

import click

from rag.cli import options
from rag.core.settings import load_settings


@click.command()
@options.index_and_config
def mcp(index: Path | None, config: Path | None) -> None:
    """Serve coding agents, over MCP on standard input and output.

    \b
    The agent starts it. In the agent's configuration:
      {"mcpServers": {"rag": {"command": "rag", "args": ["mcp"]}}}
    """
    from rag.core.extras import require

    require("mcp", "`rag mcp`")
    settings = load_settings(index, config)
    from rag.fronts.agent import create_server

    create_server(settings).run("stdio")
