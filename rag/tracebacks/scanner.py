"""One pass over cleaned lines that sorts them into errors, code and prose."""

from dataclasses import dataclass, field, replace

from rag.core.patterns import lazy
from rag.tracebacks import builds, continuations, error_lines, line_kinds
from rag.tracebacks.candidates import Candidate, Evidence, Link
from rag.tracebacks.cleaning import Line
from rag.tracebacks.error_lines import ErrorLine
from rag.tracebacks.frames import numbered_source, read_frame, with_carets
from rag.tracebacks.model import Frame

MAX_FRAMES = 200  # the innermost are kept
MIN_PROSE_WORDS = 5

_HEADER = lazy(r"Traceback \((?:most recent call|innermost) last\):?|Traceback of TorchScript.*")
_HEADER_TYPE = lazy(r"(?:^|-{5} ?)([A-Z]\w*+(?:\.\w++)*+) *+$")
_DECORATION = lazy(r"[\^~ ]+$|[-_=─╭╮╰╯ ]+$|\(\.\.\.\)|\[\.\.\. skipp|\[Previous line|\.\.\.$|[╭─]")
_RAISE = lazy(r"raise ([A-Z][\w.]*)\(\s*f?([\"'])(.{8,}?)(?:\2|$)")
_FIXED = lazy(r"(?<!not )(?<!n't )(?<!be )\b(?:fixed|solved|resolved|went away|got past)\b")
_NOW = lazy(r"\b[Nn]ow\b|\b(?:new|another|different) error")
_GOES_ON = lazy(
    r"(?i)\b(?:retrying|continuing|skipping|ignoring|falling back|non-fatal|will retry)\b"
    r"|^--- Logging error"
)


@dataclass(slots=True)
class Scan:
    candidates: list[Candidate] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    # Where IPython lists a library's source around a frame. It holds messages that nothing printed.
    listed: set[int] = field(default_factory=set)
    loose_frames: tuple[Frame, ...] = ()  # of the first traceback that ends in no error


def scan(lines: list[Line]) -> Scan:
    return _Scanner(lines).run()


def _interrupts(text: str) -> bool:
    """Whether the asker's words have taken over from a traceback that was cut off."""
    wordy = len(text.split()) >= MIN_PROSE_WORDS and not line_kinds.as_code(text)
    return line_kinds.is_sentence(text) and (wordy or line_kinds.is_personal(text))


class _Scanner:
    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.result = Scan()
        self.one_line = sum(1 for line in lines if line.text.strip()) == 1
        self.prose_seen = 0
        self.announced = False
        self.traced = False  # has seen frames
        self.human = False  # has seen a sentence that only a person would write
        self.stream = ""
        self._reset()
        self._reset_activity()

    def _reset_activity(self) -> None:
        """Forget what happened since the previous exception."""
        self.output = 0  # routine lines that the program has printed
        self.progress = False  # some of that showed it at work
        self.remark = False  # a person has said or typed something

    def _reset(self) -> None:
        self.frames: list[Frame] = []
        self.in_traceback = False
        self.listing = False  # the last frame shows numbered source
        self.header_type: str | None = None
        self.link: Link | None = None
        self.ignored = False
        self.tolerated = False

    def run(self) -> Scan:
        at = 0
        while at < len(self.lines):
            line = self.lines[at]
            text = line.text.strip()
            if text and line.stream != self.stream and line.stream:
                self._cut_off()
                self.stream = line.stream
            if at and self.lines[at - 1].fenced and not line.fenced:
                self.remark = True  # a new code block may be another run
            if at and self.frames and "^" in text:
                self.frames[-1] = with_carets(self.frames[-1], self.lines[at - 1].text, line.text)
            if not text or self._structure(line, text):
                if self.frames and self.frames[-1].module and text[:1].isdigit():
                    self.result.listed.add(at)
                at += 1
            elif text == continuations.USER_CODE and self.result.candidates:
                at = self._user_code(at + 1)
            else:
                at = self._error(at, text) or self._other(at, text)
        self._cut_off()
        if self.traced and not self.human:
            # Short lines among a program's output are its own: "Loading the model".
            self.result.prose = [x for x in self.result.prose if len(x.split()) >= MIN_PROSE_WORDS]
        return self.result

    def _structure(self, line: Line, text: str) -> bool:
        """Take a line that is part of a traceback, but is not its error."""
        if "raceback" in text and (header := _HEADER.search(text)):
            self._header(line, text[: header.start()])
            return not error_lines.read_error_line(text[header.end() :].strip())
        if self.in_traceback and line.text.startswith("## ") and not line.fenced:
            self._cut_off()
        if text.startswith(("During handling of the above", "The above exception was")):
            self.link = "context" if "During" in text else "cause"
            return True
        if frame := read_frame(text, self.in_traceback):
            inline = error_lines.read_error_line(frame.code) if frame.code else None
            if inline and inline.type:
                frame = replace(frame, code=inline.before or None)
            self.frames.append(frame)
            self.traced = True
            self.in_traceback, self.listing = True, False
            return not (inline and inline.type)
        if (self.in_traceback or ">" in text[:7]) and (source := numbered_source(text)):
            return self._listing(text, *source)
        return self.in_traceback and _DECORATION.match(text) is not None

    def _listing(self, text: str, pointed_at: bool, number: int, code: str) -> bool:
        if not (self.in_traceback or (pointed_at and text[0] != ">")):
            return False
        if pointed_at and not self.frames:
            self.frames.append(Frame("", None, None, None))  # a forum took <...> for a tag
        if pointed_at and not (self.listing and self.frames[-1].code):
            self.frames[-1] = replace(self.frames[-1], code=code, line=number)
        self.in_traceback = self.listing = True
        # A paste that lost its line breaks has the error at the end of the listing.
        found = error_lines.read_error_line(text) if "Error: " in text else None
        return not (found and found.type and "#" not in found.before and text[-1] not in ",({")

    def _user_code(self, at: int) -> int:
        """torch.compile lists below its message the user's frames that it was tracing."""
        frames: list[Frame] = []
        while at < len(self.lines) and (text := self.lines[at].text.strip()):
            if frame := read_frame(text):
                frames.append(frame)
            elif frames and frames[-1].code is None:
                frames[-1] = replace(frames[-1], code=text)
            elif not _DECORATION.match(text):
                break
            at += 1
        last = self.result.candidates[-1]
        self.result.candidates[-1] = replace(last, frames=(*last.frames, *frames)[-MAX_FRAMES:])
        return at

    def _header(self, line: Line, before: str) -> None:
        named = _HEADER_TYPE.search(before[-150:])
        self.header_type = named[1] if named and named[1] != "Original" else None
        self.result.loose_frames = self.result.loose_frames or tuple(self.frames[-MAX_FRAMES:])
        self.frames, self.in_traceback, self.listing = [], True, False
        self.tolerated = self.tolerated or line.level.startswith("WARN")
        if not self.header_type and len(before.split()) > 3:
            self._keep_prose_or_code(line, before)

    def _error(self, at: int, text: str) -> int | None:
        """Record the error that starts at this line, and return the line after it."""
        line = self.lines[at]
        if chain := builds.cause_chain(self.lines, at):
            self._record(ErrorLine(None, chain[0], "message", Evidence.PRINTED), line.stream)
            return chain[1]
        awaits_code = bool(self.frames) and self.frames[-1].code is None and not self.listing
        outdented = not line.text.startswith("    ") or not awaits_code
        ends_traceback = self.in_traceback and outdented and not line.logged
        found = error_lines.read_error_line(text, ends_traceback and bool(self.frames))
        if found and self.in_traceback and not found.type and found.evidence < Evidence.PRINTED:
            found = None
        if not found and self.announced and not self.in_traceback:
            found = error_lines.announced_message(text)
        if not found and self.one_line:
            found = error_lines.bare_message(text)
        if not found or self._is_docstring(at):
            return None
        if self.one_line and not self.frames:
            found = error_lines.without_title_tail(found)
        message, end = continuations.joined([found.message]), at + 1
        if found.kind == "warning" and ".py:" in found.before:
            message, end = continuations.read_warning(self.lines, at, found.message)
        elif self.frames and text == found.type:
            pass  # Python prints no colon after an exception with no message
        elif not found.after and found.kind != "crash":
            verbatim = line.fenced or (self.in_traceback and not self.human)
            message, end = continuations.read_message(self.lines, at, found.message, verbatim)
        if not (message or self.in_traceback or self.one_line or text == found.type):
            return None
        around = f"{found.before} {found.after}".strip(" .,:")
        if around and not read_frame(text):
            self._keep_prose_or_code(line, around)
        if found.type and found.kind == "exception" and not (self.frames or found.before):
            self.frames = self._headless_frame(at)
        self._record(found._replace(message=message), line.stream)
        return end

    def _headless_frame(self, at: int) -> list[Frame]:
        """A paste may start at a frame's line of source, below its `File` heading."""
        above = [line.text for line in self.lines[max(at - 3, 0) : at]]
        carets = above.pop() if above and "^" in above[-1] and not above[-1].strip("^~ ") else ""
        code = above.pop() if above else ""
        is_printed = carets or code.startswith(("    ", "assert ", "raise "))
        if not (is_printed and line_kinds.as_code(code)) or (above and above[-1].strip()):
            return []
        return [with_carets(Frame("", None, code.strip(), None), code, carets)]

    def _is_docstring(self, at: int) -> bool:
        return at > 0 and self.lines[at - 1].text.strip() == "Raises:"

    def _record(self, found: ErrorLine, stream: str) -> None:
        since = " ".join(self.result.prose[self.prose_seen :])
        self.prose_seen = len(self.result.prose)
        ends_traceback = found.kind == "exception" or not self.in_traceback
        self.result.candidates.append(
            Candidate(
                found.type,
                found.message,
                found.kind,
                Evidence.PRINTED if self.frames and ends_traceback else found.evidence,
                tuple(self.frames[-MAX_FRAMES:]) if ends_traceback else (),
                self.link if ends_traceback else None,
                stream,
                ignored=self.ignored,
                tolerated=self.tolerated and bool(self.frames),
                after_output=bool(self.output) and not self.remark,
                output_lines=0 if self.remark else self.output,
                after_progress=self.progress and not self.remark,
                supersedes=bool(_FIXED.search(since) and _NOW.search(since)),
            )
        )
        self.announced = False
        if found.kind == "exception":
            self._reset()
            self._reset_activity()

    def _cut_off(self) -> None:
        """A traceback that lost its last line may still name its error."""
        raised = _RAISE.match(self.frames[-1].code or "") if self.frames else None
        if raised or self.header_type:
            name, message = (raised[1], raised[3]) if raised else (self.header_type, "")
            self._record(ErrorLine(name, message, "exception", Evidence.PRINTED), self.stream)
        self.result.loose_frames = self.result.loose_frames or tuple(self.frames[-MAX_FRAMES:])
        self._reset()

    def _other(self, at: int, text: str) -> int:
        line = self.lines[at]
        if text.startswith(("Exception ignored", "Error in atexit", "Error in sys.excepthook")):
            self.ignored = True
        elif self.in_traceback and not line.logged:
            if self.frames and self.frames[-1].code is None and not self.listing:
                self.frames[-1] = replace(self.frames[-1], code=text)
            elif not line.fenced and line.text[0] != " " and _interrupts(text):
                self.in_traceback = False
                self._keep_prose_or_code(line, line.text)
        else:
            self._keep_prose_or_code(line, line.text)
            self._note_activity(line, text)
        self.announced = error_lines.announces_error(text) and not line.fenced
        return at + 1

    def _note_activity(self, line: Line, text: str) -> None:
        """What lies between two errors shows whether the program outlived the first."""
        goes_on = not self.human and _GOES_ON.search(text) is not None
        self.tolerated = goes_on or line.level.startswith("WARN")
        if not self.result.candidates:
            return
        printed = line.logged or line_kinds.is_output(text) or line_kinds.is_progress(text)
        routine = line_kinds.is_routine(text)
        if line_kinds.is_command(text) or text.startswith("___"):  # or the next test of pytest
            self.remark = True
        elif not (printed or line.fenced or line.stream):
            self.remark = self.remark or self.human or (routine and text.endswith(":"))
        if goes_on or (routine and not line.is_error and not line.text.startswith("  ")):
            self.output += 1
            self.progress = self.progress or goes_on or printed or line_kinds.is_work(text)

    def _keep_prose_or_code(self, line: Line, text: str) -> None:
        if (line.logged or line.stream or line_kinds.is_output(text)) and not self.one_line:
            return
        if code := line_kinds.as_code(text):
            self.result.code.append(code)
        elif line.fenced or (text[0] == " " and text.lstrip().startswith("#")):
            if text[0] in " \t#":
                self.result.code.append(text)
        elif line_kinds.is_sentence(text) or self.one_line:
            self.result.prose.append(text.strip())
            self.human = self.human or "?" in text or line_kinds.is_personal(text)
