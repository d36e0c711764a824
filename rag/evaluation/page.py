"""A report as one HTML file, with no script and nothing to fetch."""

from dataclasses import dataclass

import jinja2
from markupsafe import Markup

from rag.core.html_text import markdown_to_html, words_to_html
from rag.core.text import printable
from rag.evaluation import tables
from rag.evaluation.causes import READ, CauseReport
from rag.evaluation.metrics import CUTOFFS, DEPTH, FIX_AT_1, FIX_GRADE, NDCG
from rag.evaluation.report import QueryScores, SetReport
from rag.evaluation.run import PRODUCT, Outcome, Run
from rag.tracebacks.cleaning import plain_text

_THREADS_SHOWN = 3
_PASTE_CHARACTERS = 3000
_MEANINGS = {
    FIX_AT_1: "How often the first result has this user's own fix, where some thread has it.",
    "hit@k": "How often one of the first k results is relevant, if only by having the same error.",
    "recall@k": "The share of a query's relevant threads that are among the first k results.",
    tables.title_of("mrr"): (
        "How soon the first relevant result comes: first scores 1, second 1/2, third 1/3."
    ),
    tables.title_of(NDCG): (
        "How near the first ten results are to the best order, in which every relevant thread is "
        "at the top, led by those with the user's own fix. A lower place counts for less."
    ),
}
_SYSTEMS = {
    PRODUCT: "What rag ask returns.",
    "bm25": "A plain keyword search for the whole paste.",
    "dense": "A plain search by meaning, over chunks of the threads.",
    "rrf": "Those two rankings, merged.",
    "best_possible": "Not a search: the relevant threads that the index holds, in the best order.",
}


@dataclass(frozen=True, slots=True)
class _Thread:
    id: str
    title: str
    url: str | None
    verdict: str


@dataclass(frozen=True, slots=True)
class _Miss:
    query: QueryScores
    headline: str
    found: str
    returned: list[_Thread]
    wanted: list[_Thread]
    paste: str


def as_html(report: SetReport, run: Run) -> str:
    made_with = ("Made with", f"rag {report.version}, {report.corpora[0].model}")
    return _rendered(
        name=report.set.name,
        report=report,
        causes=report.causes,
        set_facts=[*tables.set_facts(report), made_with],
        misses=_misses(report, run),
    )


def causes_as_html(causes: CauseReport) -> str:
    return _rendered(name=causes.set, report=None, causes=causes)


def _rendered(**values: object) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rag.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.tests["web_address"] = _is_web_address
    templates.filters["excerpt"] = _excerpt
    templates.filters["markdown"] = lambda text: Markup(markdown_to_html(text))
    templates.filters["words"] = lambda text: Markup(words_to_html(text))
    page = templates.get_template("page.html.jinja").render(
        values,
        tables=tables,
        meanings=_MEANINGS,
        systems=_SYSTEMS,
        cutoffs=CUTOFFS,
        depth=DEPTH,
        read=READ,
    )
    return printable(page)


def _is_web_address(url: str | None) -> bool:
    return (url or "").startswith(("https://", "http://"))


def _excerpt(text: str) -> str:
    paste, half = plain_text(text).strip(), _PASTE_CHARACTERS // 2
    return paste if len(paste) <= _PASTE_CHARACTERS else f"{paste[:half]}\n[…]\n{paste[-half:]}"


def _misses(report: SetReport, run: Run) -> list[_Miss]:
    """The confident ones first, then the worst ranked."""
    misses = [
        _miss(row, outcome)
        for row, outcome in zip(report.queries, run.outcomes, strict=True)
        if row.first_relevant != 1 and (outcome.labels or row.confidence == "high")
    ]

    def badness(miss: _Miss) -> tuple[bool, bool, float]:
        return miss.query.confidence != "high", miss.query.ndcg is None, miss.query.ndcg or 0

    return sorted(misses, key=badness)


def _miss(row: QueryScores, outcome: Outcome) -> _Miss:
    answer, grades, ranking = outcome.answer, outcome.grades, outcome.rankings[PRODUCT]
    paste = _excerpt(outcome.query.text)
    headline = ((answer.error and answer.error.message) or paste).partition("\n")[0][:160]
    found = f"nothing relevant in the first {DEPTH}" if grades else "has no answer"
    found = f"first relevant at {row.first_relevant}" if row.first_relevant else found
    returned = [
        _Thread(name, result.title, result.url, _verdict(grades.get(name, 0)))
        for result, name in zip(answer.results[:_THREADS_SHOWN], ranking, strict=False)
    ]
    wanted = [
        _Thread(
            label.id,
            label.title or "Not in the index",
            label.url,
            _verdict(label.grade)
            + (f", returned at {ranking.index(label.id) + 1}" if label.id in ranking else ""),
        )
        for label in outcome.labels
    ]
    return _Miss(row, headline, found, returned, wanted, paste)


def _verdict(grade: int) -> str:
    return "has the fix" if grade >= FIX_GRADE else "relevant" if grade else "not labelled relevant"
