import gzip
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.sources import file_text, json_records, reader
from rag.sources.cleaning import clean
from rag.sources.files import find_files
from rag.sources.reader import read_source
from rag.sources.skipped import Skipped
from support.discourse import BASE_URL, HOST, topic, write_dump
from support.reading import outline, read

TOPICS = [
    topic(n, f"Café {n}", ["<p>学习 😀 \\ud83d</p>", "<p>a</p>"], accepted=2) for n in (1, 2, 3)
]
IDS = [f"{HOST}/{n}" for n in (1, 2, 3)]
LINES = [json.dumps(entry) for entry in TOPICS]
LAYOUTS = {
    "array": json.dumps(TOPICS),
    "pretty array": json.dumps(TOPICS, indent=2, ensure_ascii=False),
    "array of arrays": json.dumps([TOPICS[:1], [None], TOPICS[1:]]),
    "lines": "\n" + "\n\n".join(LINES),
    "one after another": "\n".join(json.dumps(entry, indent=2) for entry in TOPICS),
}
seeded = settings(derandomize=True, deadline=None, max_examples=80)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("dump") / "topics.json"


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_way_of_saving_gives_the_same_threads(tmp_path, layout, encoding, pack):
    path = saved(tmp_path / "dump", pack(LAYOUTS[layout].replace("\n", "\r\n").encode(encoding)))
    assert outline(path) == IDS
    assert read(path) == read(write_dump(tmp_path / "clean.json", TOPICS))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_lines_may_end_in_a_carriage_return(tmp_path, layout):
    assert outline(saved(tmp_path / "a.json", LAYOUTS[layout].replace("\n", "\r"))) == IDS


def test_a_dump_and_a_note_may_be_in_windows_1252(tmp_path):
    title = "Größe – 5 €"
    dump = json.dumps([topic(1, title)], ensure_ascii=False)
    for name, text in (("a.json", dump), ("a.md", f"# {title}\r\n")):
        (thread,) = read(saved(tmp_path / name, text.encode("cp1252")))
        assert thread.title == title


def test_ids_and_flags_may_be_strings(tmp_path):
    quoted = json.loads(json.dumps(TOPICS).replace("false", '"false"'), parse_int=str)
    assert read(write_dump(tmp_path / "a.json", quoted)) == read(
        write_dump(tmp_path / "b.json", TOPICS)
    )


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("chunk", [7, 64, 1 << 18])
def test_values_that_strict_parsers_refuse(tmp_path, monkeypatch, name, chunk):
    monkeypatch.setattr(file_text, "CHUNK_BYTES", chunk)
    body = 'a\ud83d b\ude00 c\x00 😀 \\ud83d {"loss": NaN, "n": 12345678901234567890}'
    odd = topic(1, posts=[body], score=float("nan"), hash=2**70, low=float("-inf"))
    (thread,) = read(write_dump(tmp_path / name, [odd]))
    assert thread.posts[0].body == "a\ufffd b\ufffd c" + body.partition("\x00")[2]


def test_broken_lines_are_skipped_with_their_place(tmp_path):
    lines = [LINES[0][:50], LINES[0], "", '{"a": 1}', LINES[1], "oops", LINES[2], LINES[2][:99]]
    assert outline(saved(tmp_path / "a.jsonl", "\n".join(lines))) == [
        ("broken record", "line 1", True),
        IDS[0],
        ("broken record", "line 4", True),
        IDS[1],
        ("broken record", "line 6", True),
        IDS[2],
        ("cut off", "line 8", True),
    ]


def test_an_array_is_read_up_to_a_syntax_error(tmp_path):
    path = saved(tmp_path / "a.json", f"[{LINES[0]}, oops, {LINES[1]}]")
    assert outline(path) == [IDS[0], ("broken record", "topic 2", True)]


@seeded
@given(st.integers(1, len(LAYOUTS["array"]) - 1))
def test_an_array_cut_anywhere_yields_its_complete_topics(scratch, size):
    text = LAYOUTS["array"][:size]
    whole = sum(line in text for line in LINES)
    assert outline(saved(scratch, text)) == [*IDS[:whole], ("cut off", f"topic {whole + 1}", True)]


@pytest.mark.parametrize(("layout", "position"), [("array", "topic 3"), ("lines", "line 6")])
def test_a_cut_off_gzip_yields_its_complete_topics(tmp_path, layout, position):
    packed = gzip.compress(LAYOUTS[layout].encode(), compresslevel=0)
    path = saved(tmp_path / "a.gz", packed[:-100])
    assert outline(path) == [*IDS[:2], ("cut off", position, True)]


@pytest.mark.parametrize(
    ("name", "content", "reason", "broken"),
    [
        ("1.json", "<!DOCTYPE html><title>502 Bad Gateway</title>", "saved error page", True),
        (
            "1.json",
            '{"errors": ["Not found"], "error_type": "not_found"}',
            "saved error page",
            True,
        ),
        ("1.json", "Slow down, too many requests.", "saved error page", True),
        ("1.html", "<html><title>A question</title>", "saved web page", False),
        ("latest.json", '{"users": [], "topic_list": {"topics": []}}', "topic list", False),
        ("1.json", "", "empty file", True),
        ("1.json", "version https://git-lfs.github.com/spec/v1", "Git LFS pointer", True),
        ("1.json", b"\x89PNG\x00\x01", "not JSON", True),
        ("1.json.gz", b"\x1f\x8b" + b"x" * 40, "damaged gzip", True),
        ("dump.zip", b"PK\x03\x04", "archive", False),
        ("logo.png", b"\x89PNG\x00\x01", "not a thread file", False),
        ("crawl.log", "[2024-01-01] started", "not a thread file", False),
        ("ids.json", json.dumps(list(range(500))), "not a thread file", False),
        ("state.json", '{"page": 3}', "not a thread file", False),
        ("long.json", f"[{'1' * 5000}]", "broken record", True),
        ("deep.json", "[" * 500_000, "broken record", True),
        ("deep.json", "[" + '{"a":' * 100_000, "broken record", True),
        ("deep.jsonl", '{"a":' * 100_000 + "\n", "broken record", True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, content, reason, broken):
    (skipped,) = read(saved(tmp_path / name, content))
    assert (skipped.reason, skipped.broken) == (reason, broken)
    assert skipped.detail.isprintable()


@pytest.mark.parametrize("start", [b"[", b'{"posts": "'])
def test_a_gzip_bomb_is_refused(tmp_path, start):
    path = saved(
        tmp_path / "a.json.gz", gzip.compress(start) + gzip.compress(b" " * (1 << 22)) * 500
    )
    assert [skipped.reason for skipped in read(path)] == ["gzip bomb"]


def test_an_oversized_line_does_not_hide_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_RECORD_CHARS", 5000)
    path = write_dump(tmp_path / "a.jsonl", [topic(9, posts=["x" * 600_000]), TOPICS[0]])
    assert outline(path) == [("too large", "line 1", True), IDS[0]]


def test_a_file_that_vanished_is_damage(tmp_path):
    ((_, skipped),) = read_source(str(tmp_path), [tmp_path / "gone.json"], None)
    assert (skipped.reason, skipped.broken) == ("unreadable file", True)


def test_progress_adds_up_to_the_size_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "WHOLE_FILE_BYTES", 1000)
    write_dump(tmp_path / "a.json", [topic(n + 1, posts=["x" * 9000]) for n in range(99)])
    write_dump(tmp_path / "b.jsonl.gz", [topic(host=None)])
    saved(tmp_path / "README.md", "About")
    files, steps = find_files(str(tmp_path)), []
    list(read_source(str(tmp_path), files, None, steps.append))
    assert sum(steps) == sum(path.stat().st_size for path in files)
    assert len(steps) > len(files)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_memory_does_not_follow_the_size_of_the_dump(tmp_path, name):
    path = write_dump(tmp_path / name, [topic(n + 1, posts=["word " * 20_000]) for n in range(200)])
    tracemalloc.start()
    count = sum(1 for _ in read_source(str(path), [path], None))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 200
    assert peak < path.stat().st_size / 4


ANY_JSON = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(-9, 2**62),
        st.floats(-1e30, 1e30),
        st.text(st.characters()),
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "url", "post_number", "name", "posts"]), inner)
    ),
    max_leaves=4,
)
TOPIC_KEYS = st.sampled_from([*TOPICS[0], "accepted_answers", "details"])
POST_KEYS = st.sampled_from([*TOPICS[0]["post_stream"]["posts"][0], "link_counts", "raw"])


@seeded
@given(
    st.dictionaries(TOPIC_KEYS, ANY_JSON, max_size=2),
    st.dictionaries(POST_KEYS, ANY_JSON, max_size=4),
)
def test_any_value_in_any_field_gives_a_storable_thread_or_a_skip(scratch, in_topic, in_post):
    record = topic()
    record["post_stream"]["posts"][1] |= in_post
    first, last = read(write_dump(scratch, [record | in_topic, TOPICS[2]]))
    assert last.id == IDS[2]
    if not isinstance(first, Skipped):
        assert first.url.startswith(BASE_URL)
        texts = [first.title, *(p.body + (p.author or "") + clean(p).plain() for p in first.posts)]
        assert b"\x00" not in "".join(texts).encode()
