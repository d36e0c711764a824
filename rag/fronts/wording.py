"""What the fronts say about an answer."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from rag.environment.commands import shell_line
from rag.results import Answer, Card, Cause, Location, Result


class Labels(NamedTuple):
    no_cause: str
    others: str
    related: str
    observed: str = "Observed"


_FOR_FAILURES = Labels(
    "No known cause fits.", "Other possible causes", "Related, but the cause may differ"
)
_FOR_PROOFS = _FOR_FAILURES._replace(
    others="The same change also mends", observed="What was checked"
)
_FOR_QUESTIONS = Labels("No clear answer was found.", "Other answers", "Related threads")
_FOR_NOTES = _FOR_QUESTIONS._replace(related="Related notes")
NOTES_HINT = "To see solved threads too: add --online, or run `rag sync` or `rag build-index`."
STATUS_HINT = "The index has no thread of that status. Try --status any."
_FIRST_RESULTS = 3
_FORUM = "https://discuss.pytorch.org"
_LABELS = {
    "builtin": "built-in note",
    "note": "note",
    "accepted": "accepted answer",
    "likely": "likely solved",
    "unresolved": "unresolved",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def status_label(card: Card) -> str:
    return _LABELS[card.status if card.kind == "thread" else card.kind]


def is_quoted(cause: Cause) -> bool:
    """Whether its title and advice are a stranger's words."""
    return cause.origin == "thread"


def is_question(answer: Answer) -> bool:
    """Whether it answers a plain question: nothing failed, and no note knows it as a symptom."""
    has_failure = answer.error or answer.observed or answer.ranks
    return not has_failure and all(map(is_quoted, answer.causes))


def is_proved(answer: Answer) -> bool:
    """The first cause of `rag fix` carries the changes for all of them."""
    return any(each.change and each.change.proved for each in answer.causes[:1])


def labels(answer: Answer) -> Labels:
    if is_proved(answer):
        return _FOR_PROOFS
    if not is_question(answer):
        return _FOR_FAILURES
    return _FOR_NOTES if answer.results and has_only_notes(answer) else _FOR_QUESTIONS


def cause_heading(cause: Cause, answer: Answer) -> str:
    """What leads its title, where all the causes stand in one list."""
    if cause is answer.causes[0]:
        return cause_label(cause, answer)
    return "Also mended: " if is_proved(answer) else "Also possible: "


def cause_label(cause: Cause, answer: Answer) -> str:
    if is_proved(answer):
        return "Proved by a trial run: "
    if is_question(answer):
        return "Answer from a similar thread: "
    if is_quoted(cause):
        return "Solved before: " if cause.confidence == "high" else "A similar solved thread: "
    return "Cause: " if cause.confidence == "high" else "Likely cause: "


def more_causes_hint(answer: Answer) -> str | None:
    if not answer.more_causes:
        return None
    note = answer.more_causes[0].rpartition("#")[0]
    more = counted(len(answer.more_causes), "more possible cause")
    return f"The note has {more}: {shell_line(['rag', 'show', note], windows=False)}"


def place_label(location: Location) -> str:
    path = Path(location.file)
    near = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else location.file
    return f"{near}:{location.line}"


def command_line(cause: Cause) -> str | None:
    words = cause.change and cause.change.command
    return shell_line(words, windows=sys.platform == "win32") if words else None


def related_results(answer: Answer) -> list[Result]:
    """The matching results that no cause cites. Weak matches are left out beside a diagnosis."""
    taken = {name for cause in answer.causes for name in (cause.note, *cause.threads)}
    others = [each for each in answer.results if each.id not in taken]
    has_match = any(each.kind == "thread" and each.confidence != "none" for each in answer.results)
    if answer.error is None and has_match:
        # A question has few words, so a thread that ranks high may answer it in quite other ones.
        first = [each for each in answer.results[:_FIRST_RESULTS] if each.kind == "thread"]
        return [each for each in others if each.confidence != "none" or each in first]
    if not answer.causes:
        return [each for each in others if each.confidence != "none"]
    least = ("high", "low") if is_quoted(answer.causes[0]) else ("high",)
    return [each for each in others if each.kind != "builtin" and each.confidence in least]


def can_summarize(answer: Answer) -> bool:
    """Whether there is anything for a summary to rest on."""
    return bool(answer.causes or answer.observed or related_results(answer))


def has_only_notes(answer: Answer) -> bool:
    return all(each.kind != "thread" for each in answer.results)


def status_hint(answer: Answer, has_index: bool, status: str) -> str | None:
    """An index always gives its nearest threads, so it gives none only if the status hid all."""
    is_hidden = has_index and status != "any" and not (answer.results or answer.causes)
    return STATUS_HINT if is_hidden else None


def forum_hint(answer: Answer) -> str | None:
    """For `--online`. An answer with no cause has the link already."""
    link = search_link(answer) if answer.causes else None
    return link and f"rag cannot search the forum for you. To search it yourself: {link}"


def search_link(answer: Answer) -> str | None:
    """A search of the indexed forum, or else PyTorch's, without the user's own names."""
    from rag.retrieval.online.public_words import public_words

    words = public_words(answer.error.type, answer.error.signature) if answer.error else []
    urls = (each.url for each in answer.results if each.url and each.kind == "thread")
    forums = (url.partition("/t/")[0] for url in urls if "/t/" in url)
    return f"{next(forums, _FORUM)}/search?q={quote_plus(' '.join(words))}" if words[1:] else None


def unseen_by_watch(record: Mapping[str, Any]) -> str | None:
    return f"The watch cannot see {record['what']}." if record.get("key") == "unseen" else None
