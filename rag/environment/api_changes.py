"""Which releases of a library have a module, a name, an attribute or an argument.

`eval/api_changes/build.py` writes the tables. In them a set of releases is a bit mask, the oldest
release lowest, and names with the same mask are joined by spaces, so that little is parsed.
"""

import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from rag.environment.stack import Series, series

DATA = Path(__file__).with_name("api_changes_data")
# The name that each is imported by, and its distribution.
LIBRARIES = {
    name: name.replace("_", "-")
    for name in (
        *("torch", "torchvision", "torchaudio", "numpy", "transformers", "huggingface_hub"),
        *("diffusers", "peft", "trl", "accelerate", "datasets", "pytorch_lightning", "lightning"),
    )
}
# Listed among a function's arguments if it has `**kwargs`.
ANY_KEYWORD = "**"
# Listed for a dataclass, which also takes the fields of its bases.
INHERITED_FIELDS = "*fields"
_DEEPEST_ANCESTOR = 8

# What is older than these is from early 2023 or before: too old to send anyone back to.
OLDEST_CURRENT: dict[str, Series] = {
    "torch": (2, 0),
    "torchvision": (0, 15),
    "torchaudio": (2, 0),
    "transformers": (4, 26),
    "pytorch-lightning": (1, 9),
    "numpy": (1, 24),
}


@dataclass(frozen=True, slots=True)
class ApiChange:
    """Why a version lacks something: `release` removed it, or is the first to have it."""

    kind: Literal["removed", "added"]
    release: str
    # The release that was read before it, or None when `release` is the oldest in the table.
    previous: str | None = None
    # The release that undid it: removed an addition, or brought back what was removed.
    until: str | None = None

    @property
    def when(self) -> str:
        """The release, or the range when one that was not read may have made the change."""
        this, before = series(self.release), series(self.previous)
        if not (this and before):
            return f"in {self.release} or earlier"
        if this in (before, (before[0], before[1] + 1), (before[0] + 1, 0)):
            return f"in {self.release}"
        return f"between {self.previous} and {self.release}"


@dataclass(frozen=True, slots=True)
class History:
    table: "Table"
    # The releases that have it.
    mask: int
    # The releases that have its module, class or function. The others say nothing about it.
    scope: int

    def __bool__(self) -> bool:
        return bool(self.mask)

    def change(self, version: str | None) -> ApiChange | None:
        """What explains its absence from `version`; if that is unknown, the latest change."""
        releases = self.table.releases
        having = [i for i in range(len(releases)) if self.mask >> i & 1]
        lacking = [i for i in range(len(releases)) if (self.scope & ~self.mask) >> i & 1]
        if not having:
            return None
        at = self.table.position(version)
        if at is None:
            at = max(lacking, default=having[0])
            # It was added, removed and added again. An upgrade helps in both gaps.
            if lacking and lacking[0] < having[0] and at < having[-1]:
                at = lacking[0]
        if at in having:
            return None
        if at > having[0] and at not in lacking:
            return None
        if earlier := [i for i in having if i < at]:
            is_back = having[-1] == len(releases) - 1
            back = next((releases[i] for i in having if is_back and i > lacking[-1]), None)
            return ApiChange("removed", releases[earlier[-1] + 1], releases[earlier[-1]], back)
        first = having[0]
        gone = releases[having[-1] + 1] if max(lacking, default=0) > having[-1] else None
        return ApiChange("added", releases[first], releases[first - 1] if first else None, gone)


@dataclass(frozen=True, slots=True)
class Replacement:
    """What to write in place of a name or a keyword: in words, and as an edit if that is exact."""

    advice: str
    # The release, where the wheels do not show the removal.
    removed: str | None = None
    # The old call's keywords that the replacement ignores or refuses.
    arguments: dict[str, "Replacement"] = field(default_factory=dict)
    # The keywords, with their code, that give the replacement the old defaults.
    defaults: dict[str, str] = field(default_factory=dict)
    # The new name or keyword.
    name: str = ""
    # The new name is Python's own, and not the module's.
    is_builtin: bool = False
    # For an import: the module to take the same names from, or the statement to write.
    module: str = ""
    statement: str = ""
    # The old call and the new, with stand-ins for the arguments: `a.ptp()` and `np.ptp(a)`.
    call: Sequence[str] = ()
    # The object is called, in place of its method.
    calls_owner: bool = False
    # The keyword may go without any loss.
    drop: bool = False
    # The arguments that stand for each value of the keyword. `N` is any count.
    values: dict[str, str] = field(default_factory=dict)
    # What stands for them in a call that lacks some other keyword.
    without: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_name(cls, new: str) -> "Replacement":
        return cls(f"Write `{new}` in its place.", name=new)

    @classmethod
    def of_keyword(cls, old: str, new: str) -> "Replacement":
        return cls(f"Replace `{old}=` with `{new}=`.", name=new)

    @classmethod
    def of_import(cls, statement: str) -> "Replacement":
        return cls(f"Change the import to `{statement}`.", statement=statement)

    def after(self, sentence: str) -> "Replacement":
        return replace(self, advice=f"{sentence} {self.advice}")


class Table:
    def __init__(self, library: str, stored: dict[str, Any]) -> None:
        self.library = library
        self.distribution = LIBRARIES[library]
        self.releases: list[str] = stored["releases"]
        self._all = (1 << len(self.releases)) - 1
        self._stored = stored

    def position(self, version: str | None) -> int | None:
        """The index of the last release not newer than `version`; -1 before the first."""
        if not (wanted := series(version)):
            return None
        return sum(series(release) <= wanted for release in self.releases) - 1

    def bit(self, version: str | None) -> int:
        """The mask of `version`, or of the newest release when it is unknown."""
        at = self.position(version)
        return 1 << (len(self.releases) - 1 if at is None else max(at, 0))

    def module(self, module: str) -> History:
        return History(self, self._mask("names", module, ""), self._all)

    def name(self, module: str, name: str) -> History:
        """A name in a module, which may be a submodule."""
        mask = self._mask("names", module, name) | self._mask("incidental", module, name)
        submodule = self.module(f"{module}.{name}")
        return History(self, mask | submodule.mask, self.module(module).mask)

    def member(self, owner: str, name: str, depth: int = _DEEPEST_ANCESTOR) -> History:
        """An attribute of a class or of its bases in this library."""
        mask = self._mask("members", owner, name)
        for base, inherits in self._entries("bases", owner) if depth else ():
            mask |= inherits & self.member(base, name, depth - 1).mask
        return History(self, mask, self._mask("members", owner, ""))

    def argument(self, function: str, name: str, depth: int = _DEEPEST_ANCESTOR) -> History:
        """A keyword of a function or of "Class.method", which may be inherited."""
        mask, scope, any_keyword, fields = (
            self._mask("arguments", function, one)
            for one in (name, "", ANY_KEYWORD, INHERITED_FIELDS)
        )
        passes_on = ~scope | any_keyword | fields
        owner, _, method = function.partition(".")
        for base, inherits in self._entries("bases", owner) if depth and method else ():
            inherited = self.argument(f"{base}.{method}", name, depth - 1)
            mask |= inherits & passes_on & inherited.mask
            scope |= inherits & inherited.scope
        # A keyword that leaves the signature is still accepted for as long as there is `**kwargs`.
        while (longer := mask | (mask << 1 & any_keyword)) != mask:
            mask = longer
        return History(self, mask, scope)

    def foreign_bases(self, owner: str) -> list[str]:
        """The ancestors of a class that another library defines."""
        return [name for name in self.ancestors(owner) if name not in self._stored["members"]]

    def ancestors(self, owner: str) -> list[str]:
        found = [owner]
        for name in found:
            found += [base for base, _ in self._entries("bases", name) if base not in found]
        return found[1:]

    def modules(self, bit: int) -> list[str]:
        return [name for name in self._stored["names"] if self.module(name).mask & bit]

    def all_modules(self) -> list[str]:
        return list(self._stored["names"])

    def homes(self, name: str, bit: int) -> list[str]:
        """The modules that define or export `name` in one release."""
        return [
            module
            for module, groups in self._stored["names"].items()
            if any(name in joined for joined in groups.values())
            and self._mask("names", module, name) & bit
        ]

    def methods(self, method: str) -> list[str]:
        """Every "Class.method" of this name."""
        return [path for path in self._stored["arguments"] if path.endswith(f".{method}")]

    def listing(
        self, section: Literal["names", "members", "arguments"], owner: str, bit: int
    ) -> list[str]:
        """The names of a module, attributes of a class or keywords of a function in one release."""
        entries = self._entries(section, owner)
        return [name for name, mask in entries if mask & bit and name.isidentifier()]

    def successor(self, old: str) -> str | None:
        """What a deprecation names for "name", "Class.attribute" or "function(argument)"."""
        stated: dict[str, str] = self._stored["replacements"]
        return stated.get(old)

    def has_word(self, word: str) -> bool:
        """Whether any release has a name, an attribute or an argument that is spelt so."""
        sections = (self._stored[each] for each in ("names", "members", "arguments"))
        groups = (group for section in sections for group in section.values())
        return any(f" {word} " in f" {joined} " for group in groups for joined in group.values())

    def _entries(self, section: str, owner: str) -> Iterator[tuple[str, int]]:
        for mask, joined in self._stored[section].get(owner, {}).items():
            yield from ((name, int(mask, 16)) for name in joined.split(" "))

    def _mask(self, section: str, owner: str, name: str) -> int:
        groups: dict[str, str] = self._stored[section].get(owner, {})
        masks = (int(mask, 16) for mask, joined in groups.items() if f" {name} " in f" {joined} ")
        return next(masks, 0)


@cache
def table(library: str) -> Table:
    return Table(library, _load(library))


def libraries_defining(name: str) -> list[str]:
    """The libraries in which some release has a class or a function of this name."""
    return [library for library, names in _owners().items() if f" {name} " in f" {names} "]


@cache
def replacements() -> dict[str, dict[str, Replacement]]:
    """By library, then by "module.name", "Class.attribute" or "Class(argument)"."""
    import tomllib

    stored = tomllib.loads((DATA / "replacements.toml").read_text(encoding="utf-8"))
    # One library under two names.
    lightning = json.dumps(stored["pytorch_lightning"])
    stored["lightning"] = json.loads(lightning.replace("pytorch_lightning", "lightning.pytorch"))
    return {
        library: {
            key: _replacement(value, keyword=key.partition("(")[2].removesuffix(")"))
            for keys, value in stored.get(library, {}).items()
            for key in keys.split()
        }
        for library in LIBRARIES
    }


def _replacement(stored: str | dict[str, Any], keyword: str) -> Replacement:
    if isinstance(stored, str):
        return Replacement(stored)
    new = stored.get("name", "")
    plain = Replacement.of_keyword(keyword, new) if keyword else Replacement.of_name(new)
    arguments = {old: _replacement(each, old) for old, each in stored.get("arguments", {}).items()}
    return replace(replace(plain, **stored), arguments=arguments)


@cache
def _owners() -> dict[str, str]:
    return _load("owners")


def _load(name: str) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))
    return stored
