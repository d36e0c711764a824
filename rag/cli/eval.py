"""rag eval"""

from dataclasses import asdict, replace
from pathlib import Path

import click

from rag.cli import options
from rag.cli.output import print_json, progress, say
from rag.core.settings import Settings, load_settings

_SUMMARIES = 30


@click.command("eval")
@click.argument("folder", required=False, type=options.PATH, metavar="[SET]")
@click.option("--out", type=options.PATH, metavar="DIR", help="Write JSON, TREC runs and HTML.")
@click.option("--no-baselines", is_flag=True, help="Skip BM25, dense chunks and their fusion.")
@click.option("--summarize", is_flag=True, help="Also check summaries and their citations.")
@click.option(
    "--summaries",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Queries to summarise.  [default: {_SUMMARIES}]",
)
@options.language_model
@options.json
@options.index_and_config
def evaluate(
    folder: Path | None,
    out: Path | None,
    no_baselines: bool,
    summarize: bool,
    summaries: int | None,
    llm: str | None,
    llm_url: str | None,
    json: bool,
    index: Path | None,
    config: Path | None,
) -> None:
    """Measure how well causes and threads are found.

    SET is a folder with queries.jsonl and qrels.txt, or a file of diagnosed failures. Without one,
    the queries come from the links in your index; without an index too, the notes are scored.

    \b
      rag eval
      rag eval --no-baselines --json
      rag eval sets/my-errors --out report
      rag eval failures.jsonl
      rag eval sets/my-errors --summarize --out report
    """
    settings = load_settings(index, config).overridden(llm=llm, llm_url=llm_url, use_kept=False)
    from rag.evaluation.causes import CASES_FILE, cases_file, score_causes
    from rag.evaluation.files import prepare_folder, write_files
    from rag.evaluation.page import as_html
    from rag.evaluation.query_set import QUERIES_FILE, shipped
    from rag.evaluation.report import make_report
    from rag.evaluation.run import choose_set, run_set
    from rag.evaluation.summaries import score_summaries, summary_writers
    from rag.evaluation.tables import as_text

    if folder and not (folder / QUERIES_FILE).exists() and (cases := cases_file(folder)):
        _evaluate_causes(settings, cases, out, json)
        return
    query_set = choose_set(settings, folder)
    if out:
        prepare_folder(out)
    writers = summary_writers(settings) if summarize or summaries or llm or llm_url else None
    run = run_set(settings, query_set, baselines=not no_baselines, progress=progress)
    report, pages = make_report(run), {}
    if writers:
        scores, pages["summaries.md"] = score_summaries(
            writers, run.outcomes, summaries or _SUMMARIES, progress
        )
        report = replace(report, summaries=scores)
    if query_set.origin == "built-in":
        own = shipped("diagnosed-failures") / CASES_FILE
        report = replace(report, causes=score_causes(settings, own, progress))
    if json:
        print_json(report.to_dict())
    else:
        print(as_text(report))
    if out:
        write_files(out, report.to_dict(), pages | {"report.html": as_html(report, run)}, run)
        say(f"Wrote {out / 'report.html'}, with the JSON and the TREC runs beside it.")


def _evaluate_causes(settings: Settings, cases: Path, out: Path | None, json: bool) -> None:
    from rag.evaluation.causes import score_causes
    from rag.evaluation.files import prepare_folder, write_files
    from rag.evaluation.page import causes_as_html
    from rag.evaluation.tables import causes_as_text

    if out:
        prepare_folder(out)
    report = score_causes(settings, cases, progress)
    figures = {"causes": asdict(report)}
    if json:
        print_json(figures)
    else:
        print(causes_as_text(report))
    if out:
        write_files(out, figures, {"report.html": causes_as_html(report)})
        say(f"Wrote {out / 'report.html'}, with the JSON beside it.")
