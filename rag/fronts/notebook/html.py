"""An answer as a cell's output."""

from html import escape

from rag.core.attribution import attribution
from rag.core.html_text import code_css, code_to_html, markdown_to_html, safe_url, words_to_html
from rag.core.text import printable
from rag.fronts.html_tables import observed_table, ranks_table
from rag.fronts.wording import (
    NOTES_HINT,
    cause_heading,
    command_line,
    has_only_notes,
    labels,
    more_causes_hint,
    related_results,
    search_link,
    status_label,
)
from rag.results import Answer, Cause, Result

# Code is dark in every theme: a cell's output cannot tell which one the notebook has.
_STYLE = """
.rag-answer { border-left: 3px solid #ee4c2c; padding-left: 1em; max-width: 60em }
.rag-answer summary { cursor: pointer; margin-top: .6em }
.rag-answer table { margin: 0 0 .8em !important }
.rag-answer :is(th, td) { text-align: left !important; font-weight: normal; padding-right: 1em }
.rag-answer small { opacity: .75 }
.rag-answer pre.code { background: #0d1117 !important; padding: .7em !important; overflow-x: auto }
.rag-answer pre.code code { background: none !important; color: #e6edf3 !important }
"""


def answer_html(answer: Answer) -> str:
    colours = code_css(dark=True).replace("pre.code", ".rag-answer pre.code")
    parts = [f"<style>{_STYLE}{colours}</style>"]
    if error := answer.error:
        headline = ": ".join(filter(None, (error.type, error.message.partition("\n")[0][:300])))
        parts.append(f"<p><code>{_text(headline)}</code></p>")
    if seen := observed_table(answer.observed) + ranks_table(answer.ranks):
        parts.append(f"<p><b>{labels(answer).observed}</b></p>{seen}")
    results = {each.id: each for each in answer.results}
    for cause in answer.causes:
        threads = [results[name] for name in cause.threads]
        parts.append(_cause(cause, threads, answer))
    if hint := more_causes_hint(answer):
        parts.append(f"<p><small>{_text(hint)}</small></p>")
    if not answer.causes:
        parts += [f"<p><b>{labels(answer).no_cause}</b></p>", _link(search_link(answer))]
    if related := related_results(answer):
        parts += [f"<p>{labels(answer).related}:</p>", *map(_result, related)]
    if has_only_notes(answer):
        parts.append(f"<p><small>{words_to_html(NOTES_HINT)}</small></p>")
    # The other two classes keep MathJax away from a post's dollar signs.
    return f'<div class="rag-answer tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cause(cause: Cause, threads: list[Result], answer: Answer) -> str:
    is_open = cause is answer.causes[0]
    body = markdown_to_html(cause.advice)
    if place := cause.location:
        body = f"<p><code>{_text(f'{place.file}:{place.line}  {place.code}')}</code></p>{body}"
    body += _list(cause.evidence)
    body += markdown_to_html(f"Check: {cause.check}") if cause.check else ""
    if cause.change and cause.change.diff:
        body += code_to_html(cause.change.diff, "diff")
    if command := command_line(cause):
        body += code_to_html(command, "sh")
    body += "".join([*map(_link, cause.references), *map(_result, threads)])
    title = _text(cause_heading(cause, answer) + cause.title)
    return f"<details{' open' * is_open}><summary><b>{title}</b></summary>{body}</details>"


def _list(lines: list[str]) -> str:
    items = "".join(f"<li>{words_to_html(line)}</li>" for line in lines)
    return items and f"<ul>{items}</ul>"


def _link(address: str | None) -> str:
    url = _text(safe_url(address) or "")
    return url and f'<p><a href="{url}" target="_blank" rel="noreferrer">{url}</a></p>'


def _result(result: Result) -> str:
    fix = result.fix
    posted = (fix and fix.created_at) or result.created_at or ""
    terms = (fix and fix.license) or result.license
    facts = (status_label(result), posted[:10], fix.author if fix else None, terms)
    body = markdown_to_html(fix.text) if fix and fix.text else "<p>The fix is not in the index.</p>"
    if result.correction:
        corrected = markdown_to_html(result.correction.text or "")
        body += f"<p><b>The asker corrected this:</b></p>{corrected}"
    if result.outdated:
        body = f"<p><b>Outdated:</b> {_text(result.outdated)}</p>{body}"
    body += _link((fix and fix.url) or result.url)
    if credit := attribution(result, fix):
        body += f"<p><small>{_text(credit)}</small></p>"
    return (
        f"<details><summary><b>{_text(result.title)}</b> "
        f"<small>{_text(' · '.join(filter(None, facts)))}</small></summary>{body}</details>"
    )


def _text(text: str) -> str:
    return escape(printable(text))
