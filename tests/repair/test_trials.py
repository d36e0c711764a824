"""What a trial may touch, and what it proves."""

import socket
import sys
import time
from pathlib import Path

import pytest

from rag.core.settings import load_settings
from rag.core.source import Source
from rag.errors import RagError
from rag.repair import confinement, observer
from rag.repair.applying import apply
from rag.repair.confinement import Confinement
from rag.repair.draft import ProjectDraft, Remedy
from rag.repair.observer import TrialJob
from rag.repair.proof import judge
from rag.repair.runner import Runner
from rag.repair.search import Search, SearchListener
from rag.repair.silencing import how_it_silences
from rag.repair.suggestions import suggested
from rag.repair.trial import Goal, Training, Trial
from rag.results import Answer, Cause, Change, Edit, UnderstoodError

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
FAILING = "rate = 0\nif __name__:\n    print(1 / rate)\n"


@pytest.fixture
def job(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project/job.py"


def runner_of(job, source, kind=None):
    job.write_text(source)
    scratch = job.parent.parent / "scratch"
    scratch.mkdir()
    if kind and not confinement.is_possible(kind, job.parent, scratch):
        pytest.skip(f"this kernel has no {kind.value}")
    settings = load_settings(None, None)
    running = TrialJob(command=[sys.executable, "job.py"], settings=settings, timeout=60)
    return Runner(running, job.parent, kind or Confinement.NONE, scratch)


def rewriting(job, line, text):
    old = job.read_text().splitlines()[line - 1]
    change = Change(edits=[Edit(str(job), line, 0, line, len(old), text)])
    return Remedy(Cause(title=text, advice="", confidence="low", change=change))


def searched(runner, remedies, tries=5):
    search = Search(runner, [lambda at, _: remedies], tries, SearchListener())
    return search, search.mend(runner.run(ProjectDraft(), Goal()))


@pytest.mark.parametrize(
    ("kind", "end"), [(Confinement.OVERLAY, "finished"), (Confinement.LANDLOCK, "blocked")]
)
def test_a_trial_reads_the_users_files_and_changes_none(job, kind, end):
    outside, data = job.parent.parent / "outside.txt", job.parent / "data.bin"
    outside.write_text("kept")
    data.write_bytes(bytes(2 << 20))
    source = f"""
import os, pathlib
assert os.path.getsize("data.bin") == 2 << 20 and open("../outside.txt").read() == "kept"
os.remove("data.bin")
pathlib.Path("new.txt").write_text("new")
pathlib.Path({str(outside)!r}).write_text("lost")
"""
    assert runner_of(job, source, kind).run(ProjectDraft(), Goal()).end == end
    assert (outside.read_text(), sorted(job.parent.iterdir())) == ("kept", [data, job])


def test_a_trial_cannot_reach_a_tracker(job):
    with socket.create_server(("127.0.0.1", 0)) as tracker:
        source = f"import socket\nsocket.create_connection({tracker.getsockname()})"
        trial = runner_of(job, source, Confinement.OVERLAY).run(ProjectDraft(), Goal())
    assert "ConnectionRefusedError" in trial.problem


@pytest.mark.parametrize("kind", Confinement)
def test_only_the_change_that_runs_the_failing_line_is_proved(job, kind):
    runner = runner_of(job, FAILING, kind)
    changes = [(1, "rate = 0 * 2"), (2, "if not __name__:"), (3, "    pass"), (1, "rate = 2")]
    search, proved = searched(runner, [rewriting(job, *each) for each in changes])
    assert [each.verdict.reason for each in search.attempts] == [
        "it fails as before",
        "the job no longer reaches the line that failed",
        "not tried, since it skips a part of the work",
        "",
    ]
    assert proved is search.attempts[-1]
    assert job.read_text() == FAILING


def test_the_tries_are_limited(job):
    runner = runner_of(job, FAILING)
    search, proved = searched(runner, [rewriting(job, 1, f"rate = {n} * 0") for n in (1, 2, 3)], 2)
    assert (proved, search.ran_out, len(search.attempts)) == (None, True, 2)


def test_a_long_job_is_stopped_past_its_failure(job, monkeypatch):
    monkeypatch.setattr(observer, "_SHORT_JOB_SECONDS", 1)
    runner = runner_of(job, FAILING + "import time\ntime.sleep(300)\n")
    _, proved = searched(runner, [rewriting(job, 1, "rate = 2")])
    assert "The rest is untried" in " ".join(proved.verdict.checked)


@pytest.mark.parametrize(
    ("training", "reason"),
    [
        (Training(3, True, True), "only 3 steps"),
        (Training(20, False, True), "not finite"),
        (Training(20, True, False), "do not move"),
    ],
)
def test_exit_0_is_no_proof(training, reason):
    before = Trial(end="failed", seconds=1, training=Training(10))
    after = Trial(end="finished", seconds=1, training=training)
    verdict = judge(before, before, after, Goal(), Cause(title="", advice="", confidence="low"))
    assert verdict.kind == "failed"
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ("f(x)", "try:\n    f(x)\nexcept Exception:\n    g()", True),
        ("for x in y:\n    f(x)", "for x in y:\n    if x is None: continue\n    f(x)", True),
        ("m.load_state_dict(s)", "m.load_state_dict(s, strict=False)", True),
        ("assert n == 3", "assert n >= 2", True),
        ("f(x)\ng(x)", "g(x)", True),
        ("f(x.cuda())", "f(x)", False),
        ("f(x)", "f(x.long())", False),
    ],
)
def test_a_change_that_only_hides_the_failure_is_refused(old, new, is_refused):
    assert bool(how_it_silences(Source("a.py", old), Source("a.py", new), 1)) == is_refused


def test_a_failure_is_the_same_in_another_folder_but_not_with_other_details():
    def failed(message):
        error = UnderstoodError("ImportError", message, "", None)
        return Trial(end="failed", seconds=1, answer=Answer(error=error))

    assert failed("no name x (/env/a.py)").fails_as(failed("no name x (/layer/a.py)"))
    assert not failed("cannot load:\nkey a").fails_as(failed("cannot load:\nkey b"))


def test_apply_refuses_a_file_that_changed_meanwhile(job):
    job.write_text(FAILING)
    draft, started = ProjectDraft().plus(rewriting(job, 1, "rate = 2")), time.time_ns()
    job.write_text("mine")
    with pytest.raises(RagError, match="changed while"):
        apply(draft, started, print)
    assert job.read_text() == "mine"


def test_a_models_reply_edits_only_the_lines_of_files_that_it_was_shown(job):
    class Model:
        prompt_tokens, count_tokens = 10_000, len

        def stream(self, messages, most):
            assert "job.py:1: rate = 0" in messages[1]["content"]
            return ["other.py:1: x = 1" if len(messages) == 2 else "Zero.\njob.py:1: rate = 2"]

    job.write_text(FAILING)
    remedy = next(suggested(Model(), Answer(), [(str(job), 3)], ProjectDraft()))
    files = ProjectDraft().plus(remedy).files
    assert {path: file.after.text for path, file in files.items()} == {
        Path(job): FAILING.replace("0", "2")
    }
