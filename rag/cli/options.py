"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from rag.core.settings import LeastStatus

Command = TypeVar("Command", bound=Callable[..., Any])
# Whether a path can be read is reported by whatever reads it, with a remedy.
PATH = click.Path(path_type=Path, readable=False)

json = click.option("--json", is_flag=True, help="Print JSON.")
markdown = click.option(
    "--markdown", is_flag=True, help="Print one block to hand on, without secrets."
)
summarize = click.option("--summarize", is_flag=True, help="Add a short answer with citations.")
files = click.option(
    "--file", "files", type=PATH, multiple=True, metavar="FILE", help="Read a log. Repeat for more."
)
everything = click.option(
    "--all", "everything", is_flag=True, help="Show every cause and fix in full."
)
online = click.option(
    "--online/--no-online", default=None, help="Also search the libraries' GitHub issues."
)
python = click.option("--python", type=PATH, metavar="PATH", help="The failed program's Python.")
status = click.option(
    "--status",
    type=click.Choice(get_args(LeastStatus)),
    help="Which threads to search: any adds the unsolved.  [default: likely]",
)
k = click.option(
    "-k", type=click.IntRange(min=1), metavar="N", help="Threads to show.  [default: 5]"
)
config = click.option("--config", type=PATH, metavar="FILE", help="A TOML config. Also RAG_CONFIG.")
_index = click.option("--index", type=PATH, metavar="DIR", help="The index. Also RAG_INDEX.")


def index_and_config(command: Command) -> Command:
    return _index(config(command))


def language_model(command: Command) -> Command:
    llm = click.option(
        "--llm", metavar="MODEL", help="A language model: a hub name, a folder, or 'none'."
    )
    url = click.option("--llm-url", metavar="URL", help="An OpenAI-compatible server.")
    return llm(url(command))
