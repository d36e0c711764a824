"""What the benchmarks share."""

import json
import math
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

QUESTION = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x256 and 400x10)"
RAG = (sys.executable, "-m", "rag")


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    # Until a cause was printed, if one was.
    cause_seconds: float = math.nan


@dataclass(frozen=True, slots=True)
class Row:
    """A line of the benchmark's table: rag's seconds for something, and another's."""

    name: str
    seconds: float
    other: str
    other_seconds: float

    def __str__(self) -> str:
        ours, theirs = self.seconds, self.other_seconds
        ratio = (
            f"{theirs / ours:.3g}x as fast" if ours < theirs else f"{ours / theirs:.3g}x as long"
        )
        return f"| {self.name} | {_shown(ours)} | {self.other} | {_shown(theirs)} | {ratio} |"


def _shown(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.999 else f"{seconds:.3g} s"


def measure(command: Sequence[object], output: Path | None = None, cwd: str | None = None) -> Cost:
    """Through a small process of its own: a child's peak memory starts from its parent's."""
    launcher = [sys.executable, __file__, output or os.devnull, *command]
    finished = subprocess.run(list(map(str, launcher)), stdout=subprocess.PIPE, check=True, cwd=cwd)
    return Cost(*json.loads(finished.stdout))


def cold_costs(commands: dict[str, Sequence[object]], rounds: int) -> dict[str, Cost]:
    """Medians. The commands take turns, after one round that fills the system's file cache."""
    runs = [{name: measure(line) for name, line in commands.items()} for _ in range(rounds + 1)]
    return {
        name: Cost(
            statistics.median(run[name].seconds for run in runs[1:]),
            statistics.median(run[name].cpu_seconds for run in runs[1:]),
            max(run[name].peak_mb for run in runs[1:]),
            statistics.median(run[name].cause_seconds for run in runs[1:]),
        )
        for name in commands
    }


def folder_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def read_lines(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


if __name__ == "__main__":
    started, printed, until_cause = time.perf_counter(), [], math.nan
    with TemporaryFile() as log:
        with subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE, stderr=log) as child:
            for line in child.stdout:
                printed.append(line)
                if math.isnan(until_cause) and line.startswith((b"Cause: ", b"Likely cause: ")):
                    until_cause = time.perf_counter() - started
        seconds = time.perf_counter() - started
        log.seek(0)
        complaints = log.read().decode(errors="replace")
    # Status 1 with output is `rag ask` finding no match.
    if child.returncode and (child.returncode != 1 or not printed):
        sys.exit(f"{complaints}{sys.argv[2:]} ended with {child.returncode}.")
    Path(sys.argv[1]).write_bytes(b"".join(printed))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(json.dumps([seconds, cpu_seconds, usage.ru_maxrss / 1024, until_cause]))
