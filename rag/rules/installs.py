"""`install` and `uninstall` in a note. docs/notes.md describes them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from rag.core.patterns import lazy
from rag.environment.commands import Plan
from rag.environment.stack import package_name
from rag.rules.expressions import Written

if TYPE_CHECKING:
    from rag.environment.setup import Setup

_BOUND = r"(?:[<>]=?|[=!~]=)\d{1,9}(?:\.\d{1,9}){0,3}(?:\.\*|\.post\d{1,3})?"
_COMPUTED = lazy(rf"(?a)([\w.-]+?)(?:{_BOUND}(?:,{_BOUND})*)?")
_BUILD = lazy(r"(?a)--build=(cuda|cpu|xpu|cu\d{2,3}|rocm\d\.\d)")
_LINKS = lazy(r"(?a)[\w.+/-]+")
_SWITCHES = {"--upgrade": "upgrade", "--reinstall": "reinstall", "--from-source": "from_source"}


def install_functions(setup: "Callable[[], Setup] | None" = None) -> dict[str, Callable[..., Plan]]:
    """`setup` is called only when a command is needed. Without it, nothing is known."""
    return {"install": partial(_install, setup), "uninstall": partial(_uninstall, setup)}


def _install(setup: "Callable[[], Setup] | None", *arguments: Any) -> Plan:
    from rag.environment.installer import install
    from rag.environment.setup import Setup

    requirements, options = [], []
    named: dict[str, Any] = {}
    for word in _words(arguments):
        if word in _SWITCHES:
            named[_SWITCHES[word]] = True
        elif build := _BUILD.fullmatch(word):
            named["build"] = build[1]
        elif word.startswith("--") and isinstance(word, Written):
            options += word.split("=", 1)
        else:
            requirements.append(_requirement(word))
    if not requirements:
        raise ValueError
    return install(setup() if setup else Setup(), *requirements, options=options, **named)


def _uninstall(setup: "Callable[[], Setup] | None", *arguments: Any) -> Plan:
    from rag.environment.installer import uninstall
    from rag.environment.setup import Setup

    return uninstall(setup() if setup else Setup(), *map(_requirement, _words(arguments)))


def _words(arguments: tuple[Any, ...]) -> Iterator[str]:
    """A list counts as its items, and a word that ends in an operator or "/" takes the next."""
    items = iter(
        [one for each in arguments for one in (each if isinstance(each, list) else [each])]
    )
    for item in items:
        if not isinstance(item, str):
            raise TypeError
        if isinstance(item, Written) and item.startswith("--find-links=") and item.endswith("/"):
            # The note names the host, and a paste at most the page.
            page = str(next(items, ""))
            if not _LINKS.fullmatch(page) or ".." in page:
                raise ValueError
            yield Written(item + page)
        elif item:
            yield item + str(next(items, "")) if item[-1] in "<>=" else item


def _requirement(word: str) -> str:
    """A paste may choose a version, or a library of the stack, and nothing else."""
    if isinstance(word, Written):
        return str(word)
    found = _COMPUTED.fullmatch(word)
    name = package_name(found[1]) if found else None
    if not (found and name):
        raise ValueError
    return name + word[found.end(1) :]
