"""Results as the page takes them: Markdown rendered, and no address but a web one."""

import shlex
from dataclasses import asdict, replace
from typing import Any
from urllib.request import url2pathname

from rag.core.html_text import code_to_html, markdown_to_html, note_to_html, safe_url
from rag.diagnosis.quoting import quoted_fix
from rag.fronts.html_tables import observed_table, ranks_table
from rag.fronts.web.guidance import causes_left_out, code_to_copy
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
from rag.rules.notes import KnownCause
from rag.rules.team.remembering import wording_of
from rag.rules.templates import fill_text

View = dict[str, Any]


def answer_view(answer: Answer) -> View:
    results = {each.id: each for each in answer.results}
    # The score is not shown, and a report could give one that JSON cannot carry.
    views = {
        name: _card_view(replace(each, score=0, explain=None)) for name, each in results.items()
    }
    leading = answer.causes[0] if answer.causes else None
    if leading and leading.threads and not is_quoted(leading):
        name = leading.threads[0]
        quoted = quoted_fix(results[name], answer.error.signature if answer.error else "")
        views[name]["excerpt"] = markdown_to_html(quoted)
    return {
        "error": answer.error and asdict(answer.error),
        "environment": answer.environment and asdict(answer.environment),
        "causes": [_cause_view(cause, answer) for cause in answer.causes],
        "left_out": list(map(_known_cause_view, causes_left_out(answer))),
        "labels": {name: text.rstrip(".") for name, text in labels(answer)._asdict().items()},
        "observed_html": observed_table(answer.observed),
        "ranks_html": ranks_table(answer.ranks),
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
    command = command_line(cause)
    label = cause_label(cause, answer) if cause is answer.causes[0] or is_quoted(cause) else ""
    return asdict(cause) | {
        "label": label.rstrip(": "),
        "quoted": is_quoted(cause),
        "html": (note_to_html if cause.origin == "team" else markdown_to_html)(cause.advice),
        "to_copy": code_to_copy(cause, answer),
        "command_html": command and code_to_html(command, "sh"),
        "references": [_address(url) for url in cause.references],
    }


def _known_cause_view(cause: KnownCause) -> View:
    checks = (fill_text(check, {}) for check in cause.rules.texts["check"])
    return {
        "title": cause.heading,
        "check": next(filter(None, checks), None),
        "html": markdown_to_html(cause.advice_for({})),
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
    path = url.removeprefix("file://") if url and url.startswith("file://") else None
    return {"url": safe_url(url), "path": path and url2pathname(path)}
