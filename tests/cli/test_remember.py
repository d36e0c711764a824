import json
import os
import subprocess
import sys

import pytest

from rag.core.redaction import PLACEHOLDER
from support import forum
from support.commands import RAG, assert_one_clear_line, rag

FIX = "Load the `a100` module first."


@pytest.fixture
def home(tmp_path):
    return {"RAG_HOME": str(tmp_path / "home")}


def first_cause(text, home, *options):
    finished = rag("ask", "--json", *options, text, env=home)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)["causes"][0]


def test_the_last_error_is_remembered_and_outranks_the_builtin_note(tmp_path, home, forum_index):
    rag("ask", forum.traceback(forum.SHAPES, "secret_call()"), env=home)
    kept = tmp_path / "home" / "last-error.txt"
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == (forum.SHAPES, 0o600)
    assert FIX in rag("remember", "--fix", FIX, env=home).stdout
    for options in ((), ("--index", forum_index)):
        cause = first_cause(forum.SHAPES.replace("128", "77"), home, *options)
        assert (cause["advice"], cause["confidence"]) == (FIX, "high")
    assert FIX in rag("show", cause["note"], env=home).stdout
    assert rag("notes", "a100", env=home).stdout.startswith(cause["note"])


def test_a_shared_note_has_no_secrets_and_is_found_at_once(tmp_path, home):
    token = "hf_" + "aB3" * 11
    error = "OSError: the store refused {} at https://b.example/w.bin?X-Amz-Signature={} for {}"
    pasted = error.format(token, "f00d", "/home/ada/runs/a")
    saved = rag(
        "remember", "--fix", f"Use {token}", "--to", tmp_path / "team", stdin=pasted, env=home
    )
    (path,) = (tmp_path / "team").iterdir()
    assert path.read_text() in saved.stdout
    assert not any(secret in path.read_text() for secret in (token, "f00d", "ada"))
    again = error.format("hf_" + "zZ9" * 11, "beef", "/home/bo/runs/a")
    assert first_cause(again, home)["note"] == f"note/{path.stem}"


def test_a_second_fix_leads_and_loses_nothing(tmp_path, home):
    for fix in ("Wait.", "Retry."):
        rag("remember", "--fix", fix, "KeyError: 'shard'", env=home)
    assert len(list((tmp_path / "home" / "notes").glob("*.md"))) == 2
    assert first_cause("KeyError: 'shard'", home)["advice"] == "Retry."


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--fix", "x"], "no error to remember"),
        (["--fix", " ", "KeyError: 1"], "--fix is empty"),
        (["--fix", "x", "all is\nwell"], "No error was found"),
        (["--fix", "x", "KeyError: 1", "--to", "/dev/null/notes"], "Cannot write"),
    ],
)
def test_a_mistake_gets_one_clear_line(home, arguments, phrase):
    assert_one_clear_line(rag("remember", *arguments, env=home), phrase)


def test_a_fix_is_kept_and_shown_as_typed(home):
    fix = "Run rm -rf /home/scratch/*_a* /home/ada/__x__, ssh://git@host, token=args.hf_token."
    saved = rag("remember", "--fix", fix, "KeyError: 'shard'", env=home)
    assert fix in saved.stdout and "secret" not in saved.stderr
    assert fix in " ".join(rag("ask", "KeyError: 'shard'", env=home).stdout.split())


def test_a_secret_reaches_no_file_and_the_command_says_so(tmp_path, home):
    secret = "qwzx7rtpk2mnbv9lkjh"
    error = "subprocess.CalledProcessError: Command '['wandb', 'login', '{}']' returned 1"
    rag("ask", error.format(secret), env=home)
    saved = rag("remember", "--fix", f"Run `up --api_key {secret}`", env=home)
    assert f"in the fix was replaced with {PLACEHOLDER}" in saved.stderr
    files = [tmp_path / "home/last-error.txt", *(tmp_path / "home/notes").glob("*.md")]
    assert len(files) == 2
    assert not any("qwzx" in f"{each.name} {each.read_text()}" for each in files)
    cause = first_cause(error.format("zzzz8another3key9"), home)
    assert (cause["advice"], cause["confidence"]) == (f"Run `up --api_key {PLACEHOLDER}`", "high")


@pytest.mark.parametrize(
    "later", [("run", "--", "false"), ("run", "--", "no-such-job"), ("ask", "-"), ("ask", "why?")]
)
def test_a_fix_is_not_attached_to_an_older_error(tmp_path, home, later):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/last-error.txt").write_text("KeyError: 'old'")
    rag(*later, env=home)
    assert_one_clear_line(rag("remember", "--fix", "x", env=home), "no error to remember")


def test_the_error_is_still_there_after_the_mended_job_has_run(tmp_path, home):
    job = tmp_path / "job.py"
    for source, status in (("{}['shard']", 1), ("{'shard': 1}['shard']", 0)):
        job.write_text(source)
        assert rag("run", "--", sys.executable, job, env=home).returncode == status
    assert "KeyError: 'shard'" in rag("remember", "--fix", FIX, env=home).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_a_full_disk_leaves_no_note(tmp_path, home):
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *RAG, "remember", "--fix", "x", "E: 1"]
    finished = subprocess.run(command, env=os.environ | home, capture_output=True, text=True)
    assert_one_clear_line(finished, "Cannot write", "free space")
    assert not list((tmp_path / "home").rglob("*.md"))
