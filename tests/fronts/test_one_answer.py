"""Every front gives the same answer. The page, HTTP and the kernel are tested in their folders."""

import asyncio
import io
import json
import re
import shlex
import sys
from dataclasses import replace

import pytest
from mcp import Client

from rag import Answer, Assistant
from rag.core.records import from_json
from rag.core.settings import Settings
from rag.fronts.agent import create_server
from rag.fronts.markdown import answer_markdown
from rag.fronts.notebook.html import answer_html
from rag.fronts.run.advice import offer_fix
from rag.fronts.terminal import Terminal
from rag.fronts.web.views import answer_view
from rag.fronts.wording import STATUS_HINT
from rag.results import Change
from support import forum
from support.answers import FULL, MARKUP
from support.commands import rag
from support.discourse import paragraph
from support.indexes import index_of

LABELS = {"high": "Cause: ", "low": "Likely cause: ", "none": "No known cause fits."}


def on_terminal(answer):
    shown = io.StringIO()
    Terminal(shown, plain=True).answer(answer)
    return shown.getvalue()


def for_agent(index, text):
    async def ask():
        async with Client(create_server(Settings(index))) as client:
            return await client.call_tool("find_fixes", {"error": text})

    return json.loads(asyncio.run(ask()).content[0].text)


@pytest.mark.parametrize(("text", "confidence"), forum.CONFIDENCES)
def test_confidence_and_status_follow_the_first_cause(forum_index, tmp_path, text, confidence):
    shown = rag("ask", text, "--index", forum_index)
    printed = rag("ask", text, "--index", forum_index, "--json")
    assert shown.returncode == printed.returncode == (1 if confidence == "none" else 0)
    assert f"\n{LABELS[confidence]}" in shown.stdout
    assert LABELS[confidence] in answer_html(from_json(Answer, json.loads(printed.stdout)))

    job = [sys.executable, "-c", f"import sys; print({text!r}, file=sys.stderr); sys.exit(7)"]
    report = tmp_path / "why.json"
    assert rag("run", "--index", forum_index, "--report", report, "--", *job).returncode == 7
    for answer in (
        json.loads(printed.stdout),
        json.loads(report.read_text()),
        for_agent(forum_index, text),
    ):
        first = answer["causes"][0]["confidence"] if answer["causes"] else "none"
        assert answer["confidence"] == first == confidence
        assert "note" not in answer


def test_an_error_that_any_program_can_raise_lists_nothing(tmp_path):
    same = forum.solved(9, "My chatbot stops", "Why?", forum.GENERIC, paragraph("Add a row."))
    index = index_of(tmp_path, [*forum.topics(), same])
    for options in ((), ("--index", index)):
        finished = rag("ask", forum.GENERIC, "--all", "--summarize", *options)
        error, verdict, search = filter(None, finished.stdout.splitlines())
        assert (finished.returncode, error, verdict) == (1, forum.GENERIC, LABELS["none"])
        assert search.startswith("Search the forum")
        assert STATUS_HINT not in finished.stderr
    assert Assistant.open().ask(forum.GENERIC).results == []
    assert "<details" not in answer_html(Assistant.open(index).ask(forum.GENERIC))
    assert for_agent(index, forum.GENERIC)["results"] == []


def test_an_index_with_no_solved_thread_says_how_to_see_the_others(tmp_path):
    asking = ("ask", forum.UNRELATED, "--index", index_of(tmp_path, forum.topics()[3:]))
    assert STATUS_HINT in rag(*asking).stderr
    assert STATUS_HINT not in rag(*asking, "--status", "any").stderr


def test_a_full_answer_comes_back_from_json():
    assert from_json(Answer, json.loads(json.dumps(FULL.to_dict()))) == FULL


def test_a_terminal_shows_the_diff_and_what_was_observed_as_text():
    shown = on_terminal(FULL)
    for lead in ("batch holds", "Rank 3 on gpu-018: waiting in", "+new ="):
        assert f"{lead} {MARKUP}" in " ".join(shown.split())
    assert not set(shown) & set("\x1b\x9b")


def test_a_notebook_does_too():
    shown = answer_html(FULL)
    assert shown.count("&lt;script&gt;") == shown.count("[a](https://elsewhere.example/)") == 3
    assert "<code>barrier()</code><br><small>job.py:30" in shown
    for live in ("<img", "<script", 'href="https://elsewhere', "\x1b", "\x9b"):
        assert live not in shown


def test_an_agent_gets_them_as_fields(forum_index, monkeypatch):
    monkeypatch.setattr(Assistant, "ask", lambda *_, **__: FULL)
    found = for_agent(forum_index, "anything")
    texts = [found["observed"][0], found["ranks"][0], found["causes"][0]["change"]["diff"]]
    assert all(MARKUP in text for text in texts)


@pytest.mark.parametrize("columns", ["60", "100"])
def test_a_long_title_is_not_cut(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    assert FULL.results[0].title in " ".join(on_terminal(FULL).split())


def test_long_advice_is_whole_if_no_page_has_the_rest():
    steps = "\n\n".join(f"Step {number}." for number in range(30))
    cause = replace(FULL.causes[0], advice=steps, threads=[])
    assert "Step 29." in on_terminal(replace(FULL, causes=[cause]))


def test_a_question_is_answered_as_one(forum_index):
    answer = Assistant.open(forum_index).ask("How can I freeze a pretrained backbone?")
    for shown in (on_terminal(answer), answer_html(answer)):
        assert "Answer from a similar thread" in shown
        assert "Turn off requires_grad" in shown
        assert "cause" not in shown.partition("Answer from")[2].lower()


def test_a_thread_on_the_same_subject_is_no_answer(forum_index):
    answer = Assistant.open(forum_index).ask("Which pretrained network is the most accurate?")
    assert answer.causes == []
    assert "No clear answer was found." in on_terminal(answer)


def test_every_front_shows_the_command_of_each_cause():
    causes = [
        replace(FULL.causes[0], confidence="low", change=Change(command=["pip", "install", name]))
        for name in ("first", "second")
    ]
    answer = replace(FULL, causes=causes)
    page = " ".join(each["command_html"] for each in answer_view(answer)["causes"])
    for shown in (on_terminal(answer), answer_markdown(answer, ""), answer_html(answer), page):
        text = re.sub(r"</?span[^>]*>", "", shown)
        assert "pip install first" in text and "pip install second" in text


@pytest.mark.parametrize(
    "whole", ["`x = x.to(device, non_blocking=True)`", "python -m pip install -U 'numpy<2' scipy"]
)
def test_a_terminal_never_wraps_what_is_to_be_copied(monkeypatch, whole):
    monkeypatch.setenv("COLUMNS", "50")
    for words in range(12):
        text = f"{'word ' * words}{whole} and then {'more ' * 12}"
        cause = replace(FULL.causes[0], advice=text, check=text, threads=[])
        shown = on_terminal(replace(FULL, causes=[cause]))
        assert shown.count(whole) == 2 and "more " * 11 not in shown


def test_every_front_says_that_a_change_was_proved():
    first = replace(FULL.causes[0], change=replace(FULL.causes[0].change, proved=True))
    answer = replace(FULL, causes=[first, replace(first, change=None, check=None)])
    page = json.dumps(answer_view(answer))
    for shown in (on_terminal(answer), answer_markdown(answer, ""), answer_html(answer), page):
        assert "Proved by a trial run" in shown and "What was checked" in shown
        assert "possible" not in shown


def test_the_offer_of_a_fix_repeats_the_command_unless_it_holds_a_secret(capsys):
    offer_fix(["python", "my job.py"])
    offer_fix(["python", "job.py", "--api_key", "q7Zr81LmXw03Tt5v"])
    first, second = re.findall("rag fix -- (.*)", capsys.readouterr().err)
    assert (shlex.split(first), second) == (["python", "my job.py"], "YOUR COMMAND")
