"""Which of the lines after an error's first still belong to its message."""

from rag.core.patterns import lazy
from rag.tracebacks.candidates import Evidence
from rag.tracebacks.cleaning import Line
from rag.tracebacks.error_lines import read_error_line
from rag.tracebacks.frames import read_frame
from rag.tracebacks.line_kinds import (
    as_code,
    indent,
    is_output,
    is_personal,
    is_progress,
    is_sentence,
)

MAX_MESSAGE_CHARS = 4000
MAX_BLANK_LINES = 2
MAX_WARNING_LINES = 16
MAX_QUOTED_LINES = 40  # of source and frames, inside a message of TorchScript or torch.compile
USER_CODE = "from user code:"

_ADVICE = (
    r"CUDA kernel errors might be|For debugging consider passing|Compile with .?TORCH_USE_CUDA_DSA"
    r"|Search for .cudaError|Device-side assertions were explicitly|Exception raised from "
    r"|Set TORCH(?:DYNAMO_VERBOSE|_LOGS)=|You can suppress this exception|\(Triggered internally at"
)
_ADVICE_TAIL = lazy(rf"(?:{_ADVICE}).*")
_SKIPPED = lazy(
    rf"{_ADVICE}|frame #\d|\(no backtrace|<omitting python|C\+\+ CapturedTraceback|#\d+ \S+.* from "
    r"|import torch._dynamo$|torch._dynamo.config.suppress|NOTE: If your import|To view examples of"
    r"|For more details about this graph break|For further information visit https://errors\.pyd"
)
_DETAIL = lazy(
    r"(?:Missing|Unexpected) key\(s\)|size mismatch for |While copying the param|[*•] \("
    r"|didn't match because|\(\d\) (?:In PyTorch|Re-running|Alternatively)|WeightsUnpickler error"
    r"|Please file an issue with|Check the documentation of torch|Last error:|nccl[A-Z]\w+:"
    r"|(?:Position|Value|Declaration|Cast error details):|Inferred '"
    r"|Parameter(?:s| indices) which did not|In addition, you can set|If you already have done"
    r"|(?:Mismatched|Greatest \w+) \w+:|The following (?:variants|operators)|aten::"
    r"|Original error was|(?:Explanation|Hint|Developer debug context):|Possible (?:reasons|causes)"
    r"|This probably means that|An attempt has been made to start|Invoked with:"
    r"|full_key: |target: |args\[\d+\]: |The conflict is caused by:|The user requested "
    r"|\S+ \d\S* (?:depends on|requires) \S+"
    r"|Cannot access gated repo|Access to model |(?:Repository|Entry|Revision) Not Found for url"
    r"|Please make sure you specified|If you are trying to access a private|Invalid username or"
    r"|403 Forbidden: |429 Too Many Requests|Cannot access content at|Make sure your token has"
    r"|User Access Token |Invalid credentials in Auth|We had to rate limit"
    r"|-- Process \d+ terminated with"
)
# A line that ends so is followed by the error that it quotes, whatever that looks like.
_QUOTES_NEXT_LINE = lazy(
    r"(?:its traceback\)|' raised|Error (?:in call to target|loading) '[^']*'"
    r"|^Failed running call_.*\)):$"
)
_BOUNDARY = lazy(r"Traceback \(most|Traceback of Torch|During handling of|The above exception")
_UNFINISHED = lazy(
    r"(?:[:,]|\b(?:the|a|an|of|to|but|and|or|got|for|with|in|is|be|from|at|on|by|than|least|must"
    r"|has|have|no|not|does|cannot|non-singleton))$"
)
_FIELDS = lazy(r"\d+ validation errors? for ")
# The quoted name or the sizes that a sentence was about to give.
_AWAITED = lazy(r"'[\w.]++'(?:$|[.,] ?| from )|\(\d[^()]*+\)\.?$")


def without_advice(line: str) -> str:
    return _ADVICE_TAIL.sub("", line).rstrip()


def read_message(lines: list[Line], at: int, first: str, verbatim: bool) -> tuple[str, int]:
    """The whole message that starts on line `at`, and the index of the line after it.

    `verbatim` says that the lines are a program's own output, not text that a person arranged.
    """
    head = lines[at]
    parts = [without_advice(first)]
    end = _quotation_end(lines, at)
    parts.extend(line.text for line in lines[at + 1 : end])
    closed = parts[0] != first.rstrip()
    boxed = at > 0 and lines[at - 1].text.startswith("╰")  # rich wraps the message below its box
    index = end
    while index < len(lines) and index - end <= MAX_BLANK_LINES:
        line, text = lines[index], lines[index].text.strip()
        index += 1
        if not text:
            continue
        if line.stream != head.stream or line.logged or text == USER_CODE:
            break
        if _QUOTES_NEXT_LINE.search(parts[-1]) and not _BOUNDARY.search(text):
            parts.append(line.text)
        elif _SKIPPED.match(text):
            closed = True
        elif _DETAIL.match(text) or (_FIELDS.match(first) and _is_invalid_field(lines, index - 1)):
            parts.append(line.text)
        elif index - end == 1 and not closed and _was_wrapped(parts[-1], text, boxed):
            parts[-1] += " " + text
        elif closed or not _continues(head, parts, line, index - end > 1, verbatim):
            break
        elif text[0].islower() and not head.fenced and parts[-1][-1:] not in ":.":
            parts[-1] += " " + text  # wrapped by a narrow terminal or an editor
        else:
            parts.append(line.text)
        end = index
    return joined(parts), end


def read_warning(lines: list[Line], at: int, first: str) -> tuple[str, int]:
    """The warnings module ends its message with the line of source, indented by two."""
    for index in range(at + 1, min(at + MAX_WARNING_LINES, len(lines))):
        text = lines[index].text
        if "Traceback" in text or "Warning:" in text or read_frame(text.strip()):
            break
        if text.lstrip().startswith("warnings.warn") or (
            indent(text) == indent(lines[at].text) + 2
            and all(line.text for line in lines[at + 1 : index - 1])
        ):
            return joined([first, *(line.text for line in lines[at + 1 : index])]), index + 1
    return (joined([first]), at + 1) if first else read_message(lines, at, first, verbatim=True)


def joined(parts: list[str]) -> str:
    kept = (without_advice(part).strip() for part in parts if not _SKIPPED.match(part.strip()))
    message = "\n".join(part for part in kept if part)[:MAX_MESSAGE_CHARS].rstrip()
    # A whole traceback is often posted as inline code.
    return message[:-1] if message.endswith("`") and message.count("`") == 1 else message


def _quotation_end(lines: list[Line], at: int) -> int:
    """TorchScript and torch.compile quote source inside a message, and end it with a marker."""
    for index in range(at + 1, min(at + MAX_QUOTED_LINES, len(lines))):
        text = lines[index].text
        if text.endswith("<--- HERE"):
            return index + 1
        if text.strip() == USER_CODE:
            return index
        if "Error:" in text or "Traceback" in text or lines[index].logged:
            break
    return at + 1


def _is_invalid_field(lines: list[Line], at: int) -> bool:
    """pydantic gives each field's name a line, and says on the next what is wrong with it."""
    return any(" [type=" in line.text for line in lines[at : at + 2])


def _was_wrapped(previous: str, text: str, boxed: bool) -> bool:
    """Whether a line break fell in the middle of a sentence, whoever put it there."""
    if is_personal(text):
        return False
    if boxed:
        return not is_output(text)
    if not previous[-1:].isalpha() or read_error_line(text):
        return False
    goes_on = text[0].islower() and _UNFINISHED.search(previous[-20:]) and not as_code(text)
    return bool(_AWAITED.match(text) or (goes_on and not is_output(text)))


def _continues(head: Line, parts: list[str], line: Line, gap: bool, verbatim: bool) -> bool:
    text, previous = line.text.strip(), parts[-1][-200:].strip()
    if line.fenced != head.fenced or _BOUNDARY.search(text) or read_frame(text):
        return False
    if is_output(text) or is_personal(text) or not text.strip("\"'`"):
        return False
    if (other := read_error_line(text)) and other.evidence is Evidence.PRINTED:
        return not previous and other.kind == "message"
    if previous and not _UNFINISHED.search(previous) and is_progress(text):
        return False
    deeper = indent(line.text) > indent(head.text)
    if gap:
        in_block = len(parts) > 1 and indent(parts[-1]) > indent(head.text)
        opened = not previous or previous.endswith(":")
        return (deeper and verbatim and (opened or in_block)) or (
            not previous and not as_code(text)
        )
    if deeper and verbatim:
        return True
    if as_code(text) or text.startswith("#"):
        return False
    if deeper or not previous or _UNFINISHED.search(previous):
        return True
    if text[0].islower() and previous[-1] not in ".!?'\")>" and len(previous) > 45 and not verbatim:
        return not text.endswith((":", "?")) and (" " in text or text.rstrip(".").isalpha())
    return (
        verbatim
        and text.endswith(".")
        and len(text.split()) > 4
        and is_sentence(text)
        and previous[-1] in ".!?"
    )
