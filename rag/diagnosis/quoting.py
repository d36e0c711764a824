"""A cause that only a search result knows, in the words of its fix."""

from collections.abc import Sequence
from itertools import takewhile

from rag.analysis.passages import error_words
from rag.analysis.words import words
from rag.core.document import Block, Document
from rag.core.findings import Basis, Finding
from rag.core.guards import risks, with_risks
from rag.results import Cause, Result
from rag.tracebacks import Paste

# The overlap from which two errors are the same, word for word.
_SAME_ERROR = 0.95
# A team's note of up to this many characters is quoted whole.
_SHORT_NOTE = 800
_QUOTED_SENTENCES, _QUOTED_LINES = 3, 8
_TRY_IT = "Open the thread, and compare the asker's code with yours."
_SIMILAR_QUESTION = "This answers a similar question. See that it fits yours."
_ANSWER_CHARACTERS = 1200
# This close in meaning, a thread needs no others to agree with it, as in a small index.
_CLOSE_THREAD = 0.7
# A thread that many link to can score well on a few chance words.
_ON_THE_TOPIC = 0.25
# A team has few notes, and they are written for its own questions.
_CLOSE_NOTE = 0.5
_MEANINGS = ("context_meaning", "fix_meaning")


def quoted_cause(paste: Paste, result: Result, others: Sequence[Result]) -> Finding | None:
    advice = _answer(result, paste)
    if result.kind == "note" and result.fix and len(result.fix.text or "") <= _SHORT_NOTE:
        advice = result.fix.text or ""
    if not advice:
        return None
    is_note = result.kind == "note"
    alone = is_only_match(result, others) and (is_note or _has_same_error(paste, result))
    alone = alone and (is_note or not risks(advice))
    cause = Cause(
        title=result.title,
        advice=advice,
        confidence="high" if alone else "low",
        key=result.id,
        check=None if alone else _TRY_IT if paste.error else _SIMILAR_QUESTION,
        note=result.id if is_note else None,
        threads=[] if is_note else [result.id],
        references=list(filter(None, [(result.fix and result.fix.url) or result.url])),
    )
    return Finding(cause, Basis.SEARCHED_TEAM_NOTE if is_note else Basis.THREAD)


def answering(results: Sequence[Result]) -> list[Result]:
    """Those that answer a plain question, best first. No thread does unless the best one does."""
    from rag.retrieval.weights import FITTED

    def closeness(result: Result) -> float:
        """The mean of two cosines. `explain` holds each times its share of the weights."""
        parts, weights = result.explain or {}, FITTED.question
        cosines = [parts.get(name, 0) / weights[name] * sum(weights.values()) for name in _MEANINGS]
        return sum(cosines) / len(cosines)

    def answers(result: Result) -> bool:
        least = _CLOSE_NOTE if result.kind == "note" else _CLOSE_THREAD
        if result.score >= FITTED.answer_threshold:
            least = _ON_THE_TOPIC
        return result.confidence == "high" or closeness(result) >= least

    threads = list(takewhile(answers, (each for each in results if each.kind != "note")))
    notes = [each for each in results if each.kind == "note" and answers(each)]
    # No other thread agrees with a team's note, so its score is no measure of it.
    best = closeness(threads[0]) if threads else 0
    return sorted(threads + notes, key=lambda each: each.kind != "note" or closeness(each) < best)


def _answer(result: Result, paste: Paste) -> str:
    from rag.analysis.answers import answering_part

    post = (result.fix and result.fix.text) or ""
    # The passage with an error's words only repeats it, so a fix is quoted from its start.
    question = "" if paste.error else paste.prose.partition("\n")[0]
    part = answering_part(post, question, _ANSWER_CHARACTERS)
    return with_risks(part) if result.kind == "thread" else part


def quoted_fix(result: Result, question: str) -> str:
    """The key sentences of a thread's fix, and its key code."""
    from rag.analysis.extraction import key_code, key_sentences
    from rag.analysis.quotable import source_of

    if result.fix is None:
        return ""
    source = source_of(result, result.fix)
    asked = frozenset(error_words(question))
    blocks = [Block("prose", " ".join(key_sentences(source, asked, _QUOTED_SENTENCES)))]
    if code := key_code(source, _QUOTED_LINES):
        blocks.append(Block("code", code))
    quoted = Document(tuple(block for block in blocks if block.text)).markdown()
    # A stranger's fix may be unsafe even though it worked. A team's note is left as typed.
    return with_risks(quoted) if result.kind == "thread" else quoted


def is_only_match(result: Result, others: Sequence[Result]) -> bool:
    """A message can have many causes, so a thread is sure only if no other matches as well."""
    rivals = [each for each in others if each.confidence == "high" and each.kind == result.kind]
    return rivals == [result]


def error_signal(result: Result, name: str) -> float:
    """From 0 to 1. `explain` holds each signal times its share of the weights."""
    from rag.retrieval.weights import FITTED

    return (result.explain or {}).get(name, 0) / FITTED.error[name] * sum(FITTED.error.values())


def is_too_common(paste: Paste) -> bool:
    """Any program can raise it, and it names nothing. One stranger's fix is then no lead."""
    from rag.retrieval.generic_errors import is_generic, named_words

    return paste.error is not None and is_generic(paste.error) and not named_words(paste.error)


def _has_same_error(paste: Paste, result: Result) -> bool:
    from rag.retrieval.generic_errors import is_generic

    # Sizes that do not fit have many causes, however few of them the index knows.
    if paste.error is None or is_generic(paste.error) or "n" in words(paste.error.signature):
        return False
    return error_signal(result, "same_error") >= _SAME_ERROR
