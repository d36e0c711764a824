"""Starts `rag serve` on loopback and keeps it busy.

    python eval/serve_load.py INDEX QUERIES.jsonl [--clients 16] [--seconds 60]

Each client keeps one connection, and asks again as soon as it has an answer. Latency includes the
wait in the server's queue. The clients share the machine with the server. Exits 1 on any error.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
import psutil
from measuring import RAG

SAMPLES = 12
# The seconds that a request took, and what went wrong.
Outcome = tuple[float, str | None]


@contextmanager
def serving(rag: Sequence[object], index: Path) -> Iterator[tuple[int, psutil.Process]]:
    command = list(map(str, [*rag, "serve", "--port", "0", "--no-token", "--index", index]))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            for line in server.stderr:
                if ready := re.match(r"Serving on http://127\.0\.0\.1:(\d+)", line):
                    break
                sys.stderr.write(line)
            else:
                sys.exit("The server did not start.")
            threading.Thread(target=shutil.copyfileobj, args=(server.stderr, sys.stderr)).start()
            yield int(ready[1]), psutil.Process(server.pid)
        finally:
            server.terminate()


def client(port: int, bodies: list[bytes], seed: int, deadline: float) -> list[Outcome]:
    chooser = random.Random(seed)
    outcomes: list[Outcome] = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        while (started := time.perf_counter()) < deadline:
            problem = ask(connection, chooser.choice(bodies))
            outcomes.append((time.perf_counter() - started, problem))
    return outcomes


def ask(connection: HTTPConnection, body: bytes, route: str = "/api/ask") -> str | None:
    try:
        connection.request("POST", route, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            return f"HTTP {reply.status}"
        return None if route != "/api/ask" or json.loads(content)["results"] else "no results"
    except (OSError, HTTPException, ValueError) as error:
        connection.close()
        return type(error).__name__


def read_bodies(queries: Path) -> list[bytes]:
    lines = queries.read_bytes().splitlines()
    return [json.dumps({"text": json.loads(x)["text"]}).encode() for x in lines if x.strip()]


def throughput(
    rag: Sequence[object], index: Path, queries: Path, clients: int, seconds: float
) -> tuple[float, float]:
    """Answers a second, and the server's CPU seconds for each. A short warm-up is left out."""
    bodies = read_bodies(queries)
    with serving(rag, index) as (port, server), ThreadPoolExecutor(clients) as pool:
        for first_seed, span in ((clients, seconds / 4), (0, seconds)):
            started, used = time.perf_counter(), cpu_seconds(server)
            seeds = range(first_seed, first_seed + clients)
            jobs = [pool.submit(client, port, bodies, seed, started + span) for seed in seeds]
            problems = [problem for job in jobs for _, problem in job.result()]
        elapsed, used = time.perf_counter() - started, cpu_seconds(server) - used
    if any(problems):
        sys.exit(f"The server failed: {Counter(filter(None, problems))}")
    return len(problems) / elapsed, used / len(problems)


def latency(index: Path, queries: Path, route: str) -> float:
    """The median seconds for one client of a new server, which gets each query once."""
    times = []
    with serving(RAG, index) as (port, _), closing(HTTPConnection("127.0.0.1", port)) as connection:
        for body in read_bodies(queries):
            started = time.perf_counter()
            if problem := ask(connection, body, route):
                sys.exit(f"The server failed: {problem}")
            times.append(time.perf_counter() - started)
    return float(np.median(times))


def cpu_seconds(server: psutil.Process) -> float:
    return float(sum(sum(each.cpu_times()[:2]) for each in (server, *server.children())))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", type=Path)
    parser.add_argument("queries", type=Path, help="JSON lines, each with a `text`")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    bodies = read_bodies(options.queries)

    print(f"{options.clients} clients, {len(bodies)} queries, {os.cpu_count()} cores")
    with serving(RAG, options.index) as (port, server), ThreadPoolExecutor(options.clients) as pool:
        started = time.perf_counter()
        deadline = started + options.seconds
        jobs = [pool.submit(client, port, bodies, n, deadline) for n in range(options.clients)]
        # Resident memory counts the pages of the mapped index too, once for each worker.
        print("seconds  RSS MB  of it, not file-backed")
        for moment in np.linspace(started, deadline, SAMPLES + 1):
            time.sleep(max(moment - time.perf_counter(), 0))
            memories = [each.memory_info() for each in (server, *server.children())]
            rss = sum(each.rss for each in memories) / 1e6
            own = rss - sum(getattr(each, "shared", 0) for each in memories) / 1e6
            print(f"{moment - started:7.1f}  {rss:6.0f}  {own:6.0f}", flush=True)
        outcomes = [outcome for job in jobs for outcome in job.result()]
        elapsed = time.perf_counter() - started

    answered = [seconds for seconds, problem in outcomes if not problem]
    errors = Counter(problem for _, problem in outcomes if problem)
    print(f"{len(answered)} answers in {elapsed:.1f} s: {len(answered) / elapsed:.1f} a second")
    if answered:
        p50, p95 = np.percentile(answered, [50, 95]) * 1000
        print(f"p50 {p50:.0f} ms, p95 {p95:.0f} ms")
    print(f"{errors.total()} errors", *(f"{name}: {n}" for name, n in errors.items()), sep="; ")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
