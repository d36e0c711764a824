import os

import pytest

from rag import Assistant
from rag.embedding.loading import query_embedder
from rag.embedding.models import DEFAULT_MODEL
from support import forum
from support.indexes import index_of
from support.llm_server import llm_server  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test sees the developer's index or config."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("RAG_")]:
            patch.delenv(name)
        patch.setenv("RAG_HOME", str(tmp_path_factory.mktemp("home")))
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
