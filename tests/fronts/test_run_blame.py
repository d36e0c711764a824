"""Which error `rag run` asks about, for real programs that print more than one."""

import subprocess
import sys

import pytest

from rag.following.question import question
from rag.jobs.job import Ending
from rag.tracebacks import parse
from support.commands import rag

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a POSIX shell")

START = """
import os, resource, signal, sys, traceback
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def work(): raise KeyError("the real one")
"""
SURVIVED = {
    "import": "try:\n import absent\nexcept ImportError:\n traceback.print_exc(); absent = None",
    "in a function": (
        "def load():\n try:\n  {}['absent']\n except Exception:\n  traceback.print_exc()\n"
        "  return None\nextra = load()"
    ),
    "chained": (
        "try:\n try: import absent\n except ImportError: raise OSError('absent')\n"
        "except OSError:\n traceback.print_exc()"
    ),
}
ENDINGS = {
    "os.kill(os.getpid(), signal.SIGSEGV)": "Segmentation fault",
    "os.abort()": "Aborted",
    "sys.exit('The data is empty')": "The data is empty",
    "work()": "the real one",
    "os.kill(os.getpid(), signal.SIGALRM)": "Alarm clock",
}
CAUGHT = "try:\n work()\n done = True\nexcept Exception:\n traceback.print_exc()\n "
IN_MAIN = "def main():\n try:\n  return work()\n except Exception:\n  traceback.print_exc()\n"
FATAL = {
    "uncaught": "work()",
    "exits at once": CAUGHT + "sys.exit(1)",
    "exits with words": CAUGHT + "sys.exit('Giving up')",
    "raises again": CAUGHT + "raise",
    "notes it": "failed = []\n" + CAUGHT + "failed.append(1)\nif failed: sys.exit('Some failed')",
    "misses the flag": "done = False\n" + CAUGHT + "pass\nsys.exit(0 if done else 1)",
    "returns a status": IN_MAIN + "  return 1\nsys.exit(main())",
    "falls to a status": IN_MAIN + " return 1\nsys.exit(main())",
    "returns false": IN_MAIN + "  return False\nok = main()\nif not ok: sys.exit(1)",
    "leaves a hole": CAUGHT + "pass\ndone",
    "in a thread": "from threading import Thread; Thread(target=work).start(); sys.exit(1)",
}


def asked(command, merged):
    errors = subprocess.STDOUT if merged else subprocess.PIPE
    ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, text=True, timeout=60)
    assert ran.returncode
    return question(Ending(ran.returncode, [ran.stdout, ran.stderr or ""], False), command)


@pytest.mark.parametrize(("lines", "merged"), [(0, True), (2, False), (300, True)])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("survived", SURVIVED)
def test_an_error_that_the_job_survived_is_not_blamed(survived, ending, lines, merged):
    source = f"{START}{SURVIVED[survived]}\nfor n in range({lines}): print('row', n)\n{ending}"
    text = asked([sys.executable, "-uS", "-c", source], merged)
    assert ENDINGS[ending] in text and "absent" not in text


@pytest.mark.parametrize("merged", [True, False])
@pytest.mark.parametrize("fatal", FATAL)
def test_the_error_that_ended_it_is_blamed_under_a_wrappers_output(tmp_path, fatal, merged):
    (tmp_path / "job.py").write_text(f"{START}{SURVIVED['import']}\n{FATAL[fatal]}")
    script = f'"{sys.executable}" -S {tmp_path}/job.py; seq -f "Copying file %g" 300; exit 1'
    assert "the real one" in parse(asked(["sh", "-c", script], merged)).error.message


@pytest.mark.parametrize(
    "source", [CAUGHT + "os.abort()", "import atexit; atexit.register(os.abort); work()"]
)
def test_a_crash_that_the_error_led_to_is_not_blamed(source):
    assert parse(asked([sys.executable, "-S", "-c", START + source], True)).error.type == "KeyError"


def test_a_rank_is_judged_by_its_own_lines(tmp_path):
    (tmp_path / "job.py").write_text(f"{START}{SURVIVED['import']}\nsys.exit('The data is empty')")
    script = f'"{sys.executable}" -S {tmp_path}/job.py 2>&1 | sed "s/^/[rank1]: /"; exit 1'
    assert asked(["sh", "-c", script], True) == "[rank1]: The data is empty"


def test_the_command_gives_no_advice_on_a_survived_import():
    source = START + SURVIVED["import"].replace("absent", "cv2") + "\nsys.exit('Bad row 7')"
    finished = rag("run", "--", sys.executable, "-S", "-c", source)
    assert (finished.returncode, "opencv" in finished.stderr) == (1, False)


@pytest.mark.parametrize("order", ["001122", "010212", "012012", "010122"])
def test_ranks_that_survive_at_once_may_mix_their_lines(order):
    command = [sys.executable, "-S", "-c", START + SURVIVED["import"]]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines(keepends=True)
    parts = [lines[0], "".join(lines[1:-1]), lines[-1]]
    output = "".join(parts[int(number)] for number in order) + "The data is empty"
    assert question(Ending(1, [output], False), command) == "The data is empty"
