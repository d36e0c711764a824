"""rag build-index"""

import time
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from rag.cli import options
from rag.cli.info import statuses
from rag.cli.output import progress
from rag.config import load_settings, parse_date
from rag.terminal_text import printable

if TYPE_CHECKING:
    from rag.index.build import BuildReport


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


class Backend(StrEnum):
    auto = "auto"
    onnx = "onnx"
    torch = "torch"


def build_index(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Files, folders or globs; plain or gzipped."),
    ] = None,
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The forum's address, if the dump does not show it."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A sentence-transformers model: hub name or folder."),
    ] = None,
    device: Annotated[Device | None, typer.Option(help="Where to embed.  [default: auto]")] = None,
    backend: Annotated[
        Backend | None, typer.Option(help="auto is onnx on a CPU and torch on a GPU.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Leave out posts from this date on; 'none' lifts it."),
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Drop a source and its threads.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a broken record.")] = False,
    index: options.Index = None,
    config: options.Config = None,
) -> None:
    """Index forum dumps, thread JSON Lines or Markdown notes.

    An index remembers its sources: run this again to add more, or to pick up what changed.

    \b
      rag build-index dumps/pytorch-forum
      rag build-index 'topics-*.jsonl.gz' --base-url https://discourse.slicer.org
      rag build-index
    """
    started = time.monotonic()
    settings = load_settings(index, config).overridden(
        sources=tuple(sources) if sources else None,
        base_url=base_url,
        model=model,
        device=device and device.value,
        backend=backend and backend.value,
    )
    from rag.index import build

    if until not in (None, build.NO_LIMIT):
        until = parse_date(str(until), "--until")
    report = build.build_index(
        settings, remove=remove or (), until=until, fresh=fresh, strict=strict, progress=progress
    )
    for label, value in _lines(report):
        print(printable(f"{label:10}{value}"))
    print(printable(f"{'Index':10}{settings.index} ({time.monotonic() - started:.0f} s)"))


def _lines(report: "BuildReport") -> Iterator[tuple[str, str]]:
    intake, counts = report.intake, report.counts
    yield "Read", f"{intake.threads:,} threads from {intake.files:,} files"
    yield "Indexed", f"{counts['threads']:,} threads: {statuses(counts)}"
    changes = ("added", "changed", "removed", "unchanged")
    yield "Changes", ", ".join(f"{counts[change]:,} {change}" for change in changes)
    skipped = intake.skipped.copy()
    skipped[f"posted from {report.recipe.until} on"] = counts["after_until"]
    reasons = [f"{count:,} ({reason})" for reason, count in skipped.most_common() if count]
    yield "Skipped", ", ".join(reasons) or "nothing"
    if counts["fix_missing"]:
        yield "Lacking", f"{counts['fix_missing']:,} threads whose accepted post is not in the dump"
    yield "Embedded", f"{counts['embedded']:,} new of {counts['vectors']:,} texts, {report.backend}"
