import json
import os
import shutil
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx2
import pytest

from rag.core.settings import Settings
from rag.fronts.live import LiveAssistant
from rag.fronts.web.access import ServerAccess
from rag.fronts.web.server import listen, server_for


@contextmanager
def _serving(live, access):
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = server_for(live, access)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                client.get("/health")
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def live(forum_index):
    """Warm, as `rag serve` is by the time that it listens."""
    live = LiveAssistant(Settings(forum_index, llm="none"))
    live.current().ask("RuntimeError: this loads what the first question would wait for")
    return live


@pytest.fixture(scope="session")
def client(live):
    with _serving(live, ServerAccess()) as client:
        yield client


@pytest.fixture
def serve():
    """Starts a server of the test's own, and returns a client of it."""
    with ExitStack() as stack:
        yield lambda live, **access: stack.enter_context(_serving(live, ServerAccess(**access)))


@pytest.fixture
def slow_llm():
    """Says a sentence of the first thread's fix, and ends its reply only once `finish` is set."""
    stub = SimpleNamespace(asked=threading.Event(), finish=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            said = "The flattened activation has 128 features, but the linear layer expects 64. Set"
            event = json.dumps({"choices": [{"delta": {"content": f"{said} the size of "}}]})
            self.wfile.write(f"data: {event}\n\n".encode())
            stub.asked.set()
            stub.finish.wait(120)
            self.wfile.write(b"data: [DONE]\n\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        stub.settings = {"llm": "stub", "llm_url": f"http://127.0.0.1:{server.server_port}"}
        yield stub
        stub.finish.set()
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    flags += ["--no-first-run", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)
