"""Exceptions that only pass on another: from a worker, a compiler, a lazy import or a config."""

from dataclasses import replace

from rag.core.patterns import lazy
from rag.tracebacks.candidates import Candidate
from rag.tracebacks.error_lines import read_repr

MAX_NESTING = 6

# The cause follows as a traceback of its own.
_FORWARDS = lazy(
    r"Caught \w+ in (?:DataLoader worker|replica|pin memory)|-- Process \d+ terminated with the"
    r"|The following operation failed in the TorchScript|An exception occurred in a subprocess"
    r"|Error raised in subprocess|backend='\w+' raised"
)
# The cause is the rest of the message.
_QUOTES = lazy(
    r"backend=.{1,200}? raised:\s*+|\w+ raised (?=\w+Error: )"
    r"|Failed to import \S++ because of the following error[^:\n]{0,60}:\s*+"
    r"|Error (?:in call to target|instantiating|loading) '[^'\n]*+' ?:\s*+"
    r"|(?:.*\n.{0,20})?Dynamo failed to run FX node with fake tensors: .*?: got (?=\w+\()"
    r"|Failed running call_.*\):\n|Observed exception\n(?:.*\n){0,6}?.*raised exception (?=\w+\(.)"
    r"|Worker failed with error '|Capture cuda graph failed: |.*find the original error: "
    r"|\d+ Client Error\.(?: \([^)\n]*+\))?\n|ERROR: pip's dependency resolver does not.*\n"
    r"|(?=(?:[a-z_]\w*+\.)*+[A-Z]\w*(?:Error|Exception): )"
)
_COMPILER_TYPES = ("InductorError", "InternalTorchDynamoError", "BackendCompilerFailed",
                   "LoweringException")  # fmt: skip
_TYPED = lazy(r"((?:[a-z_]\w*+\.)*+(?:[A-Z]++[a-z]++){2,}+\w*+|OSError|Exception)(?::(?!:)\s*+|$)")
_PLAIN_REPR = lazy(r"([A-Z]\w*+)\((.*)\)")  # of an exception that was not given one string
_VLLM_TAIL = lazy(r"', please check the stack trace above.*")

_WRAPPER_TYPES = ("ChildFailedError", "ProcessRaisedException", "CalledProcessError",
                  "ExceptionGroup", "RemoteTraceback", "RayTaskError", "DatasetGenerationError",
                  "EngineDeadError", "EngineGenerateError", "InstantiationException")  # fmt: skip
_POINTS_ELSEWHERE = lazy(
    r"Engine (?:core initialization failed|process failed to start)|WorkerProc initialization fail"
    r"|Initialization failed\. Please see|Could not import module '|Error locating target"
    r"|Model architectures .{1,200} failed to be inspected|Server process (?:exited|terminated)"
)


def is_wrapper(seen: Candidate) -> bool:
    return (
        seen.unwrapped
        or seen.name.endswith(_WRAPPER_TYPES)
        or bool(_FORWARDS.match(seen.message) or _POINTS_ELSEWHERE.match(seen.message))
    )


def unwrap(candidates: list[Candidate]) -> list[Candidate]:
    """Put each quoted cause before its wrapper, unless its own traceback is already there."""
    result: list[Candidate] = []
    positions: dict[str, int] = {}  # of exceptions in `result`, by first line
    for seen in _with_caller_frames(candidates):
        cause = _innermost(seen)
        if cause is not seen:
            at = positions.get(cause.first_line)
            if at is None:
                repeats = seen.first_line.endswith(cause.first_line)
                result.append(replace(cause, context="" if repeats else seen.first_line))
                seen = replace(seen, link="cause")
            else:
                result[at] = _called_from(seen, result[at])
            seen = replace(seen, unwrapped=True)
        elif seen.link and result and is_wrapper(seen):
            result[-1] = _called_from(seen, result[-1])
        if seen.kind == "exception" and seen.frames:
            positions[seen.first_line] = len(result)
        result.append(seen)
    return result


def _innermost(seen: Candidate) -> Candidate:
    for _ in range(MAX_NESTING):
        opening = _QUOTES.match(seen.message)
        if seen.kind == "warning" or not (opening or seen.name in _COMPILER_TYPES):
            break
        quoted = _VLLM_TAIL.sub("", seen.message[opening.end() if opening else 0 :])
        first, newline, rest = quoted.partition("\n")
        if shown := read_repr(first):
            name, message = shown.type, shown.message + newline + rest
        elif call := _PLAIN_REPR.fullmatch(first):
            name, message = call[1], call[2] + newline + rest
        elif typed := _TYPED.match(quoted):
            name, message = typed[1], quoted[typed.end() :]
        elif quoted and quoted != seen.message:
            name, message = seen.type, quoted
        else:
            break
        seen = replace(seen, type=name, message=message.strip())
    return seen


def _called_from(wrapper: Candidate, cause: Candidate) -> Candidate:
    """A cause that arose wholly inside a library takes the frames that hold the user's line."""
    if any(frame.module is None for frame in cause.frames):
        return cause
    if all(frame.module for frame in wrapper.frames) and cause.frames:
        return cause
    return replace(cause, frames=wrapper.frames + cause.frames)


def _with_caller_frames(candidates: list[Candidate]) -> list[Candidate]:
    result: list[Candidate] = []
    wrapper: Candidate | None = None
    for seen in candidates:
        if _FORWARDS.match(seen.message) and _innermost(seen) is seen:
            wrapper = _called_from(wrapper, seen) if wrapper and not seen.frames else seen
        elif wrapper and seen.kind == "exception":
            # A worker's traceback starts in torch's loop. One that starts deeper was caught there.
            if not seen.frames or (seen.frames[0].module or "").startswith("torch."):
                seen = _called_from(wrapper, seen)
            wrapper = None
        result.append(seen)
    return result
