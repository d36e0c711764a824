"""Takes out of a job's output the tracebacks that it printed and then went on from.

The text of a caught error is that of a fatal one. But a traceback starts at the frame that caught
it, so the source of that frame says what happened next.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rag.core.patterns import lazy
from rag.core.source import Source, calls_in, names_in
from rag.evidence.source_files import Access, read_source

_COLOUR = lazy(r"\x1b\[[\d;]*m")
_HEADER = "Traceback (most recent call last):\n"
# Each line may start with a rank's label.
_TRACEBACK = lazy(
    r"^(?P<label>[^\n]{0,40}?)Traceback \(most recent call last\):\n"
    r'(?P=label)  File "(?P<file>[^"\n]+)", line (?P<line>\d+).*\n'
    r"(?:(?P=label) .*\n)*+(?P=label)(?P<type>[\w.]+).*\n?",
    re.MULTILINE,
)
_CHAINED = lazy(r"During handling of the above|The above exception was")
# A later error that comes of what the failed lines left undone.
_AFTERMATH = lazy(r"\b(?:NameError|UnboundLocalError): |'NoneType' object")
_LIBRARY = lazy(r"(?i)[/\\](?:site-packages|dist-packages|lib[/\\]python[\d.]+t?)[/\\]")
_ENDS = lazy(r"(?i)(?:^|_)(?:exit|abort|quit|die|fail|kill|killpg|terminate)(?:_|$)")
_STORES = {"append", "add", "put", "put_nowait", "set", "send", "set_exception"}
_LONGEST_OUTPUT = 1 << 20


class _Chain(NamedTuple):
    """Tracebacks that follow from one another. The last one shows what became of them all."""

    start: int
    last: re.Match[str]


def without_survived(output: str, command: Sequence[str], keep_last_words: bool) -> str:
    """With `keep_last_words`, a traceback stays if nothing follows it."""
    given, output = output, "".join(_untangled(_COLOUR.sub("", output)))
    pieces, at = [], 0
    chains = _chains(output)
    ends = [chain.last.end() for chain in chains[1:]]
    for chain, next_end in zip(chains, [*ends, len(output)], strict=False):
        if not _was_survived(chain.last, command):
            break  # Later ones may be quoted in its message.
        rest = output[chain.last.end() : next_end]
        if not _AFTERMATH.search(rest) and (rest.strip() or not keep_last_words):
            pieces.append(output[at : chain.start])
            at = chain.last.end()
    return "".join([*pieces, output[at:]]) if pieces else given


def with_stated_exit(output: str, access: Access) -> str:
    """If the output ends with the message of a `sys.exit` in the program, that is the failure.

    With no exit status to go by, only such a message shows that a caught error was not the end.
    """
    if len(output) > _LONGEST_OUTPUT or "Traceback" not in output:
        return output
    plain = _COLOUR.sub("", output).replace("\r\n", "\n")
    tracebacks = list(_TRACEBACK.finditer(plain))
    files = {found["file"] for found in tracebacks}
    if not all(access.allows(Path(file)) for file in files):
        return output
    before, _, last = plain.rstrip().rpartition("\n")
    if tracebacks and tracebacks[-1].start("type") > len(before):  # It ends with an error.
        return output
    for file in sorted(files):
        exits = calls_in(_source(file, ()).tree, "exit", "SystemExit")
        if call := next((each for each in exits if _exits_with(each, last)), None):
            rest = without_survived(f"{before}\n", (), keep_last_words=False)
            if _HEADER not in rest:
                frame = f'  File "{file}", line {call.lineno}\n    {ast.unparse(call)}\n'
                return f"{rest}{_HEADER}{frame}SystemExit: {last}\n"
    return output


def _exits_with(call: ast.Call, message: str) -> bool:
    parts = [part for given in call.args[:1] for part in getattr(given, "values", [given])]
    words = [str(part.value) for part in parts if isinstance(part, ast.Constant)]
    return len("".join(words)) > 3 and all(each.strip() in message for each in words)


def _untangled(output: str) -> Iterator[str]:
    """Ranks that print the same traceback at once mix their lines. One copy of each is kept."""
    unfinished, mixed = 0, False
    seen: set[str] = set()
    for line in output.splitlines(keepends=True):
        if line == _HEADER:
            mixed = unfinished > 0
            seen = seen if mixed else set()
            unfinished += 1
        if not (unfinished and mixed and line in seen):
            yield line
        if unfinished:
            seen.add(line)
            unfinished -= line != _HEADER and not line.startswith(" ")


def _chains(output: str) -> list[_Chain]:
    chains: list[_Chain] = []
    for found in _TRACEBACK.finditer(output):
        before = output[chains[-1].last.end() : found.start()][-200:] if chains else ""
        start = chains.pop().start if _CHAINED.search(before) else found.start()
        chains.append(_Chain(start, found))
    return chains


def _was_survived(traceback: re.Match[str], command: Sequence[str]) -> bool:
    # Libraries also catch errors to pass them to another thread or process.
    if _LIBRARY.search(traceback["file"]) and not _is_import_error(traceback["type"]):
        return False
    return _goes_on(_source(traceback["file"], command), int(traceback["line"]), traceback["type"])


def _is_import_error(name: str) -> bool:
    return name in ("ImportError", "ModuleNotFoundError")


def _source(file: str, command: Sequence[str]) -> Source:
    """Empty if it cannot be read."""
    if file == "<string>" and "-c" in command[:-1]:
        return _parsed(command[len(command) - command[:-1][::-1].index("-c") - 1])
    # A console script has no suffix.
    return _parsed(read_source(Path(file), Access(), (Path(file).suffix,)) or "")


@lru_cache(maxsize=16)
def _parsed(text: str) -> Source:
    """A server outlives the files that it reads, so their text is the key."""
    return Source("", text)


def _goes_on(source: Source, line: int, error: str) -> bool:
    """Whether a `try` around this line has a handler that leads to no exit."""
    tree, around = source.tree, source.statements_at(line)
    functions = [n for n in around if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    scope = around[around.index(functions[-1]) :] if functions else around
    for block in reversed(scope):
        if not isinstance(block, ast.Try) or set(block.body).isdisjoint(around):
            continue
        if handler := _handler(block, error):
            steps = [*handler.body, *block.finalbody]
            if any(map(_ends, _walk(steps))) or _is_followed_by_exit(tree, block):
                return False
            noted = {*_noted(handler.body), *_flags([*block.body, *block.orelse])}
            if functions and any(isinstance(node, ast.Return) for node in _walk(handler.body)):
                noted |= _results(tree, functions[-1].name)
            return _is_import_error(error) or not _decides_exit(tree, noted)
    return False


def _handler(block: ast.Try, error: str) -> ast.ExceptHandler | None:
    """The one that names the error, or else the widest that prints a traceback."""
    name = error.rpartition(".")[2]
    named = (h for h in block.handlers if h.type and name in names_in(h.type))
    printing = (h for h in reversed(block.handlers) if _prints(h))
    return next(named, None) or next(printing, None)


def _prints(handler: ast.ExceptHandler) -> bool:
    caught = names_in(handler.type) if handler.type else set()
    return any(map(calls_in, handler.body)) and caught != {"KeyboardInterrupt"}


def _ends(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return _ENDS.search(name) is not None
        case ast.Return(ast.Constant(int(status)) | ast.UnaryOp(operand=ast.Constant(int(status)))):
            return status != 0 and status is not True
    return isinstance(node, ast.Raise)


def _is_followed_by_exit(tree: ast.Module, block: ast.Try) -> bool:
    """As in `sys.exit(1)` or `return 1` after a `try` whose body leaves when it succeeds."""
    last = block.body[-1]
    leaves = isinstance(last, ast.Return) or (isinstance(last, ast.Expr) and _ends(last.value))
    bodies = (getattr(node, "body", None) for node in ast.walk(tree))
    body: list[ast.stmt] = next(
        (body for body in bodies if isinstance(body, list) and block in body), [block]
    )
    return leaves and any(map(_ends, _walk(body[body.index(block) + 1 :])))


def _noted(handler: list[ast.stmt]) -> Iterator[str]:
    """The names through which a handler can tell the rest of the program of the failure."""
    for node in _walk(handler):
        match node:
            case ast.Name(name, ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                yield name
            case ast.Call(ast.Attribute(owner, method)) if method in _STORES:
                yield from names_in(owner) - {"self"}


def _flags(steps: list[ast.stmt]) -> Iterator[str]:
    """Those that mark a success, as `done = True` does."""
    for step in steps:
        if isinstance(step, ast.Assign) and isinstance(step.value, ast.Constant):
            yield from _noted([step])


def _results(tree: ast.Module, function: str) -> set[str]:
    """A function, and the variables that take what it returns."""
    assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign))
    return {function, *_noted([node for node in assignments if function in names_in(node.value)])}


def _decides_exit(tree: ast.Module, noted: set[str]) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.If(test) if noted & names_in(test) and any(map(_ends, ast.walk(node))):
                return True
            case ast.Call() | ast.Raise() if _ends(node) and noted & names_in(node):
                return True
            case ast.FunctionDef("main", body=[*_, ast.Return() as last]) if noted & names_in(last):
                return True
    return False


def _walk(steps: list[ast.stmt]) -> Iterator[ast.AST]:
    return (node for step in steps for node in ast.walk(step))
