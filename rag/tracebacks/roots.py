"""Order the errors of a paste, so that the one to search for comes first."""

from dataclasses import replace
from enum import IntEnum, auto

from rag.core.patterns import lazy
from rag.tracebacks import builds, untyped, wrappers
from rag.tracebacks.candidates import Candidate, Evidence
from rag.tracebacks.cleaning import Line

_POINTS_BACK = lazy(
    r"(?i)\b(?:see|look) (?:\w+ )?(?:above|up)|following error|error occurred while"
    r"|^failed to import| failed$|error messages above|^at \d+:\d+:"
)
_CONSEQUENCE = lazy(
    r"Connection (?:closed|reset) by|Broken pipe|exited unexpectedly|SIGTERM|Signal (?:2|15) "
    r"|got signal|communicator was aborted|remote process exited|caused pair closure"
    r"|terminated with (?:exit code|signal)|exited abnormally"
    r"|(?:actor|worker|process[^.]{0,20}) died"
)
_ABORTED = lazy(r"Abort|Signal 6 |.*code ?[:=] -6\b")
_EXIT_STATUS = lazy(r"exits with return code|(?:failed \()?exitcode")
_EXITED = lazy(r"(?:exitcode *:|return code =|with exit code) [1-9]\d?\b")
_ENTRY_POINT = lazy(r"<module>|_run_module_as_main|_bootstrap\w*|run_\w+_process")
_CONTROL_FLOW = frozenset({"StopIteration", "StopAsyncIteration", "Empty", "Full",
                           "CancelledError"})  # fmt: skip
_LOOKUPS = frozenset({"KeyError", "IndexError", "AttributeError", "ImportError",
                      "ModuleNotFoundError", "FileNotFoundError"})  # fmt: skip
_HUB_ERRORS = frozenset({"GatedRepoError", "RepositoryNotFoundError", "RevisionNotFoundError",
                         "EntryNotFoundError", "RemoteEntryNotFoundError", "HFValidationError",
                         "LocalEntryNotFoundError"})  # fmt: skip
_LOW_LEVEL = _LOOKUPS | _HUB_ERRORS | {
    "ValueError", "TypeError", "OSError", "InvalidHeaderError", "gaierror", "HTTPError",
    "HTTPStatusError", "NewConnectionError", "NameResolutionError", "MaxRetryError",
    "ConnectionError", "ConnectError",
}  # fmt: skip
# An error that says little, and the one printed near it that says why.
_EXPLAINED_BY = (
    (lazy(r"no kernel image"), lazy(r".*(?:CUDA|cuda|compute) capability")),
    (lazy(r"Numpy is not avail|_ARRAY_API|multiarray"), lazy(r"A module that was compiled")),
    (lazy(r"^Signal \d"), _EXIT_STATUS),
)
# What a program prints on its way out, as it saves and closes things.
_MAX_PARTING_LINES = 12


class _Rank(IntEnum):
    FAILURE = auto()
    MENTIONED = auto()
    CRASH = auto()
    EXIT_STATUS = auto()
    HANDLED = auto()
    ABORT = auto()
    CONSEQUENCE = auto()
    MESSAGE = auto()
    INCOMPATIBILITY = auto()
    # From here on, an error says little more than that something failed.
    FAILED_BUILD = auto()
    IGNORED = auto()
    WRAPPER = auto()
    GUESS = auto()
    WARNING = auto()


def root_first(candidates: list[Candidate], lines: list[Line]) -> list[Candidate]:
    candidates = _with_assertion(wrappers.unwrap(candidates))
    if any(seen.kind == "exception" for seen in candidates):
        candidates = [seen for seen in candidates if seen.evidence is not Evidence.GUESSED]
    if not any(map(untyped.is_incompatibility, candidates)):
        candidates += filter(None, [untyped.incompatibility(lines)])
    ranked = sorted(
        zip(_ranks(candidates, lines), candidates, strict=True), key=lambda pair: pair[0]
    )
    ordered = [seen for _, seen in ranked]
    best = ranked[0][0] if ranked else _Rank.WARNING
    cause = _cause_in_output(lines, best)
    warnings = (seen.message for seen in ordered if seen.kind == "warning")
    if cause and not any(cause.message[:40] in warning for warning in warnings):
        reporters = (seen for rank, seen in ranked if rank in (_Rank.FAILED_BUILD, _Rank.WRAPPER))
        if reporter := next((seen for seen in reporters if seen.type), None):
            cause = replace(cause, frames=reporter.frames, context=reporter.first_line)
        ordered.insert(0, cause)
    if not ordered:
        return []
    return [_explained(_with_message(ordered[0], lines), ordered[1:]), *ordered[1:]]


def _with_message(root: Candidate, lines: list[Line]) -> Candidate:
    """IPython's header has the type alone, and people retype the last line without it."""
    if root.message:
        return root
    last = untyped.known_message([line for line in lines if line.text.strip()][-1:])
    return replace(root, message=last.message) if last else root


def _cause_in_output(lines: list[Line], best: _Rank) -> Candidate | None:
    """Plain output is searched only when no exception or crash explains the failure."""
    if best is _Rank.ABORT:
        return untyped.complaint_before_abort(lines)
    if best < _Rank.MESSAGE:
        return None
    if (diagnostic := builds.first_diagnostic(lines)) or best < _Rank.FAILED_BUILD:
        return diagnostic
    if best is _Rank.IGNORED or best is _Rank.GUESS:
        return None
    return (
        builds.last_output(lines)
        or untyped.known_message(lines)
        or (untyped.unlabelled_error(lines) if best is _Rank.WARNING else None)
    )


def _ranks(candidates: list[Candidate], lines: list[Line]) -> list[_Rank]:
    """The first failure stays one, unless what follows shows that the program got past it."""
    ranks = [_rank(seen) for seen in candidates]
    root: int | None = None
    in_chain = output = progress = False
    for index, seen in enumerate(candidates):
        if root is not None:
            first = candidates[root]
            in_chain = in_chain and (seen.link is not None or seen.kind in ("warning", "message"))
            output = not in_chain and (output or seen.after_output)
            progress = not in_chain and (progress or seen.after_progress)
            if in_chain and seen.kind == "exception":
                passed = ranks[index] <= _Rank.MENTIONED and _was_handled(first, seen)
            else:
                went_on = progress or (output and _is_uncaught(seen) and not _is_uncaught(first))
                passed = _was_survived(first, seen, ranks[index], went_on)
                passed = passed or _crashed_later(first, seen, ranks[index], lines)
            if passed:
                ranks[root], root = (_Rank.HANDLED if in_chain else _Rank.IGNORED), None
                ranks[index] = _Rank.FAILURE if ranks[index] is _Rank.MENTIONED else ranks[index]
            elif ranks[index] is _Rank.FAILURE:
                ranks[index] = _Rank.HANDLED
        if root is None and ranks[index] is _Rank.FAILURE:
            root, in_chain, output, progress = index, True, False, False
    return ranks


def _rank(seen: Candidate) -> _Rank:
    if seen.kind == "warning":
        return _Rank.INCOMPATIBILITY if untyped.is_incompatibility(seen) else _Rank.WARNING
    if seen.evidence is Evidence.GUESSED:
        return _Rank.GUESS
    if wrappers.is_wrapper(seen) or builds.is_tool_summary(seen):
        return _Rank.WRAPPER
    if builds.is_failed_build(seen):
        return _Rank.FAILED_BUILD
    if seen.ignored and seen.kind == "exception":
        return _Rank.IGNORED
    if seen.kind == "crash" and _ABORTED.match(seen.message):
        return _Rank.ABORT
    if seen.name in ("KeyboardInterrupt", "SystemExit") or _CONSEQUENCE.search(seen.message):
        return _Rank.CONSEQUENCE
    deepest = (seen.frames[-1].module or "") if seen.frames else ""
    if seen.name == "EOFError" and deepest.startswith("multiprocessing."):
        return _Rank.CONSEQUENCE  # the process at the other end of the pipe died
    if deepest == "multiprocessing.resource_tracker":
        return _Rank.IGNORED
    if seen.kind == "crash":
        return _Rank.EXIT_STATUS if _EXIT_STATUS.match(seen.message) else _Rank.CRASH
    if seen.name in _CONTROL_FLOW:
        return _Rank.CONSEQUENCE if seen.link else _Rank.MESSAGE
    if seen.kind == "message" or not (seen.message or seen.frames):
        return _Rank.MESSAGE
    return _Rank.FAILURE if seen.evidence is Evidence.PRINTED else _Rank.MENTIONED


def _was_survived(first: Candidate, later: Candidate, rank: _Rank, went_on: bool) -> bool:
    tolerated = first.tolerated and not _is_uncaught(first)
    survived = tolerated or (went_on and first.stream in ("", later.stream))
    if later.kind == "crash":
        # A program that is dying of an uncaught exception often crashes on its way out.
        caught = bool(first.frames) and not (first.frames[0].module or _is_uncaught(first))
        return survived and caught and rank <= _Rank.EXIT_STATUS and "Assert" not in later.message
    survived = survived and bool(later.frames) and not _POINTS_BACK.search(later.message)
    if rank is _Rank.FAILED_BUILD:
        return survived and not _is_uncaught(first)
    return rank <= _Rank.MENTIONED and (later.supersedes or survived)


def _crashed_later(first: Candidate, later: Candidate, rank: _Rank, lines: list[Line]) -> bool:
    """Whether a program that worked on after an error died of this crash.

    An error caught at the top of a script looks uncaught, so only the work tells. It may be
    another process's, though, if a launcher says that one of them ended by itself.
    """
    if rank not in (_Rank.CRASH, _Rank.EXIT_STATUS, _Rank.ABORT) or "Assert" in later.message:
        return False
    if _is_uncaught(first) and first.frames[0].function != "<module>":
        return False
    # After a failed import, there is no work to wind down.
    at_work = later.after_progress and first.name in ("ImportError", "ModuleNotFoundError")
    went_on = at_work or later.output_lines > _MAX_PARTING_LINES
    same_process = first.stream in ("", later.stream)
    return went_on and same_process and not any(_EXITED.search(line.text) for line in lines)


def _is_uncaught(seen: Candidate) -> bool:
    """A traceback starts at the frame that caught the exception, or else at the very top."""
    return bool(seen.frames and _ENTRY_POINT.fullmatch(seen.frames[0].function or ""))


def _was_handled(first: Candidate, later: Candidate) -> bool:
    """Whether the first exception of a chain was routine, so that the later one is the failure."""
    if not later.message or _POINTS_BACK.search(later.message):
        return False
    if not first.message and first.name == later.name:
        return True
    is_hubs = later.name in _HUB_ERRORS or (later.type or "").startswith("huggingface_hub.")
    if is_hubs and first.name in ("HTTPError", "HTTPStatusError"):
        return True
    deepest = later.frames[-1] if later.frames else None
    if first.frames and all(frame.module for frame in first.frames) and deepest and deepest.module:
        # A library caught its own low-level error and chose better words.
        return first.name in _LOW_LEVEL or first.message == later.message
    if first.name not in _LOOKUPS:
        return False
    if deepest and deepest.code and not deepest.code.startswith("raise"):
        return later.link == "context" and len(first.frames) <= 1  # the fallback itself broke
    return first.name == "KeyError" and first.message.strip("'") in later.message


def _explained(root: Candidate, others: list[Candidate]) -> Candidate:
    """Show below the root's message what another error of the paste adds to it."""
    causes = [cause for symptom, cause in _EXPLAINED_BY if symptom.search(root.message)]
    for seen in others:
        if any(cause.match(seen.message) for cause in causes) or (
            root.link and seen.name in _HUB_ERRORS and seen.name != root.name
        ):
            return replace(root, context=f"{root.context}\n{seen.first_line}".strip())
    return root


def _with_assertion(candidates: list[Candidate]) -> list[Candidate]:
    """CUDA's "device-side assert" says nothing without the kernel's assertion printed near it."""
    assertions = (
        s.message for s in candidates if s.kind == "crash" and s.message.startswith("Assertion")
    )
    assertion = next(assertions, None)
    if not assertion:
        return candidates
    return [
        replace(seen, message=f"{seen.message}\n{assertion}")
        if "device-side assert" in seen.message
        else seen
        for seen in candidates
    ]
