"""A team's FAQ file as one note for each of its questions."""

import re
from dataclasses import replace

from rag.core.patterns import lazy
from rag.core.threads import Thread
from rag.tracebacks import parse

# A heading, or a fenced block, in which `#` starts a comment instead.
_HEADING = lazy(r"^(?:(```|~~~).*?^\1|(#{1,4}) +([^\n]+))", re.MULTILINE | re.DOTALL)
# These head the parts of one answer.
_PART = lazy(
    r"(?:the )?(?:symptoms?|error|problem|(?:root )?cause|why|fix|solution|workaround|see also)\W*",
    re.IGNORECASE,
)
_MANY = 6


def is_matched(note: Thread) -> bool:
    """Whether it lists what it is about, so that it is matched whole and needs no search."""
    return any(map(note.front_matter.get, ("errors", "symptoms")))


def sections(thread: Thread) -> list[Thread]:
    """The thread itself, unless it is a note on several separate problems."""
    if thread.kind != "note" or is_matched(thread):
        return [thread]
    (post,) = thread.posts
    headings = [each for each in _HEADING.finditer(post.body) if each[2]]
    headings = [each for each in headings if not _PART.fullmatch(each[3])]
    for depth in range(1, 5):
        chosen = [each for each in headings if len(each[2]) <= depth]
        ends = [*(each.start() for each in chosen[1:]), len(post.body)]
        parts = [
            (re.sub(r" +#+$", "", each[3].strip()), post.body[each.end() : end].strip())
            for each, end in zip(chosen, ends, strict=False)
        ]
        if chosen:
            parts.insert(0, (thread.title, post.body[: chosen[0].start()].strip()))
        parts = [(title, text) for title, text in parts if text]
        if _is_faq(parts, [each for each in headings if len(each[2]) > depth]):
            return _as_notes(thread, parts)
    return [thread]


def section(whole: Thread, section_id: str) -> Thread | None:
    return next((each for each in sections(whole) if each.id == section_id), None)


def _is_faq(parts: list[tuple[str, str]], deeper: list[re.Match[str]]) -> bool:
    # A heading that only groups questions is not itself a question.
    if len(parts) < 2 or sum(_is_question(each[3], "") for each in deeper) > 1:
        return False
    return len(parts) >= _MANY or sum(_is_question(*part) for part in parts) > 1


def _is_question(title: str, text: str) -> bool:
    return title.rstrip().endswith("?") or any(parse(each).error for each in (title, text))


def _as_notes(thread: Thread, parts: list[tuple[str, str]]) -> list[Thread]:
    notes: dict[str, Thread] = {}
    for title, text in parts:
        # As GitHub and most wikis make an anchor of a heading.
        slug = anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") or "section"
        repeats = 0
        while anchor in notes:
            repeats += 1
            anchor = f"{slug}-{repeats}"
        url = thread.url and f"{thread.url.partition('#')[0]}#{anchor}"
        post = replace(thread.posts[0], url=url, body=text)
        notes[anchor] = replace(
            thread, id=f"{thread.id}#{anchor}", url=url, title=title, posts=(post,)
        )
    return list(notes.values())
