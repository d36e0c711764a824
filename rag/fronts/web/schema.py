"""What the fields of an answer mean, for the OpenAPI schema."""

from typing import Any

_FIELDS = {
    "Answer": {
        "error": "The root error of the text. Null for a plain question.",
        "confidence": "That of the first cause, or `none` if there is no cause.",
        "results": "Threads and notes, best first.",
        "more_causes": "The keys of a note's further causes that no fact rules out.",
        "observed": "What was seen, whether or not a cause follows from it.",
        "ranks": "What each process of a distributed job was doing.",
        "summary": "Null unless `summarize` was set and there is something to summarise.",
        "causes": "Why it failed: at most three, best first. Empty when nothing matches.",
        "environment": "The versions that the text gives away. The server reads no file for them.",
    },
    "Cause": {
        "title": "What is wrong, in one line.",
        "advice": "What to change, in Markdown. A stranger's words if `origin` is `thread`.",
        "key": "Names the kind of cause, and stays the same when the title's details change.",
        "origin": "What found it.",
        "change": "The exact change, where one is clear.",
        "confidence": "`high` if the evidence singles this cause out, or the message has no other.",
        "evidence": "The facts that point to this cause.",
        "check": "One thing to print or try that tells this cause from the others.",
        "location": "The line to change, which is often not the line that failed.",
        "note": "The id of the note that knows this cause, for `/api/threads/{id}`.",
        "threads": "The ids of those `results` that were solved by such a fix.",
        "references": "Addresses for further reading.",
    },
    "Change": {
        "diff": "A unified diff of `edits`, for `patch -p1` in the working folder.",
        "command": "The arguments of a command that installs packages.",
        "proved": "True only after a trial run by `rag fix`.",
        "edits": "The spans of the user's files to replace.",
    },
    "Edit": {
        "file": "As the traceback names it.",
        "line": "Where the span starts, counted from 1.",
        "column": "In characters, counted from 0.",
        "text": "What replaces the span.",
    },
    "Rank": {"state": "Such as `failed first` or `waiting in barrier`."},
    "Location": {
        "file": "As the traceback names it.",
        "line": "Counted from 1.",
        "code": "The line as it stands.",
    },
    "Environment": {
        "python": "Python's version, as far as it is known.",
        "packages": "Versions by normalised distribution name, such as `huggingface-hub`.",
        "gpus": "Empty if there is none, or none is known.",
    },
    "Gpu": {
        "name": "As the driver reports it.",
        "capability": "The compute capability, such as `8.6`.",
        "driver": "The driver's version.",
    },
    "Result": {
        "fix": "The post that solved it.",
        "cause_key": "The `key` of the cause that this thread had, if that is clear.",
        "correction": "What the asker changed about the fix to make it work.",
        "via": "The thread's own answer, when that only points to the post in `fix`.",
        "confidence": "How surely this result is about the same error.",
        "explain": "Each signal's part in the score. Its keys may change.",
        "outdated": "Why its fix no longer holds. Null if it is not known to be out of date.",
    },
}


def describe_fields(schema: dict[str, Any]) -> None:
    for shape, fields in _FIELDS.items():
        for name, description in fields.items():
            schema["components"]["schemas"][shape]["properties"][name]["description"] = description
