"""Workers change nothing in an index, and never outlive its build."""

import json
import operator
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from rag.embedding import base
from rag.indexing import analysers, workers
from rag.indexing.workers import local_workers
from rag.store.manifest import read_manifest
from support import forum
from support.discourse import topic, write_dump
from support.indexes import build, index_of
from support.ray_cluster import two_nodes

# Few threads then repay workers. Like most scripts, this one has no `__main__` guard.
SCRIPT = """
import multiprocessing, sys
from pathlib import Path
from rag.core.settings import Settings
from rag.embedding import base
from rag.indexing import analysers, reading
from rag.indexing.build import build_index

multiprocessing.set_start_method("spawn")
analysers._BATCH, analysers._THREADS_A_WORKER, base.cpu_count = 4, 8, lambda: 2
reading._BYTES_A_WORKER, reading.pack = 1, None  # So no thread can be read here.
here, analyse = [], analysers.analyse
analysers.analyse = lambda *arguments: here.append(1) or analyse(*arguments)
index, dump, *ray = sys.argv[1:]
build_index(Settings(Path(index), sources=(dump,)), ray=ray[0] if ray else None)
print(len(here), "here")
"""
WAITING = """
import time
from rag.indexing.workers import local_workers

with local_workers(abs, 2) as workers:
    print(workers.submit(-1)(), flush=True)
    time.sleep(600)
"""


def topics(count=40, edition=0):
    return [*forum.topics(), *(topic(n, f"Question {n}, {edition}") for n in range(10, 10 + count))]


def rows(index, name):
    path = index / read_manifest(index).generation / name
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def assert_script_builds_the_same(tmp_path, *arguments, environment=None):
    alone = index_of(tmp_path, topics())
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    command = [sys.executable, script, tmp_path / "spread", tmp_path / "dump.json", *arguments]
    finished = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (environment or {})
    )
    assert finished.stdout == "4 here\n", finished.stderr
    for name in ("threads.sqlite", "entries.sqlite"):
        assert rows(tmp_path / "spread", name) == rows(alone, name)


def test_workers_of_an_unguarded_script_make_the_same_entries(tmp_path):
    assert_script_builds_the_same(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has several nodes only on Linux")
def test_a_cluster_makes_the_same_entries(tmp_path):
    with two_nodes() as (address, environment, _):
        assert_script_builds_the_same(tmp_path, address, environment=environment)


def test_workers_start_only_for_enough_new_threads(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(base, "cpu_count", lambda: 2)
    monkeypatch.setattr(
        workers, "local_workers", lambda *given: started.append(1) or local_workers(*given)
    )
    index = index_of(tmp_path, topics(200))
    assert not started

    monkeypatch.setattr(analysers, "_BATCH", 4)
    monkeypatch.setattr(analysers, "_THREADS_A_WORKER", 8)
    write_dump(tmp_path / "dump.json", [*topics(200), topic(500, "One more")])
    assert build(index).counts["added"] == 1
    assert not started
    write_dump(tmp_path / "dump.json", topics(200, edition=1))
    assert build(index).counts["changed"] == 200
    assert started == [1]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_workers_end_with_their_parent(name):
    with subprocess.Popen(
        [sys.executable, "-c", WAITING],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        assert parent.stdout.readline() == b"1\n"
        workers = psutil.Process(parent.pid).children()
        parent.send_signal(getattr(signal, name))
    assert len(workers) == 2
    deadline = time.monotonic() + 60
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_jobs_of_a_killed_worker_are_still_done():
    before = set(psutil.Process().children())
    with local_workers(abs, 2) as workers:
        (set(psutil.Process().children()) - before).pop().kill()
        results = [workers.submit(-number) for number in range(6)]
        assert [result() for result in results] == list(range(6))


@pytest.mark.parametrize("banner", ["Loaded cuda/12.1", "Using the site's settings"])
def test_what_python_prints_as_it_starts_is_no_result(tmp_path, monkeypatch, banner):
    (tmp_path / "sitecustomize.py").write_text(f"print({banner!r}, end='', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with local_workers(operator.call, 1) as workers:
        assert workers.submit(os.getpid)() != os.getpid()


def test_a_job_that_cannot_be_sent_is_done_here_and_spoils_no_other():
    nested = json.loads("[" * 700 + "]" * 700)
    with local_workers(len, 1) as workers:
        assert workers.submit([bytes(1 << 20), nested])() == 2
        assert workers.submit("next")() == 4


def test_a_job_raises_its_own_error():
    with local_workers(int, 1) as workers, pytest.raises(ValueError, match="seven"):
        workers.submit("seven")()
