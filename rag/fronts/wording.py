"""What the fronts say about an answer."""

from urllib.parse import quote_plus

from rag.diagnosis.threads.public_words import public_words
from rag.results import Answer, Card, Cause

CONFIDENCE = {
    "high": "Confidence: high",
    "low": "Confidence: low. These are related, but may have another cause.",
    "none": "Nothing matches.",
}
NO_CAUSE = "No known cause fits."
NOTES_HINT = "To see resolved threads too: add --online, or run `rag sync` or `rag build-index`."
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
    return cause.note is None and bool(cause.threads)


def cause_label(cause: Cause) -> str:
    if is_quoted(cause):
        return "Solved before: " if cause.confidence == "high" else "Perhaps the same: "
    return "Cause: " if cause.confidence == "high" else "Likely cause: "


def has_only_notes(answer: Answer) -> bool:
    kinds = {each.kind for each in answer.results}
    return "builtin" in kinds and "thread" not in kinds


def forum_hint(answer: Answer) -> str | None:
    """For `--online`. An answer with no cause has the link already."""
    link = search_link(answer) if answer.causes else None
    return link and f"The forum lets only people search it: {link}"


def search_link(answer: Answer) -> str | None:
    """On the indexed forum, or else PyTorch's. It holds no name of the user's."""
    words = public_words(answer.error.type, answer.error.signature) if answer.error else []
    urls = (each.url for each in answer.results if each.url and each.kind == "thread")
    forums = (url.partition("/t/")[0] for url in urls if "/t/" in url)
    return f"{next(forums, _FORUM)}/search?q={quote_plus(' '.join(words))}" if words[1:] else None
