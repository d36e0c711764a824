"""What was observed, and the ranks, as tables for the page and the notebook."""

import re
from collections.abc import Iterator, Sequence

from rag.core.html_text import words_to_html
from rag.core.ranks import grouped
from rag.results import Rank

# As in "In Linear.forward (torch), input is a tensor; self.bias is None". "It is" names nothing.
_NAME = r"(?![A-Z][a-z]+ )[^\s`]+"
_VALUES = re.compile(rf"(?:In ([^,]+), )?({_NAME} is .+)", re.DOTALL)
_NEXT_VALUE = re.compile(rf"; (?={_NAME} is )")


def observed_table(lines: Sequence[str]) -> str:
    return _table("observed", [row for line in lines for row in _observed_rows(line)])


def ranks_table(ranks: Sequence[Rank]) -> str:
    rows = []
    for group in grouped(ranks):
        at = group.location
        place = f"{_code(at.code)}<br>{_small(f'{at.file}:{at.line}')}" if at else ""
        rows.append(_row(words_to_html(group.label), words_to_html(group.state), place))
    return _table("ranks", rows)


def _observed_rows(line: str) -> Iterator[str]:
    if not (found := _VALUES.fullmatch(line)):
        yield f'<td colspan="2">{words_to_html(line)}</td>'
        return
    place = f"<br>{_small(f'in {found[1]}')}" if found[1] else ""
    for clause in _NEXT_VALUE.split(found[2]):
        name, _, value = clause.partition(" is ")
        yield _row(_code(name) + place, words_to_html(value))


def _table(kind: str, rows: list[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return body and f'<table class="{kind}">{body}</table>'


def _row(heading: str, *cells: str) -> str:
    return f'<th scope="row">{heading}</th>' + "".join(f"<td>{cell}</td>" for cell in cells)


def _code(text: str) -> str:
    return f"<code>{words_to_html(text)}</code>"


def _small(text: str) -> str:
    return f"<small>{words_to_html(text)}</small>"
