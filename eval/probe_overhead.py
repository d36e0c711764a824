"""What `rag run` costs a job that does not fail.

    python eval/probe_overhead.py [--rounds N] [--python PATH]

Runs with and without the probe take turns, and the median of their paired differences is reported,
with its quartiles. Each run gets a new copy of the probe, as each job does, so compiling it counts.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

from rag.jobs.inspection import Probe

# Small steps, so that any cost in Python is not hidden by arithmetic. It prints the loop's time.
TRAINING = """
import time, torch
from torch import nn
torch.manual_seed(0)
torch.set_num_threads(1)
data = torch.utils.data.TensorDataset(torch.rand(4096, 64), torch.randint(10, (4096,)))
loader = torch.utils.data.DataLoader(data, batch_size=32, shuffle=True)
model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
optimizer = torch.optim.Adam(model.parameters())
def epoch():
    for x, y in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
epoch()
started = time.perf_counter()
for _ in range(20):
    epoch()
print(time.perf_counter() - started)
"""


def seconds(python: str, program: str, inspect: bool) -> float:
    """What the program prints, or else its time from start to exit."""
    probe = Probe()
    variables = os.environ | (probe.variables() if inspect else {})
    started = time.perf_counter()
    finished = subprocess.run(
        [python, "-c", program], env=variables, capture_output=True, check=True
    )
    elapsed = time.perf_counter() - started
    probe.collect()
    return float(finished.stdout or elapsed)


def pairs(python: str, program: str, rounds: int) -> list[tuple[float, float]]:
    """Without the probe, and with it. Each goes first in half of the rounds."""
    found = []
    for turn in range(rounds + 1):
        order = (False, True) if turn % 2 else (True, False)
        times = {inspect: seconds(python, program, inspect) for inspect in order}
        found.append((times[False], times[True]))
    return found[1:]  # The first round fills the system's file cache.


def row(name: str, costs: list[float], unit: str) -> str:
    low, middle, high = statistics.quantiles(costs, n=4)
    return f"| {name} | {middle:+.2f}{unit} | {low:+.2f} to {high:+.2f}{unit} | {len(costs)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--rounds", type=int, default=20, help="of training; ten times as many starts"
    )
    parser.add_argument("--python", default=sys.executable, help="one that has torch")
    given = parser.parse_args()
    starts = pairs(given.python, "pass", 10 * given.rounds)
    loops = pairs(given.python, TRAINING, given.rounds)
    print("| | Median cost | Quartiles | Pairs |\n|---|--:|--:|--:|")
    print(row("Start-up", [1000 * (probed - alone) for alone, probed in starts], " ms"))
    print(row("Training loop", [100 * (probed / alone - 1) for alone, probed in loops], "%"))


if __name__ == "__main__":
    main()
