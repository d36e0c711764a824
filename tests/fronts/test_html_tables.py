from dataclasses import replace

import lxml.html

from rag.fronts.notebook.html import answer_html
from support import answers


def test_a_notebook_shows_values_and_ranks_as_tables_and_a_change_as_a_diff():
    observed = ["x is a list of 3", "In f (torch), a is None; b.c is 2; or so", "It is slow"]
    page = lxml.html.fromstring(answer_html(replace(answers.FULL, observed=observed)))
    rows = [[" ".join(cell.itertext()) for cell in row] for row in page.iter("tr")]
    assert rows[:-1] == [
        ["x", "a list of 3"],
        ["a in f (torch)", "None"],
        ["b.c in f (torch)", "2; or so"],
        ["It is slow"],
    ]
    assert rows[-1][::2] == ["Rank 3 on gpu-018", "barrier() job.py:30"]
    assert "-old = 1" in page.xpath("//pre//*[@class='gd']/text()")
    assert not page.xpath("//script | //img")
