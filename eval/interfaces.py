"""The benchmark's sections on what is not a search: each times one interface beside a plain way."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from measuring import QUESTION, RAG, Row, cold_costs, measure, read_lines

HERE = Path(__file__).parent
# Each prints 220 MB.
LOUD_JOBS = {
    "two million lines": "for n in range(2_000_000): print(f'{n:9}', 'x' * 99)",
    "blocks of 90 kB": "import os\nfor _ in range(2445): os.write(1, (b'x' * 99 + b'\\n') * 900)",
}
BROKEN_JOB = """\
import torch
from torch import nn

model = nn.Sequential(nn.Flatten(), nn.Linear(400, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x, y = torch.rand(32, 16, 16), torch.randint(10, (32,))
for step in range(20):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
"""
NOTEBOOK = """
import sys, time
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "rag")
shell.run_cell(sys.argv[1], store_history=True)
for _ in range(int(sys.argv[3])):
    started = time.perf_counter()
    shell.run_line_magic("rag", f"--index {sys.argv[2]}")
    print("SECONDS", time.perf_counter() - started)
"""


def run(options: Namespace) -> Iterator[Row]:
    under_rag = [*RAG, "run", "--index", options.work / "rag", "--"]
    for name, program in LOUD_JOBS.items():
        job = [sys.executable, "-E", "-c", program]
        piped = ["sh", "-c", '"$@" | cat >/dev/null', "sh"]
        costs = cold_costs({"rag": [*piped, *under_rag, *job], "pipe": [*piped, *job]}, 3)
        rag, pipe = costs["rag"].seconds, costs["pipe"].seconds
        yield Row(f"`rag run`, 220 MB as {name}", rag, "a plain pipe", pipe)
    with tempfile.TemporaryDirectory() as folder:
        job = [sys.executable, _broken_job(folder)]
        failing = ["sh", "-c", '! "$@" 2>/dev/null', "sh"]
        costs = cold_costs({"rag": [*failing, *under_rag, *job], "job": [*failing, *job]}, 3)
    rag, alone = costs["rag"].seconds, costs["job"].seconds
    yield Row("`rag run`, a job that fails", rag, "the job alone", alone)


def watch(_: Namespace) -> Iterator[Row]:
    from watch_overhead import TRAINING, TURN, one_round

    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "train.py")).write_text(TRAINING)
        turns = one_round(str(script), 600)
    alone, watched = (statistics.mean(each) / TURN for each in zip(*turns, strict=True))
    yield Row("The watch, CPU for each of 600 steps", watched, "the step alone", alone)


def fix(options: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, HERE / "peers" / "product.py", "fix", "--"]
        output = options.work / "fix.txt"
        cost = measure([*command, sys.executable, _broken_job(folder)], output, folder)
    trials = json.loads(output.read_text().splitlines()[-1])
    name = f"`rag fix`, outside its {len(trials)} trials"
    yield Row(name, cost.seconds - sum(trials), "the trials", sum(trials))


def doctor(options: Namespace) -> Iterator[Row]:
    importing = [sys.executable, "-c", "import torch"]
    commands = {"rag": [*RAG, "doctor", "--python", sys.executable], "torch": importing}
    costs = cold_costs(commands, 3)
    yield Row("`rag doctor`", costs["rag"].seconds, "`import torch`", costs["torch"].seconds)


def notebook(options: Namespace) -> Iterator[Row]:
    index, output = options.work / "rag", options.work / "notebook.txt"
    measure([sys.executable, "-c", NOTEBOOK, BROKEN_JOB, index, options.rounds], output)
    shown = output.read_text()
    assert "builtin/mat1-mat2-shapes" in shown, shown
    times = [float(line.split()[1]) for line in shown.splitlines() if line.startswith("SECONDS")]
    asked = cold_costs({"ask": [*RAG, "ask", QUESTION, "--index", index]}, options.rounds)["ask"]
    yield Row("`%rag` after a failed cell", statistics.median(times), "`rag ask`", asked.seconds)


def mcp(options: Namespace) -> Iterator[Row]:
    from mcp import Client, StdioServerParameters, stdio_client

    from rag import Assistant

    index = options.work / "rag"
    texts = [query["text"] for query in read_lines(options.set / "queries.jsonl")]
    assistant, served, direct = Assistant.open(index), [], []

    async def talk() -> float:
        started = time.perf_counter()
        words = [*RAG[1:], "mcp", "--index", str(index)]
        server = StdioServerParameters(command=RAG[0], args=words, env=dict(os.environ))
        async with Client(stdio_client(server, subprocess.DEVNULL)) as client:
            await client.call_tool("find_fixes", {"error": QUESTION})
            first = time.perf_counter() - started
            for text in texts:
                started = time.perf_counter()
                reply = await client.call_tool("find_fixes", {"error": text})
                served.append(time.perf_counter() - started)
                assert not reply.is_error, reply.content
                assistant.ask(text, 3)
                direct.append(time.perf_counter() - started - served[-1])
        return first

    first = asyncio.run(talk())
    asked = measure([*RAG, "ask", QUESTION, "--index", index])
    yield Row("MCP, from its start to the first answer", first, "`rag ask`", asked.seconds)
    yield Row("MCP, a later answer", statistics.median(served), "Python", statistics.median(direct))


def _broken_job(folder: str) -> Path:
    (script := Path(folder, "train.py")).write_text(BROKEN_JOB)
    return script
