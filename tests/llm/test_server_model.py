import json
import socket
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, pairwise, repeat
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from rag.errors import RagError
from rag.llm.model_folder import model_folder
from rag.llm.reasoning import without_reasoning
from rag.llm.server_model import LIMITS, ServerModel
from support.llm_server import SMALL_LLM

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
OK = b"HTTP/1.0 200 OK\r\n\r\n"
DONE = b"data: [DONE]\n\n"


def event(**delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()


def whole(body, status=200):
    return [f"HTTP/1.0 {status} X\r\n\r\n{json.dumps(body, indent=1)}".encode()]


def listing(*names):
    return whole({"data": [{"id": name} for name in names]})


def slowly(chunks):
    for chunk in chunks:
        time.sleep(0.02)
        yield chunk


@pytest.fixture
def stub():
    """Starts a server that answers each request with the next of the given runs of bytes."""
    servers = []

    def start(*replies):
        waiting = iter(replies)
        seen = SimpleNamespace(requests=[], hung_up=threading.Event())

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen.requests.append((self.path, self.headers, json.loads(body or "null")))
                try:
                    for chunk in next(waiting):
                        self.wfile.write(chunk)
                except OSError:
                    seen.hung_up.set()

            do_GET = do_POST

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        seen.url = f"http://127.0.0.1:{server.server_port}"
        return seen

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def reply_of(url, name="m", **limits):
    return "".join(ServerModel(url, name, replace(LIMITS, **limits)).stream(QUESTION, 8))


def failure_of(url, name="m", **limits):
    with pytest.raises(RagError) as failure:
        reply_of(url, name, **limits)
    assert str(failure.value).isprintable()
    return str(failure.value)


def test_a_real_server_streams_a_reply(llm_server):
    pieces = list(ServerModel(llm_server, SMALL_LLM).stream(QUESTION, 8))
    assert len(pieces) > 1
    assert "Paris" in "".join(pieces)


def test_a_real_server_names_its_model(llm_server):
    assert "Paris" in reply_of(f"{llm_server}/v1", None)


def test_a_real_server_refuses_a_wrong_address(llm_server):
    assert "HTTP 404" in failure_of(f"{llm_server}/elsewhere")


@pytest.mark.parametrize(
    ("given_path", "root"),
    [
        ("", "/v1"),
        ("/v1/", "/v1"),
        ("/v1/chat/completions", "/v1"),
        ("/llm", "/llm/v1"),
        ("/v1beta/openai", "/v1beta/openai"),
    ],
)
def test_the_address_may_be_given_in_several_ways(stub, given_path, root):
    server = stub([OK, DONE])
    reply_of(server.url.removeprefix("http://") + given_path)
    assert server.requests[0][0] == f"{root}/chat/completions"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "ftp://localhost",
        "http://[",
        "localhost:port",
        "local host",
        "http://me:secret@localhost",
        "http://localhost?key=secret",
    ],
)
def test_a_bad_address_is_refused_unquoted(url):
    with pytest.raises(RagError, match="--llm-url") as failure:
        ServerModel(url)
    assert "secret" not in str(failure.value)


def test_the_first_listed_model_is_looked_up_once_and_not_before_it_is_needed(stub):
    server = stub(listing("a", "b"), whole({}, 404), [OK, DONE], [OK, DONE])
    model = ServerModel(server.url)
    assert server.requests == []
    for _ in range(2):
        list(model.stream(QUESTION, 8))
    asked = {"model": "a", "messages": QUESTION, "max_tokens": 8, "temperature": 0, "stream": True}
    asked["reasoning_effort"] = "none"
    assert [body for _, _, body in server.requests] == [None, {"model": "a"}, asked, asked]
    assert "Authorization" not in server.requests[2][1]


def test_an_embedding_model_or_a_cloud_model_is_never_chosen_unasked(stub):
    server = stub(
        listing("nomic-embed-text", "big:120b-cloud", "big:cloud", "all-minilm", "copy", "small"),
        whole({"capabilities": ["embedding"]}),
        whole({"capabilities": ["completion"], "remote_host": "https://cloud.invalid"}),
        whole({"capabilities": ["completion", "tools"]}),
        [OK, DONE],
    )
    reply_of(server.url, None)
    assert [(path, body["model"]) for path, _, body in server.requests[1:]] == [
        *(("/api/show", name) for name in ("all-minilm", "copy", "small")),
        ("/v1/chat/completions", "small"),
    ]
    assert "no model that chats" in failure_of(stub(listing("big:cloud")).url, None)


@pytest.mark.parametrize(
    "no_system_role",
    [
        whole({"error": {"message": "System role not supported"}}, 400),
        [OK, b'data: {"error": "Conversation roles must alternate"}\n\n'],
    ],
)
def test_what_a_server_refuses_is_left_out_from_then_on(stub, no_system_role):
    no_effort = whole({"detail": [{"loc": ["body", "reasoning_effort"], "msg": "?"}]}, 422)
    hello = [OK, event(content="Hi"), DONE]
    server = stub(no_effort, no_system_role, hello, hello)
    model, messages = ServerModel(server.url, "m"), [{"role": "system", "content": "R"}, *QUESTION]
    assert [list(model.stream(messages, 8)) for _ in range(2)] == [["Hi"], ["Hi"]]
    last = server.requests[-1][2]
    assert "reasoning_effort" not in last
    assert last["messages"] == [{"role": "user", "content": f"R\n\n{QUESTION[0]['content']}"}]


def test_a_refusal_that_nothing_mends_is_reported(stub):
    refusal = whole({"error": "no reasoning, no system"}, 400)
    assert "no reasoning, no system" in failure_of(stub(refusal, refusal, refusal).url)


def test_a_server_without_models_says_so(stub):
    assert "lists no model" in failure_of(stub(whole({"data": None})).url, None)


@pytest.mark.parametrize(
    "reply",
    [
        whole({"choices": [{"message": {"content": "Hi", "reasoning_content": "Hm"}}]}),
        [OK, b": ping\n\n", event(content=None), event(content="Hi"), b"data: {}\n\n", DONE],
        [OK, event(content="Hi").replace(b"\n", b"\r\n"), b"data:[DONE]"],
        [OK, b'data: {"choices": [{"delta": {"content": "Hi"},\ndata: "finish_reason": "x"}]}'],
        [OK, event(reasoning_content="Hm"), event(content="Hi"), DONE],
        [OK, event(content="<thi"), event(content="nk>Hm</"), event(content="think>Hi"), DONE],
    ],
)
def test_every_dialect_gives_the_answer_alone(stub, reply):
    assert reply_of(stub(reply).url) == "Hi"


def test_a_line_separator_inside_a_string_ends_no_line(stub):
    raw = 'data: {"choices": [{"delta": {"content": "a\u2028é"}}]}\n\n'.encode()
    assert reply_of(stub(slowly([OK, raw[:-8], raw[-8:], DONE])).url) == "a\u2028é"


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.integers(0, 40)))
def test_reasoning_is_dropped_wherever_the_reply_is_cut(cuts):
    text = "<think>a < b</think>If x <t, <<think>c</think> y <"
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]
    assert "".join(without_reasoning(pieces)) == "If x <t, < y <"


@pytest.mark.parametrize("thought", ["Okay, the user wants a view, I think.\n</think>", ""])
def test_reasoning_that_the_template_opened_is_dropped_too(thought):
    assert "".join(without_reasoning(f"{thought}First, call view.")) == "First, call view."


def test_a_reply_that_does_not_muse_is_not_held_back():
    pieces = iter(["Call view on the tensor.", " Then go on."])
    assert (next(without_reasoning(pieces)), list(pieces)) == (
        "Call view on the tensor.",
        [" Then go on."],
    )


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (whole({"error": {"message": "no\n\x1b[0m model"}}, 404), r"404 \(no \[0m model\).*--llm"),
        ([b"HTTP/1.0 502 X\r\n\r\n<html>\xff"], r"HTTP 502\. See"),
        ([OK, b'data: {"error": "out of memory"}\n\n'], "out of memory"),
        ([OK, b"<html>"], "cannot be read"),
        ([b"hello\r\n"], "check --llm-url"),
        ([OK, b"data: {\n\n"], "cannot be read"),
        ([OK, event(content=3)], "cannot be read"),
        ([OK, b"[" * 100_000], "cannot be read"),
        (whole({"choices": []}), "cannot be read"),
        (whole([]), "cannot be read"),
        ([], "broke off"),
        ([OK], "broke off"),
        ([OK, event(content="Do not")], "broke off"),
        ([b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nff\r\n: a\n"], "broke off"),
        (chain([OK], repeat(b"x" * 65536)), "far more"),
        ([OK, event(reasoning="Hm"), DONE], "whole reply on reasoning"),
        ([OK, event(content="<think>Hm"), DONE], "whole reply on reasoning"),
    ],
)
def test_a_fault_is_one_line(stub, reply, cause):
    with pytest.raises(RagError, match=cause) as failure:
        reply_of(stub(reply).url)
    assert str(failure.value).isprintable()


def test_a_dead_server_is_one_line():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "cannot be reached" in failure_of(f"127.0.0.1:{unheard.getsockname()[1]}")


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "too long" in failure_of(url, read_seconds=0.1)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", OK + b": "])
def test_a_trickle_times_out(stub, start):
    server = stub(slowly(chain([start], repeat(b"x"))))
    assert "too long" in failure_of(server.url, overall_seconds=0.2)


def test_a_reply_may_take_longer_than_connecting(stub):
    def late():
        time.sleep(0.4)
        yield OK + event(content="Hi") + DONE

    assert reply_of(stub(late()).url, connect_seconds=0.2) == "Hi"


def test_closing_hangs_up(stub):
    server = stub(slowly(chain([OK], repeat(event(content="a")))))
    pieces = ServerModel(server.url, "m").stream(QUESTION, 8)
    assert next(pieces) == "a"
    pieces.close()
    assert server.hung_up.wait(20)


def test_a_proxy_never_sees_the_key(stub, monkeypatch):
    server, proxy = stub(whole({}, 401)), stub(whole({}, 502))
    monkeypatch.setattr("rag.llm.server_model._is_local", lambda url: False)
    monkeypatch.setenv("RAG_LLM_API_KEY", "made-up-key")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert "HTTP 401" in failure_of(server.url)
    assert not proxy.requests


def test_the_key_is_sent_and_never_shown(stub, monkeypatch):
    monkeypatch.setenv("RAG_LLM_API_KEY", "made-up-key\n")
    server = stub(whole({"error": "made-up-key is wrong"}, 401))
    assert "(*** is wrong). Set RAG_LLM_API_KEY" in failure_of(server.url)
    assert server.requests[0][1]["Authorization"] == "Bearer made-up-key"
    monkeypatch.setenv("RAG_LLM_API_KEY", "made-up\nkey")
    assert "made-up" not in failure_of(server.url)


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(stub, status):
    other = stub([OK, DONE])
    server = stub([f"HTTP/1.0 {status} X\r\nLocation: {other.url}\r\n\r\n".encode()])
    assert "redirect" in failure_of(server.url)
    assert other.requests == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_bypasses_the_proxy(stub, monkeypatch, host):
    proxy, server = stub([OK, DONE]), stub([OK, event(content="Hi"), DONE])
    monkeypatch.setenv("http_proxy", proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert reply_of(server.url.replace("127.0.0.1", host)) == "Hi"
    assert proxy.requests == []


@pytest.mark.parametrize(
    "text",
    [
        "Move the model and its inputs to the same device before the forward pass.",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (64x12544 and 9216x128)",
        "def forward(self, x):\n    return self.fc1(x.view(x.size(0), -1))\n",
        "张量的形状不匹配",
    ],
)
def test_the_estimate_is_no_lower_than_a_real_count(text):
    tokenizer = Tokenizer.from_file(str(model_folder(SMALL_LLM) / "tokenizer.json"))
    real = len(tokenizer.encode(text))
    assert real <= ServerModel("localhost").count_tokens(text) <= 2 * real
