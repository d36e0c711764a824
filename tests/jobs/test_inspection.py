"""The probe inside real jobs."""

import os
import shutil
import stat
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from rag.evidence.inspected import inspected_facts
from rag.evidence.snapshots import inspection_of
from rag.jobs.inspection import Probe
from rag.tracebacks import parse
from support.llm_server import free_port

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

PYTHON = sys.executable
WORK = """
def work(*_):
    rows = [1, 2, 3]
    return rows[7]
"""
TORCH_WORK = """
import torch
def work(*_):
    head = torch.nn.Linear(5, 2)
    head(torch.ones(3, 4))
"""


@dataclass
class Job:
    status: int
    output: str
    snapshots: list

    @property
    def facts(self):
        return inspected_facts(inspection_of(parse(self.output).error, self.snapshots))


@pytest.fixture
def run(tmp_path):
    def start(source, command=(PYTHON, "job.py"), inspect=True):
        (tmp_path / "job.py").write_text(source)
        probe = Probe()
        finished = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | (probe.variables() if inspect else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        return Job(finished.returncode, finished.stdout, probe.collect())

    return start


def main(work, body):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return f"{work}\nif __name__ == '__main__':\n{body}\n"


def other_python(version):
    installed = (Path.home() / ".pyenv/versions").glob(f"{version}.*/bin/python")
    for program in filter(None, (*installed, shutil.which(f"python{version}"))):
        if subprocess.run([program, "-c", ""], capture_output=True).returncode == 0:
            return program
    pytest.skip(f"needs Python {version}")


ENDINGS = {
    "uncaught": "work()",
    "thread": "import threading; threading.Thread(target=work).start()",
    "own hook": """
        import sys, traceback
        sys.excepthook = traceback.print_exception
        work()
    """,
    "logged, then exit": """
        import logging, sys
        try:
            work()
        except Exception:
            logging.exception("failed")
            sys.exit(3)
    """,
    "wrapped": """
        try:
            work()
        except Exception as error:
            rows = None
            raise RuntimeError("See above") from error
    """,
    "spawned": """
        import multiprocessing
        multiprocessing.get_context("spawn").Process(target=work).start()
    """,
    "pool": """
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(work, [1])
    """,
    "futures": """
        from concurrent.futures import ProcessPoolExecutor
        with ProcessPoolExecutor(1) as pool:
            pool.submit(work).result()
    """,
}


@pytest.mark.parametrize("version", [None, "3.9", "3.13"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_is_recorded_and_the_job_behaves_as_it_does_alone(run, ending, version):
    command = (other_python(version) if version else PYTHON, "job.py")
    source = main(WORK, ENDINGS[ending])
    job, alone = run(source, command), run(source, command, inspect=False)
    assert (job.status, job.output) == (alone.status, alone.output)
    assert job.facts["operands"][0]["length"] == job.facts["variables"]["rows"]["length"] == 3
    assert job.facts["python"].startswith(version or "3.")


@pytest.mark.parametrize(
    "command",
    [
        (PYTHON, "-m", "job"),
        ("sh", "-c", f'"{PYTHON}" -c "" && "{PYTHON}" job.py'),
        (PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "job.py"),
    ],
)
def test_launchers(run, command):
    tests = "def test_fails(): work()\ndef test_passes(): pass"
    assert run(main(WORK + tests, "work()"), command).facts["variables"]["rows"]["length"] == 3


@pytest.mark.parametrize("launcher", ["torchrun", "accelerate", "spawn"])
def test_torch_launchers(run, launcher):
    port = f"--master-port={free_port()}"
    command = {
        "torchrun": (PYTHON, "-m", "torch.distributed.run", port, "--nproc-per-node=2", "job.py"),
        "accelerate": (PYTHON, "-m", "accelerate.commands.launch", "--cpu", "job.py"),
        "spawn": (PYTHON, "job.py"),
    }[launcher]
    body = "torch.multiprocessing.spawn(work)" if launcher == "spawn" else "work()"
    layer = run(main(TORCH_WORK, body), command).facts["layer"]
    assert (layer["name"], layer["input"]["shape"], layer["built"]["line"]) == ("head", [3, 4], 4)


def test_a_workers_batch_is_joined_to_the_programs_variables(run):
    body = """
        samples = [torch.ones(2), torch.ones(3)]
        pairs = torch.utils.data.DataLoader(samples, batch_size=2, num_workers=1)
        list(pairs)
    """
    facts = run(main("import torch", body)).facts
    assert [sample["shape"] for sample in facts["batch"]["items"]] == [[2], [3]]
    assert (facts["loader"]["name"], facts["loader"]["num_workers"]) == ("pairs", 1)
    assert facts["variables"]["samples"]["length"] == 2


def test_of_two_failures_on_one_line_the_printed_one_is_taken(run):
    source = "import sys\nrank = int(sys.argv[1])\nraise ValueError(f'rank {rank}')"
    script = f'"{PYTHON}" job.py 1; "{PYTHON}" job.py 2 2>/dev/null'
    job = run(source, ("sh", "-c", script))
    assert len({snapshot["pid"] for snapshot in job.snapshots}) == 2
    assert job.facts["variables"]["rank"]["value"] == 1
    assert inspection_of(parse("KeyError: 'rank'").error, job.snapshots) is None


def test_a_job_that_goes_on_is_not_recorded_and_sees_its_own_modules(run):
    source = main(
        WORK,
        """
        import sys
        print(sys.excepthook is sys.__excepthook__)
        print(sys.path, sorted(name for name in sys.modules if "_rag" not in name))
        import logging
        try:
            work()
        except IndexError:
            logging.exception("skipped")
        sys.exit(0)
        """,
    )
    job, alone = run(source), run(source, inspect=False)
    extra = ("'__future__', ", "'atexit', ", "'gc', ")
    for name in extra:
        job.output, alone.output = job.output.replace(name, ""), alone.output.replace(name, "")
    assert (job.snapshots, job.output) == ([], alone.output)


def test_the_users_sitecustomize_and_its_hook_still_run(run, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import sys\nmine = 1\nsys.excepthook = lambda *_: print('hooked')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    job = run(main(WORK, "import sitecustomize; print(sitecustomize.mine); work()"))
    assert (job.output, len(job.snapshots)) == ("1\nhooked\n", 1)


def test_a_file_that_shadows_the_standard_library_is_not_run(run, tmp_path):
    (tmp_path / "platform.py").write_text("print('I ran')")
    job = run(main(WORK, "work()"))
    assert "I ran" not in job.output and job.facts["variables"]["rows"]["length"] == 3


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.8"])
def test_an_old_python_runs_as_it_does_alone(run, version):
    source, command = main(WORK, "work()"), (other_python(version), "job.py")
    assert run(source, command) == run(source, command, inspect=False)


def test_a_probe_that_cannot_write_changes_nothing(run):
    remove = "import os, shutil; shutil.rmtree(os.environ['RAG_PROBE_FOLDER']); "
    job = run(main(WORK, remove + "work()"))
    assert (job.status, job.snapshots, job.output.count("Traceback")) == (1, [], 1)
    assert job.output.endswith("IndexError: list index out of range\n")


def test_its_files_are_private_and_are_removed():
    probe = Probe()
    folder = Path(probe.variables()["RAG_PROBE_FOLDER"])
    subprocess.run([PYTHON, "-c", "1 / 0"], env=probe.variables(), capture_output=True)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.glob("*.json"))]
    assert modes == [0o700, 0o600]
    assert len(probe.collect()) == 1 and not folder.exists()


def test_running_out_of_memory_shows_what_holds_it(run):
    body = """
        model = torch.nn.Linear(10, 10, bias=False)
        optimizer = torch.optim.SGD(model.parameters(), lr=1, momentum=0.9)
        model(torch.ones(10)).sum().backward()
        optimizer.step()
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    """
    assert run(main("import torch", body)).facts["memory"] == {
        "parameter_bytes": 400,
        "optimizer_bytes": 400,
    }


@pytest.mark.parametrize("given", [None, "", "lib", "lib:"])
@pytest.mark.parametrize("value", ["$PYTHONPATH", "$PYTHONPATH:src", "src:$PYTHONPATH"])
def test_a_script_that_extends_pythonpath_gets_the_path_it_would_alone(
    run, monkeypatch, given, value
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    if given is not None:
        monkeypatch.setenv("PYTHONPATH", given)
    command = ("sh", "-c", f'export PYTHONPATH={value}; "{PYTHON}" job.py')
    source = "import sys; print(sys.path)"
    assert run(source, command) == run(source, command, inspect=False)


@pytest.mark.parametrize("early", ["", "import threading"])
def test_the_hooks_behave_as_the_functions_that_they_stand_for(run, tmp_path, monkeypatch, early):
    (tmp_path / "sitecustomize.py").write_text(early)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    source = """
import copy, inspect, pickle, sys, threading, traceback
class App:
    leave, report, in_thread = sys.exit, sys.excepthook, threading.excepthook
for hook in (App().leave, App().report, App().in_thread):
    print(hook, hook.__name__, hook.__doc__, pickle.dumps(hook), copy.deepcopy(hook) is hook)
print(threading.excepthook is threading.__excepthook__)
print(inspect.signature(traceback.TracebackException))
App().report(KeyError, KeyError(1), None)
for arguments in ([3], [1, 2]):
    try:
        App().leave(*arguments)
    except BaseException:
        traceback.print_exc()
App().leave(4)
"""
    job, alone = run(source), run(source, inspect=False)
    assert (job.status, job.output) == (4, alone.output)


def test_a_process_that_outlives_the_job_runs_nothing_from_the_removed_folder():
    probe = Probe()
    variables = probe.variables()
    probe.collect()
    folder = Path(variables["RAG_PROBE_FOLDER"])
    assert str(folder) not in variables["PYTHONPATH"]
    late = [PYTHON, "-c", "import sys; print(type(sys.exit).__name__); 1 / 0"]
    ran = subprocess.run(late, env=variables, capture_output=True, text=True)
    assert (ran.stdout, folder.exists()) == ("builtin_function_or_method\n", False)
