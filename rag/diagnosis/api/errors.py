"""What an error says is missing, and whose code asked for it."""

import ast
import re
import sys
from typing import Literal, NamedTuple, get_args

from rag.core.patterns import lazy
from rag.results import Location
from rag.tracebacks import Error, Frame

# An argument that a function does not take, lacks or gets twice, or too many of them.
CallKind = Literal["keyword", "required", "doubled", "surplus"]
CALL_KINDS = get_args(CallKind)
MissingKind = (
    Literal["module", "name", "attribute", "key", "variable", "overload", "uncallable"] | CallKind
)

_Q = "['\"`‘’“”]"
_NAME = r"(?P<name>\w{1,100})"
_OWNER = r"(?P<owner>[\w.]{1,200})"
# A pattern is compiled only if the message has the words before it, which keeps start-up fast.
_MESSAGES: tuple[tuple[str, MissingKind, str], ...] = (
    ("No module", "module", rf"No module named {_Q}?{_OWNER}\.{_NAME}"),
    ("No module", "module", rf"No module named {_Q}?{_NAME}(?![\w.-]*\w)"),
    ("import", "name", rf"cannot import name {_Q}?{_NAME}{_Q}?(?: from [a-z ]*{_Q}{_OWNER})?"),
    (
        "has no",
        "name",
        rf"module {_Q}?{_OWNER}{_Q}?(?: from '[^']*')? has no attribute {_Q}?{_NAME}",
    ),
    ("removed", "name", rf"`(?P<owner>np)\.{_NAME}` was removed"),
    ("removed", "attribute", rf"`{_NAME}` was removed from the (?P<owner>ndarray) class"),
    ("has no", "attribute", rf"\b{_OWNER}{_Q}?(?: object)? has no attribute {_Q}?{_NAME}"),
    ("keyword", "keyword", rf"\b{_OWNER}\(\) got an unexpected keyword argument\s+{_Q}?{_NAME}"),
    ("required", "required", rf"\b{_OWNER}\(\) missing \d+ required [\w -]+:\s+{_Q}{_NAME}"),
    ("multiple", "doubled", rf"\b{_OWNER}\(\) got multiple values for [a-z ]+\s{_Q}{_NAME}"),
    ("positional", "surplus", rf"\b{_OWNER}\(\) takes [\w ]+ positional arguments? but"),
    # `inspect.Signature.bind`, which some decorators call, does not name the function.
    ("keyword", "keyword", rf"^got an unexpected keyword argument {_Q}{_NAME}"),
    ("required", "required", rf"^missing a required (?:keyword-only )?argument: {_Q}{_NAME}"),
    ("combination", "overload", rf"\b{_OWNER}\(\) received an invalid combination of arguments"),
    ("(): argument", "overload", rf"\b{_OWNER}\(\): argument '"),
    ("not callable", "uncallable", r"^'module' object is not callable"),
    ("not defined", "variable", rf"^name {_Q}{_NAME}{_Q} is not defined"),
)
_BLANKS = r"(?: |\\[ntr]|\\xa0)*+"
# More than a few words are a library's message, and no key.
_KEY = lazy(rf"'{_BLANKS}(?:[\w./-]{{1,200}}+{_BLANKS}){{1,3}}'")
_FROM = lazy(r"from ([\w.]+) import \(?([\w, ]*)")
_FORWARDS = lazy(r"\*\*\w*kw\w*")
# torch keeps stubs of these that only raise, and their frame says which one was called.
_STUB = lazy(r"^This function was deprecated since .*removed")
_LOOKUPS = ("__getattr__", "__getattribute__", "_get_module", "import_module")
_KEY_LOOKUPS = ("__getitem__", "__missing__")


class Missing(NamedTuple):
    kind: MissingKind
    # A module; for an attribute its class; for an argument "function" or "Class.method".
    # Empty for a key, a variable and a top-level module.
    owner: str
    name: str


class Caller(NamedTuple):
    """The code that asked for what is missing."""

    frame: Frame | None

    @property
    def package(self) -> str | None:
        """The installed package that it belongs to. It comes from the paste: never run it."""
        top = self.frame.package if self.frame else ""
        return top if top.isidentifier() else None

    @property
    def is_remote_code(self) -> bool:
        """A model's own code, which `trust_remote_code=True` downloads."""
        return bool(self.frame and self.frame.is_downloaded)

    @property
    def is_user(self) -> bool:
        return self.frame is not None and self.frame.is_editable

    @property
    def is_foreign(self) -> bool:
        """Installed or downloaded code, which no advice may ask the user to edit."""
        return self.frame is not None and not self.is_user

    @property
    def code(self) -> str:
        return (self.frame.code or "")[:500] if self.frame else ""

    @property
    def classes(self) -> list[str]:
        """Those that its line builds."""
        return re.findall(r"\b([A-Z]\w*)\(", self.code)

    @property
    def location(self) -> Location | None:
        if self.is_user and self.frame and self.frame.line:
            return Location(self.frame.path, self.frame.line, self.frame.code or "")
        return None

    def imported_from(self, module: str) -> tuple[str, list[str]]:
        """The full module and the names in its `from ... import`, if that starts with `module`."""
        found = _FROM.match(self.code)
        if not found or not f"{found[1]}.".startswith(f"{module}."):
            return module, []
        return found[1], [part.split()[0] for part in found[2].split(",") if part.strip()]


def read_missing(error: Error) -> Missing | None:
    message = error.message[:1000]
    if error.frames and _STUB.search(message):
        return Missing("name", "torch", (error.frames[-1].function or "").lstrip("_"))
    if error.type == "KeyError" and _KEY.fullmatch(message.strip()):
        return Missing("key", "", ast.literal_eval(message.strip()))
    for needed, kind, pattern in _MESSAGES:
        if needed in message and (found := re.search(pattern, message)):
            parts = found.groupdict("")
            owner = parts.get("owner", "") or (_imported_module(error) if kind == "name" else "")
            if kind == "attribute":
                owner = owner.rpartition(".")[2]
            elif kind == "overload":
                return Missing(kind, owner, _stray_keyword(message))
            elif kind in CALL_KINDS and not owner:
                owner = _bound_function(error)
            elif kind in CALL_KINDS:
                # A forum renders __init__ as a bold "init".
                owner = re.sub(r"\binit$", "__init__", ".".join(owner.split(".")[-2:]).lstrip("."))
            return Missing(kind, "numpy" if owner == "np" else owner, parts.get("name", ""))
    return None


def find_caller(error: Error, missing: Missing) -> Caller:
    frames = [
        frame
        for frame in error.frames
        if frame.function not in _LOOKUPS and not (frame.module or "").startswith("importlib")
    ]
    if _STUB.search(error.message):
        frames = [frame for frame in frames if not (frame.module or "").startswith("torch._")]
    if missing.kind == "key":
        # A mapping's own `__getitem__` only reports it.
        while frames and frames[-1].module and frames[-1].function in _KEY_LOOKUPS:
            frames.pop()
    if missing.kind in CALL_KINDS:
        # Decorators and `super().__init__(**kwargs)` only hand the keyword on.
        while frames and _hands_on(frames[-1], missing.name):
            frames.pop()
    caller = Caller(frames[-1] if frames else None)
    # runpy, pickle or a thread pool only acts for some code that the paste does not show.
    return Caller(None) if caller.package in sys.stdlib_module_names else caller


def _hands_on(frame: Frame, keyword: str) -> bool:
    code = frame.code or ""
    if frame.module == "inspect":
        return True
    if not frame.module or (keyword and re.search(rf"\b{keyword}=", code)):
        return False
    return bool(_FORWARDS.search(code) or re.search("wrap|inner|decorat", frame.function or ""))


def _imported_module(error: Error) -> str:
    """Before Python 3.7 the message does not name the module."""
    found = _FROM.match(error.frames[-1].code or "") if error.frames else None
    return found[1] if found else ""


def _stray_keyword(message: str) -> str:
    """One that the call has, and that none of the forms listed after it has."""
    got, _, forms = re.sub(r"didn't match.*", "", message).partition("but expected")
    given = re.findall(r"(\w+)=", got)
    return next((name for name in given if forms and not re.search(rf" {name}\b", forms)), "")


def _bound_function(error: Error) -> str:
    calling = [frame for frame in error.frames if not _hands_on(frame, "")]
    called = re.search(r"(\w+)\(", calling[-1].code or "") if calling else None
    return called[1] if called else "the function"
