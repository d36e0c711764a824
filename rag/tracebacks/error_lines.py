"""The line that states an error: typed, a crash, or a bare message."""

import re
from typing import NamedTuple

from rag.core.patterns import lazy
from rag.tracebacks.candidates import Evidence
from rag.tracebacks.cleaning import plain_text
from rag.tracebacks.escapes import unescape
from rag.tracebacks.inline_messages import closing_quote, remark_start
from rag.tracebacks.line_kinds import as_code, is_output, is_personal, is_sentence
from rag.tracebacks.model import ErrorKind

MAX_TITLE_CHARS = 160


class ErrorLine(NamedTuple):
    type: str | None
    message: str
    kind: ErrorKind
    evidence: Evidence
    before: str = ""  # the rest of the line, which may be prose
    after: str = ""


# A quick test that spares most lines the patterns below: every error line holds one of these.
_HINT = lazy(
    r"rror|RROR|xception|arning|atal|ailed|fault|Killed|Abort|Illegal|Interrupt|Exit|StopIt|memory"
    r"|what\(\)|atchdog|exit code|Signal|free|ernel|crashed|oom|mismatch|key\(s\)|No module"
    r"|not found|denied|No such|\*\*\* |ERR!|CONFLICT|return code|exitcode|ould not lo|to load"
    r"|load symbol|ld\.so|corrupted|smashing|munmap|abort|killed|Memory"
)
_TYPED = lazy(
    r"(?<![\w.])(?:\d\.)?(?P<type>(?:[A-Za-z_]\w*+\.)*+(?=[A-Z_])\w*?"
    r"(?:Error|Exception|Warning|Interrupt|SystemExit|StopIteration)"
    r"|(?:Runtime|Syntax|Value|Type|Attribute|Index|Key|Import|Name|Assertion) ?[Ee]rror)"
    r"(?:[`*]{0,2} ?:(?!:)[`*]{0,2}(?<!\s`)| - (?=\w)|(?= [\"'`]\w+ )|$)"
)
_ANY_TYPE = lazy(
    r"((?:[A-Za-z_]\w*+\.)++(?:[A-Z]\w*+|\w*error|timeout)|[A-Z][A-Za-z0-9]*+)(?:: ?(.*)|$)"
)
# An exception's repr: alone, after a label, or as a field. Code has `raise ` or ` = ` before it.
_REPR = lazy(
    r"(?:^|: [\"']?|>, |\bexception=)((?:[a-z_]\w{0,30}\.){0,5}[A-Z]\w{0,40}(?:Error|Exception))"
    r"\((?:\d+, )?([\"'])(.{1,3000}?)\2,?\)(?:[.>]?$|[\"'](?:[,}]|$)|, <traceback)"
)
_LABELS = frozenset({"Note", "Edit", "EDIT", "Update", "UPDATE", "Code", "Output", "PS", "Thanks"})
_IN_CODE = lazy(
    r"^except[ (][\w., (]*$|\b(?:except|raise|class) $|\w\((?:[rf]?[\"'])[^\"')]*$|= ?f?[\"']$"
)
_WARNING_LOCATION = lazy(r"\.py:\d+: $")
_GARBLED = lazy(r"^([A-Z]\w{1,40}?Error)(?:(?:: )?\1)+(?:: ?)+")
_CRASH = lazy(
    r"(?:^|: |\d +|[\"'`(]|\b(?:a|get|got|with"
    r"|gives) )(?P<signal>[Ss]egmentation [Ff]ault(?: \(core dumped\)|: 11)?"
    r"|(?:Bus error|Illegal instruction|Floating point exception)(?: \(core dumped\))?"
    r"|Aborted \(core dumped\))"
    r"|(?:^|\d:? +)(?P<killed>Killed|Aborted|Abort trap|Out Of Memory)(?:$|: \d|  | python)"
    r"|^zsh: (?P<zsh>killed|abort) "
    # A launcher gives a signal as a negative status. SIGINT and SIGTERM are its own doing.
    r"|(?P<status>(?:exits with return code =|failed \(exitcode:|^exitcode *:) -(?!2\b|15)\d+\)?)"
    r"|^(?P<native>(?:Could not (?:load library|load symbol \w+ from|locate) "
    r"|Unable to load any of \{)\S+\.(?:so|dll).*"
    r"|Invalid handle\. Cannot load symbol.*|OMP: Error #.*|(?i:Intel (?:one)?MKL FATAL ERROR).*"
    r"|LLVM ERROR: .*|rocBLAS error: .*|Inconsistency detected by ld\.so.*)"
    r"|(?P<gpu>(?:Memory access fault|HW Exception) by GPU[^`\"]*)"
    r"|: (?P<loader>symbol lookup error: .*)"
    r"|(?P<assertion>Assertion [`'].{1,300}failed|failed assertion `.*)"
    r"|^(?:Fatal Python error|what\(\)): +(?P<fatal>.+)"
    r"|(?P<other>Watchdog caught collective.*|Unexpected (?:bus error|segmentation fault) enc.*"
    r"|Process finished with exit code (?:-\d+|13[2-9])(?: \([^)]{1,60}\))?"
    r"|Signal \d+ \(SIG\w+\) received by PID.*"
    r"|^(?:double free or corruption|free\(\): |malloc\(\): |Windows fatal exception"
    r"|munmap_chunk\(\): |corrupted (?:size|double-linked)|\*\*\* stack smashing).*"
    r"|[Tt]he [Kk]ernel (?:appears to have died|crashed).*|Your session crashed.*"
    r"|Detected \d+ oom.kill.*)"
)
_TOOL = lazy(
    r"(?:\S{1,300}: ?){0,2}?(?:fatal error|fatal|error|ERROR|Error"
    r"|FATAL)(?: [A-Z]{1,3}\d+)? ?: +(?=\S)"
)
_SHELL = lazy(
    r"[\w./-]++: .*(?:command not found|Permission denied|No such file or directory)"
    r"|make(?:\[\d+\])?: \*\*\* |Makefile:\d+: \*\*\* |npm ERR! |CONFLICT \("
)
_LIBRARY_MESSAGE = lazy(
    r"(?:^|: |[\"'`])(?P<message>(?:(?:CUDA|cuda|cuDNN|CUDNN|cuBLAS|NCCL"
    r"|HIP) (?:runtime )?error(?::| \(| in: )"
    r"|(?:CUDA|MPS backend|HIP) out of memory(?:[.\"'`]| \(|$)|size mismatch(?: for |, )"
    r"|No module named |Error\(s\) in loading|(?:Missing|Unexpected) key\(s\) in|CMake Error"
    r"|error while loading shared).*)"
)
_ANNOUNCEMENT = lazy(
    r"\b(?:[Ee]rror|[Ee]xception|[Ww]arning|fails with"
    r"|failed with)s?(?: message)?(?: (?:is|was|says|saying|that says|like|like this|below|I get"
    r"|I get is|as follows|is as follows))?(?: ?: *| (?=[\"'`]))"
)
_COMPLAINT = lazy(
    r"\b(?:[Ee]xpected|[Cc]annot|[Cc]an't|[Cc]ould not|[Cc]ouldn't|must|[Ii]nvalid|[Uu]nable"
    r"|[Ff]ailed|not|[Nn]o|mismatch|out of|[Uu]nexpected|[Uu]nsupported|[Uu]ndefined|missing"
    r"|[Oo]nly|should|doesn't|denied|too)\b"
)
_BARE_WORDING = lazy(
    r"^[Ee]xpected |\bbut (?:got|found|expected)\b|\bmust (?:match|be|have)\b|has no attribute"
    r"|is not defined|\bcan(?:not| only) be\b|^[Cc]an't (?:convert|call|pickle)"
    r"|out of (?:range|bounds|memory)|is invalid for"
    r"|not (?:implemented for|callable|iterable|subscriptable|compiled with)|should be the same"
    r"|does not require grad|unexpected keyword|required positional|^Trying to backward"
    r"|has been modified by"
)
_EXPLANATION = lazy(r"^(?:Your|You are|It|The (?:error|problem|issue|reason))\b|\byou've\b")
_QUOTATION = lazy(r"([\"`])([^\"`]{10,300})\1")
_QUESTION = lazy(r"(?:how|why|what|when|is|are|does|do|can|should|which|where) ", re.IGNORECASE)
_TITLE_TAIL = lazy(
    r" (?:when|while|after) (?:using|trying|running|implementing) "
    r"| ?(?:[-|(\[]|\bin|\bwith|\busing) ?[Pp]y[Tt]orch\b"
)


def hints_at_error(text: str) -> bool:
    """Far quicker than parsing. Only a bare message of a library's can lack every such word."""
    return _HINT.search(text) is not None


def read_error_line(line: str, after_frames: bool = False) -> ErrorLine | None:
    """The error that a stripped line states. Right after frames, any class name will do."""
    if after_frames and (found := _ANY_TYPE.match(_GARBLED.sub(r"\1: ", line))):
        name, message = found[1], found[2]
        bare_word = message is None and "." not in name and name[1:].islower()
        if name not in _LABELS and not (bare_word and name not in ("Exception", "Empty")):
            return ErrorLine(name, (message or "").strip(), _kind(name), Evidence.PRINTED)
    if not hints_at_error(line):
        return None
    return read_repr(line) or _typed(line) or _crash(line) or _untyped(line)


def read_repr(line: str) -> ErrorLine | None:
    found = _REPR.search(line)
    if not found:
        return None
    return ErrorLine(found[1], plain_text(unescape(found[3])), "exception", Evidence.PRINTED)


def announces_error(line: str) -> bool:
    """As in "I get this error:", with the error on a later line."""
    cues = list(_ANNOUNCEMENT.finditer(line, max(0, len(line) - 50))) if line.endswith(":") else []
    return bool(cues) and cues[-1].end() == len(line)


def announced_message(line: str) -> ErrorLine | None:
    message = line.strip('"`*')
    if (
        is_personal(message)
        or as_code(message)
        or is_output(message)
        or message.endswith((":", "?"))
    ):
        return None
    if len(message.split()) < 3 or not _COMPLAINT.search(message) or _EXPLANATION.search(message):
        return None
    return ErrorLine(None, message, "message", Evidence.GUESSED)


def bare_message(line: str) -> ErrorLine | None:
    """For input of one line: a message pasted without its type, as opposed to a question."""
    if as_code(line):
        return None
    for quoted in _QUOTATION.finditer(line):
        found = announced_message(quoted[2])
        if found and ("rror" in line or _BARE_WORDING.search(quoted[2])):
            return found._replace(before=line[: quoted.start()], after=line[quoted.end() :])
    if _QUESTION.match(line) or not _BARE_WORDING.search(line):
        return None
    error = announced_message(line)
    return error and error._replace(message=line, evidence=Evidence.PRINTED)


def without_title_tail(error: ErrorLine) -> ErrorLine:
    """Titles add their circumstances to a message: "... when using LSTM"."""
    tail = _TITLE_TAIL.search(error.message)
    if not tail or tail.start() < 10 or len(error.message) > MAX_TITLE_CHARS:
        return error
    message, rest = error.message[: tail.start()], error.message[tail.start() :]
    if len(rest.split()) > 8 or rest.endswith("."):
        return error
    return error._replace(message=message.rstrip(" ,("), after=f"{rest} {error.after}")


def _kind(name: str) -> ErrorKind:
    return "warning" if name.endswith("Warning") else "exception"


def _typed(line: str) -> ErrorLine | None:
    line = _GARBLED.sub(r"\1: ", line)
    for found in _TYPED.finditer(line):
        name, before, rest = found["type"], line[: found.start()], line[found.end() :].strip()
        if name == "Error" or (
            name in ("Exception", "Warning") and (before[-1:] == " " != before[-2:-1] != ":")
        ):
            continue
        if _IN_CODE.search(before[-120:]):
            return None
        located = _WARNING_LOCATION.search(before[-20:])  # its message starts on the next line
        alone = name != "Warning" and not before.strip("*` ") and found[0].endswith((":", name))
        if not (rest or located or alone):
            continue
        if " " in name or name.endswith("error"):
            if not rest:
                continue
            name = name[:-5].strip() + "Error"
        if (inner := _TYPED.match(rest.lstrip("\"'`"))) and inner["type"] == name:
            continue
        if name == "Warning" and not before and is_personal(rest):
            return None
        return delimited(name, _kind(name), before, rest)
    return None


def delimited(name: str | None, kind: ErrorKind, before: str, rest: str) -> ErrorLine:
    """Find where the message ends, if it stands inside a sentence or quotes."""
    lead = before.rstrip("*")
    quote = lead[-1:] if lead.endswith(("`", '"', "'")) else ""
    if not quote and lead.count("`") % 2:
        quote = "`"
    if not quote and name != "KeyError" and rest[:1] in ('"', "`") and is_sentence(before):
        end = rest.find(rest[0], 1)
        if " " in rest[: max(end, 0)]:
            quote, rest = rest[0], rest[1:]
    after = ""
    if quote and (end := closing_quote(rest, quote)) > 0:
        rest, after = rest[:end], rest[end + 1 :]
    elif end := remark_start(rest):
        rest, after = rest[:end], rest[end:].lstrip(", -")
    before = before.rstrip("\"'`*( ")
    printed = (
        not before
        or (not before.startswith("#") and not is_sentence(before))
        or before.endswith(":")
    )
    rest = rest.removesuffix("```").removesuffix("**").strip()
    return ErrorLine(
        name, rest, kind, Evidence.PRINTED if printed else Evidence.MENTIONED, before, after
    )


def _crash(line: str) -> ErrorLine | None:
    found = _CRASH.search(line)
    if not found or not found.lastgroup or (found.lastgroup == "signal" and as_code(line)):
        return None
    message = found[found.lastgroup]
    before, after = line[: found.start(found.lastgroup)], line[found.end() :]
    if (
        found.lastgroup not in ("status", "zsh")
        and len(f"{before} {after}".split()) > 2
        and is_sentence(f"{before} {after}")
        and "line " not in before
    ):
        return ErrorLine(None, message, "crash", Evidence.MENTIONED, before, after)
    return ErrorLine(None, message, "crash", Evidence.PRINTED)


def _untyped(line: str) -> ErrorLine | None:
    if as_code(line):
        return None
    if found := _LIBRARY_MESSAGE.search(line):
        start = found.start("message")
        return delimited(None, "message", line[:start], line[start:])
    if (found := _TOOL.match(line)) and is_sentence(line[found.end() :]):
        if is_personal(line[found.end() :][:20]):
            return None
        start = line.lower().rfind("fatal", 0, found.end())
        return delimited(
            None, "message", "", line[start if start >= 0 else found[0].lower().rfind("error") :]
        )
    if _SHELL.match(line):
        return delimited(None, "message", "", line)
    if found := _ANNOUNCEMENT.search(line):
        before, rest = line[: found.end()], line[found.end() :]
        if rest[:1] in ('"', "'", "`"):
            before, rest = before + rest[0], rest[1:]
        error = delimited(None, "message", before, rest)
        if announced_message(error.message):
            return error._replace(evidence=Evidence.GUESSED)
    return None
