from rag.evaluation.summary_report import agreement


def test_agreement_beats_its_floor_only_when_summaries_meet_their_own_fixes(embedder):
    fixes = ["Lower the batch size.", "Cast the labels to long."]
    texts = [["It is common.", "Use smaller batches."], ["Convert the labels to a long tensor."]]
    right, swapped = agreement(texts, fixes, embedder), agreement(texts[::-1], fixes, embedder)
    assert right.own_fix.mean > right.shuffled_fix.mean + 0.3
    assert swapped.own_fix.mean < swapped.shuffled_fix.mean - 0.3
    assert agreement([[], []], fixes, embedder).own_fix.mean == 0
    assert agreement(texts, fixes[:1] * 2, embedder) is None
