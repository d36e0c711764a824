from rag.evaluation.query_set import LabelledQuery
from rag.evaluation.run import Label, Outcome
from rag.evaluation.summaries import sample


def test_the_sample_is_seeded_and_prefers_queries_with_a_fix_and_labels():
    label = Label("thread", 2, "Title", True)
    outcomes = [
        Outcome(LabelledQuery(str(n), "x", fix="Fix" * (n % 2)), [label] * (n < 20), None, 0, {})
        for n in range(40)
    ]

    def drawn(most):
        return [int(o.query.id) for o in sample(outcomes, most, lambda o: o.query.id != "3")]

    assert sorted(drawn(9)) == [1, *range(5, 20, 2)] != drawn(9)
    assert drawn(100)[:9] == drawn(9)
    assert len(drawn(100)) == 39
