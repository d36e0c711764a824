"""rag info"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from rag.cli import options
from rag.cli.output import print_json
from rag.core.settings import load_settings
from rag.core.text import printable
from rag.core.version import __version__
from rag.fronts.wording import counted


@click.command()
@click.option("--check", is_flag=True, help="Verify every file's checksum.")
@options.json
@options.index_and_config
def info(check: bool, json: bool, index: Path | None, config: Path | None) -> None:
    """Describe the index and list its sources."""
    from rag.rules.builtin import note_files
    from rag.store.info import describe_index

    settings = load_settings(index, config)
    facts = {
        "version": __version__,
        "path": str(settings.index.absolute()),
        "builtin_notes": len(note_files()),
        "index": describe_index(settings, check=check),
    }
    if json:
        print_json(facts)
        return
    for label, value in _lines(facts):
        print(printable(f"{label:9}{value}"))
    if check and facts["index"]:
        print(f"{'Check':9}every file is intact")


def statuses(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in ("accepted", "likely", "unresolved"))


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    index = facts["index"]
    yield "Version", f"{facts['version']}, with {facts['builtin_notes']} built-in notes"
    if index is None:
        yield "Index", f"none yet in {facts['path']}; `rag build-index DUMP` makes one"
        return
    counts = index["counts"]
    yield "Index", f"{facts['path']} ({index['bytes'] / 1e6:,.1f} MB)"
    stale = "; the next use refreshes it for this release" if index["stale"] else ""
    yield "Built", f"{index['built_at']}, format {index['format_version']}{stale}"
    yield "Threads", f"{counts['threads']:,}: {statuses(counts)}"
    yield "Model", index["model"] + (" (needs the torch extra)" if index["needs_torch"] else "")
    yield "Vectors", f"{counts['vectors']:,} (embed = {index['embed']})"
    if index["until"]:
        yield "Until", index["until"]
    for source in index["sources"]:
        moved = "" if source["found"] else ", no longer there"
        tagged = f" tagged {' or '.join(source['tags'])}" if source["tags"] else ""
        yield "Source", f"{source['path']} ({counted(source['threads'], 'thread')}{tagged}{moved})"
