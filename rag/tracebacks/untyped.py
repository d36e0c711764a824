"""Errors with no exception type and no "error:" label, known by their wording or their place."""

from rag.core.patterns import lazy
from rag.tracebacks.candidates import Candidate
from rag.tracebacks.cleaning import Line
from rag.tracebacks.continuations import joined
from rag.tracebacks.error_lines import announced_message, delimited
from rag.tracebacks.line_kinds import as_code, indent, is_output, is_personal
from rag.tracebacks.model import Frame

MAX_PARAGRAPH_LINES = 8
MAX_LINES_BEFORE_ABORT = 3

# Warnings after which the installation cannot work.
_INCOMPATIBLE = lazy(
    r"A module that was compiled using NumPy 1\.x|with CUDA capability sm_\w+ is not compatible"
    r"|Found GPU\d+ .{1,80} which is of (?:cuda|compute) capability"
    r"|The NVIDIA driver on your system is too old"
)
# How messages of PyTorch and its neighbours begin, where no person's sentence would.
_KNOWN = lazy(
    r"mat1 and mat2 (?:shapes cannot|must have)|Given (?:groups|normalized_shape|transposed)="
    r"|Expected all tensors to be on|[Ee]xpected (?:scalar type|object of|more than 1 value per)"
    r"|Expected (?:input batch_size|\dD |\d-dimensional|tensor for argument|hidden(?:\[\d\])? size)"
    r"|The (?:expanded )?size of (?:the )?tensor (?:a )?\(|Sizes of tensors must match"
    r"|Input type \(\S+\) and (?:weight|bias) type|shape '\[[^\]]{0,80}\]' is invalid"
    r"|stack expects each tensor|element \d+ of tensors does not|Trying to backward through"
    r"|one of the variables needed for gradient|Found dtype \w+ but expected|Dimension out of range"
    r"|Target \d+ is out of bounds|index out of range in self|Torch not compiled with"
    r"|Attempting to (?:deserialize object|unscale FP16)|Weights only load failed"
    r"|PytorchStreamReader failed|Error while deserializing header|Cannot copy out of meta tensor"
    r"|cuDNN version incompatibility|Found no NVIDIA driver|No (?:CUDA|HIP) GPUs are available"
    r"|no kernel image is available|CUDA (?:driver version is insuff|unknown error|[Ss]etup failed)"
    r"|Failed to initialize NVML|NVIDIA-SMI has failed|could not select device driver"
    r"|Allocation on device|DefaultCPUAllocator: |DLL load failed|cannot import name '"
    r"|\"\w+\" not implemented for '|Could not run '\w+::|operator \w+::\w+ does not exist"
    r"|can't convert \S+ device type tensor|Placeholder storage has not been|Numpy is not available"
    r"|view size is not compatible|result type \w+ can't be cast|only one element tensors can"
    r"|grad can be implicitly created|Can't call numpy\(\) on|Using a target size \(torch"
    r"|Boolean value of Tensor with|optimizer got an empty|Cannot re-initialize CUDA in"
    r"|Tensors must have same number of|Calculated padded input size|invalid load key, "
    r"|Error locating target '|Value not in list: |Unable to create tensor|A tensor with all NaNs"
    r"|probability tensor contains either|Timed out waiting \d+ms|Torch is not able to use GPU"
    r"|(?<!\S)\S+: (?:undefined symbol: |cannot open shared object)|\[(?:Errno|WinError) \d+\] "
    r"|(?<!\S)(?:module )?'[\w.]++' (?:object )?(?:has no attribute|is not (?:call|subscr|iter))"
    r"|(?<!\S)[\w.]++\(\) (?:got an unexpected keyword|missing \d+ required)"
)
_ASSERT = lazy(r"assert .+?(?:, f?([\"'])(.+)\1)?$")
# A title begins so too ("Unable to install torch"), but it does not end in a value.
_LAST_WORDS = lazy(
    r"(?:Missing|Unable to|Could not|Cannot|Failed to|Invalid|Unknown|Unsupported|Unexpected"
    r"|Unrecogni[sz]ed)\b[^?,]{0,200}?(?: '[^' ]++'| \"[^\" ]++\"|: \S++| /\S++)\.?$"
)
_ABORT = lazy(r"(?:^|\d +)(?:Aborted|Abort trap)\b|^zsh: (?:abort|IOT)|^Fatal Python error: Abor")


def is_incompatibility(seen: Candidate) -> bool:
    return seen.kind == "warning" and _INCOMPATIBLE.search(seen.message) is not None


def incompatibility(lines: list[Line]) -> Candidate | None:
    for at, line in enumerate(lines):
        if _INCOMPATIBLE.search(line.text) and not is_personal(line.text):
            return Candidate(None, _paragraph(lines, at), "warning")
    return None


def known_message(lines: list[Line]) -> Candidate | None:
    for at, line in enumerate(lines):
        if (found := _KNOWN.search(line.text)) and not as_code(line.text):
            text = _with_wrapped_lines(lines, at)
            error = delimited(None, "message", text[: found.start()], text[found.start() :])
            return Candidate(None, joined([error.message]))
    return None


def unlabelled_error(lines: list[Line]) -> Candidate | None:
    """A complaint that a logger gave the level of an error, or that ends a program's output."""
    if any(is_personal(line.text) for line in lines if not (line.logged or line.fenced)):
        return None  # people attach a whole log, stray errors and all, to any question
    for at, line in enumerate(lines):
        if line.is_error and announced_message(line.text.strip()):
            return Candidate(None, joined([_with_wrapped_lines(lines, at)]))
    *before, last = [line for line in lines if line.text.strip()] or [Line("")]
    text = last.text.strip()
    if not before and as_code(text) and (check := _ASSERT.match(text)):
        frames = (Frame("", None, text, None),)
        return Candidate("AssertionError", check[2] or "", "exception", frames=frames)
    is_asked = any(line.text.endswith("?") for line in before)
    if _LAST_WORDS.match(text) and not (is_asked or last.level):
        return Candidate(None, joined([text]))
    return None


def complaint_before_abort(lines: list[Line]) -> Candidate | None:
    """Native code prints its reason and calls abort(), and the shell then says only "Aborted"."""
    texts = [line.text.strip() for line in lines if line.text.strip()]
    end = next((at for at, text in enumerate(texts) if _ABORT.search(text)), 0)
    for text in reversed(texts[max(0, end - MAX_LINES_BEFORE_ABORT) : end]):
        if "arning" not in text and (announced_message(text) or "error:" in text.lower()):
            return Candidate(None, joined([text]), "crash")
    return None


def _with_wrapped_lines(lines: list[Line], at: int) -> str:
    """Rich's logger folds a long message into its column."""
    text = lines[at].text
    for line in lines[at + 1 : at + MAX_PARAGRAPH_LINES] if lines[at].logged else []:
        if line.logged or indent(line.text) < 8:
            break
        text += " " + line.text.strip()
    return text


def _paragraph(lines: list[Line], at: int) -> str:
    """Lines that were wrapped in mid-sentence are joined."""
    message = lines[at].text.strip()
    for line in lines[at + 1 : at + MAX_PARAGRAPH_LINES]:
        text = line.text.strip()
        if not text or line.logged or is_output(text) or is_personal(text) or "Traceback" in text:
            break
        message += ("\n" if message.endswith((".", ":", "/")) else " ") + text
    return joined(message.split("\n"))
