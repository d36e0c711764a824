import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.evaluation.metrics import CUTOFFS, DEPTH, METRICS, recall_curve, scores

THREADS = st.sampled_from([f"t{number}" for number in range(30)])
IN_TREC_EVAL = {
    "ndcg@10": "ndcg_cut_10",
    "mrr": "recip_rank",
    **{f"hit@{k}": f"success_{k}" for k in CUTOFFS},
    **{f"recall@{k}": f"recall_{k}" for k in CUTOFFS},
}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(THREADS, unique=True, min_size=1, max_size=DEPTH),
    st.dictionaries(THREADS, st.integers(1, 3), min_size=1),
)
def test_every_metric_agrees_with_trec_eval(ranking, grades):
    measures = {"ndcg_cut.10", "recip_rank", "success.1,5,10,20", "recall.1,5,10,20"}
    run = {thread: float(-rank) for rank, thread in enumerate(ranking)}
    theirs = pytrec_eval.RelevanceEvaluator({"q": grades}, measures).evaluate({"q": run})["q"]
    expected = {metric: theirs[IN_TREC_EVAL[metric]] for metric in METRICS}
    assert scores(ranking, grades) == pytest.approx(expected)


def test_no_result_scores_nothing():
    assert set(scores([], {"a": 2}).values()) == {0}


def test_the_curve_stays_level_past_the_last_result():
    assert recall_curve(["x", "a"], {"a": 1, "b": 2}) == [0] + [0.5] * (DEPTH - 1)
