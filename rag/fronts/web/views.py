"""Results as the page takes them: Markdown rendered, and no address but a web one."""

import shlex
from dataclasses import asdict
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rag.core.ranks import grouped
from rag.diagnosis.quoting import quoted_fix
from rag.fronts.html_text import code_to_html, markdown_to_html, note_to_html, safe_url
from rag.fronts.wording import (
    can_summarize,
    cause_label,
    command_line,
    is_quoted,
    labels,
    related_results,
    search_link,
    status_label,
)
from rag.results import (
    Answer,
    Card,
    Cause,
    Reply,
    ShownThread,
    Summary,
    SummaryPart,
    UnderstoodError,
)
from rag.rules.team.remembering import wording_of

View = dict[str, Any]


def answer_view(answer: Answer) -> View:
    results = {each.id: each for each in answer.results}
    views = {name: _card_view(each) for name, each in results.items()}
    leading = answer.causes[0] if answer.causes else None
    if leading and leading.threads and not is_quoted(leading):
        name = leading.threads[0]
        quoted = quoted_fix(results[name], answer.error.signature if answer.error else "")
        views[name]["excerpt"] = markdown_to_html(quoted)
    return {
        "error": answer.error and asdict(answer.error),
        "environment": answer.environment and asdict(answer.environment),
        "causes": [_cause_view(cause, answer) for cause in answer.causes],
        "labels": {name: text.rstrip(".") for name, text in labels(answer)._asdict().items()},
        "observed": answer.observed,
        "ranks": list(map(str, grouped(answer.ranks))),
        "results": list(views.values()),
        "related": [each.id for each in related_results(answer)],
        "search_link": safe_url(search_link(answer)),
        "remember": answer.error and _remember_command(answer.error),
        "can_summarize": can_summarize(answer),
    }


def thread_view(thread: ShownThread) -> View:
    return _card_view(thread) | {"posts": [_reply_view(post, thread) for post in thread.posts]}


def part_view(part: SummaryPart) -> View:
    render = code_to_html if part.kind == "code" else markdown_to_html
    return asdict(part) | {"html": render(part.text)}


def summary_view(summary: Summary) -> View:
    citations = [asdict(each) | _address(each.url) for each in summary.citations]
    return asdict(summary) | {"citations": citations}


def _remember_command(error: UnderstoodError) -> str:
    """Without the error, `rag remember` would take the last one asked in a terminal."""
    return shlex.join(["rag", "remember", "--fix", "what worked", "--", wording_of(error)])


def _cause_view(cause: Cause, answer: Answer) -> View:
    diff = cause.change and cause.change.diff
    command = command_line(cause)
    return asdict(cause) | {
        "label": cause_label(cause, answer).rstrip(": "),
        "quoted": is_quoted(cause),
        "html": (note_to_html if cause.origin == "team" else markdown_to_html)(cause.advice),
        "command_html": command and code_to_html(command, "sh"),
        "diff_html": diff and code_to_html(diff, "diff"),
        "references": [_address(url) for url in cause.references],
    }


def _card_view(card: Card) -> View:
    replies = {"fix": card.fix, "correction": card.correction, "via": card.via}
    views = {name: reply and _reply_view(reply, card) for name, reply in replies.items()}
    return card.to_dict() | _address(card.url) | views | {"label": status_label(card)}


def _reply_view(reply: Reply, card: Card) -> View:
    render = note_to_html if card.kind == "note" else markdown_to_html
    addresses = {"url": safe_url(reply.url), "author_url": safe_url(reply.author_url)}
    shown = {"html": render(reply.text or ""), "license": reply.license or card.license}
    return asdict(reply) | addresses | shown


def _address(url: str | None) -> View:
    """A page cannot link to a file, so it gets the path to show."""
    is_file = url is not None and url.startswith("file:")
    return {
        "url": safe_url(url),
        "path": url2pathname(urlsplit(url or "").path) if is_file else None,
    }
