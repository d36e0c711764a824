import re
from dataclasses import replace

import lxml.html
import pytest

from rag.evaluation.page import as_html
from rag.evaluation.query_set import LabelledQuery, QuerySet
from rag.evaluation.report import Share, make_report
from rag.evaluation.run import Label, Outcome, Run, SearchedIndex
from rag.evaluation.tables import as_text
from rag.results import Answer, Result, UnderstoodError
from support import forum

WANTED = Label("a", 2, "Wanted", True)
MARKUP = '</pre><script>alert(1)</script><img src="x">\x1b]0;title\x07'


def result(thread_id):
    unused = dict.fromkeys(("url", "created_at", "license", "fix"))
    return Result(
        id=thread_id,
        title=MARKUP,
        kind="thread",
        status="accepted",
        score=1,
        confidence="low",
        **unused,
    )


def outcome(ranking, confidence, labels=(WANTED,), found=None, text="Why?", **fields):
    error = UnderstoodError("ValueError", found, found, None) if found else None
    results = [replace(result(thread_id), confidence=confidence) for thread_id in ranking]
    answer = Answer(error=error, results=results)
    return Outcome(
        LabelledQuery("q", text, **fields), list(labels), answer, 0.01, {"rag": list(ranking)}
    )


def run_of(*outcomes):
    return Run(
        QuerySet(MARKUP, "folder", [], {}), [SearchedIndex("x", "m", None, 9, None)], list(outcomes)
    )


def test_ranking_counts_answerable_queries_and_confidence_counts_all():
    report = make_report(
        run_of(
            outcome("ab", "high"),
            outcome("ab", "low"),
            outcome("ba", "high"),
            outcome("", "none"),
            outcome("b", "high", labels=(), in_domain=False),
            outcome("b", "low", labels=()),
        )
    )
    metrics, quality = report.overall.systems["rag"].metrics, report.confidence
    assert (metrics["hit@1"].mean, metrics["mrr"].mean) == (0.5, 0.625)
    assert quality.labels == {"high": 3, "low": 2, "none": 1}
    assert quality.right_when_high == Share(1, 3, 0.3333)
    assert quality.answerable_right_and_high == Share(1, 4, 0.25)
    assert quality.high_when_unanswerable == Share(1, 2, 0.5)
    assert quality.high_when_out_of_domain == Share(1, 1, 1)


def test_labels_out_of_reach_lower_the_best_possible_recall():
    labels = [
        WANTED,
        Label("b", 1, "B", True),
        Label("c", 1, None, False),
        Label("d", 1, "", False),
    ]
    report = make_report(run_of(outcome("a", "high", labels)))
    assert report.overall.systems["best_possible"].recall_curve[:3] == [0.25, 0.5, 0.5]
    assert (report.set.labels_missing, report.set.labels_below_status) == (1, 1)


def test_a_kind_is_given_or_derived():
    texts = [forum.traceback(forum.SHAPES), forum.SHAPES, "How do I freeze a layer?"]
    cases = [outcome("a", "low", text=text) for text in texts] + [outcome("b", "low", kind="own")]
    report = make_report(run_of(*cases))
    hits = {kind: g.systems["rag"].metrics["hit@1"].mean for kind, g in report.kinds.items()}
    assert hits == {"traceback": 1, "error only": 1, "question": 1, "own": 0}


@pytest.mark.parametrize(
    ("found", "right"),
    [
        ("the batch holds no sample at all", True),
        ("the batch holds no sample at all\nCheck the sampler.", True),
        ("the batch holds no sam", True),
        ("the", False),
        ("a worker failed", False),
        (None, False),
    ],
)
def test_the_root_error_may_be_longer_or_cut_off_but_not_another(found, right):
    case = outcome("a", "low", found=found, error="ValueError: the batch holds no sample at all")
    assert make_report(run_of(case, outcome("a", "low"))).root_error_found == Share(right, 1, right)


def test_a_set_without_answers_still_reports_confidence():
    run = run_of(outcome("b", "high", labels=()))
    report = make_report(run)
    assert report.overall.systems == {}
    assert "1.00 (1 of 1)" in as_text(report)
    assert "has no answer" in as_html(report, run)


def test_text_stays_text_and_the_confident_miss_comes_first():
    run = run_of(
        outcome("b", "low", text=MARKUP, kind=MARKUP),
        outcome("ba", "high", found="Confidently wrong"),
        outcome("a", "high"),
    )
    report = make_report(run)
    page = lxml.html.fromstring(as_html(report, run))
    assert not page.xpath("//script | //img | //link | //*[@src]")
    first, second = page.xpath("//*[@class='miss']/summary/span[1]/text()")
    assert first == "Confidently wrong"
    assert "<script>alert(1)</script>" in second
    assert len(page.xpath("//figure/svg/svg/polyline[@class='rag']")) == 3
    assert "\x1b" not in as_text(report) + as_html(report, run)


def test_every_miss_is_counted_and_listed_with_links_to_its_threads():
    labels = [
        replace(WANTED, url="https://forum.example.org/t/1"),
        Label("c", 1, "C", True, "data:,"),
    ]
    miss = outcome("ba", "low", labels)
    miss.answer.results[0] = replace(result("b"), url="https://forum.example.org/t/2")
    run = run_of(*[miss] * 40, outcome("a", "high"))
    page = lxml.html.fromstring(as_html(make_report(run), run))
    assert "40 of 41" in page.text_content()
    listed = page.find_class("miss")
    assert len(listed) == 40
    assert listed[-1].xpath(".//@href") == [f"https://forum.example.org/t/{n}" for n in (2, 1)]
    assert "has the fix, returned at 2" in listed[-1].text_content()


def test_every_measure_in_the_table_is_explained():
    run = run_of(outcome("a", "high"))
    page = lxml.html.fromstring(as_html(make_report(run), run))
    explained, measures = set(page.xpath("//dt/text()")), page.xpath("//th[@scope='row']/text()")
    assert "fix@1" in measures
    assert all({name, re.sub(r"@\d+", "@k", name)} & explained for name in measures)


def test_p_is_explained_where_there_is_a_baseline():
    alone = outcome("a", "high")
    compared = replace(alone, rankings={"rag": ["a"], "bm25": ["b"]})
    for run, is_shown in ((run_of(*[alone] * 5), False), (run_of(*[compared] * 5), True)):
        page = as_html(make_report(run), run)
        assert ("p, nDCG@10" in page, "p is how often" in page) == (is_shown, is_shown)
