"""The ranks of a distributed job, in groups, so that a thousand of them take a few lines."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from rag.results import Location, Rank

WAITING = "waiting in "
FAILED_FIRST = "failed first: "
SILENT = "silent"
_MOST_RUNS = 8
_MOST_HOSTS = 3


class RankGroup(NamedTuple):
    """Ranks in the same state at the same line."""

    ranks: list[Rank]
    state: str
    location: Location | None

    @property
    def label(self) -> str:
        return ranks_label(self.ranks)

    def __str__(self) -> str:
        at = self.location
        return f"{self.label}: {self.state}" + (
            f", at {at.file}:{at.line}  `{at.code}`" if at else ""
        )


def grouped(ranks: Iterable[Rank]) -> list[RankGroup]:
    """The rank that failed first leads. Then come the smallest groups, which are the suspects."""
    members: dict[tuple[str, Location | None], list[Rank]] = {}
    for rank in sorted(ranks, key=lambda each: each.rank):
        members.setdefault((rank.state, rank.location), []).append(rank)
    groups = [RankGroup(alike, *key) for key, alike in members.items()]
    return sorted(
        groups, key=lambda each: (not each.state.startswith(FAILED_FIRST), len(each.ranks))
    )


def ranks_label(ranks: list[Rank]) -> str:
    """As in "Rank 5 on gpu-018" or "Ranks 0-4, 6-7"."""
    runs = number_runs(each.rank for each in ranks)
    numbers = ", ".join(runs[:_MOST_RUNS])
    if len(runs) > _MOST_RUNS:
        numbers += f", ... ({len(ranks)} in all)"
    label = f"Rank{'s' * (len(ranks) > 1)} {numbers}"
    hosts = dict.fromkeys(each.host or "" for each in ranks)
    if "" in hosts:
        return label
    return f"{label} on {', '.join(hosts) if len(hosts) <= _MOST_HOSTS else f'{len(hosts)} hosts'}"


def number_runs(numbers: Iterable[int]) -> list[str]:
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return [f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans]
