"""However the reading is shared out, the same threads are stored and the same things are said."""

import json
import pickle
import sqlite3
from contextlib import closing, contextmanager

import pytest

from rag.core.progress import silent
from rag.embedding import base
from rag.errors import RagError
from rag.indexing import reading, workers
from rag.indexing.ingest import ingest
from rag.sources import reader
from rag.store.durable import IndexedSource, ThreadStore
from support.discourse import topic, write_dump
from support.github import issue

POSTS = """<posts>
<row Id="1" PostTypeId="1" Title="Why?" Body="Why?" />
<row Id="2" PostTypeId="2" ParentId="1" Body="Because." />
<row Id="3" """


@pytest.fixture
def sources(tmp_path):
    """Twins of one age, newer copies, damage, other files, and topics that hide their forum."""
    top = tmp_path / "sources"
    lines = [json.dumps(topic(n % 7 + 1, f"Copy {n}")) for n in range(20)]
    lines[4:4] = ["oops", '{"a": 1}', json.dumps(topic(30, host=None)), lines[0][:50]]
    write_dump(top / "dump/a.json.gz", [topic(2, "Newer", created_at="2024-01-01"), topic(3)])
    write_dump(top / "dump/other.jsonl", [{"row": n} for n in range(150)])
    write_dump(top / "fetched/topics/0/1.json", [topic(1, host=None)])
    write_dump(top / "issues.jsonl", [issue(), issue(number=8)])
    texts = {
        "dump/b.jsonl": "\n".join(['{"header": 1}', *lines, lines[1][:99]]),
        "dump/crawl.log": "[2024-01-01] started",
        "fetched/forum.json": '{"rag_dump": 1, "base_url": "https://marked.example.org"}',
        "notes/nccl.md": "# One\nText",
        "more/nccl.md": "# Another\nText",
        "ai.stackexchange.com/Posts.xml": POSTS,
    }
    for name, text in texts.items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text(text)
    return sorted(top.iterdir())


def outcome(sources, caplog, strict=False):
    caplog.clear()
    with closing(sqlite3.connect(":memory:")) as connection:
        store = ThreadStore(connection)
        store.create_tables()
        named = [IndexedSource(str(path)) for path in sources]
        nowhere = sources[0] / "index"
        intake = ingest(store, named, index_folder=nowhere, strict=strict, progress=silent)
        return intake, list(connection.iterdump()), caplog.messages


@pytest.fixture
def share_out(monkeypatch):
    def start(whole_file_bytes):
        monkeypatch.setattr(base, "cpu_count", lambda: 2)
        monkeypatch.setattr(reading, "_BYTES_A_WORKER", 1)
        monkeypatch.setattr(reader, "WHOLE_FILE_BYTES", whole_file_bytes)
        for module in (reader, reading):
            monkeypatch.setattr(module, "PART_RECORDS", 3)

    return start


@pytest.mark.parametrize("whole_file_bytes", [0, 1 << 20])
def test_workers_store_and_say_the_same(sources, caplog, share_out, whole_file_bytes):
    alone = outcome(sources, caplog)
    assert (alone[0].threads, len(alone[2])) == (29, 6)
    share_out(whole_file_bytes)
    assert outcome(sources, caplog) == alone
    with pytest.raises(RagError, match=r"Posts\.xml: The file ends too early.*--strict"):
        outcome(sources, caplog, strict=True)


@pytest.mark.parametrize(("whole_file_bytes", "most_here"), [(0, 3), (1 << 20, 21)])
def test_workers_need_no_disk(sources, caplog, monkeypatch, share_out, whole_file_bytes, most_here):
    top, away = sources[0].parent, []

    @contextmanager
    def without_the_files(function, count):
        def submit(job):
            hidden = top.rename(top.with_name("hidden"))
            results = function(pickle.loads(pickle.dumps(job)))
            hidden.rename(top)
            away.extend(item for items in results for item in items or ())
            return lambda: results

        yield workers.Workers(count, submit)

    alone = outcome(sources, caplog)
    share_out(whole_file_bytes)
    monkeypatch.setattr(workers, "local_workers", without_the_files)
    assert outcome(sources, caplog) == alone
    made_away = [item.id for item in away if isinstance(item, reading.PackedThread)]
    assert "marked.example.org/1" in made_away
    assert 0 < alone[0].threads - len(made_away) <= most_here


def test_a_refusal_in_a_worker_is_the_same_line(tmp_path, caplog, share_out):
    dump = write_dump(tmp_path / "a.jsonl", [topic(host=None)])
    share_out(1 << 20)
    with pytest.raises(RagError, match=r"^Cannot tell which forum .*a\.jsonl is from"):
        outcome([dump], caplog)


def test_reading_stays_only_a_few_jobs_ahead(monkeypatch):
    monkeypatch.setattr(base, "cpu_count", lambda: 2)
    numbers = iter(range(1, 1000))
    with closing(workers.spread(numbers, str, int, lambda _: 2, ray_name=None)) as results:
        assert [next(results), next(results)] == [(1, 1), (2, 2)]
    assert next(numbers) < 10
