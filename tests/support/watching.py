"""Runs programs under the watch. Each is forked from one process that has imported torch."""

import atexit
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Ran:
    records: list
    output: str
    status: int

    @property
    def causes(self):
        from rag.diagnosis.watched import watched_causes
        from rag.evidence.failure import gather_evidence
        from rag.evidence.source_files import Access

        files = [file for each in self.records for file in each.get("files", ())]
        inspection = {"watched": self.records, "files": files}
        failure = gather_evidence("No error.", Access(), inspection=inspection)
        return list({each.cause.key: each.cause for each in watched_causes(failure)}.values())

    @property
    def unseen(self):
        return [each["what"] for each in self.records if each["key"] == "unseen"]


class Runner:
    def __init__(self, python=sys.executable, imports=()):
        root = str(Path(__file__).parents[2])
        # As text, so that its frames are not taken for the user's.
        self._server = subprocess.Popen(
            [python, "-P", "-c", Path(__file__).read_text(), *imports],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": root, "HF_HUB_OFFLINE": "1"},
            text=True,
        )

    def run(self, file, ranks=1, watch=True):
        print(json.dumps([str(file), ranks, watch]), file=self._server.stdin, flush=True)
        status = int(self._server.stdout.readline())
        lines = file.with_suffix(".found").read_text().splitlines()
        return Ran(list(map(json.loads, lines)), file.with_suffix(".out").read_text(), status)

    def close(self):
        self._server.communicate()


def _child(file, watch):
    signal.alarm(300)
    atexit._clear()
    os.chdir(file.parent)
    sys.path.insert(0, str(file.parent))
    sys.argv, sys.dont_write_bytecode = [str(file)], True
    output = os.open(file.with_suffix(".out"), os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    found = file.with_suffix(".found").open("a", buffering=1)
    if watch:
        install(lambda record: found.write(json.dumps(record) + "\n"))
    status = 0
    try:
        kept = runpy.run_path(str(file), run_name="__main__")  # noqa: F841
    except BaseException as error:
        status, sys.last_value = 1, error
        traceback.print_exc()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


def _run(file, ranks, watch):
    for suffix in (".out", ".found"):
        file.with_suffix(suffix).write_text("")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    children = []
    for rank in range(ranks):
        if not (pid := os.fork()):
            if ranks > 1:
                os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
                os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks))
            _child(file, watch)
        children.append(pid)
    return max([os.waitpid(pid, 0)[1] for pid in children])


if __name__ == "__main__":
    from rag.probe.watch import install

    for name in ("torch", "torch._dynamo", *sys.argv[1:]):
        __import__(name)
    for request in sys.stdin:
        file, ranks, watch = json.loads(request)
        print(_run(Path(file), ranks, watch), flush=True)
