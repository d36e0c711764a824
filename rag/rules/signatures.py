"""Every function that a note may call, as its signature and docstring declare it.

A parameter that is named `pattern` takes a regular expression.
"""

import inspect
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, get_type_hints

from rag.rules.functions import FUNCTIONS, T
from rag.rules.schema import LoopVariable, Place, Value


class _DefinedElsewhere(Protocol):
    """Those that each failure supplies, and those that are Python's own."""

    def known(self, value: Any) -> bool:
        """Whether it has a value."""

    def flow(self, pattern: str, name: str = "") -> Place:
        """The nearest matching statement that feeds the failing one, or one variable in it."""

    def source(self, pattern: str) -> Place:
        """A matching place anywhere in the user's code."""

    def source_all(self, pattern: str) -> list[Place]:
        """All of those, in file order."""

    def source_in(self, function: str | None, pattern: str) -> list[Place]:
        """The matching places in the functions of that name."""

    def above(self, pattern: str) -> list[Place]:
        """The matching places above the failing line, in its function."""

    def feeds(self, place: Place) -> bool:
        """Whether the statement at a place feeds the failing one."""

    def loop_around(self, place: Place) -> str:
        """The header of the innermost loop around a place."""

    def made_before_loop(self, values: list[Value]) -> list[LoopVariable]:
        """Those of the variables that are first assigned outside the failing loop, and feed it."""

    def definition(self, name: str) -> Place:
        """The place that assigns a variable or an attribute."""

    def install(self, word: Any, *words: Any) -> Any:
        """An [install command](#install-commands)."""

    def uninstall(self, package: Any, *packages: Any) -> Any:
        """The command that removes packages."""

    def len(self, items: Sized) -> int:
        """As in Python."""

    def min(self, items: T | Iterable[T], *more: T) -> T:
        """As in Python."""

    def max(self, items: T | Iterable[T], *more: T) -> T:
        """As in Python."""

    def sum(self, items: Iterable[Any], start: Any = 0) -> Any:
        """As in Python."""

    def abs(self, number: float) -> float:
        """As in Python."""

    def any(self, items: Iterable[Any]) -> bool:
        """As in Python."""

    def all(self, items: Iterable[Any]) -> bool:
        """As in Python."""

    def sorted(self, items: Iterable[T]) -> list[T]:
        """As in Python."""

    def round(self, number: float, digits: int = 0) -> float:
        """As in Python."""

    def int(self, number: float | str, base: int = 10) -> int:
        """As in Python."""


@dataclass(frozen=True, slots=True)
class Declaration:
    signature: inspect.Signature
    # Of each parameter, and of "return".
    types: dict[str, Any]
    meaning: str


@cache
def functions() -> dict[str, Callable[..., Any]]:
    elsewhere = {name: each for name, each in vars(_DefinedElsewhere).items() if name[0] != "_"}
    return {name: each for name, each in FUNCTIONS.items() if name not in elsewhere} | elsewhere


@cache
def declaration(name: str) -> Declaration:
    function = functions()[name]
    parameters = inspect.signature(function).parameters.values()
    signature = inspect.Signature([each for each in parameters if each.name != "self"])
    meaning = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
    return Declaration(signature, get_type_hints(function), meaning)
