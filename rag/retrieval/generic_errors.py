"""Errors that Python says of any mistake in any program, where the same words prove little."""

import builtins
import re
import sys

from rag.analysis.passages import error_text, error_words, is_bare
from rag.analysis.words import Term, words
from rag.core.patterns import lazy
from rag.tracebacks import Error, Paste

_SAID_BY_PYTHON = lazy(
    r"has no attribute|object is not|object does not support|object cannot be|has no len"
    r"|unsupported operand|not supported between|values to unpack|cannot unpack|is not defined"
    r"|referenced before|access local variable|positional argument|keyword argument"
    r"|multiple values for|(?:list|tuple|string) (?:assignment )?ind(?:ex|ices)|unhashable type"
    r"|division (?:or modulo )?by zero|invalid literal|could not convert string|recursion depth"
    r"|can only concatenate|No module named|cannot import name|codec can't|invalid syntax"
    r"|unexpected indent|Expecting value|not JSON serializable|changed size during"
    r"|argument must be a|bytes-like object|math domain error|empty sequence|not in list"
    r"|No such file|Permission denied|a directory|File exists|Broken pipe|already in use"
    r"|Connection (?:refused|reset)|timed out|[Cc]an(?:'t|not) pickle|load key|Ran out of input"
    r"|pickle data was"
)
_SIGNAL = lazy(
    r"^(?:Fatal Python error: )?(?:Segmentation fault|Aborted|Bus error|Illegal instruction)"
    r"|^Killed|core dumped"
)
_NAME = lazy(r"(?<!\w)'([\w.]+)'|([\w.]+)\(\)")
_IMPORT = lazy(r"^[ \t]*(?:from|import) (\w+)", re.MULTILINE)
_PYTHONS_OWN = {"NoneType", "function", "method", "module", "main", "init"}.union(
    sys.stdlib_module_names, *map(dir, (builtins, dict, list, str, bytes, set))
)
# Frames that say where a program was run, and not what it is about.
_HOSTS = {"IPython", "ipykernel", "_pytest", "pytest", "pluggy", "debugpy"}


def is_generic(error: Error) -> bool:
    module, dot, _ = (error.type or "").partition(".")
    # Libraries raise pickle's exceptions with messages of their own.
    from_stdlib = dot and module in sys.stdlib_module_names and "pickle" not in module
    if from_stdlib or _SAID_BY_PYTHON.search(error.signature):
        return True
    if error.kind != "exception":
        return _SIGNAL.search(error.signature) is not None
    return is_bare(error)


def named_words(error: Error) -> list[frozenset[str]]:
    """The words of each class, module and function that the message names, but Python's own."""
    names = _names(error)
    if error.type == "ImportError" and _PYTHONS_OWN.intersection(names):
        return []
    if is_bare(error):
        # Keys are everyday words, so a thread must have failed on this one.
        names = [error_text(error) for name in names if name not in _PYTHONS_OWN]
    worded = (frozenset(error_words(name)) for name in names if name not in _PYTHONS_OWN)
    return list(filter(None, worded))


def subject(error: Error) -> list[Term]:
    """The message's last name, if it has one: the attribute, argument or module at fault."""
    spellings = (tuple(words(name)) for name in _names(error)[-1:])
    return [spelt if len(spelt) > 1 else spelt[0] for spelt in spellings if spelt]


def _names(error: Error) -> list[str]:
    return list(map("".join, _NAME.findall(error.signature)))


def library_words(paste: Paste) -> list[str]:
    """The packages in the paste's frames and imports."""
    frames = paste.error.frames if paste.error else ()
    packages = {frame.package for frame in frames if frame.package}
    packages.update(_IMPORT.findall(paste.code))
    return words(" ".join(sorted(packages - _PYTHONS_OWN - _HOSTS)))
