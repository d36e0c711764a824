"""Proposes moves of packages: those that the diagnosis names, and then those that trials find."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rag.core.findings import Basis, Finding
from rag.diagnosis.api.suspects import may_be_versions, suspects
from rag.diagnosis.diagnose import diagnose
from rag.evidence.failure import Failure, gather_evidence
from rag.evidence.source_files import Access
from rag.jobs.history import what_moved
from rag.repair.draft import Remedy
from rag.repair.runner import Runner
from rag.repair.search import Attempt, OutOfTriesError, SearchListener, TryRemedy
from rag.repair.trial import Trial
from rag.repair.versions.catalog import Catalog, PackageSources
from rag.repair.versions.ladders import Ladder, Pins, Planner
from rag.repair.versions.layering import Layering
from rag.repair.versions.packages import holds, is_heavy
from rag.repair.versions.resolver import NoMoveError

# Trials spent on a smaller move, once one works: of one package, and of several.
_NARROWING, _NARROWING_A_SET = 2, 4
_MOST_UNRESOLVED = 8
# An earlier release lacks such a check, which is no fix.
_SAFETY_CHECK = re.compile(
    r"(?i)vulnerab|CVE-\d|secur|unsafe|trust|pickle|weights_only|certificate"
)
_INDEX_OPTIONS = ("--index-url", "--extra-index-url")


class VersionSearch:
    def __init__(self, runner: Runner, python: Path, listener: SearchListener) -> None:
        self._runner, self._python, self._listener = runner, python, listener
        self._unresolved = 0

    def __call__(self, at: Attempt, try_remedy: TryRemedy) -> Iterator[Remedy]:
        # With another error on the same line, a move may be halfway there, or far off.
        halfway = []
        for attempt in self._attempts(at, try_remedy):
            if _is_past(attempt):
                yield attempt.draft.remedies[-1]
            elif attempt.verdict.kind == "past":
                halfway.append(attempt.draft.remedies[-1])
        yield from halfway

    def _attempts(self, at: Attempt, try_remedy: TryRemedy) -> Iterator[Attempt]:
        for cause in at.trial.answer.causes:
            command = cause.change and cause.change.command
            if command and (remedy := self._as_diagnosed(command, cause.title, at)):
                yield try_remedy(remedy)
        if at.trial.end == "failed" and (failure := self._suspected(at.trial)):
            yield from self._climb(at, failure, try_remedy)
            if self._unresolved and not self._layering.resolver.lowers_dependents:
                self._unresolved, self._layering.resolver.lowers_dependents = 0, True
                self._listener.notice("Now packages that stand in the way may be downgraded too.")
                yield from self._climb(at, failure, try_remedy)

    def _suspected(self, trial: Trial) -> Failure | None:
        """The failure, unless it is a plain bug. An answer lacks the findings that tell."""
        failure = gather_evidence(trial.output, Access(), self._python, trial.inspection or None)
        failure = replace(failure, moved=what_moved(self._runner.job.command))
        lead = None
        for cause in trial.answer.causes[:1]:
            same = (each for each in diagnose(failure) if each.cause.key == cause.key)
            lead = replace(next(same, Finding(cause, Basis.RULE)), cause=cause)
        return failure if may_be_versions(failure, lead) else None

    def _climb(self, at: Attempt, failure: Failure, try_remedy: TryRemedy) -> Iterator[Attempt]:
        """One rung of each ladder in turn, so that no wrong guess uses up the tries."""

        def step(ladder: Ladder) -> Attempt | None:
            if (rung := ladder.next_rung()) is None:
                return None
            remedy = self._for_pins(ladder.rungs[rung], ladder.reason, at)
            attempt = try_remedy(remedy) if remedy else None
            is_same = attempt is not None and attempt.trial.fails_as(at.trial)
            ladder.learn(rung, is_too_near=is_same)
            return attempt

        def narrowed(ladder: Ladder, best: Attempt) -> Attempt:
            pins = ladder.rungs[ladder.high or 0]
            with suppress(OutOfTriesError):
                for _ in range(_NARROWING if len(pins) == 1 else _NARROWING_A_SET):
                    if (nearer := step(ladder)) and nearer.verdict.kind == best.verdict.kind:
                        best, pins = nearer, ladder.rungs[ladder.high or 0]
                last = dict(list(pins.items())[-1:])
                if last != pins and (remedy := self._for_pins(last, ladder.reason, at)):
                    alone = try_remedy(remedy)
                    best = alone if alone.verdict.kind == best.verdict.kind else best
            return best

        ladders: Iterator[Ladder] | list[Ladder] = self._ladders(at, failure)
        while ladders and self._unresolved < _MOST_UNRESOLVED:
            going = []
            for ladder in ladders:
                if attempt := step(ladder):
                    yield narrowed(ladder, attempt) if _is_past(attempt) else attempt
                if ladder.next_rung() is not None and not (attempt and _is_past(attempt)):
                    going.append(ladder)
            ladders = going

    def _ladders(self, at: Attempt, failure: Failure) -> Iterator[Ladder]:
        found, moved = suspects(failure), failure.moved
        if not (moved or any(not is_heavy(each.distribution) for each in found)):
            return
        planner = Planner(self._layering.packages(at.draft.packages), self._catalog)
        last = failure.paste.error.frames[-3:] if failure.paste.error else ()
        yield from planner.ladders(found, moved, any(frame.is_editable for frame in last))

    def _as_diagnosed(self, command: Sequence[str], title: str, at: Attempt) -> Remedy | None:
        if "pip" not in command or "--no-build-isolation" in command:
            return None
        packages, asked, options = self._layering.packages(at.draft.packages), {}, []
        for before, word in pairwise(command[command.index("install") :]):
            if before in _INDEX_OPTIONS:
                options += [before, word]
            elif before not in ("--python", "--upgrade-package"):
                with suppress(ValueError):
                    need = Requirement(word)
                    name = str(canonicalize_name(need.name))
                    is_met = name in packages and holds(str(need.specifier), packages[name].version)
                    if not (need.url or is_met):
                        asked[name] = word
        moves_torch = any(map(is_heavy, asked))
        if not asked or (moves_torch and not self._listener.may_download(title)):
            return None
        return self._remedy(asked, f"{title}.", at, options, not moves_torch)

    def _for_pins(self, pins: Pins, reason: str, at: Attempt) -> Remedy | None:
        packages = self._layering.packages(at.draft.packages)
        goes_back = any(version < packages[name].version for name, version in pins.items())
        if goes_back and _SAFETY_CHECK.search(at.trial.problem):
            return None
        sure = (cause for cause in at.trial.answer.causes[:1] if cause.confidence == "high")
        known = [f"{cause.title}." for cause in sure if cause.origin == "versions"]
        asked = {name: f"{name}=={version}" for name, version in pins.items()}
        return self._remedy(asked, " ".join([*known, reason]), at)

    def _remedy(
        self,
        asked: Mapping[str, str],
        reason: str,
        at: Attempt,
        options: Sequence[str] = (),
        holds_torch: bool = True,
    ) -> Remedy | None:
        if not (self._sources.indexes or self._sources.links):
            return None
        try:
            return self._layering.remedy(asked, reason, at.draft.packages, options, holds_torch)
        except NoMoveError as error:
            self._unresolved += 1
            self._listener.notice(f"{' '.join(asked.values())} is not tried, since {error}.")
            return None

    @cached_property
    def _layering(self) -> Layering:
        return Layering(self._python, self._runner.project, self._runner.scratch)

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self._sources, self._layering.interpreter.version)

    @cached_property
    def _sources(self) -> PackageSources:
        """All use of the network comes after this."""
        try:
            sources = self._layering.resolver.sources()
        except NoMoveError as error:
            self._listener.notice(f"No other versions are tried, since {error}.")
            return PackageSources()
        if sources.hosts:
            hosts = " and ".join(sources.hosts)
            self._listener.notice(f"Using the network, to try other versions from {hosts}...")
        if silent := sources.silent_host():
            self._listener.notice(f"{silent} does not answer, so only changes of code are tried.")
            return PackageSources()
        return sources


def _is_past(attempt: Attempt) -> bool:
    kind = attempt.verdict.kind
    return kind == "proved" or (kind == "past" and attempt.trial.passed)
