"""rag fetch"""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rag.cli import options
from rag.cli.output import progress, say
from rag.core.settings import load_settings, parse_date
from rag.core.text import printable
from rag.errors import RagError
from rag.fronts.wording import counted

if TYPE_CHECKING:
    from rag.sources.fetch import FetchReport

STOPPED = "Stopped. What was fetched so far is kept; run this again to continue."
_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("url")
@click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The dump's folder.")
@click.option("--limit", type=_COUNT, metavar="N", help="Only the first N threads.")
@click.option("--all", "everything", is_flag=True, help="Also fetch unsolved threads.")
@click.option("--category", multiple=True, metavar="NAME", help="A forum's slug or id. Repeatable.")
@click.option("--since", metavar="DATE", help="Only threads started on this day or later.")
@click.option("--until", metavar="DATE", help="Only threads started before this day.")
@click.option(
    "--rate", type=_COUNT, metavar="N", help="Requests a minute.  [default: the most allowed]"
)
def fetch(
    url: str,
    out: Path,
    limit: int | None,
    everything: bool,
    category: tuple[str, ...],
    since: str | None,
    until: str | None,
    rate: int | None,
) -> None:
    """Download solved threads from Discourse or GitHub.

    Run it again to continue, or to pick up what changed. For a private forum, set
    RAG_DISCOURSE_FORUM to its address, RAG_DISCOURSE_API_KEY and RAG_DISCOURSE_API_USERNAME.
    GitHub's token comes from GH_TOKEN or `gh auth login`, and adds answered discussions. GH_HOST
    names an Enterprise Server.

    \b
      rag fetch https://discuss.pytorch.org --out dumps/pytorch-forum --limit 1000
      rag fetch https://discourse.slicer.org --out slicer --all --category support
      rag fetch https://github.com/huggingface/peft --out dumps/peft
    """
    from rag.sources.fetch import FetchRequest, Selection
    from rag.sources.registry import fetcher_of, sites_like

    since = None if since is None else parse_date(since, "--since")
    until = None if until is None else parse_date(until, "--until")
    if since and until and since >= until:
        raise RagError("--since must be earlier than --until. Correct one of the dates.")
    out = Path(os.path.expanduser(out))  # noqa: PTH111 (Path's raises on "~unknown")
    selection = Selection(everything, limit, category, since, until)
    # The config only decides which forum gets the key, so without a key it is not read.
    remotes = load_settings().remotes if os.environ.get("RAG_DISCOURSE_API_KEY") else None
    request = FetchRequest(url, out, selection, rate, sites_like(url, remotes or ()))
    try:
        report = fetcher_of(url).fetch(request, progress)
    except KeyboardInterrupt:
        say(STOPPED)
        raise
    hint = " (--all adds unsolved ones)" if report.only_solved else ""
    for label, value in (
        (report.noun.title(), changes(report)),
        ("Requests", f"{report.requests:,}"),
        ("Stored", f"{counted(report.stored, report.noun.removesuffix('s'))} in {out}{hint}"),
        ("Next", f"rag build-index {shlex.quote(str(out))}"),
    ):
        print(printable(f"{label:10}{value}"))


def changes(report: "FetchReport") -> str:
    kinds = ("new", "refreshed", "unchanged", "removed", "failed")
    return ", ".join(f"{getattr(report, kind):,} {kind}" for kind in kinds)
