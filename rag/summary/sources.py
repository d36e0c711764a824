"""What a summary may rest on: the diagnosis, what was observed, and the best threads' posts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rag.analysis.extraction import key_code, ranked_sentences
from rag.analysis.quotable import QuotablePost, has_prompt_injection, source_of
from rag.analysis.sentences import code_in, split
from rag.analysis.words import words
from rag.core.attribution import attribution
from rag.core.cards import DIAGNOSIS
from rag.core.document import parse_markdown
from rag.results import Answer, Cause, Result
from rag.rules.builtin import builtin_note, listings
from rag.rules.notes import KnownCause
from rag.summary.names import api_names

_MOST_THREADS, _KEY_CODE_LINES = 5, 40
_NAMING = 1.5


@dataclass(frozen=True, slots=True, eq=False)
class CitedSource:
    id: str
    # What kind of source it is, as the model is told.
    heading: str
    # Its sentences and its blocks of code, in their order.
    pieces: list[str]
    code: list[str] = field(default_factory=list)
    # Positions in `pieces`, the most telling first. A model does not get the others.
    best: list[int] = field(default_factory=list)
    url: str | None = None
    credit: str | None = None
    post: QuotablePost | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.pieces)

    @property
    def whole(self) -> str:
        return f"{self.heading}\n{self.text}"

    @property
    def sentences(self) -> list[str]:
        return [each for each in self.pieces if each not in self.code]


def diagnosis_sources(answer: Answer, may_be_personal: bool) -> list[CitedSource]:
    """Unless they `may_be_personal`, they hold no word of the user's."""
    observed = CitedSource(DIAGNOSIS, "Observed in the user's program", answer.observed)
    found = [observed] if may_be_personal else []
    for cause in (each for each in answer.causes if each.origin != "thread"):
        own = "\n\n".join([f"{cause.title}.", cause.advice, *cause.evidence])
        found.append(
            cause_source(cause, answer, own if may_be_personal else _general(cause, answer))
        )
    return [each for each in found if each.pieces]


def cause_source(cause: Cause, answer: Answer, markdown: str) -> CitedSource:
    note = _team_note(cause, answer)
    blocks = parse_markdown(markdown).blocks
    pieces = [p for b in blocks for p in ([b.text] if b.kind == "code" else split(b.text))]
    code = [each.text for each in blocks if each.kind == "code"]
    url = note.fix.url if note and note.fix else None
    return CitedSource(cause.note or DIAGNOSIS, "A possible cause", pieces, code, url=url)


def builtin_cause(cause: Cause) -> KnownCause | None:
    if cause.note not in listings():
        return None
    note = builtin_note(cause.note)
    return next((each for each in note.causes if note.key_of(each) == cause.key), None)


def thread_sources(answer: Answer, asked: frozenset[str]) -> list[CitedSource]:
    """The causes' own threads first. A sure cause has no use for any other."""
    listed = [name for cause in answer.causes for name in cause.threads]
    notes = [cause.note for cause in answer.causes]
    threads = [each for each in answer.results if each.kind != "builtin" and each.id not in notes]
    results = [each for each in threads if each.confidence != "none"]
    if is_settled(answer):
        results = [each for each in results if each.id in listed]
    elif results and answer.error is None:
        # Confidence goes by the asker's words, and a thread's answer may fit where those do not.
        results = threads
    results.sort(key=lambda each: [*listed, each.id].index(each.id))
    found = (list(_posts(each, asked)) for each in results)
    return [post for posts in list(filter(None, found))[:_MOST_THREADS] for post in posts]


def is_settled(answer: Answer) -> bool:
    """A thread that answers a plain question is one opinion, however well it matches."""
    is_opinion = answer.error is None and all(each.origin == "thread" for each in answer.causes)
    return answer.confidence == "high" and not is_opinion


def _posts(result: Result, asked: frozenset[str]) -> Iterator[CitedSource]:
    title = "" if has_prompt_injection(result.title) else " ".join(result.title.split())[:150]
    for reply, lead in (
        (result.fix, "Answer to"),
        (result.correction, "The asker's correction in"),
    ):
        post = source_of(result, reply) if reply else None
        if post is None or not (post.sentences or post.code):
            return
        # A block of code follows the sentence whose position it has.
        placed = [(at, False, text) for at, text in enumerate(post.sentences)]
        placed += [(at, True, text) for at, text in post.code]
        placed.sort(key=lambda each: each[:2])
        pieces = [text for *_, text in placed]
        year = (post.post.created_at or result.created_at or "")[:4]
        marks = ", ".join(filter(None, [year, "outdated" * bool(result.outdated)]))
        yield CitedSource(
            result.id,
            f"{lead} “{title}”" + f" ({marks})" * bool(marks),
            pieces,
            [text for _, text in post.code],
            list(dict.fromkeys(map(pieces.index, _telling(post, asked)))),
            post.post.url,
            attribution(result, post.post, is_excerpt=True),
            post,
        )


def _telling(post: QuotablePost, asked: frozenset[str]) -> list[str]:
    """What is worth a model's time, best first. Names and code say more than the talk around."""
    scores = {
        post.sentences[at]: score + _NAMING * _names_something_new(post.sentences[at], asked)
        for at, score in ranked_sentences(post, asked).items()
    }
    ranked = sorted(scores, key=lambda each: -scores[each]) or post.sentences
    blocks = [text for _, text in post.code]
    # Other blocks are often the faulty code, or what it printed.
    key = [code] if (code := key_code(post, _KEY_CODE_LINES)) else blocks[:1]
    return [*ranked[:1], *key, *ranked[1:], *blocks]


def _names_something_new(sentence: str, asked: frozenset[str]) -> bool:
    """A function or a class that the asker did not name, rather than someone's variable."""
    names = (name for code in code_in(sentence) for name in api_names(code))
    return any(not asked.issuperset(words(name)) for name in names)


def _team_note(cause: Cause, answer: Answer) -> Result | None:
    return next((each for each in answer.results if each.id == cause.note), None)


def _general(cause: Cause, answer: Answer) -> str:
    """The cause in words that stand in its note, before the user's values were filled in."""
    if known := builtin_cause(cause):
        return f"{known.heading}.\n\n{known.advice_for({})}"
    note = _team_note(cause, answer)
    stored = split((note and note.fix and note.fix.text) or "")
    return "\n\n".join(each for each in split(cause.advice) if each in stored)
