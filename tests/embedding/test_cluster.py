import os
import random
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

from rag import Assistant
from rag.store.snapshot import Snapshot
from support import forum
from support.commands import RAG, assert_one_clear_line, rag
from support.discourse import topic, write_dump
from support.indexes import ids, index_of
from support.ray_cluster import kill, two_nodes

WORDS = "layer batch tensor shape model loss device memory weight image token graph".split()  # noqa: SIM905


def is_embedding(node):
    for process in psutil.Process(node.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "ray::Embedding" in " ".join(process.cmdline()):
                return True
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has several nodes only on Linux")
def test_a_cluster_that_loses_a_working_node_builds_the_same_index(tmp_path):
    chance = random.Random(0)
    filler = [topic(n, " ".join(chance.choices(WORDS, k=40))) for n in range(10, 700)]
    local = index_of(tmp_path, [*forum.topics(), *filler])
    with two_nodes() as (address, environment, second_node):
        command = ["build-index", tmp_path / "dump.json", "--index", tmp_path / "ray"]
        build = subprocess.Popen(
            [*RAG, *command, "--ray", address],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        while not is_embedding(second_node):
            assert build.poll() is None, "the second node never got work"
            time.sleep(0.2)
        kill(second_node)
        report, _ = build.communicate(timeout=300)
    assert build.returncode == 0
    assert "Ray, on up to 2 CPUs" in report

    ours, theirs = (Snapshot.open(index).vectors for index in (local, tmp_path / "ray"))
    assert np.array_equal(ours.passages, theirs.passages)
    everything = np.arange(len(ours.passages))
    assert np.sum(ours.at(everything) * theirs.at(everything), axis=1).min() > 0.97
    for question, best in ((forum.SHAPES, "1"), (forum.NO_GRAD, "2")):
        assert ids(Assistant.open(tmp_path / "ray").ask(question))[0] == best


@pytest.mark.parametrize("address", ["127.0.0.1:1", "ray://127.0.0.1:1"])
def test_a_wrong_address_is_one_line(tmp_path, address):
    dump = write_dump(tmp_path / "dump.json", forum.topics())
    finished = rag("build-index", dump, "--index", tmp_path / "index", "--ray", address)
    assert_one_clear_line(finished, "Ray cluster", "HOST:PORT")
