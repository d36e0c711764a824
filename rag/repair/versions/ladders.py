"""The moves that are worth a trial, as ladders that lead away from what is installed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from rag.diagnosis.api.suspects import Suspect
from rag.environment.moves import Move
from rag.repair.versions.catalog import Catalog
from rag.repair.versions.packages import Packages, holds, is_heavy

_MOST_SUSPECTS = 3
Pins = dict[str, Version]


@dataclass(slots=True)
class Ladder:
    """A bisection. A rung that is too near fails as before, and one too far fails otherwise."""

    # A sentence on why this way was taken.
    reason: str
    rungs: list[Pins]
    # The rungs to try first, while each fails as before.
    guesses: list[int] = field(default_factory=lambda: [0])
    # The rungs at which a major release begins. Names are removed there above all.
    majors: Sequence[int] = ()
    low: int = 0
    high: int | None = None

    def next_rung(self) -> int | None:
        if self.high is None:
            guesses = (min(at, len(self.rungs) - 1) for at in self.guesses)
            return next((at for at in guesses if at >= self.low), None)
        if self.low >= self.high:
            return None
        return self.high - 1 if self.high in self.majors else (self.low + self.high) // 2

    def learn(self, rung: int, *, is_too_near: bool) -> None:
        if is_too_near:
            self.low = rung + 1
        else:
            self.high = rung


@dataclass(frozen=True, slots=True)
class Planner:
    packages: Packages
    catalog: Catalog

    def ladders(
        self, suspects: Sequence[Suspect], moved: Sequence[Move], is_called_directly: bool
    ) -> Iterator[Ladder]:
        """The smallest and likeliest moves first."""
        sides = {s.distribution: s.side for s in suspects if self._can_move(s.distribution)}
        names = list(sides)[:_MOST_SUSPECTS]
        days = {s.distribution: self._day(s.distribution) for s in suspects[:_MOST_SUSPECTS]}
        yield from self._back_to_the_good_run(moved, names)
        for name in names:
            yield from self._to_what_it_asks_for(name)
        for name in names:
            if sides[name] != "too new":
                yield from self._to_the_last_patch(name)
        for name in filter(sides.get, names):
            day = next((days[other] for other in days if other != name and days[other]), "")
            yield self._down(name, day) if sides[name] == "too new" else self._up(name, day)
        if is_called_directly:
            # What the user's own code misses has more often been removed than not yet added.
            yield from (self._down(name) for name in names[:1] if not sides[name])
        for name in names[:2]:
            yield from self._to_its_own_day(name, names)
        for name in names:
            yield from [self._up(name)] if sides[name] != "too old" else ()
            yield from [self._down(name)] if sides[name] != "too new" else ()

    def _back_to_the_good_run(self, moved: Sequence[Move], first: list[str]) -> Iterator[Ladder]:
        before = {m.name: Version(m.before) for m in moved if m.before and self._can_move(m.name)}
        yield from _growing("That is what this command last ran well with.", before, first)

    def _to_what_it_asks_for(self, name: str) -> Iterator[Ladder]:
        needs, optional = self.packages[name].asks
        for other, need in (optional | needs).items():
            is_extra = other not in needs
            if self._can_move(other) and not holds(need, now := self.packages[other].version):
                fitting = [each for each in self._series(other) if holds(need, each)]
                nearest = [each for each in fitting if each > now][:1]
                # An extra that was never asked for caps much that the package never imports.
                for version in nearest or ([] if is_extra else fitting[-1:]):
                    yield Ladder(f"{name} asks for {other}{need}.", [{other: version}])

    def _to_the_last_patch(self, name: str) -> Iterator[Ladder]:
        now = self.packages[name].version
        for version in self._series(name):
            if version > now and _series_of(version) == _series_of(now):
                yield Ladder(f"A later patch of {name} mends it.", [{name: version}])

    def _up(self, name: str, day: str = "") -> Ladder:
        """`day` is when the package that it must work with came out."""
        now, dates = self.packages[name].version, self.catalog.releases(name)
        later = [each for each in self._series(name) if _series_of(each) > _series_of(now)]
        last = max(len(later) - 1, 0)
        by_day = next((at for at, each in enumerate(later) if dates[each] >= day), last)
        guesses = [by_day, last] if day else [last]
        return Ladder(f"The installed {name} is too old.", [{name: v} for v in later], guesses)

    def _down(self, name: str, day: str = "") -> Ladder:
        now, dates = self.packages[name].version, self.catalog.releases(name)
        earlier = [each for each in self._series(name)[::-1] if _series_of(each) < _series_of(now)]
        by_day = [at for at, each in enumerate(earlier) if dates[each] <= day][:1] if day else []
        major = [at for at, each in enumerate(earlier) if each.major < now.major][:1]
        guesses = [*(by_day or [0]), *(major or [3]), 9]
        rungs = [{name: version} for version in earlier]
        return Ladder(f"The installed {name} is too new.", rungs, guesses, major)

    def _to_its_own_day(self, name: str, first: list[str]) -> Iterator[Ladder]:
        if not (day := self._day(name)):
            return
        then: Pins = {}
        for other in filter(self._can_move, self.packages[name].asks.needs):
            dates, now = self.catalog.releases(other), self.packages[other].version
            last = max((each for each in dates if "" < dates[each] <= day), default=now)
            if _series_of(last) != _series_of(now):
                then[other] = last
        yield from _growing(f"That is what was current when this {name} came out.", then, first)

    def _can_move(self, name: str) -> bool:
        return name in self.packages and self.packages[name].is_published and not is_heavy(name)

    def _day(self, name: str) -> str:
        if name not in self.packages or not self.packages[name].is_published:
            return ""
        return self.catalog.releases(name).get(Version(self.packages[name].version.public), "")

    def _series(self, name: str) -> list[Version]:
        """The last patch of each minor release, the oldest first."""
        return list({_series_of(each): each for each in self.catalog.releases(name)}.values())


def _growing(reason: str, pins: Pins, first: list[str]) -> Iterator[Ladder]:
    """Each rung moves one package more, so a bisection finds the one that matters."""
    names = sorted(pins, key=lambda name: name not in first)
    rungs = [{name: pins[name] for name in names[: count + 1]} for count in range(len(names))]
    if rungs:
        yield Ladder(reason, rungs, [0, len(rungs) - 1] if names[0] in first else [len(rungs) - 1])


def _series_of(version: Version) -> tuple[int, int]:
    return version.major, version.minor
