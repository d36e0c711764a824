"""`--markdown`: an answer as one block, for a colleague, a bug report or a chatbot."""

import re
from collections.abc import Iterable, Iterator

from rag.core.attribution import attribution
from rag.core.document import backticks_around, parse_markdown
from rag.core.ranks import grouped
from rag.core.records import from_json
from rag.core.redaction import secrets_in, without_secrets, without_secrets_or_homes
from rag.core.text import printable
from rag.environment.stack import MODULES, package_name
from rag.fronts.redacted import redacted
from rag.fronts.wording import (
    cause_heading,
    command_line,
    is_quoted,
    labels,
    place_label,
    related_results,
    status_label,
)
from rag.results import Answer, Cause, Environment, Location, Result
from rag.tracebacks import Frame, parse

_MOST_FRAMES = 8
_CODE = r"`[^`]++`"
_SHAPE = r"\[\d++(?:, \d++)++\]"
_WORD = re.compile(rf"(?:{_CODE}|{_SHAPE}|\S)++")
# What could become a tag, a link, a mention, a formula or emphasis.
_MARKUP = re.compile(r"[`<>\[\]@#*_\\&|~$]|://|www\.", re.IGNORECASE)
_NAME = re.compile(r"[\w-]+")
_URL = re.compile(r"https?://[^\s<>`]+")


def answer_markdown(answer: Answer, asked: str) -> str:
    known = secrets_in(asked)
    answer = from_json(Answer, redacted(answer, known))
    error = parse(asked).error
    frames = [each for each in error.frames if each.code] if error else []
    own = [_frame(each, known) for each in frames if each.module is None]
    raised = [_frame(each, known) for each in frames[-1:] if each.module]
    said = (answer.error.type, answer.error.message) if answer.error else ()
    parts = [
        *_section("Error", [": ".join(filter(None, said))] if said else []),
        *_section("My code", own[-_MOST_FRAMES:]),
        *_section("Raised in", raised),
        *_section(labels(answer).observed, answer.observed),
        *_section("Ranks", map(str, grouped(answer.ranks))),
        *_section("Versions", _versions(answer, error.frames if error else ())),
    ]
    results = {each.id: each for each in answer.results}
    for cause in answer.causes:
        parts += [f"### {cause_heading(cause, answer)}{_text(cause.title)}", *_cause(cause)]
        parts += [_thread(results[name], is_quoted(cause)) for name in cause.threads]
    if not answer.causes:
        parts.append(f"### {labels(answer).no_cause}")
    if related := related_results(answer):
        parts += [f"### {labels(answer).related}", *map(_thread, related)]
    return "\n\n".join(parts)


def _frame(frame: Frame, known: set[str]) -> str:
    place = frame.module or frame.path
    if place and frame.line:
        place = place_label(Location(place, frame.line, ""))
    return without_secrets(f"{place}  {frame.code}".strip(), known)


def _versions(answer: Answer, frames: Iterable[Frame]) -> Iterator[str]:
    """Of torch, and of the packages that the failure passes through or the answer names."""
    environment = answer.environment or Environment()
    said = [answer.error.message if answer.error else "", *answer.observed]
    for cause in answer.causes:
        said += [cause.title, *cause.evidence, command_line(cause) or ""]
    named = {"torch", *map(package_name, _NAME.findall(" ".join(said)))}
    modules = {f"{each.module}." for each in frames if each.module}
    if environment.python:
        yield f"Python {environment.python}"
    for name, version in environment.packages.items():
        if name in named or any(each.startswith(f"{MODULES.get(name)}.") for each in modules):
            yield f"{name} {version}"
    for gpu in dict.fromkeys(environment.gpus):
        yield gpu.name + (f", driver {gpu.driver}" if gpu.driver else "")


def _cause(cause: Cause) -> Iterator[str]:
    if at := cause.location:
        yield _fenced(f"{place_label(at)}  {at.code}")
    if is_quoted(cause):
        yield from ("A stranger's words, from the thread below:", _fenced(cause.advice))
    else:
        for block in parse_markdown(cause.advice).blocks:
            yield _text(block.text) if block.kind == "prose" else _fenced(block.text)
    yield from (f"Evidence: {_text(line)}" for line in cause.evidence)
    if cause.check:
        yield f"Check: {_text(cause.check)}"
    if cause.change and cause.change.diff:
        yield _fenced(cause.change.diff, "diff")
    if command := command_line(cause):
        yield _fenced(command, "sh")
    yield from (f"More: {_link(url)}" for url in cause.references[:1])


def _thread(result: Result, is_excerpt: bool = False) -> str:
    where = (result.fix and result.fix.url) or result.url or result.id
    outdated = result.outdated and f"outdated: {result.outdated}"
    facts = (status_label(result), outdated, attribution(result, result.fix, is_excerpt=is_excerpt))
    return f"- {_text(result.title)}: {_link(where)} ({_text(' · '.join(filter(None, facts)))})"


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    text = "\n".join(lines)
    return [f"### {heading}", _fenced(text)] if text else []


def _link(url: str) -> str:
    return f"<{printable(url)}>" if _URL.fullmatch(url) else _text(url)


def _fenced(text: str, language: str = "text") -> str:
    text = _cleaned(text).rstrip("\n")
    fence = backticks_around(text, at_least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _text(text: str) -> str:
    """One line. A word that Markdown would act on becomes inline code."""
    return _WORD.sub(_inert, " ".join(_cleaned(text).split()))


def _inert(word: re.Match[str]) -> str:
    if not _MARKUP.search(re.sub(_CODE, "", word[0])):
        return word[0]
    ticks, space = backticks_around(word[0], at_least=1), " " * ("`" in word[0])
    return f"{ticks}{space}{word[0]}{space}{ticks}"


def _cleaned(text: str) -> str:
    return without_secrets_or_homes(printable(text))
