import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from rag import Assistant
from rag.core.settings import Settings
from rag.fronts.live import LiveAssistant
from rag.fronts.web import service
from rag.results import Summary, SummaryPart
from support import forum
from support.indexes import index_of


def ask(client, text=forum.SHAPES, **options):
    return client.post("/api/ask", json={"text": text, **options})


def receipt(client):
    question = {"text": forum.SHAPES}
    return question | client.post("/page/ask", json=question).json()["receipt"]


def test_replies_are_what_json_prints(client, live):
    options = {"k": 2, "status": "any", "summarize": True, "explain": True}
    text = forum.traceback(forum.SHAPES)
    answer = ask(client, text, **options).json()
    assert answer["summary"]["parts"]
    assert answer == live.current().ask(text, **options).to_dict()
    found = answer["results"][0]["id"]
    assert client.get(f"/api/threads/{found}").json() == live.current().thread(found).to_dict()
    assert client.get("/api/threads/nothing/1").status_code == 404
    assert client.get("/health").json()["index"]["threads"] == 4


def test_the_schema_has_the_promised_routes_and_the_real_fields(client):
    schema = client.get("/openapi.json").json()
    assert set(schema["paths"]) == {"/api/ask", "/api/threads/{id}", "/health"}
    shapes, answer = schema["components"]["schemas"], ask(client).json()
    assert set(shapes["Answer"]["properties"]) == set(answer)
    assert set(shapes["Result"]["properties"]) == set(answer["results"][0])
    assert set(shapes["Cause"]["properties"]) == set(answer["causes"][0])
    for name in ("Answer", "Cause", "Location", "Environment", "Gpu"):
        assert all(field["description"] for field in shapes[name]["properties"].values())
    assert shapes["Result"]["properties"]["outdated"]["description"]


@pytest.mark.parametrize("path", ["/api/ask", "/page/ask", "/page/summary"])
def test_a_client_cannot_name_files_an_interpreter_or_the_network(client, path):
    asked = {"read_files": True, "python": sys.executable, "inspection": {}, "online": True}
    for name, value in asked.items():
        assert client.post(path, json={"text": forum.SHAPES, name: value}).status_code == 422


def test_a_paste_makes_the_server_read_no_file_run_nothing_and_call_nobody(client, live, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("head = nn.Linear(64, 10)\nloss = head(batch)\n")
    library = tmp_path / "lib/python3.11/site-packages/torch/nn/modules/linear.py"
    library.parent.mkdir(parents=True)
    library.write_text("return F.linear(input)\n")
    frames = f'  File "{script}", line 2, in <module>\n    loss = head(batch)\n'
    frames += f'  File "{library}", line 1, in forward\n    return F.linear(input)\n'
    pastes = [f"Traceback (most recent call last):\n{frames}{forum.SHAPES}", forum.UNRELATED]
    watching, seen = threading.Event(), []
    own = ("127.0.0.1", client.base_url.port)

    def watch(event, arguments):
        if not watching.is_set():
            return
        if event in ("open", "os.scandir", "os.listdir") and str(tmp_path) in str(arguments[0]):
            seen.append(str(arguments[0]))
        address = {"socket.connect": arguments[1:], "socket.getaddrinfo": (arguments[:2],)}
        if event == "subprocess.Popen" or address.get(event, (own,)) != (own,):
            seen.append(event)
            raise PermissionError(event)

    sys.addaudithook(watch)  # It cannot be removed, only switched off.
    watching.set()
    try:
        for text in pastes:
            assert ask(client, text, summarize=True).status_code == 200
            assert client.post("/page/ask", json={"text": text}).status_code == 200
        assert seen == []
        live.current().ask(pastes[0], read_files=True)
        assert str(script) in seen
    finally:
        watching.clear()


@pytest.mark.parametrize(("text", "confidence"), forum.CONFIDENCES)
def test_the_confidence_is_the_first_causes(client, text, confidence):
    answer = ask(client, text, summarize=True).json()
    assert answer["confidence"] == confidence
    assert [each["confidence"] for each in answer["causes"][:1]] == [confidence] * (
        confidence != "none"
    )
    assert (answer["summary"] is None) == (confidence == "none")


def test_a_cause_is_summarised_though_no_thread_matches(client, live, monkeypatch):
    answer = replace(live.current().ask(forum.SHAPES), results=[])
    monkeypatch.setattr(Assistant, "ask", lambda *_, **__: answer)
    monkeypatch.setattr(Assistant, "summarize", lambda *_: Summary("Said.", [], [], "extractive"))
    assert ask(client, summarize=True).json()["summary"]["text"] == "Said."


def test_only_an_answer_that_a_server_gave_is_summarised(client, live, serve):
    shown = receipt(client)
    edited = shown | {"answer": shown["answer"].replace("flattened", "edited")}
    for server in (client, serve(live)):
        last = server.post("/page/summary", json=shown).text.splitlines()[-1]
        assert json.loads(last)["summary"]["citations"]
        assert server.post("/page/summary", json=edited).status_code == 409


@pytest.mark.parametrize(
    "body",
    [
        b'{"text": "private", "k": 0}',
        b'{"text": "private", "k": 51}',
        b'{"text": "private", "status": "private"}',
        b'{"text": "private", "llm": "private"}',
        b'{"text": "x", "private": 1}',
        b'{"text": ["private"]}',
        b'{"text": " "}',
        b'{"text": "private',
        b'"private"',
        b"\xff private",
        b"",
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_a_bad_request_gets_one_line_that_does_not_quote_it(client, body):
    reply = client.post("/api/ask", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code in (400, 422)
    (line,) = reply.json()["detail"].splitlines()
    assert "private" not in line


def test_half_a_character_is_tolerated(client):
    body = json.dumps({"text": f"{forum.SHAPES} \ud83d\0"})
    reply = client.post("/api/ask", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["error"]["type"] == "RuntimeError"


def test_a_full_summary_lane_refuses_summaries_but_not_16_searchers(
    forum_index, serve, slow_llm, monkeypatch
):
    monkeypatch.setattr(service, "_SUMMARY_PLACES", 2)
    client = serve(LiveAssistant(Settings(forum_index, **slow_llm.settings)))
    with ThreadPoolExecutor(19) as pool:
        summaries = [pool.submit(ask, client, summarize=True) for _ in range(3)]
        refused = next(as_completed(summaries)).result()
        searches = list(pool.map(lambda _: ask(client).status_code, range(16)))
        waiting = [job for job in summaries if not job.done()]
        slow_llm.finish.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
    assert searches == [200] * 16
    assert [job.result().json()["summary"]["method"] for job in waiting] == ["llm"] * 2
    assert ask(client, summarize=True).status_code == 200


@pytest.mark.parametrize("path", ["/api/ask", "/page/summary"])
def test_a_summary_stops_when_its_client_leaves(client, monkeypatch, path):
    began, stopped, over = threading.Event(), threading.Event(), threading.Event()

    def endless(self, text, answer, on_part):
        began.set()
        try:
            while not over.wait(0.01):
                on_part(SummaryPart("quote", "More.", 1))
        finally:
            stopped.set()

    monkeypatch.setattr(Assistant, "summarize", endless)
    question = {"text": forum.SHAPES, "summarize": True}
    body = json.dumps(receipt(client) if path == "/page/summary" else question)
    try:
        with closing(HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
            connection.request("POST", path, body, {"Content-Type": "application/json"})
            assert began.wait(30)
        assert stopped.wait(30)
    finally:
        over.set()


def test_builds_are_picked_up_without_a_failed_request(tmp_path, serve):
    client = serve(LiveAssistant(Settings(tmp_path / "index", index_is_default=True)))
    assert client.get("/health").json()["index"] is None
    built = threading.Event()

    def keep_asking():
        statuses = {ask(client).status_code}
        while not built.wait(0.02):
            statuses.add(ask(client).status_code)
        return statuses

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            index_of(tmp_path, forum.topics()[:1])
            index_of(tmp_path, forum.topics())
        finally:
            built.set()
    assert asking.result() == {200}
    assert ask(client, forum.NO_GRAD).json()["results"][0]["id"].endswith("/2")
