"""rag notes"""

from pathlib import Path

import click

from rag.cli import options
from rag.cli.output import NO_MATCH, print_json, say
from rag.core.settings import load_settings
from rag.core.text import printable


@click.command()
@click.argument("words", nargs=-1)
@options.json
@options.index_and_config
def notes(words: tuple[str, ...], json: bool, index: Path | None, config: Path | None) -> int:
    """List the notes, or those that have all of these words.

    It also warns of each mistake in your team's notes.

    \b
      rag notes
      rag notes nccl timeout
    """
    from rag.indexing.opening import open_index
    from rag.retrieval.catalogue import find_notes

    settings = load_settings(index, config)
    found = find_notes(settings, open_index(settings), " ".join(words))
    if json:
        print_json([{"id": note_id, "title": title} for note_id, title in found])
    else:
        for note_id, title in found:
            print(printable(f"{note_id:44} {title}"))
        say("Read one with `rag show ID`." if found else "No note has all of these words.")
    return 0 if found else NO_MATCH
