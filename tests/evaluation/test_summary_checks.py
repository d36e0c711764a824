from dataclasses import replace

import pytest

from rag.evaluation.summary_checks import check_summary, code_pieces, is_invented
from rag.results import Citation, Summary, SummaryPart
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
    texts = ["Resize or resize it:", "y = x.view(-1)"]
    assert [piece for piece in pieces if is_invented(piece, texts)] == expected


def test_a_part_rests_only_on_the_indexed_post_that_it_cites(assistant):
    paste = forum.traceback(forum.NO_GRAD)
    answer = assistant.ask(paste)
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
    checked = check_summary(Summary("", parts, citations, "llm"), paste, answer, assistant)
    only_the_first = [True, False, False, False, False]
    assert [post is not None for post in checked.posts.values()] == only_the_first
    assert [not invented for _, invented in checked.code] == only_the_first
