"""Condense, clean, scan, choose the root."""

from dataclasses import replace

from rag.tracebacks.app_reports import with_reported_error
from rag.tracebacks.candidates import Candidate
from rag.tracebacks.cleaning import clean_lines
from rag.tracebacks.libraries import with_neighbours
from rag.tracebacks.model import Error, Paste, failing_line
from rag.tracebacks.pytest_reports import as_plain_tracebacks, failed_tests
from rag.tracebacks.ranks import read_ranks
from rag.tracebacks.reading import GAP, condense
from rag.tracebacks.roots import root_first
from rag.tracebacks.scanner import scan
from rag.tracebacks.signatures import signature_of

MAX_ERRORS = 8
MAX_CANDIDATES = 64  # distinct messages that are masked and compared
MAX_TEXT_CHARS = 20_000  # for each of text, prose and code


def parse(text: str) -> Paste:
    """Understand a traceback, a log, a forum post, a title or a plain question."""
    # A log that was truncated while open starts with a NUL for each byte that it had.
    text = condense(text.replace("\0", ""))
    lines = clean_lines(text)
    found = scan(as_plain_tracebacks(lines))
    candidates = with_reported_error(found.candidates, text, found.loose_frames)
    errors = _distinct(root_first(candidates, lines))
    printed = (line.text for at, line in enumerate(lines) if at not in found.listed)
    return Paste(
        error=errors[0] if errors else None,
        errors=errors,
        prose="\n".join(found.prose)[:MAX_TEXT_CHARS],
        code="\n".join(found.code)[:MAX_TEXT_CHARS],
        text=_excerpt("\n".join(printed).strip(), errors),
        failed_tests=failed_tests(lines),
        ranks=read_ranks(text, is_whole=GAP not in text),
    )


def _distinct(candidates: list[Candidate]) -> tuple[Error, ...]:
    errors: list[Error] = []
    signatures: dict[str, str] = {}
    for seen in candidates:
        if seen.message not in signatures:
            if len(signatures) == MAX_CANDIDATES:
                break
            signatures[seen.message] = signature_of(seen.message)
        frames = with_neighbours(seen.frames)
        message = f"{seen.message}\n{seen.context}".strip()
        error = Error(
            seen.type, message, signatures[seen.message], seen.kind, frames, failing_line(frames)
        )
        twin = next((index for index, known in enumerate(errors) if _same(known, error)), None)
        if twin is not None:
            errors[twin] = _fuller(errors[twin], error)
        elif len(errors) < MAX_ERRORS and (error.type or error.signature):
            errors.append(error)
    return tuple(errors)


def _same(known: Error, other: Error) -> bool:
    """People quote the start of a message, then paste all of it."""
    if known.type and other.type and known.type.split(".")[-1] != other.type.split(".")[-1]:
        return False
    short, long = sorted((known, other), key=lambda error: len(error.signature))
    if short.signature == long.signature:
        return True
    if not short.signature:
        return bool(short.type and long.type) and not short.frames
    return not short.frames and long.signature.startswith(short.signature)


def _fuller(known: Error, other: Error) -> Error:
    if other.type and len(other.signature) > len(known.signature):
        known = replace(known, message=other.message, signature=other.signature)
    if (other.frames and not known.frames) or (other.failing_line and not known.failing_line):
        known = replace(known, frames=other.frames, failing_line=other.failing_line)
    return known


def _excerpt(text: str, errors: tuple[Error, ...]) -> str:
    """Of a long text, the start and the stretch that leads up to the root error."""
    if len(text) <= MAX_TEXT_CHARS:
        return text
    head = MAX_TEXT_CHARS // 4
    rest = MAX_TEXT_CHARS - head - len(GAP)
    at = text.find(errors[0].message.partition("\n")[0][:60]) if errors else -1
    end = len(text) if at < 0 else min(len(text), at + head)
    if end <= MAX_TEXT_CHARS:
        return text[:MAX_TEXT_CHARS]
    return text[:head] + GAP + text[end - rest : end]
