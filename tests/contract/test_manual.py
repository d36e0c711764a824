"""What the manual of release 24b166a shows keeps working, but for the changelog's breaks."""

import json
import os
import re
import subprocess
import sys

import click
import httpx2
import pytest

import rag as library
from rag import Assistant, RagError
from rag.cli.app import app
from support import forum
from support.commands import RAG, assert_one_clear_line, rag
from support.discourse import BASE_URL, HOST

INDEX = "--index --config"
LLM = "--llm --llm-url"
ASKING = f"-k --status --summarize --all --online --no-online --python {LLM} {INDEX}"
FLAGS = {
    "ask": f"--file --explain --json {ASKING}",
    "build-index": "--base-url --tag --model --device --backend --until --remove --fresh --strict "
    f"--ray {INDEX}",
    "completion": "",
    "doctor": "--python --json",
    "eval": f"--out --no-baselines --summarize --summaries --json {LLM} {INDEX}",
    "fetch": "--out --limit --all --category --since --until --rate",
    "info": f"--check --json {INDEX}",
    "mcp": INDEX,
    "notes": f"--json {INDEX}",
    "remember": "--fix --file --to",
    "run": f"--inspect --no-inspect --report {ASKING}",
    "serve": f"--host --port --allow-host --no-token {LLM} {INDEX}",
    "show": f"--json {INDEX}",
    "sync": f"--python {INDEX}",
}
CARD = "id kind title url status created_at license fix correction via"
FIELDS = {
    "Answer": "error causes environment confidence results summary",
    "Card": CARD,
    "Cause": "title advice confidence evidence check location note threads references",
    "Citation": "label url id attribution",
    "Environment": "python packages gpus",
    "Gpu": "name capability driver",
    "Location": "file line code",
    "Reply": "url author author_url created_at license text",
    "Result": f"{CARD} score confidence outdated explain",
    "ShownThread": f"{CARD} posts",
    "Summary": "text parts citations method fallback_reason",
    "SummaryPart": "kind text label theirs",
    "UnderstoodError": "type message signature failing_line",
}
PASTE = forum.traceback(forum.SHAPES)


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags(name):
    options = app.get_command(click.Context(app), name).params
    spellings = {each for option in options for each in (*option.opts, *option.secondary_opts)}
    assert spellings >= set(FLAGS[name].split())


@pytest.mark.parametrize("name", FIELDS)
def test_a_result_type_keeps_its_fields(name):
    assert set(getattr(library, name).__dataclass_fields__) >= set(FIELDS[name].split())


def test_the_python_example(forum_index):
    assistant = Assistant.open(str(forum_index))
    flags = {"read_files": False, "python": None, "online": False, "explain": True}
    answer = assistant.ask(PASTE, k=5, status="likely", summarize=True, **flags)
    assert answer.to_dict()["results"][0]["id"] == f"{HOST}/1"
    assert assistant.thread(answer.results[0].id).to_dict()["posts"]
    streamed = []
    assert assistant.summarize(PASTE, answer, streamed.append) == answer.summary
    assert streamed == answer.summary.parts
    assert Assistant.open().ask("RuntimeError: CUDA out of memory").results[0].kind == "builtin"
    with pytest.raises(RagError):
        Assistant.open(config="missing.toml")


def test_the_server_starts_and_has_its_routes(forum_index):
    command = [*RAG, "serve", "--port", "0", "--index", forum_index]
    token = "a-token-that-is-long-enough-to-be-taken"
    env = os.environ | {"RAG_TOKEN": token}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            url = next(filter(None, found))[0]
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
                assert http.get("/health").json()["status"] == "ok"
                assert http.post("/api/ask", json={"text": PASTE}).status_code == 401
                http.headers["Authorization"] = f"Bearer {token}"
                assert http.post("/api/ask", json={"text": PASTE}).json()["causes"]
                for path in ("/", "/docs", "/openapi.json", f"/api/threads/{HOST}/1"):
                    assert http.get(path).status_code == 200
        finally:
            server.terminate()


@pytest.mark.parametrize(
    "line",
    [
        "ask why --index missing",
        "ask why --config missing.toml",
        "ask --file missing.log",
        "ask why --no-such-flag",
        "show no/such-thread",
        "build-index missing.json --index new",
        "no-such-command",
    ],
)
def test_a_failure_exits_2(line, tmp_path):
    words = [
        tmp_path / word if word.startswith(("missing", "new")) else word for word in line.split()
    ]
    finished = rag(*words)
    assert_one_clear_line(finished)
    assert finished.stdout == ""


def test_run_keeps_the_jobs_output_and_status(forum_index, tmp_path):
    job = f"import sys; print('epoch 1'); sys.stderr.write({PASTE!r}); sys.exit(7)"
    failed = rag("run", "--index", forum_index, "--", sys.executable, "-c", job)
    assert (failed.returncode, failed.stdout) == (7, "epoch 1\n")
    assert failed.stderr.startswith(PASTE)
    assert BASE_URL in failed.stderr
    assert rag("run", "--", sys.executable, "-c", "").returncode == 0
    assert rag("run", "--", tmp_path / "missing").returncode == 127
    (tmp_path / "not-executable").touch()
    assert rag("run", "--", tmp_path / "not-executable").returncode == 126


def test_the_default_index_and_config_lie_in_rag_home(tmp_path):
    home = {"RAG_HOME": str(tmp_path)}
    assert json.loads(rag("info", "--json", env=home).stdout)["path"] == str(tmp_path / "index")
    (tmp_path / "config.toml").write_text('index = "elsewhere"')
    assert_one_clear_line(rag("info", env=home), str(tmp_path / "elsewhere"))
