"""rag show"""

from typing import Annotated

import typer

from rag.cli import options
from rag.cli.output import print_json


def show(
    thread_id: Annotated[str, typer.Argument(metavar="THREAD-ID", help="An id, or a URL.")],
    json: options.Json = False,
    index: options.Index = None,
    config: options.Config = None,
) -> None:
    """Read a whole thread or note.

    \b
      rag show discuss.pytorch.org/87638
      rag show builtin/cuda-out-of-memory
    """
    from rag.assistant import Assistant
    from rag.terminal import Terminal

    thread = Assistant.open(index, config=config).thread(thread_id)
    if json:
        print_json(thread.to_dict())
    else:
        Terminal().thread(thread)
