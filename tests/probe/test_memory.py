"""No test machine has a GPU, so torch's books and `nvidia-smi` are stand-ins."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from rag.probe.memory import memory
from support.environments import nvidia_smi

MESSAGE = "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 1 has a total capacity of 8 GiB"


@pytest.fixture
def others(tmp_path, monkeypatch):
    def read(*rows, name="NVIDIA A100"):
        def properties(device):
            return SimpleNamespace(name=name, uuid="ab"[device], total_memory=8 << 30)

        books = ("memory_allocated", "memory_reserved", "max_memory_allocated")
        cuda = SimpleNamespace(
            is_initialized=lambda: True,
            current_device=lambda: 0,
            get_device_properties=properties,
            **dict.fromkeys(books, lambda device: 1 << 30),
        )
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
        script = "; ".join(f"echo '{row}'" for row in rows)
        monkeypatch.setenv("PATH", nvidia_smi(tmp_path / "bin", script))
        return memory([], [], MESSAGE).get("other_processes")

    return read


@pytest.fixture
def start():
    started = []

    def process(alone=True, **variables):
        child = subprocess.Popen(
            ["/bin/cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            start_new_session=alone,
            bufsize=0,
        )
        started.append(child)
        child.stdin.write(b".")
        child.stdout.read(1)
        return child.pid

    yield process
    for child in started:
        child.communicate()


def test_only_other_jobs_on_the_failing_gpu_count(others, start, monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "29511")
    stranger = start(MASTER_PORT="29500")
    assert others(
        f"GPU-b, {os.getpid()}, 1500",
        f"GPU-b, {stranger}, 2048",
        f"GPU-a, {start()}, 7000",
        f"GPU-b, {start(MASTER_PORT='29511')}, 500",
        f"GPU-b, {start(alone=False)}, 500",
        "GPU-b, 7, [N/A]",
    ) == [{"pid": stranger, "bytes": 2 << 30}]


def test_nothing_is_said_when_the_job_cannot_be_told_from_others(others, start):
    stranger = f"GPU-b, {start()}, 7000"
    assert others(stranger) is None
    assert others(stranger, f"GPU-b, {os.getpid()}, 300") is None
    assert others(stranger, f"GPU-b, {os.getpid()}, 1500", name="NVIDIA A100 MIG 1g.10gb") is None
