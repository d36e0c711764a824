import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.errors import RagError
from rag.evaluation.query_set import LabelledQuery, read_set, write_set

QUERIES = (
    '{"id": 1, "text": "Größe\u2028passt nicht", "status": "any", "before": "2022-01-01"}\n\n'
    '{"id": "b", "text": "Why?", "style": "plain", "in_domain": false, "fix": "So.", '
    '"cause": "Ignored."}\n'
)
QRELS = "1 0 forum/7 2\n1\tQ0\tforum/8\t1\nb 0 forum/7 0\n"
ONE = '{"id": "a", "text": "Why?"}\n'


def folder_of(folder, queries, qrels, encoding="utf-8", newline="\n"):
    (folder / "queries.jsonl").write_text(queries, encoding, newline=newline)
    (folder / "qrels.txt").write_text(qrels, encoding, newline=newline)
    return folder


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_set_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    read = read_set(folder_of(tmp_path, QUERIES, QRELS, encoding, newline))
    assert read.queries == [
        LabelledQuery("1", "Größe\u2028passt nicht", "any", "2022-01-01"),
        LabelledQuery("b", "Why?", kind="plain", in_domain=False, fix="So."),
    ]
    assert read.grades == {"1": {"forum/7": 2, "forum/8": 1}}


def test_a_written_set_reads_back(tmp_path):
    read = read_set(folder_of(tmp_path, QUERIES, QRELS))
    write_set(read, tmp_path / "copy")
    copy = read_set(tmp_path / "copy")
    assert (copy.queries, copy.grades) == (read.queries, read.grades)


@pytest.mark.parametrize(
    ("queries", "qrels", "complaint"),
    [
        ("", "", "holds no query"),
        (ONE + '{"id": "b", ', "", "line 2 is not JSON"),
        ("[" * 100_000, "", "line 1 is not JSON"),
        ("[1]", "", "not an object"),
        ('{"id": "a b", "text": "x"}', "", "`id`"),
        ('{"id": "a", "text": " "}', "", "`text`"),
        ('{"id": "a", "text": "x", "status": "solved"}', "", "accepted, likely or any"),
        ('{"id": "a", "text": "x", "before": "01/02/2022"}', "", "not a date"),
        ('{"id": "a", "text": "x", "before": 2022}', "", "not a string"),
        ('{"id": "a", "text": "x", "in_domain": "false"}', "", "true or false"),
        (ONE + ONE, "", "line 2 repeats the id"),
        (ONE, "a forum/1 1", "line 1 is not a label"),
        (ONE, "a 0 forum/1 0.5", "whole grade"),
        (ONE, "a 0 forum/1 1\na 0 forum/1 2", "line 2 grades a thread a second time"),
        (ONE, "z 0 forum/1 1", "same ids in both"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_set_gets_one_line(tmp_path, queries, qrels, complaint):
    with pytest.raises(RagError, match=complaint) as raised:
        read_set(folder_of(tmp_path, queries, qrels))
    assert "\n" not in str(raised.value)


def test_labels_of_queries_that_were_left_out_are_ignored_aloud(tmp_path, caplog):
    read = read_set(folder_of(tmp_path, ONE, "a 0 forum/1 1\nz 0 forum/1 1"))
    assert read.grades == {"a": {"forum/1": 1}}
    assert "1 unknown queries" in caplog.text


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["id", "text", "status", "before", "kind", "style", "error", "in_domain"]),
        st.none() | st.booleans() | st.floats() | st.text() | st.lists(st.integers(), max_size=1),
        max_size=2,
    )
)
def test_any_field_is_read_or_refused(tmp_path_factory, fields):
    line = json.dumps({"id": "a", "text": "Why?"} | fields)
    with suppress(RagError):
        (query,) = read_set(folder_of(tmp_path_factory.mktemp("set"), line, "")).queries
        assert query.text.strip()
        assert query.id.split() == [query.id]
