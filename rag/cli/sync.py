"""rag sync"""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from rag.cli import options
from rag.cli.build_index import build_and_report
from rag.cli.fetch import STOPPED, changes
from rag.cli.output import FAILURE, progress, say
from rag.core.remotes import Remote, as_toml
from rag.core.settings import add_to_config, config_file, home, load_settings, parse_date
from rag.core.text import printable
from rag.errors import RagError


@click.command()
@click.option("--python", type=options.PATH, metavar="PATH", help="Offer this Python's libraries.")
@options.index_and_config
def sync(python: Path | None, index: Path | None, config: Path | None) -> int:
    """Fetch every remote in the config, and update the index.

    With no remotes, it offers the PyTorch and Hugging Face forums and the repositories of your
    libraries, and asks before it starts. Exits 2 if a site failed; the others are still indexed.
    """
    settings = load_settings(index, config)
    remotes = settings.remotes
    if remotes is None:
        remotes = _offer(config_file(config), python)
        if not remotes:
            return 0
    elif not remotes:
        raise RagError(f"remotes is empty in {config_file(config)}. List a site, or remove it.")
    elif new := [each for each in remotes if not _folder(each).exists()]:
        say(_estimate(new))
    failures = 0
    for place, remote in enumerate(remotes, 1):
        name = _folder(remote).name.replace("+", "/")
        say(f"[{place}/{len(remotes)}] {name}")
        try:
            print(printable(f"{name}: {_fetch(remote, remotes)}"), flush=True)
        except RagError as error:
            failures += 1
            say(f"rag: {name}: {error}")
        except KeyboardInterrupt:
            say(STOPPED)
            raise
    # What a site gave before it failed is indexed too.
    if folders := [str(each) for each in map(_folder, remotes) if any(each.glob("*/*/*.json"))]:
        build_and_report(replace(settings, sources=tuple(folders), base_url=None))
    return FAILURE if failures else 0


def _offer(config: Path, python: Path | None) -> tuple[Remote, ...]:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise RagError(
            f"There are no remotes to fetch. List them in {config}, "
            "or run `rag sync` in a terminal to be offered some."
        )
    from rag.environment.installed import installed_packages
    from rag.environment.interpreter import Interpreter
    from rag.sources.ready import ready_selection

    interpreter = Interpreter.active() if python is None else Interpreter.at(python)
    remotes, hint = ready_selection(installed_packages(interpreter.path))
    say("No remotes are configured. These would be fetched, and each site's terms apply to you:")
    for remote in remotes:
        say(f"  {remote.url}, the latest {remote.limit:,}")
    for line in filter(None, (hint, _estimate(remotes))):
        say(line)
    if not click.confirm(f"Save them in {config} and start?", err=True):
        return ()
    add_to_config(config, as_toml(remotes))
    return tuple(remotes)


def _estimate(remotes: Sequence[Remote]) -> str:
    from rag.sources.registry import fetcher_of

    if not all(each.limit for each in remotes):
        return "With no limit, a first fetch can take hours. You can stop it and resume later."
    minutes = sum(
        (each.limit or 0) / fetcher_of(each.url).threads_a_minute(each.url) for each in remotes
    )
    return f"The first fetch takes about {math.ceil(minutes)} min; later ones get only changes."


def _fetch(remote: Remote, remotes: Sequence[Remote]) -> str:
    from rag.sources.fetch import FetchRequest, Selection
    from rag.sources.registry import fetcher_of, sites_like

    since = remote.since and parse_date(remote.since, "since")
    selection = Selection(remote.all, remote.limit, remote.categories, since)
    sites = sites_like(remote.url, remotes)
    request = FetchRequest(remote.url, _folder(remote), selection, remote.rate, sites)
    return changes(fetcher_of(remote.url).fetch(request, progress))


def _folder(remote: Remote) -> Path:
    from rag.sources.fetch import folder_name

    return home() / "remotes" / (folder_name(remote.url) or "unnamed")
