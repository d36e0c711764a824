"""From the evidence to the causes that take no search to find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

from rag.diagnosis.evidence import Evidence
from rag.diagnosis.installation import api_change, related_conflicts, unknown_api_change
from rag.diagnosis.matching import NoteMatch, matching_notes
from rag.diagnosis.note_language.judging import Finding, judge
from rag.diagnosis.note_language.notes import Note
from rag.diagnosis.stated import stated_remedy
from rag.diagnosis.team.agreement import in_doubt
from rag.results import Cause

MOST_CAUSES = 3
_GENERAL_CHECK = "Make this change and run again."


class Standing(IntEnum):
    """Where a finding comes from. Findings are ranked in this order."""

    TEAM_NOTE = auto()
    # A built-in note or the API table is sure of the cause.
    SETTLED = auto()
    # Installed packages do not fit together, and the error involves one of them.
    CONFLICT = auto()
    # A note matches an earlier message of the log, such as a warning.
    EARLIER_MESSAGE = auto()
    # A built-in note or the API table leaves the cause open.
    POSSIBLE = auto()
    # A generic note, whose message many unrelated failures share, is sure of the cause.
    SETTLED_IN_GENERAL = auto()
    # The message states its own remedy. A thread with the very same error overrules those below.
    STATED = auto()
    # A generic note leaves the cause open, or an API change is only guessed.
    POSSIBLE_IN_GENERAL = auto()
    # The search found a note, though the message is none of its wordings.
    SIMILAR_MESSAGE = auto()


@dataclass(frozen=True, slots=True)
class Diagnosis:
    findings: list[tuple[Standing, Finding]]
    # The notes that hold this message and a cause for it, best first.
    notes: list[Note]

    @property
    def first(self) -> Finding | None:
        return self.findings[0][1] if self.findings else None

    @property
    def is_settled(self) -> bool:
        return self.first is not None and self.first.cause.confidence == "high"

    @property
    def matched(self) -> list[str]:
        """The built-in notes that are surely about this error."""
        proved = {each.cause.note for _, each in self.findings if each.cause.confidence == "high"}
        ours = (note for note in self.notes if note.is_builtin)
        return [note.id for note in ours if not note.generic or note.id in proved]


def diagnose(evidence: Evidence, team: Sequence[Note] = ()) -> Diagnosis:
    ranked: list[tuple[Standing, Finding]] = []
    notes: dict[str, Note] = {}
    for match in matching_notes(evidence.paste, team):
        findings = judge(match.note, {**evidence.facts, **match.values})
        if match.doubt:
            ranked += [(Standing.TEAM_NOTE, in_doubt(each, match.doubt)) for each in findings[:1]]
            continue
        # A note on a part of the message gives way to one on more of it, unless it has proof.
        if match.is_failure and match.note.is_builtin and any(n.is_builtin for n in notes.values()):
            findings = [each for each in findings if each.proved]
        if findings and match.is_failure:
            notes[match.note.id] = match.note
        ranked += _with_standing(match, findings)
    error = evidence.paste.error
    if error and all(note.generic for note in notes.values()) and (stated := stated_remedy(error)):
        ranked.append((Standing.STATED, stated))
    for cause in api_change(evidence):
        settled = cause.confidence == "high"
        ranked.append((Standing.SETTLED if settled else Standing.POSSIBLE, _finding(cause)))
    for cause in related_conflicts(evidence):
        ranked.append((Standing.CONFLICT, doubted(_finding(cause))))
    if not ranked and (skew := unknown_api_change(evidence)):
        ranked.append((Standing.POSSIBLE_IN_GENERAL, _finding(skew)))
    ranked.sort(key=lambda each: each[0])
    order = dict.fromkeys(finding.cause.note for _, finding in ranked)
    return Diagnosis(ranked, [notes[note_id] for note_id in order if note_id in notes])


def with_similar_note(diagnosis: Diagnosis, note: Note, evidence: Evidence) -> Diagnosis:
    """For a note that the search found, though the message is none of its wordings."""
    similar = [(Standing.SIMILAR_MESSAGE, doubted(each)) for each in judge(note, evidence.facts)]
    return replace(diagnosis, findings=[*diagnosis.findings, *similar])


def shortlist(findings: Sequence[Finding]) -> list[Finding]:
    """A settled cause stands alone. Otherwise each comes with a way to check it."""
    if findings and findings[0].cause.confidence == "high":
        return [findings[0]]
    return [doubted(each) for each in findings[:MOST_CAUSES]]


def doubted(finding: Finding) -> Finding:
    """The same finding at low confidence, with a way to check it."""
    check = finding.cause.check or _GENERAL_CHECK
    return replace(finding, cause=replace(finding.cause, confidence="low", check=check))


def _finding(cause: Cause) -> Finding:
    return Finding(cause, words=cause.advice)


def _with_standing(match: NoteMatch, findings: list[Finding]) -> Iterator[tuple[Standing, Finding]]:
    for finding in findings:
        settled = finding.cause.confidence == "high"
        if not match.note.is_builtin:
            yield Standing.TEAM_NOTE, finding
        elif not match.is_failure:
            yield Standing.EARLIER_MESSAGE, doubted(finding)
        elif match.note.generic:
            yield Standing.SETTLED_IN_GENERAL if settled else Standing.POSSIBLE_IN_GENERAL, finding
        else:
            yield Standing.SETTLED if settled else Standing.POSSIBLE, finding
