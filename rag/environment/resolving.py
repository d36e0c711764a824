"""The least move of some libraries that leaves the others working. torch never moves here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from packaging.version import Version

from rag.environment import compatibility as facts
from rag.environment.api_changes import OLDEST_CURRENT
from rag.environment.compatibility import admits
from rag.environment.releases import (
    Release,
    both,
    floor_of,
    has_ceiling,
    next_major,
    next_minor,
    release_of,
    releases,
    satisfiable,
    tightest,
)
from rag.environment.setup import Setup
from rag.environment.stack import dotted, series

_MOST_OTHER_MOVES = 3
_MOST_TRIES = 150
# A package that is not in the table may ask anything of these.
_CORE = ("numpy", "transformers", "huggingface-hub")
# Nearly everyone has a newer torch than this, so needing it is not worth a remark.
_COMMON_TORCH = (2, 1)

Chosen = dict[str, Release]


class ConflictError(Exception):
    """No command fits. The message is a sentence for the user."""


@dataclass(frozen=True, slots=True)
class Resolution:
    # Names and specifiers.
    moved: dict[str, str]
    held: dict[str, str]
    remarks: list[str]


@dataclass(frozen=True, slots=True)
class _Clash:
    library: str
    dependency: str
    sentence: str


def resolve(setup: Setup, wanted: Mapping[str, str], *, newest: bool = False) -> Resolution:
    """`wanted` maps names to specifiers. With `newest`, they go as far as the rest allows."""
    return _Resolver(setup, wanted, newest).resolution()


def installed_release(setup: Setup, name: str) -> Release:
    """What an installed package needs, by its own metadata where that is known."""
    version = setup.versions[name]
    tabled = release_of(name, version) or Release(version)
    requires = tabled.requires if setup.declared is None else dict(setup.declared.get(name, {}))
    if name == "torch" and admits(f"<{facts.first_for_numpy_2(setup.platform)}", version):
        return Release(version, "", requires, {"numpy": "<2"})
    return Release(version, "", requires, tabled.limits)


@dataclass
class _Resolver:
    setup: Setup
    wanted: Mapping[str, str]
    newest: bool
    tries: int = 0
    staying: Chosen = field(init=False)

    def __post_init__(self) -> None:
        names = (name for name in self.setup.versions if name not in self.wanted)
        installed = {name: installed_release(self.setup, name) for name in names}
        self.staying = {
            name: release
            for name, release in installed.items()
            if name == "torch" or not self._stays_broken(release)
        }

    def _unmet(self, release: Release) -> set[str]:
        versions, requires = self.setup.versions, release.requires
        return {n for n in requires if n in versions and not _accepts(requires[n], versions[n])}

    def _stays_broken(self, release: Release) -> bool:
        """Whether it is broken already and the request does not mend it. It is then ignored."""
        for name in self._unmet(release):
            need, asked = release.requires[name], self.wanted.get(name)
            if asked is None:
                # Only an unmet floor counts: a library often works above its declared ceiling.
                if series(self.setup.versions[name]) < series(floor_of(need)) and releases(name):
                    return True
            elif not satisfiable(both(need, f"=={floor}" if (floor := floor_of(asked)) else asked)):
                return True
        return False

    def resolution(self) -> Resolution:
        tabled = [name for name, asked in self.wanted.items() if self._is_tabled(name, asked)]
        chosen = self._search(tabled)
        moved = {
            name: self._range(name, chosen) if name in chosen else self._untabled(name, chosen)
            for name in [*self.wanted, *chosen]
        }
        moved |= self._absent_ceilings(chosen)
        held = self._held(moved, knows_all=len(tabled) == len(self.wanted))
        return Resolution(moved, held, [*self._remarks(chosen)])

    def _is_tabled(self, name: str, asked: str) -> bool:
        known, version = releases(name), self.setup.versions.get(name)
        if version and admits(asked, version) and not release_of(name, version):
            return False
        is_last = known and version and series(version) >= series(known[-1].version)
        if self.newest and is_last and self._has_newer(name):
            return False
        return any(_in_series(asked, release) for release in known)

    def _search(self, names: list[str]) -> Chosen:
        budgets = [_MOST_OTHER_MOVES] if self.newest else range(_MOST_OTHER_MOVES + 1)
        for budget in budgets:
            self.tries = 0
            if (chosen := next(self._extend({}, names, budget), None)) is not None:
                return chosen
        raise ConflictError(self._conflict(names))

    def _extend(self, chosen: Chosen, pending: list[str], budget: int) -> Iterator[Chosen]:
        if not pending:
            yield chosen
            return
        name, *rest = pending
        for release in self._candidates(name):
            others = self._others_to_move(name, release, chosen, rest)
            if others is None or len(others) > budget:
                continue
            self.tries += 1
            if self.tries > _MOST_TRIES:
                return
            yield from self._extend(chosen | {name: release}, rest + others, budget - len(others))

    def _others_to_move(
        self, name: str, release: Release, chosen: Chosen, pending: list[str]
    ) -> list[str] | None:
        """None if the release clashes with something that cannot move."""
        others = []
        for clash in self._clashes(name, release, chosen):
            other = clash.dependency if clash.library == name else clash.library
            if other in pending or other in others:
                continue
            if other in chosen or other not in self.staying or not releases(other):
                return None
            others.append(other)
        if name in self.wanted or series(release.version) > series(self.setup.versions[name]):
            return others
        # Only a dependency goes back. The user's code may need what a newer library added.
        is_pulled = any(
            not admits(by.need(name), self.setup.versions[name]) for by in chosen.values()
        )
        return others if is_pulled else None

    def _clashes(self, name: str, release: Release, chosen: Chosen) -> Iterator[_Clash]:
        asked = self.wanted.get(name, "")
        version = release.version if admits(asked, release.version) else floor_of(asked)
        for other, theirs in (self.staying | chosen).items():
            if other == name:
                continue
            if not admits(theirs.need(name), version or release.version):
                yield _Clash(other, name, _needs(other, theirs, name))
            # The installer moves a dependency such as tokenizers by itself.
            is_ours = other == "torch" or releases(other)
            if is_ours and not _accepts(release.need(other), theirs.version):
                sentence = f"{_needs(name, release, other)}, and yours is {theirs.version}"
                yield _Clash(name, other, sentence)
        for other, specifier in self.wanted.items():
            if not releases(other) and not satisfiable(both(specifier, release.need(other))):
                yield _Clash(name, other, _needs(name, release, other))

    def _candidates(self, name: str) -> list[Release]:
        """The best first."""
        asked, version = self.wanted.get(name, ""), self.setup.versions.get(name)
        found = [r for r in releases(name) if _in_series(asked, r)]
        # An ancient release declares few limits, and so would seem to fit anything.
        oldest = min(OLDEST_CURRENT.get(name, ()), series(version or found[-1].version))
        current = [r for r in found if series(r.version) >= oldest]
        found = [r for r in current or found if self._installs(r)]
        if version and self.newest and name not in self.wanted:
            # This upgrade may not help, so no other library changes its major version for it.
            found = [r for r in found if series(r.version)[0] == series(version)[0]]
        elif version and self.newest and self._has_newer(name):
            found = [r for r in reversed(found) if series(r.version) > series(version)]
            return sorted(found, key=lambda release: series(release.version)[0])
        if version:
            older = [r for r in reversed(found) if series(r.version) < series(version)]
            # What already meets the request does not go back to suit another library.
            is_met = name in self.wanted and admits(asked, version)
            return [r for r in found if r not in older] + ([] if is_met else older)
        floor = floor_of(asked)
        if not floor or self.newest or self.setup.is_complete or has_ceiling(asked):
            return found[::-1]
        # An unknown version is below the floor. Before 1.0, every minor release may break things.
        alike = [r for r in reversed(found) if 0 < series(r.version)[0] == series(floor)[0]]
        return alike + [r for r in found if r not in alike]

    def _has_newer(self, name: str) -> bool:
        """Whether the request leaves room above the installed release's series."""
        asked, version = self.wanted[name], self.setup.versions[name]
        later = [r for r in releases(name) if series(r.version) > series(version)]
        if later:
            return any(_in_series(asked, release) for release in later)
        return satisfiable(both(asked, f">={next_minor(version)}"))

    def _installs(self, release: Release) -> bool:
        """Whether it and its compiled dependencies have wheels for this Python."""
        python = self.setup.python
        return python is None or (
            admits(release.python, python)
            and satisfiable(both(release.need("tokenizers"), facts.tokenizers_for(python)))
        )

    def _range(self, name: str, chosen: Chosen) -> str:
        version, asked = chosen[name].version, self.wanted.get(name, "")
        later = [series(r.version) for r in releases(name) if series(r.version) > series(version)]
        ends_major = not later or later[0][0] > series(version)[0]
        is_known = name in self.setup.versions
        ceiling = f"<{next_major(version) if ends_major and not is_known else next_minor(version)}"
        # A stated ceiling that does the same is the true limit, which the user should see.
        if later and has_ceiling(asked) and not satisfiable(both(asked, f">={dotted(later[0])}")):
            ceiling = ""
        if is_known:
            return tightest(both(asked, f">={dotted(series(version))}", ceiling))
        # The installer leaves an unknown version alone if it is in the range, so that stays wide.
        demanded = [by.need(name) for by in (self.staying | chosen).values()]
        floors = [f">={floor}" for floor in map(floor_of, demanded) if floor]
        return tightest(both(asked, *floors, ceiling))

    def _untabled(self, name: str, chosen: Chosen) -> str:
        asked, version = self.wanted[name], self.setup.versions.get(name)
        if self.newest and version and self._has_newer(name):
            asked = both(asked, f">{Version(version).public}")
        for other, theirs in (self.staying | chosen).items():
            if not satisfiable(both(asked, theirs.need(name))):
                raise ConflictError(_no_fit({name: tightest(asked)}, [_needs(other, theirs, name)]))
            asked = both(asked, theirs.need(name))
        known = [each for each in (floor_of(asked), version) if each]
        if known and not has_ceiling(asked):
            asked = both(asked, f"<{next_major(max(known, key=Version))}")
        return tightest(asked)

    def _absent_ceilings(self, chosen: Chosen) -> dict[str, str]:
        """A missing dependency comes in its newest release, which an old library may not import."""
        ceilings: dict[str, str] = {}
        for release in chosen.values() if self.setup.is_complete else ():
            for name in release.requires.keys() - {*self.setup.versions, *self.wanted, "torch"}:
                if has_ceiling(release.limits.get(name, "")):
                    ceilings[name] = tightest(both(ceilings.get(name, ""), release.need(name)))
        return dict(sorted(ceilings.items()))

    def _held(self, moved: Mapping[str, str], knows_all: bool) -> dict[str, str]:
        """An installer heeds the requirements of a package only if the command names it."""
        held = {}
        for name in sorted(self.staying.keys() - moved.keys(), key=lambda n: (n != "torch", n)):
            # Naming it would make the installer move what it lacks as well.
            if name != "torch" and self._unmet(self.staying[name]) - moved.keys():
                continue
            limits = any(_excludes_any(self.staying[name].need(each), each) for each in moved)
            may_limit = not self.setup.is_complete and facts.limited_by(name) & moved.keys()
            # The newest release of a package outside the table may move any library.
            is_at_risk = name in _CORE or (
                self.newest and (releases(name) or facts.is_paired(name))
            )
            if name == "torch" or limits or may_limit or (is_at_risk and not knows_all):
                # A package that is compiled against NumPy may have to go back with it.
                steps_back = may_limit == {"numpy"} and "*" not in self.setup.pin(name)
                held[name] = self.setup.pin(name).replace("==", "<=" if steps_back else "==")
        # An old torch does not declare that it needs NumPy 1, which a new package may replace.
        numpy = self.staying["torch"].limits.get("numpy") if "torch" in self.staying else None
        if numpy and not knows_all and "numpy" not in {*moved, *self.setup.versions}:
            held["numpy"] = numpy
        return held

    def _remarks(self, chosen: Chosen) -> Iterator[str]:
        """What the move may break among the packages whose versions are unknown."""
        if self.setup.is_complete:
            return
        back = [n for n, asked in self.wanted.items() if has_ceiling(asked) and not floor_of(asked)]
        for core in (name for name in _CORE if name not in {*self.setup.versions, *chosen}):
            for name in chosen.keys() & back:
                fits = [admits(r.need(name), chosen[name].version) for r in releases(core)]
                if True in fits and not fits[-1]:
                    first = dotted(series(releases(core)[-fits[::-1].index(True)].version))
                    yield f"That breaks {core} {first} and newer, if you have it."
        if "torch" in self.setup.versions:
            return
        floors = {n: floor_of(chosen[n].need("torch")) or "0" for n in chosen if n not in back}
        neediest = max(floors, key=lambda each: Version(floors[each]), default=None)
        if neediest and series(floors[neediest]) > _COMMON_TORCH:
            release = dotted(series(chosen[neediest].version))
            yield f"{neediest} {release} needs torch {floors[neediest]} or newer."

    def _conflict(self, names: list[str]) -> str:
        reasons, chosen = [], dict[str, Release]()
        for name in names:
            candidates = self._candidates(name)
            if not candidates:
                python = self.setup.python
                reasons.append(f"no such release of {name} installs on Python {python}")
                continue
            # For an upgrade, the oldest candidate comes closest to fitting.
            if self.newest or floor_of(self.wanted[name]):
                candidates.sort(key=lambda release: series(release.version))
            nearest = candidates[0]
            clashes = self._clashes(name, nearest, chosen)
            reasons += (clash.sentence for clash in islice(clashes, 3))
            chosen[name] = nearest
        asked = {name: self.wanted[name] for name in names}
        reasons = reasons or ["too many other libraries would have to move"]
        return _no_fit(asked, reasons, "a newer " if self.newest else "")


def _no_fit(wanted: Mapping[str, str], reasons: list[str], newer: str = "") -> str:
    names = " and ".join(f"`{name}{specifier}`" for name, specifier in wanted.items())
    return (
        f"No command installs {newer}{names} and keeps the rest working: {'; '.join(reasons)}. "
        "Change that first, or use a separate environment."
    )


def _needs(name: str, release: Release, dependency: str) -> str:
    return f"{name} {release.version} needs `{dependency}{tightest(release.need(dependency))}`"


def _in_series(specifier: str, release: Release) -> bool:
    """Whether the release or an earlier patch of it will do."""
    if admits(specifier, release.version):
        return True
    floor = floor_of(specifier)
    return bool(floor and series(floor) == series(release.version) and admits(specifier, floor))


def _accepts(specifier: str, version: str) -> bool:
    """A version that was stated as "2.1" may be any of its patches."""
    is_vague = len(Version(version).release) < 3
    return admits(specifier, version) or (
        is_vague and admits(specifier, f"{dotted(series(version))}.99")
    )


def _excludes_any(specifier: str, name: str) -> bool:
    known = releases(name)
    return not all(admits(specifier, r.version) for r in known) if known else bool(specifier)
