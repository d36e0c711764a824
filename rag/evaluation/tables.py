"""A report as rows of text, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence

from rag.core.text import printable
from rag.evaluation.causes import READ, CauseReport
from rag.evaluation.metrics import DEPTH, NDCG, Share
from rag.evaluation.report import BEST, Group, SetReport
from rag.evaluation.run import PRODUCT, SearchedIndex
from rag.evaluation.summaries import SummaryReport

# The first row is the header.
Rows = list[list[str]]

LEGEND = (
    "Brackets: 95% bootstrap interval. *: differs from rag at p < 0.05 (paired randomisation test)."
)
CAUSES_LEGEND = (
    f"Right means that the first {READ} characters of the first cause name this failure's remedy,\n"
    "and no other remedy for the same message. rag sees only the paste, and regular expressions\n"
    "judge its answer. They cannot tell whether the advice is clear."
)
NOTES_LEGEND = (
    "The next set is an easy one, written with the notes. It checks only that a message finds its\n"
    "note, and says nothing about causes or threads."
)
_SIGNIFICANT = 0.05
_NAMES = {BEST: "best possible", NDCG: "nDCG@10", "mrr": "MRR"}
_MOST_CORPORA = 3
# Resampling fewer queries gives an interval that looks far surer than it is.
_FEWEST_FOR_AN_INTERVAL = 5


def title_of(name: str) -> str:
    return _NAMES.get(name, name)


def set_facts(report: SetReport) -> Iterator[tuple[str, str]]:
    facts, overall = report.set, report.overall
    yield "Set", f"{facts.name}: {overall.queries:,} queries, {overall.answerable:,} answerable"
    labels = [f"{facts.labels:,}"]
    if facts.labels_missing:
        labels.append(f"{facts.labels_missing:,} not in the index")
    if facts.labels_below_status:
        labels.append(f"{facts.labels_below_status:,} below their query's status")
    yield "Labels", ", ".join(labels)
    for corpus in report.corpora[:_MOST_CORPORA]:
        yield "Index", _corpus(corpus)
    if len(report.corpora) > _MOST_CORPORA:
        yield "Index", f"and at {len(report.corpora) - _MOST_CORPORA} more dates"


def product_facts(report: SetReport) -> Iterator[tuple[str, str]]:
    quality, times = report.confidence, report.latency_ms
    yield "Confidence", ", ".join(f"{count:,} {label}" for label, count in quality.labels.items())
    yield from _shares(
        ("Shown answer holds the fix", report.answer_holds_fix),
        ("Listed threads that hold the fix", report.listed_with_fix),
        ("A thread with the fix is listed", report.fix_is_listed),
        ("First result relevant when high", quality.right_when_high),
        ("Answerable, right and high", quality.answerable_right_and_high),
        ("High with no answer", quality.high_when_unanswerable),
        ("High out of domain", quality.high_when_out_of_domain),
        ("Root error found", report.root_error_found),
    )
    spread = ", ".join(f"{name} {value:,.0f} ms" for name, value in times.items())
    yield f"Latency (warm, {DEPTH} results)", spread


def systems_table(group: Group, *, every_interval: bool) -> Rows:
    """One row for each metric. A terminal has room only for rag's own intervals."""
    rows = [["", *map(title_of, group.systems)]]
    with_interval = group.systems.keys() - {BEST} if every_interval else {PRODUCT}
    for metric in group.systems[PRODUCT].metrics:
        cells = (_cell(group, name, metric, name in with_interval) for name in group.systems)
        rows.append([title_of(metric), *cells])
    if len(group.systems) > 2:
        tests = (system.p_values for system in group.systems.values())
        rows.append([f"p, {title_of(NDCG)}", *(f"{p[NDCG]:.4f}" if p else "" for p in tests)])
    return rows


def kinds_table(report: SetReport) -> Rows:
    """rag's scores by kind of query, beside the best recall that the labels allow."""
    metrics = ("mrr", "hit@1", "hit@5", "recall@10")
    rows = [["Kind", "Answerable", title_of(NDCG), *map(title_of, metrics), "best possible"]]
    for kind, group in report.kinds.items():
        cells = [""] * (len(metrics) + 2)
        if group.systems:
            means = (_cell(group, PRODUCT, metric) for metric in metrics)
            best = _cell(group, BEST, "recall@10")
            cells = [_cell(group, PRODUCT, NDCG, interval=True), *means, best]
        rows.append([" ".join(kind.split())[:24], f"{group.answerable}/{group.queries}", *cells])
    return rows


def summary_table(report: SummaryReport) -> Rows:
    systems = report.systems.values()
    return [
        [f"Summaries of {len(report.queries):,} queries", *report.systems],
        ["Holds the fix", *(_share(each.holds_fix) for each in systems)],
        ["The shown answer does", *(_share(report.answer_holds_fix) for _ in systems)],
        ["Valid citations", *(_share(each.valid_citations) for each in systems)],
        ["With the model's text", *(_share(each.answers_with_own_text) for each in systems)],
        ["Median wait", *(f"{each.median_seconds:.1f} s" for each in systems)],
    ]


def cause_facts(report: CauseReport) -> Iterator[tuple[str, str]]:
    yield "Diagnosed failures", f"{len(report.cases):,} in {report.set}"
    yield from _shares(
        ("Right first cause", report.right),
        ("Right when high", report.right_when_high),
        ("No cause given", report.no_cause),
        ("Harmful advice", report.harmful),
        ("Root error found", report.root_error_found),
    )


def causes_as_text(report: CauseReport) -> str:
    return printable(f"{_aligned(list(cause_facts(report)))}\n{CAUSES_LEGEND}")


def as_text(report: SetReport) -> str:
    parts = [causes_as_text(report.causes), NOTES_LEGEND] if report.causes else []
    parts.append(_aligned(list(set_facts(report))))
    if report.overall.systems:
        parts.append(_aligned(systems_table(report.overall, every_interval=False)))
        if len(report.kinds) > 1:
            parts.append(_aligned(kinds_table(report)))
        parts[-1] += f"\n{LEGEND}"
    parts.append(_aligned(list(product_facts(report))))
    if report.summaries:
        parts.append(_aligned(summary_table(report.summaries)))
    return printable("\n\n".join(parts))


def _corpus(corpus: SearchedIndex) -> str:
    if corpus.path is None:
        return f"none, so the {corpus.threads:,} built-in notes"
    text = f"{corpus.path}: {corpus.threads:,} threads"
    if corpus.before:
        text += f" before {corpus.before}, {corpus.undated_threads:,} of them undated"
    return text


def _cell(group: Group, name: str, metric: str, interval: bool = False) -> str:
    system = group.systems[name]
    differs = system.p_values is not None and system.p_values[metric] < _SIGNIFICANT
    estimate = system.metrics[metric]
    text = f"{estimate.mean:.3f}{'*' if differs else ''}"
    if interval and group.answerable >= _FEWEST_FOR_AN_INTERVAL:
        text += f" [{estimate.low:.2f}, {estimate.high:.2f}]"
    return text


def _shares(*labelled: tuple[str, Share]) -> Iterator[tuple[str, str]]:
    return ((label, _share(share)) for label, share in labelled if share.of)


def _share(share: Share) -> str:
    return f"{share.count / share.of:.2f} ({share.count:,} of {share.of:,})" if share.of else "-"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
