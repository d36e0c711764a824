"""What `--watch` costs the steps of a small transformer, and whether it changes the weights.

    python eval/watch_overhead.py [--steps N] [--rounds N]

Two processes train the same model, one of them under the watch. They take turns, a few steps at a
time, so that a busy machine slows both alike. Each counts its own CPU time.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from rag.jobs.inspection import Probe

TURN = 4
TRAINING = """
import hashlib, sys, time, torch
from torch import nn
torch.manual_seed(0)
torch.set_num_threads(1)
layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
model = nn.Sequential(nn.Embedding(256, 128), nn.TransformerEncoder(layer, 2), nn.Linear(128, 256))
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, total_iters=50)
loader = torch.utils.data.DataLoader(torch.randint(256, (1024, 32)), batch_size=8, shuffle=True)
batches = (batch for _ in range(10**6) for batch in loader)
for line in sys.stdin:
    started = time.process_time()
    for _ in range(int(line)):
        tokens = next(batches)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    print(time.process_time() - started, flush=True)
weights = nn.utils.parameters_to_vector(model.parameters()).detach()
print(hashlib.sha256(weights.numpy().tobytes()).hexdigest())
"""


def one_round(script: str, steps: int) -> list[tuple[float, float]]:
    """The seconds of each turn, without the watch and with it."""
    probe = Probe(watch=True)
    jobs = [
        subprocess.Popen(
            [sys.executable, script],
            env=os.environ | added,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for added in ({}, probe.variables())
    ]

    def turn(job: subprocess.Popen) -> float:
        print(TURN, file=job.stdin, flush=True)
        return float(job.stdout.readline())

    turns = []
    for number in range(steps // TURN):
        order = 1 if number % 2 else -1
        turns.append(tuple([turn(job) for job in jobs[::order]][::order]))
    alone, watched = (job.communicate()[0] for job in jobs)
    keys = {record["key"] for record in probe.findings()}
    probe.collect()
    assert alone == watched, "The weights differ."
    assert keys == {"progress"}, f"The watch reported {keys}."
    return turns


def cost(turns: list[tuple[float, float]]) -> float:
    return 100 * (sum(watched for _, watched in turns) / sum(alone for alone, _ in turns) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    # In a file, since the watch takes only those for the user's code.
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "train.py")).write_text(TRAINING)
        rounds = [one_round(str(script), given.steps) for _ in range(given.rounds)]
    step = statistics.median(alone for turns in rounds for alone, _ in turns) / TURN
    print(f"A step takes {1000 * step:.0f} ms. The weights end the same, bit for bit.\n")
    print("| Steps | Median cost | Range |\n|---|--:|--:|")
    first = 16 // TURN
    parts = {"All": slice(None), "The first 16": slice(first), "The rest": slice(first, None)}
    for name, part in parts.items():
        costs = sorted(cost(turns[part]) for turns in rounds)
        middle = statistics.median(costs)
        print(f"| {name} | {middle:+.1f}% | {costs[0]:+.1f} to {costs[-1]:+.1f}% |")


if __name__ == "__main__":
    main()
