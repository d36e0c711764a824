"""What one release stored, every later release opens."""

import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from rag import Assistant, RagError
from rag.analysis import thread as analysis
from rag.core.threads import Post, Thread
from rag.indexing import generation
from rag.store.durable import ThreadStore
from rag.store.manifest import is_stale, read_manifest
from support import forum
from support.indexes import build, ids, index_of

# Format 1, spelled out so that a change to the code cannot change it too. Never edit it.
FORMAT_1_THREADS = """
CREATE TABLE sources (path TEXT PRIMARY KEY, base_url TEXT);
CREATE TABLE threads (id TEXT PRIMARY KEY, url TEXT, title TEXT NOT NULL, kind TEXT NOT NULL,
    created_at TEXT, updated_at TEXT, tags TEXT NOT NULL, license TEXT, missing_fix_url TEXT);
CREATE TABLE posts (thread TEXT NOT NULL, position INTEGER NOT NULL, number INTEGER NOT NULL,
    url TEXT, body TEXT NOT NULL, markup TEXT NOT NULL, author TEXT, created_at TEXT,
    likes INTEGER NOT NULL, accepted INTEGER NOT NULL, reply_to INTEGER, links TEXT NOT NULL,
    PRIMARY KEY (thread, position));
CREATE TABLE origins (thread TEXT NOT NULL, source TEXT NOT NULL, file TEXT NOT NULL,
    PRIMARY KEY (thread, source, file)) WITHOUT ROWID;
INSERT INTO sources VALUES ('/gone', NULL);
INSERT INTO origins VALUES ('f.example/1', '/gone', '/gone/a.json');
INSERT INTO threads VALUES ('f.example/1', 'https://f.example/t/a/1', 'Loss is nan', 'thread',
    '2020-01-01T00:00:00Z', NULL, '["vision"]', 'CC BY-SA 4.0', NULL);
INSERT INTO posts VALUES
    ('f.example/1', 0, 1, NULL, 'Why?', 'text', 'ada', NULL, 0, 0, NULL, '[]'),
    ('f.example/1', 1, 3, 'https://f.example/t/a/1/3', '<p>Lower the rate.</p>', 'html', 'grace',
     '2020-01-02T00:00:00Z', 4, 1, 1, '[]');
"""
FORMAT_1_MODEL = {
    "name": "sentence-transformers/all-MiniLM-L6-v2",
    "revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "pooling": "mean",
    "max_tokens": 256,
    "query_prefix": "",
    "passage_prefix": "",
    "onnx": {
        "repository": "Xenova/all-MiniLM-L6-v2",
        "revision": "751bff37182d3f1213fa05d7196b954e230abad9",
        "file": "onnx/model_quantized.onnx",
    },
}


def test_the_durable_layer_of_format_1_is_enough_to_answer(tmp_path):
    database = tmp_path / "generation-000001" / "threads.sqlite"
    database.parent.mkdir()
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(FORMAT_1_THREADS)
    content = database.read_bytes()
    manifest = {
        "format": "rag-index",
        "format_version": 1,
        "generation": "generation-000001",
        "built_at": "2026-01-01T00:00:00Z",
        "recipe": {"model": FORMAT_1_MODEL, "embed": "lean", "until": None},
        "parser_version": 0,
        "derived_version": 0,
        "keyword_engine": "another engine",
        "counts": {"threads": 1},
        "files": {"threads.sqlite": [len(content), zlib.crc32(content)]},
        "probe": [],
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (result,) = Assistant.open(tmp_path).ask("my loss becomes nan").results
    assert (result.fix.text, result.fix.author) == ("Lower the rate.", "grace")
    assert (result.fix.url, result.license) == ("https://f.example/t/a/1/3", "CC BY-SA 4.0")


def test_an_index_made_by_an_older_parser_is_refreshed_once_and_says_so(tmp_path, caplog):
    with pytest.MonkeyPatch.context() as older:
        older.setattr(generation, "PARSER_VERSION", 0)
        older.setattr(analysis, "_stated_errors", lambda *arguments: [])
        index = index_of(tmp_path, forum.topics())
    (tmp_path / "dump.json").unlink()
    before = read_manifest(index)
    assert is_stale(before)

    answer = Assistant.open(index).ask(forum.SHAPES)
    assert (ids(answer)[0], answer.results[0].confidence) == ("1", "high")
    assert read_manifest(index).counts["vectors"] > before.counts["vectors"]
    Assistant.open(index)
    assert caplog.text.count("Refreshing") == 1


def test_an_index_from_a_newer_release_is_named_and_left_alone(tmp_path):
    index = index_of(tmp_path, forum.topics())
    text = json.dumps(json.loads((index / "manifest.json").read_text()) | {"format_version": 99})
    (index / "manifest.json").write_text(text)
    for use in (Assistant.open, build, lambda folder: build(folder, fresh=True)):
        with pytest.raises(RagError, match=r"newer release.*Upgrade"):
            use(index)
    assert (index / "manifest.json").read_text() == text


def test_every_field_of_a_thread_is_stored():
    post = Post(1, None, "Body", "markdown", "ada", None, -2, True, 0, ("https://a.b",), "bot")
    more = {"close_reason": "duplicate", "duplicate_of": "x", "front_matter": {"errors": ["a"]}}
    thread = Thread("t", None, "", (post,), "note", tags=("x",), **more)
    store = ThreadStore(sqlite3.connect(":memory:"))
    store.create_tables()
    store.put(thread)
    assert list(store) == list(store.notes()) == [thread]
