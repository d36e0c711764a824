"""The notes on what a job does wrong with no known message, as in "my loss is NaN"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rag.analysis.words import words
from rag.core.findings import Basis, Finding
from rag.diagnosis.rank import shortlist
from rag.evidence.failure import Failure
from rag.rules.builtin import Listing, builtin_note, listings
from rag.rules.judging import judge
from rag.rules.notes import Note
from rag.rules.symptoms import complaints, words_shown
from rag.rules.team.agreement import in_doubt

_SAME_SYMPTOM = "This note is on the same symptom, in other words"


def symptom_causes(failure: Failure, team: Sequence[Note] = ()) -> Iterator[Finding]:
    """From the built-in note that fits most closely, and from one of the team's."""
    paste = failure.paste
    text = paste.error.message.partition("\n")[0] if paste.error else paste.prose or paste.text
    said = complaints(text)
    known = _builtin_notes(said)
    # The built-in notes know the many ways to say a symptom, and lend them to the team's.
    ours = [
        note
        for note in team
        if words_shown(note.symptoms, said)
        or (known and any(each in known for each in _builtin_notes(_described(note))))
    ]
    asked = set(words(text))
    if note := max(ours, key=lambda each: _shared(each, asked), default=None):
        for finding in shortlist(judge(note, failure.facts))[:1]:
            yield in_doubt(finding, _SAME_SYMPTOM)
    for listed in known[:1]:
        for finding in judge(builtin_note(listed.id), failure.facts, failure.sources):
            yield replace(finding, basis=Basis.SYMPTOM)


def _builtin_notes(said: list[set[str]]) -> list[Listing]:
    """Those whose symptom is shown, the fullest first."""
    listed = (each for each in listings().values() if each.symptoms)
    shown = [(words_shown(each.symptoms, said), each) for each in listed]
    return [each for count, each in sorted(shown, key=lambda pair: -pair[0]) if count]


def _described(note: Note) -> list[set[str]]:
    return complaints("\n".join([note.title, *note.errors, *note.symptoms]))


def _shared(note: Note, asked: set[str]) -> int:
    return len(asked.intersection(words(" ".join([note.title, *note.errors, *note.symptoms]))))
