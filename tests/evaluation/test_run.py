import json
from dataclasses import replace

import pytest

from rag.core.settings import Settings, load_settings
from rag.errors import RagError
from rag.evaluation import run as running
from rag.evaluation.query_set import LabelledQuery, QuerySet, builtin_set
from rag.evaluation.report import make_report
from rag.evaluation.run import run_set
from support import forum
from support.discourse import BASE_URL, HOST, code, onebox, paragraph, post, topic, write_dump
from support.indexes import build, index_of

# The built-in notes on eval/builtin-errors. Raise a floor when its score rises.
BUILTIN_FLOORS = {
    "ndcg@10": 0.98,
    "hit@1": 0.96,
    "right_when_high": 0.98,
    "answerable_right_and_high": 0.94,
    "root_error_found": 1.0,
}

SPLIT, LATE = "2022-01-01", "2022-01-01T00:00:00.000Z"
RARE = "ValueError: the quokka sampler overflowed its marsupial buffer"
TEXTS = [forum.traceback(RARE), forum.MEMORY, "quokka marsupial overflow", forum.SHAPES]
# The quantised model's vectors vary a little with their batch.
NOISE = 0.02


def test_the_builtin_notes_score_no_worse_than_before():
    report = make_report(run_set(load_settings(), builtin_set(), baselines=False))
    metrics = report.overall.systems["rag"].metrics
    measured = {name: estimate.mean for name, estimate in metrics.items()} | {
        "right_when_high": report.confidence.right_when_high.rate,
        "answerable_right_and_high": report.confidence.answerable_right_and_high.rate,
        "root_error_found": report.root_error_found.rate,
    }
    assert report.set.labels_missing == 0
    fallen = {name: measured[name] for name, low in BUILTIN_FLOORS.items() if measured[name] < low}
    assert not fallen


def with_later_posts():
    """The forum, and each way in which a later day could speak of the rare error."""
    shapes, no_grad, freezing, _ = forum.topics()
    backlink = {"url": f"{BASE_URL}/t/9", "title": RARE, "internal": True, "reflection": True}
    freezing["post_stream"]["posts"][0]["link_counts"] = [backlink]
    asked = [entry["cooked"] for entry in forum.topics()[3]["post_stream"]["posts"]]
    late_fix = post(code(RARE) + onebox(f"{BASE_URL}/t/2", RARE), created_at=LATE)
    memory = topic(4, "Validation runs out of memory", [*asked, late_fix], accepted=3)
    referral = f'<p>See <a href="{BASE_URL}/t/3">{RARE}</a></p>'
    later = topic(9, "Quokka overflow", [code(RARE), referral], accepted=2, created_at=LATE)
    return [shapes, no_grad, freezing, memory, later]


@pytest.fixture(scope="module")
def later_index(tmp_path_factory):
    return index_of(tmp_path_factory.mktemp("later"), with_later_posts())


def outcomes(index, before, baselines=True):
    queries = [
        LabelledQuery(f"{status}{at}", text, status, before)
        for at, text in enumerate(TEXTS)
        for status in ("any", "accepted")
    ]
    query_set = QuerySet("test", "folder", queries, {"any0": {f"{HOST}/3": 1}})
    return run_set(Settings(index), query_set, baselines=baselines).outcomes


def scores(outcomes):
    return {(o.query.id, r.id): r.score for o in outcomes for r in o.answer.results}


def test_nothing_later_reaches_the_ranking(later_index, forum_index):
    cut, never_had = outcomes(later_index, SPLIT), outcomes(forum_index, None)
    assert scores(cut) == pytest.approx(scores(never_had), abs=NOISE)
    for ours, theirs in zip(cut, never_had, strict=True):
        assert ours.answer.confidence == theirs.answer.confidence
        assert ours.rankings["bm25"] == theirs.rankings["bm25"]
        for system, ranking in ours.rankings.items():
            assert set(ranking) == set(theirs.rankings[system])
    assert [o.rankings["dense"][0] for o in cut] == [o.rankings["dense"][0] for o in never_had]


def test_filtering_the_results_would_have_failed_that_test(later_index, forum_index):
    uncut = scores(outcomes(later_index, None, baselines=False))
    never_had = scores(outcomes(forum_index, None, baselines=False))
    shared = uncut.keys() & never_had.keys()
    assert max(abs(uncut[key] - never_had[key]) for key in shared) > 3 * NOISE
    assert ("accepted1", f"{HOST}/4") in uncut.keys() - never_had.keys()


def test_an_index_that_is_already_cut_is_not_copied(tmp_path, monkeypatch):
    index = index_of(tmp_path, with_later_posts(), until=SPLIT)
    monkeypatch.setattr(running, "cut_copy", None)
    assert f"{HOST}/9" not in outcomes(index, SPLIT, baselines=False)[0].rankings["rag"]


def test_each_query_has_its_own_date_and_undated_threads_stay(tmp_path):
    undated = {"id": "an old one", "url": f"{BASE_URL}/old", "title": RARE}
    lines = tmp_path / "threads.jsonl"
    lines.write_text(json.dumps(undated | {"posts": [{"html": paragraph(RARE)}]}))
    build(tmp_path / "index", lines, write_dump(tmp_path / "dump.json", with_later_posts()))
    early = LabelledQuery("early", RARE, "any", SPLIT)
    queries = [early, replace(early, id="now", before=None)]
    labels = {"an%20old%20one": 1, f"{HOST}/9": 1}
    query_set = QuerySet("test", "folder", queries, {"early": labels, "now": labels})
    run = run_set(Settings(tmp_path / "index"), query_set, baselines=False)
    assert [(c.threads, c.undated_threads) for c in run.corpora] == [(5, 1), (6, None)]
    assert [o.rankings["rag"][:2].count("an%20old%20one") for o in run.outcomes] == [1, 1]
    reachable = [[label.reachable for label in outcome.labels] for outcome in run.outcomes]
    assert reachable == [[True, False], [True, True]]


def test_a_date_before_every_thread_is_named(forum_index):
    with pytest.raises(RagError, match="before 1999-01-01, and the index has none"):
        outcomes(forum_index, "1999-01-01")
