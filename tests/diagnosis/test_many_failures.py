import subprocess
import sys

import pytest

from rag import Assistant
from rag.cli.pasted import read_pasted
from rag.diagnosis import notes

SHAPES = "mat1 and mat2 shapes cannot be multiplied (8x12 and 16x4)"
TESTS = f"""
import pytest
def test_sum(): assert 1 + 1 == 3
def test_product(): assert 2 * 2 == 5
@pytest.mark.parametrize("n", [1, 2])
def test_head(n): raise RuntimeError({SHAPES!r})
class TestData:
    def test_key(self): dict()["label"]
def test_fine(): pass
"""


@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_every_distinct_failure_of_pytest_is_named(tmp_path, style):
    (tmp_path / "test_job.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", f"--tb={style}"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    first, product, head, key = Assistant.open().ask(output).observed
    assert first == "test_sum failed with the error above"
    assert product.startswith("test_product failed with AssertionError")
    assert head.startswith("test_head[1], test_head[2] failed") and "Likely cause" in head
    assert key.startswith("TestData.test_key failed with KeyError: 'label'")


def test_the_logs_of_two_ranks_are_read_together(tmp_path):
    files = [tmp_path / f"{rank}.log" for rank in range(3)]
    for rank, (call, encoding) in enumerate([("ALLREDUCE", "utf-8"), ("BROADCAST", "utf-16")]):
        timeout = f"Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType={call})"
        files[rank].write_text(f"[Rank {rank}] {timeout}", encoding)
    files[2].touch()
    answer = Assistant.open().ask(read_pasted((), files))
    assert answer.causes[0].key == "ranks/different-collectives"


def test_a_note_that_raises_does_not_silence_the_others(monkeypatch, caplog):
    judge, match = notes.judge, notes.matching_notes
    failures = [ZeroDivisionError("in the first note")]

    def failing_once(*arguments):
        if failures:
            raise failures.pop()
        return judge(*arguments)

    monkeypatch.setattr(notes, "matching_notes", lambda *given: list(match(*given)) * 2)
    monkeypatch.setattr(notes, "judge", failing_once)
    assert "mat1" in Assistant.open().ask(f"RuntimeError: {SHAPES}").causes[0].key
    assert "in the first note" in caplog.text
