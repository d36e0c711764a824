import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from io import StringIO

import pytest

from rag.fronts.terminal import Terminal
from rag.results import Rank
from support import forum
from support.answers import FULL
from support.commands import RAG, assert_one_clear_line, rag
from support.discourse import BASE_URL, HOST, code, paragraph, topic, write_dump
from support.indexes import index_of

# Each would add milliseconds to every question.
NOT_FOR_A_CAUSE = {
    *("faiss", "numpy", "onnxruntime", "tantivy", "tokenizers", "sqlite3", "httpx2", "psutil"),
    *("rich", "pygments", "jinja2", "markdown_it", "yaml", "tomllib", "subprocess", "tempfile"),
    *("rag.jobs.job", "rag.repair", "rag.probe", "rag.summary", "rag.core.threads"),
    *(f"rag.diagnosis.{name}" for name in ("origin", "watched", "doctor", "api.causes")),
}
OFFLINE_AND_LIGHT = """
import sys

def refuse_network(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo")), event
    if event == "import" and arguments[0] == "numpy":  # The model and FAISS both need it.
        print("IMPORTING numpy")

sys.addaudithook(refuse_network)
from rag.cli import main
try:
    main()
finally:
    print("LOADED", *sys.modules, file=sys.stderr)
"""


def test_an_argument_a_pipe_and_a_file_give_the_apis_answer(tmp_path, forum_index, assistant):
    paste = forum.traceback(forum.SHAPES)
    (tmp_path / "job.log").write_text(paste)
    common = ("ask", "--json", "--index", forum_index)
    for finished in (
        rag(*common, paste),
        rag(*common, stdin=paste),
        rag(*common, "--file", tmp_path / "job.log"),
    ):
        assert (finished.returncode, finished.stderr) == (0, "")
        assert json.loads(finished.stdout) == assistant.ask(paste).to_dict()


def test_the_cause_and_its_thread_fit_one_screen(forum_index):
    shown = rag("ask", "--index", forum_index, forum.traceback(forum.SHAPES)).stdout
    assert len(shown.splitlines()) <= 30
    places = [
        shown.index(text) for text in ("takes 64 features and gets 128", "/1/2\n", "│ The flat")
    ]
    assert places == sorted(places)


def test_a_known_message_needs_no_model_and_no_home(tmp_path):
    command = [sys.executable, "-c", OFFLINE_AND_LIGHT, "ask", forum.SHAPES]
    empty = {"RAG_HOME": str(tmp_path / "home"), "HF_HOME": str(tmp_path / "models")}
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | empty)
    assert finished.returncode == 0, finished.stderr
    assert not set(finished.stderr.split()) & NOT_FOR_A_CAUSE


def test_the_cause_is_printed_before_the_model_and_the_index_load(forum_index, assistant):
    paste = forum.traceback(forum.SHAPES)
    command = [sys.executable, "-c", OFFLINE_AND_LIGHT, "ask", paste, "--index", forum_index]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    before, _, after = finished.stdout.partition("IMPORTING numpy\n")
    assert "takes 64 features and gets 128" in before and "/1/2\n" in after
    Terminal(whole := StringIO()).answer(assistant.ask(paste))
    assert (before + after).split() == whole.getvalue().split()


def test_all_shows_the_error_the_fix_and_its_link(forum_index):
    shown = rag("ask", "--index", forum_index, "--explain", "--all", forum.NO_GRAD).stdout
    assert shown.startswith(forum.NO_GRAD)
    assert "accepted answer · 2021-03-04 · grace" in shown
    assert f"{BASE_URL}/t/backward-fails-on-my-averaged-loss/2/2\n" in shown
    assert "loss = torch.stack(losses).mean()" in shown
    assert "score " in shown


def test_a_weaker_match_under_a_confident_one_says_so(tmp_path):
    error = "AttributeError: module 'torch' has no attribute '{}'"
    threads = [
        forum.solved(number, "Help", "It fails.", error.format(name), paragraph("Upgrade."))
        for number, name in enumerate(["compile", "amp"], 8)
    ]
    index = index_of(tmp_path, [*forum.topics(), *threads])
    first, _, rest = rag(
        "ask", "--all", "--index", index, error.format("compile")
    ).stdout.rpartition("\n2. ")
    assert "\n1. Help" in first and "weaker" not in first
    assert "A weaker match" in rest


def test_a_files_name_as_the_question_gets_a_hint(tmp_path, forum_index):
    (tmp_path / "job.log").write_text(forum.SHAPES)
    assert "--file" in rag("ask", "--index", forum_index, tmp_path / "job.log").stderr


def test_code_is_highlighted_on_a_terminal(forum_index):
    colours = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": ""}
    assert (
        "m128\x1b[" in rag("ask", "--all", "--index", forum_index, forum.SHAPES, env=colours).stdout
    )


def test_no_match_says_so_and_exits_1(forum_index):
    finished = rag("ask", "--index", forum_index, forum.UNRELATED)
    assert finished.returncode == 1
    assert "No known cause fits" in finished.stdout
    assert f"{BASE_URL}/search?q=" in finished.stdout


def test_an_unknown_error_is_offered_no_unrelated_note():
    finished = rag("ask", "smtplib.SMTPAuthenticationError: (535, b'Password not accepted')")
    assert "No known cause fits" in finished.stdout
    assert "builtin/" not in finished.stdout


def test_only_related_results_are_listed_as_related():
    results = json.loads(rag("ask", "florence", "--json").stdout)["results"]
    assert {each["confidence"] for each in results} == {"low"}
    shown = rag("ask", "florence").stdout
    assert re.findall(r"builtin/\S+", shown) == [each["id"] for each in results]


def test_with_no_index_the_notes_answer_and_say_what_they_are():
    finished = rag("ask", "RuntimeError: mat1 and mat2 shapes cannot be multiplied")
    assert finished.returncode == 0
    assert "rag show builtin/mat1-mat2-shapes" in finished.stdout
    assert "rag build-index" in finished.stderr


def test_asking_uses_no_network_and_no_heavy_library(forum_index):
    command = [sys.executable, "-c", OFFLINE_AND_LIGHT, "ask", "--index", forum_index, forum.SHAPES]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    loaded = set(finished.stderr.split())
    assert "faiss" in loaded
    assert not loaded & {"torch", "transformers", "sentence_transformers", "lxml"}
    assert not loaded & {"httpx2", "huggingface_hub.hf_api", "jinja2"}


def test_the_answer_is_the_same_from_a_new_a_kept_and_a_damaged_cache(forum_index, tmp_path):
    def asked():
        paste = forum.traceback(forum.SHAPES) + "\nmy secret project"
        finished = rag("ask", "--json", "--index", forum_index, paste, env=home)
        return finished.returncode, finished.stdout, finished.stderr

    home = {"RAG_HOME": str(tmp_path)}
    first = asked()
    files = {path: path.stat() for path in (tmp_path / "cache").iterdir()}
    assert {path.suffix for path in files} >= {".ort", ".notes"}
    assert not any(b"secret project" in path.read_bytes() for path in files)
    assert asked() == first
    assert all(path.stat().st_mtime_ns == was.st_mtime_ns for path, was in files.items())
    for path, was in files.items():
        with path.open("r+b") as file:  # As a crash leaves it: of full size, with a hole.
            file.seek(was.st_size // 2)
            file.write(bytes(was.st_size // 4))
    assert asked() == first
    remade = list((tmp_path / "cache").iterdir())
    assert sorted(path.suffix for path in remade) == sorted(path.suffix for path in files)


def test_escapes_and_markup_in_posts_and_pastes_stay_text(tmp_path):
    hostile = "[bold red]x[/] :smile: \x1b]0;title\x07\x1b[2J \x9b31m \u202e"
    posts = [paragraph("ValueError: odd widget count"), paragraph(hostile) + code(hostile)]
    index = index_of(tmp_path, [topic(1, f"Odd widget count {hostile}", posts, accepted=2)])
    for arguments in (
        ("ask", "--all", f"ValueError: odd widget count {hostile}"),
        ("show", f"{HOST}/1"),
    ):
        shown = rag(*arguments, "--index", index).stdout
        assert shown.count("[bold red]x[/] :smile:") >= 3
        assert not set(shown) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["ask"], "empty"),
        (["ask", "--file", "absent.log"], "Cannot read absent.log"),
        (["ask", "x", "--index", "absent"], "no index in absent"),
        (["ask", "x", "--status", "solved"], "rag ask --help"),
        (["ask", "x", "--config", "absent.toml"], "absent.toml"),
        (["show", "nothing/1"], "no thread"),
        (["KeyError: 0"], "put `ask` before it"),
        (["build-index"], "nothing to index"),
        (["build-index", "--base-url", "https://f.example"], "Name the dump"),
        (["build-index", "x", "--until", "May"], "not a date"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, arguments, phrase):
    assert_one_clear_line(rag(*arguments, cwd=tmp_path), phrase)


def test_build_info_and_show_work_together_in_the_default_place(tmp_path, assistant):
    write_dump(tmp_path / "dump" / "topics.json.gz", forum.topics())
    (tmp_path / "dump" / "stray.txt").write_text("hello")
    home = {"RAG_HOME": str(tmp_path / "home")}
    built = rag("build-index", "dump", env=home, cwd=tmp_path).stdout
    assert "4 threads: 3 accepted" in built
    assert "Skipped   1 (" in built
    facts = json.loads(rag("info", "--json", env=home).stdout)["index"]
    assert [source["threads"] for source in facts["sources"]] == [4]
    shown = json.loads(rag("show", f"{HOST}/1", "--json", env=home).stdout)
    assert shown == assistant.thread(f"{HOST}/1").to_dict()


def test_the_shell_completes_commands():
    request = {"_RAG_COMPLETE": "bash_complete", "COMP_WORDS": "rag bu", "COMP_CWORD": "1"}
    assert rag(env=request).stdout.split() == ["plain,build-index"]
    assert "_RAG_COMPLETE=bash_complete" in rag("completion", "bash").stdout


def test_a_configs_address_is_not_stamped_on_another_dump(tmp_path):
    write_dump(tmp_path / "other.json", [topic(1)])
    config = 'index = "index"\nsources = ["own"]\nbase_url = "https://own.example"'
    (tmp_path / "rag.toml").write_text(config)
    rag("build-index", "other.json", "--config", "rag.toml", cwd=tmp_path)
    assert rag("show", f"{HOST}/1", "--config", "rag.toml", cwd=tmp_path).returncode == 0


def test_a_reader_that_leaves_is_not_taken_for_no_match(forum_index):
    command = [*RAG, "ask", forum.SHAPES, "--index", forum_index]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as asking:
        asking.stdout.close()
        assert (asking.wait(), asking.stderr.read()) == (141, b"")


def test_an_empty_file_and_a_report_are_told_from_a_log(tmp_path):
    file = tmp_path / "why.json"
    file.touch()
    assert "The file is empty" in rag("ask", "--file", file).stderr
    file.write_text(json.dumps(FULL.to_dict()))
    shown = rag("ask", "--file", file)
    assert "is a report" in shown.stderr and FULL.causes[0].title in shown.stdout


@pytest.mark.parametrize(("message", "ranks"), [('Got {"lr": 1}', 1), ("Timed out", 4096)])
def test_any_report_comes_back_as_it_was_written(tmp_path, message, ranks):
    answer = replace(
        FULL,
        error=replace(FULL.error, message=message),
        ranks=[Rank(number, "node", "waiting in all_reduce") for number in range(ranks)],
    )
    file = tmp_path / "why.json"
    file.write_text(json.dumps(answer.to_dict(), indent=2))
    shown = rag("ask", "--json", "--file", file)
    assert "is a report" in shown.stderr
    assert len(json.loads(shown.stdout)["ranks"]) == ranks
