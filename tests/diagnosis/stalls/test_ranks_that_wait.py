import os
import subprocess
import sys
from textwrap import dedent

import pytest

from rag.assistant import Assistant
from rag.core.settings import load_settings
from rag.core.stacks import own_files
from rag.evidence.stall import read_stall
from rag.tracebacks.ranks import rank_lines
from support.stalling import Silent, assert_names, causes_of, mended, sample

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the ranks are forked")

# Importing torch is most of the cost, so one process does it for all ranks of all programs.
LAUNCHER = """
import os, runpy, sys, traceback
import torch, torch._dynamo
for file in sys.argv[1:]:
    for rank in "01":
        if not os.fork():
            os.environ.update(RANK=rank, WORLD_SIZE="2")
            try:
                kept = runpy.run_path(file)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            open(f"{file}.{rank}", "w").close()
            while not all(os.path.exists(f"{file}.{each}") for each in "01"):
                kept["time"].sleep(0.1)
            os._exit(0)
sys.exit(any(os.wait()[1] for _ in sys.argv[1:] * 2))
"""
START = """
import os, time, torch, torch.distributed as dist
from torch.utils.data import DataLoader
rank = int(os.environ["RANK"])
dist.init_process_group("gloo", f"file://{__file__}.store", rank=rank, world_size=2)
layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
model = torch.nn.parallel.DistributedDataParallel(layers, broadcast_buffers=BUFFERS)
def step():
    loss = model(torch.randn(8, 4)).pow(2).mean()
    loss.backward()
    return loss.detach()
"""
# The first word of a name is the cause's key.
MENDED = {
    "some-ranks reduce for a log": """
        def mean(value):
            dist.all_reduce(value)
            return value / 2
        for epoch in range(3):
            loss = step()
            if rank == 0:  # here
                average = mean(loss)
                print(average)
        dist.barrier()
    """,
    "some-ranks evaluate": """
        step()
        if rank == 0:  # here
            with torch.no_grad():
                print(model(torch.ones(2, 4)))
        dist.barrier()
    """,
    "some-ranks wait after saving": """
        step()
        if rank == 0:  # here
            print("saved")
            dist.barrier()
        step()
    """,
    "early-exit": """
        worse = 0
        for epoch in range(9):
            loss = step()
            if loss + 99 * rank > 50:
                worse += 1
            if worse > 2:  # here
                break
        dist.barrier()
    """,
    "skipped-step by continue": """
        for size in [8, 8 * rank, 8]:
            if not size:  # here
                continue
            step()
        dist.barrier()
    """,
    "skipped-step under a condition": """
        for size in [8, 8 * rank, 8]:
            if size > 0:  # here
                step()
        dist.barrier()
    """,
    "uneven-batches of a loader": """
        loader = DataLoader(torch.ones(8 + 4 * rank, 4), batch_size=2)
        for epoch in range(2):
            for number, batch in enumerate(loader):  # here
                step()
        dist.barrier()
    """,
    "uneven-batches of a slice": """
        rows = torch.ones(8 + 4 * rank, 4)
        for at in range(0, len(rows), 2):  # here
            step()
        dist.barrier()
    """,
}
NAMED = {
    "some-ranks return early": """
        def save():
            if rank != 0:  # here
                return
            dist.barrier()
        save()
        step()
    """,
    "some-ranks by their own loss": """
        for epoch in range(2):
            loss = model.module(torch.ones(2, 4)).sum() + 99 * rank
            if loss > 50:  # here
                dist.barrier()
            step()
    """,
    "send-receive": """
        dist.recv(torch.ones(1), 1 - rank)  # here
    """,
    "stuck-worker": """
        class Rows(list):
            def __getitem__(self, at):
                return os.read(os.pipe()[0], 1)  # here
        if rank == 1:
            next(iter(DataLoader(Rows([1]), num_workers=1)))
        dist.barrier()
    """,
}
HEALTHY = {
    "one rank prepares": """
        if rank == 0:
            time.sleep(999)
        dist.barrier()
    """,
}
PROGRAMS = MENDED | NAMED | HEALTHY


def all_stand_still(stall):
    ranks = [each for each in stall["processes"] if each["rank"] is not None]
    return stall["stood"] > 3 and len(ranks) >= 2 * len(PROGRAMS)


@pytest.fixture(scope="module")
def stalls(tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("ranks"), {}
    for number, (name, program) in enumerate(PROGRAMS.items()):
        files[name] = folder / f"job{number}.py"
        # With buffers to send, a rank waits in the forward pass, and without, in the backward.
        start = START.replace("BUFFERS", str(name.startswith("some-ranks")))
        files[name].write_text(start + dedent(program))
    job = Silent(["-c", LAUNCHER, *files.values()], folder, all_stand_still)
    sample([job])

    def part(file):
        processes = [each for each in job.record["processes"] if str(file) in own_files([each])]
        return job.record | {"processes": processes}

    return {name: (file, part(file)) for name, file in files.items()}


@pytest.mark.parametrize("name", MENDED | NAMED)
def test_the_cause_is_named_at_its_line(stalls, name):
    file, record = stalls[name]
    assert_names(causes_of(record)[0], name.split()[0], file)


def test_the_changes_let_the_programs_end(stalls):
    files = [mended(stalls[name][0], causes_of(stalls[name][1])[0]) for name in MENDED]
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", LAUNCHER, *files], check=True, timeout=300, env=variables)


def test_ranks_may_wait_while_one_prepares(stalls):
    assert causes_of(stalls["one rank prepares"][1]) == []


@pytest.mark.parametrize(
    ("name", "key"),
    [("early-exit", "ranks/different-collectives"), ("one rank prepares", "ranks/late")],
)
def test_the_logs_of_two_nodes_are_joined(stalls, name, key):
    record = stalls[name][1]
    nodes = [read_stall(record | {"processes": [each]}) for each in record["processes"]]
    assert "1 of the 2 ranks answered here" in nodes[0].observed()[-1]
    log = "\n".join(line for node in nodes for line in rank_lines(node.shown_ranks()))
    answer = Assistant(load_settings(None, None), None).ask(log)
    assert ([each.rank for each in answer.ranks], answer.causes[0].key) == ([0, 1], key)
