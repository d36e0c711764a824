"""rag build-index"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from rag.cli import options
from rag.cli.info import statuses
from rag.cli.output import progress
from rag.core.settings import Backend, Device, Settings, load_settings, parse_date
from rag.core.text import printable
from rag.errors import RagError
from rag.fronts.wording import counted

if TYPE_CHECKING:
    from rag.indexing.build import BuildReport


@click.command("build-index")
@click.argument("sources", nargs=-1, type=click.Path(readable=False), metavar="[SOURCE]...")
@click.option("--base-url", metavar="URL", help="The site or repository, if the dump lacks it.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Stack Exchange: only this tag.")
@click.option("--model", metavar="NAME", help="A sentence-transformers model: name or folder.")
@click.option("--device", type=click.Choice(get_args(Device)), help="Where to embed.")
@click.option("--backend", type=click.Choice(get_args(Backend)), help="auto: torch on a GPU only.")
@click.option("--until", metavar="DATE", help="Index only earlier posts; 'none' for all posts.")
@click.option("--remove", multiple=True, metavar="SOURCE", help="Drop a source and its threads.")
@click.option("--fresh", is_flag=True, help="Start over.")
@click.option("--strict", is_flag=True, help="Fail on a broken record.")
@click.option("--ray", metavar="ADDRESS", help="Read, parse and embed on this Ray cluster.")
@options.index_and_config
def build_index(
    sources: tuple[str, ...],
    tags: tuple[str, ...],
    until: str | None,
    remove: tuple[str, ...],
    fresh: bool,
    strict: bool,
    ray: str | None,
    index: Path | None,
    config: Path | None,
    **flags: object,
) -> None:
    """Index forum dumps, GitHub issues or Markdown notes.

    An index remembers its sources: run this again to add more, or to pick up what changed.

    \b
      rag build-index dumps/pytorch-forum
      rag build-index 'topics-*.jsonl.gz' --base-url https://discourse.slicer.org
      rag build-index stackoverflow.com/ --tag pytorch
      rag build-index
    """
    settings = load_settings(index, config)
    if sources and settings.sources:
        # The config's address and tags are those of the config's dump.
        settings = replace(settings, base_url=None, tags=())
    settings = settings.overridden(sources=sources or None, tags=tags or None, **flags)
    if (tags or flags["base_url"]) and not settings.sources:
        flag = "--tag" if tags else "--base-url"
        raise RagError(f"{flag} applies to the sources named with it. Name the dump too.")
    from rag.indexing.build import NO_LIMIT

    if until not in (None, NO_LIMIT):
        until = parse_date(str(until), "--until")
    build_and_report(settings, remove=remove, until=until, fresh=fresh, strict=strict, ray=ray)


def build_and_report(settings: Settings, **how: Any) -> None:
    started = time.monotonic()
    from rag.indexing import build

    report = build.build_index(settings, progress=progress, **how)
    for label, value in _lines(report):
        print(printable(f"{label:10}{value}"))
    print(printable(f"{'Index':10}{settings.index} ({time.monotonic() - started:.0f} s)"))


def _lines(report: "BuildReport") -> Iterator[tuple[str, str]]:
    intake, counts = report.intake, report.counts
    yield "Read", f"{counted(intake.threads, 'thread')} from {counted(intake.files, 'file')}"
    yield "Indexed", f"{counted(counts['threads'], 'thread')}: {statuses(counts)}"
    changes = ("added", "changed", "removed", "unchanged")
    yield "Changes", ", ".join(f"{counts[change]:,} {change}" for change in changes)
    skipped = intake.skipped.copy()
    skipped[f"posted from {report.recipe.until} on"] = counts["after_until"]
    reasons = [f"{count:,} ({reason})" for reason, count in skipped.most_common() if count]
    yield "Skipped", ", ".join(reasons) or "nothing"
    if lacking := counts["fix_missing"]:
        yield "Lacking", f"{counted(lacking, 'thread')} whose accepted post is not in the dump"
    yield (
        "Embedded",
        f"{counts['embedded']:,} new of {counted(counts['vectors'], 'text')}, {report.backend}",
    )
