import subprocess
import sys
from textwrap import dedent

import pytest

from support.stalling import Silent, assert_names, causes_of, mended, sample

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the programs fork")

START = """
import itertools, multiprocessing, os, queue, random, subprocess, threading, time
from concurrent.futures import ThreadPoolExecutor
multiprocessing.set_start_method("fork")
items = queue.Queue(4)
"""
# The first word of a name is the cause's key.
MENDED = {
    "join-before-reading": """
        def work(items):
            items.put(bytes(1 << 20))
        items = multiprocessing.Queue()
        workers = [multiprocessing.Process(target=work, args=[items]) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()  # here
        results = [items.get() for _ in workers]
    """,
    "no-stop-item": """
        def work():
            while items.get() is not None:
                pass
        workers = [threading.Thread(target=work) for _ in range(3)]
        for worker in workers:
            worker.start()
        items.put(None)
        for worker in workers:
            worker.join()  # here
    """,
    "task-done": """
        def work():
            while True:
                item = items.get()
                if not item:
                    continue  # here
                items.task_done()
        threading.Thread(target=work, daemon=True).start()
        for number in range(3):
            items.put(number)
        items.join()
    """,
    "started-once in __init__": """
        class Ahead:
            def __init__(self):
                self.rows = [1, 2, 3]
                threading.Thread(target=self.fill).start()  # here
            def fill(self):
                for row in self.rows:
                    items.put(row)
                items.put(None)
            def __iter__(self):
                yield from iter(items.get, None)
        ahead = Ahead()
        assert list(ahead) == list(ahead) == [1, 2, 3]
    """,
    "started-once when first read": """
        class Ahead:
            filler = None
            def __iter__(self):
                if not self.filler:  # here
                    self.filler = threading.Thread(target=lambda: (items.put(1), items.put(None)))
                    self.filler.start()
                yield from iter(items.get, None)
                self.filler.join()
        ahead = Ahead()
        assert list(ahead) == list(ahead) == [1]
    """,
    "lock-twice": """
        lock = threading.Lock()  # here
        def flush():
            with lock:
                pass
        with lock:
            flush()
    """,
    "kept-alive": """
        def beat():
            while True:
                time.sleep(1)
        threading.Thread(target=beat).start()  # here
    """,
    "endless-loop that skips its step": """
        at = 0
        while at < 4:
            if at == 2:
                continue  # here
            at += 1
    """,
}
NAMED = {
    "dead-worker": """
        def work():
            items.put(1 / 0)  # here
        threading.Thread(target=work).start()
        items.get()
    """,
    "full-queue beside a monitor": """
        def monitor():
            ticks = 0
            while True:
                time.sleep(0.1)
                ticks += 1
        threading.Thread(target=monitor, daemon=True).start()
        for number in range(9):
            items.put(number)  # here
    """,
    "nested-tasks": """
        pool = ThreadPoolExecutor(1)
        def outer():
            return pool.submit(print).result()  # here
        pool.submit(outer).result()
    """,
    "lost-task": """
        with multiprocessing.Pool(1) as pool:
            pool.map(os._exit, [1])  # here
    """,
    "endless-iterable": """
        def rows():
            while True:
                time.sleep(0.01)
                yield 1
        def evaluate(batches):
            for number, row in enumerate(batches):  # here
                pass
        finite, endless = [1], rows()
        evaluate(batches=endless)
    """,
    "endless-iterable by index": """
        class Rows:
            def __getitem__(self, at):
                time.sleep(0.01)
                return at % 9
        rows = list(Rows())  # here
    """,
    "endless-loop that retries": """
        def negative(liked):
            while True:  # here
                time.sleep(0.01)
                if (item := random.randrange(3)) not in liked:
                    return item
        negative({0, 1, 2})
    """,
    "input": """
        input()  # here
    """,
}
HEALTHY = {
    "a slow producer": """
        threading.Thread(target=lambda: items.put(time.sleep(999))).start()
        items.get()
    """,
    "a library's task in a pool": """
        ThreadPoolExecutor().submit(time.sleep, 999).result()
    """,
    "a timer": """
        event = threading.Event()
        threading.Timer(999, event.set).start()
        event.wait()
    """,
    "a timeout": """
        items.get(timeout=999)
    """,
    "another program": """
        program = subprocess.Popen(["sleep", "999"])
        while program.poll() is None:
            time.sleep(0.1)
    """,
    "a held lock": """
        lock = threading.Lock()
        lock.acquire()
        threading.Thread(target=lambda: (time.sleep(999), lock.release())).start()
        with lock:
            pass
    """,
    "a loop that makes progress": """
        def search():
            tries = 0
            while random.random() < 2:
                time.sleep(0.01)
                tries += 1
        search()
    """,
    "an endless iterable beside a finite one": """
        for step, row in zip(range(10**6), itertools.cycle([1])):
            time.sleep(0.01)
    """,
}
IMPORTED_AT = {}


def has_settled(stall):
    """It is past its imports, and has been so for long enough to tell what moves."""
    frames = [f for each in stall["processes"] for t in each["threads"] for f in t["frames"]]
    if not frames or any("importlib" in each["file"] for each in frames):
        IMPORTED_AT.pop(stall["began"], None)
        return False
    return stall["silent"] > IMPORTED_AT.setdefault(stall["began"], stall["silent"]) + 5


@pytest.fixture(scope="module")
def stalls(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("stalled"), {}
    for number, (name, program) in enumerate((MENDED | NAMED | HEALTHY).items()):
        file = folder / f"job{number}.py"
        file.write_text(START + dedent(program))
        found[name] = file, Silent([file], folder, has_settled)
    sample([job for _, job in found.values()])
    return {name: (file, causes_of(job.record)) for name, (file, job) in found.items()}


@pytest.mark.parametrize("name", MENDED | NAMED)
def test_the_cause_is_named_at_its_line(stalls, name):
    file, causes = stalls[name]
    assert_names(causes[0], name.split()[0], file)


@pytest.mark.parametrize("name", MENDED)
def test_the_change_lets_the_program_end(stalls, name):
    file, causes = stalls[name]
    subprocess.run([sys.executable, mended(file, causes[0])], check=True, timeout=60)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_wait_that_can_end_has_no_cause(stalls, name):
    assert stalls[name][1] == []
