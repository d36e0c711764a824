import os
import signal
import socket

import pytest

from rag import Assistant
from rag.embedding.loading import query_embedder
from rag.embedding.models import DEFAULT_MODEL
from support import forum
from support.indexes import index_of
from support.llm_server import llm_server  # noqa: F401

if "PYTEST_XDIST_WORKER" in os.environ:
    # torch's threads spin while they wait for a core that another worker has.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test sees the developer's index or config."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("RAG_")]:
            patch.delenv(name)
        patch.setenv("RAG_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_github(tmp_path_factory):
    """No test finds the developer's token, and GitHub is a port of our own that is not served."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_"))]:
            patch.delenv(name)
        patch.setenv("GH_HOST", f"127.0.0.1:{unserved.getsockname()[1]}")
        tools = tmp_path_factory.mktemp("tools")
        (tools / "gh").write_text("#!/bin/sh\nexit 1\n")
        (tools / "gh").chmod(0o755)
        patch.setenv("PATH", str(tools), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def as_from_a_users_shell():
    """Children inherit what CI and `pytest &` set: unbuffered output and ignored signals."""
    for name in ("SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM", "SIGCHLD", "SIGTSTP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_IGN:
            is_interrupt = number == signal.SIGINT
            signal.signal(number, signal.default_int_handler if is_interrupt else signal.SIG_DFL)
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONUNBUFFERED", raising=False)
        yield


@pytest.fixture(scope="session")
def embedder():
    return query_embedder(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def forum_index(tmp_path_factory):
    """Shared, so never changed."""
    return index_of(tmp_path_factory.mktemp("forum"), forum.topics())


@pytest.fixture(scope="session")
def assistant(forum_index):
    return Assistant.open(forum_index)
