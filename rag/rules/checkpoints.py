"""What `torch.load` refused in a checkpoint, and whether that is safe to allow."""

import re
from typing import Literal, NotRequired, TypedDict

from rag.core.patterns import lazy

# As torch 1.13 to 2.3 name a global, as later releases do, and as they name an instance's class.
_REFUSED = lazy(r"(?:Unsupported class |\bGLOBAL |but got <class ')(\w+(?:\.\w+)*)")
_OPERAND = lazy(r"Unsupported operand (\d{1,3})")
_BUILTINS = lazy(r"^(?:builtins|__builtin__)\.")
# Building one of these runs no code of the file's choosing. Only these may go on an allow-list.
_INERT = lazy(
    r"argparse\.Namespace|types\.SimpleNamespace|datetime\.(?:date|datetime|time|timedelta|timezone)"
    r"|pathlib\.(?:_local\.)?(?:Pure)?(?:Posix|Windows)Path|decimal\.Decimal|fractions\.Fraction"
    r"|range|slice|frozenset|torch\.torch_version\.TorchVersion"
    r"|numpy\.(?:_?core\.multiarray\.(?:scalar|_reconstruct)|ndarray|dtype)"
    r"|numpy\.dtypes\.(?:Bool|U?Int\d+|Float\d+)DType"
)
# This list only sharpens the warning. A global that is on neither list is not trusted either.
_RUNS_CODE = lazy(
    r"exec|execfile|eval|compile|open|file|getattr|setattr|delattr|apply|__import__|globals|locals"
    r"|vars|breakpoint|input|map|filter|type"
    r"|(?:os|posix|nt|sys|subprocess|commands|pty|shutil|tempfile|io|_io|socket|_socket|ssl"
    r"|urllib\d?|http|httplib|requests|httpx|aiohttp|ftplib|smtplib|webbrowser|asyncio|ctypes"
    r"|multiprocessing|threading|_thread|runpy|importlib|imp|pkgutil|pydoc|code|codeop|pdb|bdb"
    r"|timeit|profile|cProfile|trace|pip|venv|marshal|pickle|_pickle|cPickle|shelve|dill"
    r"|cloudpickle|operator|_operator|torch\.(?:hub|serialization|jit|utils\.collect_env))\..+"
    r"|types\.(?:Code|Function|Method)Type|functools\.(?:partial|reduce)"
    r"|torch\.(?:load|save|storage\._load_from_bytes)|(?:numpy|joblib)\.load\w*"
    r"|numpy\.testing\..+"
)
_MODEL_LIBRARY = lazy(r"^(?:torch\.nn|torchvision\.models|timm\.models)\.|\.modeling_")
_SETTINGS = lazy(r"config|args|output", re.IGNORECASE)


class Refusal(TypedDict):
    # "code" if any global can run code. "unreadable" if torch stopped at a byte, not at a global.
    kind: Literal["code", "data", "numpy", "unreadable", "unvetted"]
    is_model: bool
    name: NotRequired[str]
    byte: NotRequired[int]


def refusal(message: str, log: str, code: str) -> Refusal:
    """What `torch.load` refused: `kind` is `code`, `data`, `numpy`, `unreadable` or `unvetted`."""
    names = refused_globals(message) + refused_globals(log)
    threats = list(filter(runs_code, names))
    found = Refusal(kind="unvetted", is_model=False)
    if byte := _OPERAND.search(log):
        found["kind"], found["byte"] = "unreadable", int(byte[1])
    if names:
        found["name"] = name = (threats or names)[0]
        found["is_model"] = is_model_class(name, code)
        if threats:
            found["kind"] = "code"
        elif is_inert(name):
            found["kind"] = "numpy" if name.startswith("numpy.") else "data"
    return found


def refused_globals(text: str) -> list[str]:
    """The classes and functions that torch's messages name. It stops at a file's first one."""
    return list(dict.fromkeys(_BUILTINS.sub("", name) for name in _REFUSED.findall(text)))


def is_inert(name: str) -> bool:
    """Whether a global of a checkpoint is known to hold only data."""
    return _INERT.fullmatch(name) is not None


def runs_code(name: str) -> bool:
    """Whether it is known to run code, or to reach files or the network."""
    return _RUNS_CODE.fullmatch(name) is not None


def is_model_class(name: str, code: str) -> bool:
    """Whether it is a model's class, by its package, its definition or how the file is used."""
    if re.search(rf"class {re.escape(name.rpartition('.')[2])}\([\w.]*Module\)", code):
        return True
    loaded_as_model = re.search(r"\b(?:model|net)\w* = torch\.load\(", code) and re.search(
        r"^__main__|model", name
    )
    return bool((_MODEL_LIBRARY.search(name) or loaded_as_model) and not _SETTINGS.search(name))


def is_pickle_opcode(byte: int) -> bool:
    """Whether it is an instruction of any pickle protocol."""
    import pickletools

    return any(ord(opcode.code) == byte for opcode in pickletools.opcodes)
