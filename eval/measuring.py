"""What the benchmarks share."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

QUESTION = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x256 and 400x10)"
RAG = (sys.executable, "-m", "rag")


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: Sequence[object], output: Path | None = None) -> Cost:
    """Through a small process of its own: a child's peak memory starts from its parent's."""
    launcher = [sys.executable, __file__, output or os.devnull, *command]
    finished = subprocess.run(list(map(str, launcher)), stdout=subprocess.PIPE, check=True)
    return Cost(*json.loads(finished.stdout))


def cold_costs(commands: dict[str, Sequence[object]], rounds: int) -> dict[str, Cost]:
    """Medians. The commands take turns, after one round that fills the system's file cache."""
    runs = [{name: measure(line) for name, line in commands.items()} for _ in range(rounds + 1)]
    return {
        name: Cost(
            statistics.median(run[name].seconds for run in runs[1:]),
            statistics.median(run[name].cpu_seconds for run in runs[1:]),
            max(run[name].peak_mb for run in runs[1:]),
        )
        for name in commands
    }


def folder_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def read_lines(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


if __name__ == "__main__":
    started = time.perf_counter()
    finished = subprocess.run(sys.argv[2:], stdout=subprocess.PIPE)
    seconds = time.perf_counter() - started
    # Status 1 with output is `rag ask` finding no match.
    if finished.returncode != 1 or not finished.stdout:
        finished.check_returncode()
    Path(sys.argv[1]).write_bytes(finished.stdout)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]))
