from dataclasses import replace

import pytest

from rag.evaluation.entailment import Judge
from rag.evaluation.summary_checks import code_pieces, invented, judge_summary
from rag.evaluation.summary_systems import Written
from rag.results import Citation, SummaryPart
from support import forum


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("llm", "Call `x.view( -1 )`, e.g. on a batch (or two).", []),
        ("llm", "Call `x.view(-2)` or torch.flatten(x).", ["x.view(-2)", "torch.flatten"]),
        ("llm", "Use `size`, then .cuda() and x.view(-1).", ["size", ".cuda"]),
        ("code", "y = x.view(-1)", []),
        ("code", "y = x.view(-1)\nfit(y)", ["y = x.view(-1)\nfit(y)"]),
    ],
)
def test_code_must_be_in_a_text_token_for_token(kind, text, expected):
    pieces = code_pieces(SummaryPart(kind, text, 1))
    assert pieces
    assert invented(pieces, ["Resize or resize it:", "y = x.view(-1)"]) == expected


def test_a_part_rests_only_on_the_indexed_post_that_it_cites(assistant):
    paste = forum.traceback(forum.NO_GRAD)
    answer, judge = assistant.ask(paste), Judge()
    best = answer.results[0]
    forged = replace(best, id="forged", fix=replace(best.fix, url="https://forum.invalid/t/9/2"))
    answer = replace(answer, results=[best, forged])
    citations = [
        Citation(1, best.fix.url, best.id),
        Citation(2, forged.fix.url, best.id),
        Citation(3, forged.fix.url, forged.id),
        Citation(4, best.fix.url, "not retrieved"),
    ]
    parts = [SummaryPart("llm", "Use `torch.stack` instead.", label) for label in range(1, 6)]
    written = Written(parts, citations, None, 0, 0)
    judged = judge_summary(written, paste, answer, assistant, judge, cites=True)
    only_the_first = [True, False, False, False, False]
    assert [post is not None for post in judged.posts.values()] == only_the_first
    assert [verdict.support.entailed for verdict in judged.verdicts] == only_the_first
    assert [not verdict.invented for verdict in judged.verdicts] == only_the_first
    uncited = judge_summary(written, paste, answer, assistant, judge, cites=False)
    assert all(verdict.support.entailed for verdict in uncited.verdicts)
